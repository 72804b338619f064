"""`# tfward: ignore[rule] until=DATE reason` comments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from tfward import hcl
from tfward.model import Document, Finding, Span, Unreadable

_DIRECTIVE = r"tfward:[ \t]*+ignore\[(?P<rules>[^\]\n]{0,400}+)\](?P<reason>[^\n]*+)"
_UNTIL = r"(?i)(?<!\w)until[ \t]*+=[ \t]*+(\S*+)"


class Suppression(NamedTuple):
    rule: str
    reason: str  # empty if the comment gives none
    until: str | None  # as it is written
    span: Span
    is_alone: bool  # on a line of its own

    @property
    def last_day(self) -> date | None:
        """None if it has no end, or if that is not written as a date."""
        if self.until and re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", self.until):
            with suppress(ValueError):
                return date.fromisoformat(self.until)
        return None

    def is_expired(self, today: date) -> bool:
        """A mistyped date counts as past, or it would last for ever."""
        if self.until is None:
            return False
        return self.last_day is None or self.last_day < today


class Suppressions:
    def __init__(self, documents: dict[str, Document]) -> None:
        self._documents = documents
        self._by_line: dict[str, dict[int, list[Suppression]]] = {}

    def in_file(self, path: str) -> dict[int, list[Suppression]]:
        if path not in self._documents:
            return {}
        if path not in self._by_line:
            self._by_line[path] = {}
            with suppress(Unreadable):  # the file is reported as such already
                for suppression in _read(self._documents[path]):
                    self._by_line[path].setdefault(suppression.span.line, []).append(suppression)
        return self._by_line[path]

    def all(self) -> Iterator[Suppression]:
        for path in self._documents:
            for on_line in self.in_file(path).values():
                yield from on_line

    def around(self, spans: tuple[Span, ...]) -> Iterator[Suppression]:
        """Those on the line of one of the spans, or right above it."""
        for span in spans:
            if by_line := self.in_file(span.path):
                yield from by_line.get(span.line, ())
                is_in_block = any(other.path == span.path and other.line < span.line for other in spans)
                yield from _above(by_line, span.line, is_in_block=is_in_block)

    def for_finding(self, finding: Finding) -> list[Suppression]:
        comments = self.around((finding.span, *finding.blocks))
        return [comment for comment in comments if comment.rule == finding.ignore_name]


def _above(by_line: dict[int, list[Suppression]], line: int, *, is_in_block: bool) -> Iterator[Suppression]:
    """The stack of comments above a line."""
    # A comment after code counts only inside a block. Above a block's header, it belongs to that code.
    above = [found for found in by_line.get(line - 1, ()) if found.is_alone or is_in_block]
    while above:
        yield from above
        line -= 1
        above = [found for found in by_line.get(line - 1, ()) if found.is_alone]


def _comments(document: Document) -> Iterator[Span]:
    if document.path.endswith((".yaml", ".yml")):
        from tfward.text import yaml_comments

        yield from yaml_comments.find(document)
    elif not document.is_json:
        yield from hcl.comments(document)


def _read(document: Document) -> Iterator[Suppression]:
    for comment in _comments(document):
        directive = re.compile(_DIRECTIVE).search(document.text, comment.start, comment.end)
        if directive is None:
            continue
        span = Span(document, directive.start(), directive.start("reason"))
        reason, until = _reason_and_end(directive["reason"])
        code_before = document.text[document.line_around(comment.start).start : comment.start]
        for rule in directive["rules"].split(","):
            yield Suppression(rule.strip(), reason, until, span, is_alone=not code_before.strip())


def _reason_and_end(text: str) -> tuple[str, str | None]:
    text = text.strip().removesuffix("*/")
    until = None
    if found := re.search(_UNTIL, text):
        until = found[1].rstrip(",;:.)")
        text = text[: found.start()] + text[found.end() :]
    if not re.search(r"\w", text):
        return "", until
    return " ".join(text.split()), until
