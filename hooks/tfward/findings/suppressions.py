"""`# tfward: ignore[rule] reason` comments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tfward import hcl
from tfward.model import Document, Finding, Span, Unreadable

_DIRECTIVE = r"tfward:[ \t]*+ignore\[([^\]\n]{0,400}+)\]([^\n]*+)"
_YAML_COMMENT = r"(?<!\S)#[^\n]*+"


class Suppression(NamedTuple):
    rule: str
    has_reason: bool
    span: Span
    is_alone: bool  # on a line of its own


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
        """Those on the line of one of the spans, or on the line above it."""
        for span in spans:
            if lines := self.in_file(span.path):
                yield from lines.get(span.line, ())
                # A comment at the end of the line above a block belongs to what is on that line.
                is_inside = any(other.path == span.path and other.line < span.line for other in spans)
                line = span.line - 1
                while above := [found for found in lines.get(line, ()) if found.is_alone or is_inside]:
                    yield from above
                    line, is_inside = line - 1, False  # several may stand one above the other

    def for_finding(self, finding: Finding) -> list[Suppression]:
        return [found for found in self.around((finding.span, *finding.blocks)) if found.rule == finding.rule]


def _read(document: Document) -> Iterator[Suppression]:
    if document.is_json:
        return
    if document.path.endswith((".yaml", ".yml")):
        comments: Iterator[Span] = (
            Span(document, *found.span()) for found in re.finditer(_YAML_COMMENT, document.text)
        )
    else:
        comments = hcl.comments(document)
    for comment in comments:
        if directive := re.compile(_DIRECTIVE).search(document.text, comment.start, comment.end):
            before = document.text[document.line_around(comment.start).start : comment.start]
            span = Span(document, directive.start(), directive.start(2))
            for rule in directive[1].split(","):
                yield Suppression(
                    rule.strip(), bool(re.search(r"\w", directive[2])), span, not before.strip()
                )
