"""The one renderer of reports: titles, sections and tables, as text for a terminal or as Markdown."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfward.console.terminal import paint, printable

# GitHub refuses a comment of more than 65,536 characters.
COMMENT_CHARACTERS = 60_000
_FOLDED_FROM = 12


class Code(str):
    """Text from a user's file. As a code span in Markdown, it can be no link, image, mention or HTML."""


Line = Sequence[str]  # its parts, of which some are Code


class Title(NamedTuple):
    name: str
    notes: Sequence[Line] = ()


class Section(NamedTuple):
    heading: str
    items: Sequence[Line] = ()
    verbatim: Sequence[str] = ()
    language: str = "text"
    may_fold: bool = True


class Table(NamedTuple):
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]


Part = Title | Section | Table


def codes(texts: Iterable[str]) -> list[str]:
    """The parts of a line that lists texts from files."""
    parts: list[str] = []
    for text in texts:
        parts += [", ", Code(text)]
    return parts[1:]


def first_codes(texts: Sequence[str], most: int) -> list[str]:
    """The same, with a count in place of those past `most`."""
    parts = codes(texts[:most])
    return [*parts, f" and {len(texts) - most:,} more"] if len(texts) > most else parts


def as_text(page: Iterable[Part]) -> str:
    return "\n\n".join("\n".join(_text_lines(part)) for part in page)


def _text_lines(part: Part) -> list[str]:
    if isinstance(part, Table):
        rows = [[printable(cell).replace("\t", "\\t") for cell in row] for row in (part.heading, *part.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if isinstance(part, Title):
        heading, lines = part.name, ["".join(note) for note in part.notes]
    else:
        heading, lines = part.heading, [*part.verbatim, *map("".join, part.items)]
    return [paint("bold", printable(heading)), *(printable(f"  {line}") for line in lines)]


def as_markdown(page: Iterable[Part]) -> str:
    blocks = []
    for part in page:
        if isinstance(part, Title):
            blocks.append(f"## {code_span(part.name)}")
            for note in map(markdown_line, part.notes):
                blocks.append(f"{note[0].upper()}{note[1:]}.")
        elif isinstance(part, Table):
            rows = [part.heading, ["---"] * len(part.heading), *(list(map(_cell, row)) for row in part.rows)]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        else:
            blocks.append(_markdown_section(part))
    return "\n\n".join(blocks)


def _markdown_section(section: Section) -> str:
    body = "\n".join(f"- {markdown_line(item)}" for item in section.items)
    if section.verbatim:
        text = "\n".join(map(printable, section.verbatim))
        fence = "`" * max(3, _longest_backticks(text) + 1)
        body = f"{fence}{section.language}\n{text}\n{fence}"
    if section.may_fold and len(section.items) + len(section.verbatim) >= _FOLDED_FROM:
        return f"<details><summary>{section.heading}</summary>\n\n{body}\n\n</details>"
    return f"### {section.heading}\n\n{body}"


def markdown_line(line: Line) -> str:
    return "".join(code_span(part) if isinstance(part, Code) else part for part in line)


def code_span(text: str) -> str:
    text = printable(text)
    if not text:
        return ""
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (_longest_backticks(text) + 1)
    return f"{fence} {text} {fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _cell(text: str) -> str:
    """A bar ends a cell even in a code span. Renderers disagree on an escaped one after a backslash."""
    return code_span(text).replace("\\|", "\\\\x7c").replace("|", "\\|")
