"""Lines up a block's `=` signs and trailing comments as `terraform fmt` does."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Document, Span
from tfward.text import edits
from tfward.text.edits import Edit

_LINE_COMMENT = re.compile(r"[ \t]*(?:#|//)")


class _Cell(NamedTuple):
    """A sign or comment that lines up with those on the lines next to it."""

    first_line: int
    last_line: int
    start: int


def keeping_alignment(header: Span, changes: list[Edit]) -> Edit:
    """One edit for the whole block, which is lined up again if `terraform fmt` had lined it up."""
    document = header.document
    start, end = header.start, hcl.block_end(header)
    if _LINE_COMMENT.match(document.text, end):  # It can be the version comment of a one-line block.
        end = document.line_around(end).end
    before = Document(document.path, document.text[start:end])
    after = edits.apply(before, (Edit(edit.start - start, edit.end - start, edit.text) for edit in changes))
    margin = start - document.line_around(start).start
    if _aligned(before, margin) == before.text:
        return Edit(start, end, _aligned(after, margin))
    return Edit(start, end, after.text)


def _aligned(block: Document, margin: int) -> str:
    """The text of one block, whose first line is indented by `margin`."""
    block = edits.apply(block, _padding(block, _equals_signs(block), margin))
    return edits.apply(block, _padding(block, _trailing_comments(block), margin)).text


def _equals_signs(block: Document) -> Iterator[_Cell]:
    top = hcl.outline(block)
    kind = top.block_kinds()[0]
    body = top.blocks(kind, None)[0].body
    for name, value in body.attributes().values():
        last_line, _ = block.position(value.end)
        # A value whose brackets span lines stands apart.
        if last_line == name.line or value.text.startswith("<<"):
            yield _Cell(name.line, last_line, block.text.rindex("=", name.end, value.start))


def _trailing_comments(block: Document) -> Iterator[_Cell]:
    for comment in hcl.comments(block):
        line = block.line_around(comment.start)
        if not comment.text.startswith("/*") and block.text[line.start : comment.start].strip():
            yield _Cell(comment.line, comment.line, comment.start)


def _adjacent(cells: Iterable[_Cell]) -> list[list[_Cell]]:
    """Groups the cells that have no other line between them."""
    groups: list[list[_Cell]] = []
    next_line = 0
    for cell in cells:
        if cell.first_line != next_line:
            groups.append([])
        groups[-1].append(cell)
        next_line = cell.last_line + 1
    return groups


def _padding(block: Document, cells: Iterable[_Cell], margin: int) -> Iterator[Edit]:
    for group in _adjacent(cells):
        widths = {}
        for cell in group:
            line_start = block.line_around(cell.start).start
            width = len(block.text[line_start : cell.start].rstrip(" \t"))
            gap = line_start + width, cell.start
            if cell.first_line == 1:
                width += margin
            widths[gap] = width
        widest = max(widths.values())
        for (start, end), width in widths.items():
            yield Edit(start, end, " " * (widest - width + 1))
