"""Lines up a block's `=` signs and trailing comments as `terraform fmt` does."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from tfward import edits, hcl
from tfward.edits import Edit
from tfward.model import Document


class _Cell(NamedTuple):
    """Something that lines up with its like on the lines next to it."""

    first_line: int
    last_line: int
    start: int


def aligned(block: Document, margin: int) -> str:
    """The text of one block, whose first line is indented by `margin`."""
    block = edits.apply(block, _padding(block, list(_equals_signs(block)), margin))
    return edits.apply(block, _padding(block, list(_trailing_comments(block)), margin)).text


def _equals_signs(block: Document) -> Iterator[_Cell]:
    top = hcl.outline(block)
    for name, value in top.blocks(top.block_kinds()[0], None)[0].body.attributes().values():
        last_line = block.position(value.end)[0]
        # A value whose brackets span lines stands apart.
        if last_line == name.line or value.text.startswith("<<"):
            yield _Cell(name.line, last_line, block.text.rindex("=", name.end, value.start))


def _trailing_comments(block: Document) -> Iterator[_Cell]:
    for comment in hcl.comments(block):
        line = block.line_around(comment.start)
        if not comment.text.startswith("/*") and block.text[line.start : comment.start].strip():
            yield _Cell(comment.line, comment.line, comment.start)


def _padding(block: Document, cells: list[_Cell], margin: int) -> Iterator[Edit]:
    runs, run = [], 0
    for previous, cell in zip([None, *cells], cells, strict=False):
        run += not (previous and previous.last_line + 1 == cell.first_line)
        runs.append((run, cell))
    for _, members in groupby(runs, key=lambda member: member[0]):
        widths = {}
        for _, cell in members:
            start = block.line_around(cell.start).start
            width = len(block.text[start : cell.start].rstrip(" \t"))
            widths[start + width, cell.start] = width + margin * (cell.first_line == 1)
        widest = max(widths.values())
        yield from (Edit(start, end, " " * (widest - width + 1)) for (start, end), width in widths.items())
