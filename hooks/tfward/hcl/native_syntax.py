"""Outlines the native syntax. A body is only split up when something asks what is in it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tfward.hcl import strings
from tfward.hcl.scanner import GAP, NAME, SIMPLE_STRING, SPACE, skip_gap, skip_nested, skip_value, unexpected
from tfward.hcl.structure import Attribute, Block
from tfward.model import Document, Span, Unreadable

_LABEL = rf'"[^"\\\n]*+(?>(?:\\.[^"\\\n]*+){{0,999}})"|{NAME}'
_ONE_WORD_VALUE = rf"(?:{SIMPLE_STRING}|[\w.]++)(?=[ \t]*+(?:\r?\n|#))"


def _item_pattern(space: str, before_other_value: str = "") -> str:
    attribute = rf"=(?!=){space}(?P<value>{_ONE_WORD_VALUE}|{before_other_value})"
    block = rf"(?P<labels>(?>(?:(?:{_LABEL}){space}){{0,99}}))\{{"
    return rf"{GAP}(?P<name>{NAME}){space}(?:{attribute}|{block})"


# A comment inside an item is rare, and a pattern without one is quicker both to compile and to match.
_item = re.compile(_item_pattern(r"[ \t]*+", r"(?!/\*)")).match
_ITEM_WITH_COMMENTS = _item_pattern(SPACE)
_labels = re.compile(rf"({_LABEL}){SPACE}").finditer
_space = re.compile(SPACE).match
_KEY = rf'(?P<key>{NAME}|"[^"\\\n$%]*+"){SPACE}[=:](?![=>]){SPACE}'
_member = re.compile(rf"{_KEY}(?P<value>{_ONE_WORD_VALUE}|)").match
_for = re.compile(r"for\b(?![ \t]*[=:-])").match


# The head of an attribute or block, and where the whole of it ends.
_Item = tuple[re.Match[str], int]


class _Outline(NamedTuple):
    attributes: dict[str, _Item]
    blocks: dict[str, list[_Item]]


@lru_cache(maxsize=256)
def _outlines_of(text: str) -> dict[int, _Outline]:
    """Those made so far, by where each body starts. Roots are often copies, so many files have one text."""
    return {}


class NativeBody:
    __slots__ = ("_document", "_end", "_outlines", "_start")

    def __init__(
        self, document: Document, start: int, end: int, outlines: dict[int, _Outline] | None = None
    ) -> None:
        self._document = document
        self._start = start
        self._end = end
        self._outlines = {} if outlines is None else outlines

    @classmethod
    def of_file(cls, document: Document) -> "NativeBody":
        # With only CR line endings, a first line that is a comment would swallow the whole file unnoticed.
        if "\n" not in document.text and "\r" in document.text.rstrip():
            raise unexpected(document, document.text.index("\r"), "a line break")
        body = cls(document, document.start, len(document.text), _outlines_of(document.text))
        body._outline()
        return body

    def get(self, name: str) -> Span | None:
        found = self._outline().attributes.get(name)
        if found is None:
            return None
        head, end = found
        return Span(self._document, head.start("value"), end)

    def attributes(self) -> dict[str, Attribute]:
        document = self._document
        return {
            name: Attribute(Span(document, *head.span("name")), Span(document, head.start("value"), end))
            for name, (head, end) in self._outline().attributes.items()
        }

    def block_kinds(self) -> list[str]:
        return list(self._outline().blocks)

    def blocks(self, kind: str, labels: int | None = 0) -> list[Block]:
        found = self._outline().blocks.get(kind)
        if found is None:
            return []
        return [self._block(head, end, labels) for head, end in found]

    def _block(self, head: re.Match[str], end: int, expected: int | None) -> Block:
        document = self._document
        start, header_end = head.span("name")
        labels = []
        for label in _labels(document.text, *head.span("labels")):
            first, header_end = label.span(1)
            text = label[1].strip('"')
            is_plain = text.isascii() and "\\" not in text and "{" not in text
            if not is_plain and label[1].startswith('"'):
                text = strings.unescape(Span(document, first + 1, header_end - 1))
            labels.append(text)
        if expected not in (None, len(labels)):
            raise Unreadable(
                document, start, f"a {head['name']} block takes {expected} label(s), not {len(labels)}"
            )
        body = NativeBody(document, head.end(), end - 1, self._outlines)
        return Block(tuple(labels), Span(document, start, header_end), Span(document, start, end), body)

    def _outline(self) -> _Outline:
        outline = self._outlines.get(self._start)
        if outline is None:
            outline = self._outlines[self._start] = self._read()
        return outline

    def _read(self) -> _Outline:
        document, limit = self._document, self._end
        text = document.text
        attributes: dict[str, _Item] = {}
        blocks: dict[str, list[_Item]] = {}
        position = self._start
        while head := _item(text, position, limit) or self._item_after_gap(position):
            name, value, _ = head.groups()
            if not name.isascii():
                _require_identifier(document, head.start("name"), name)
            if value is None:
                position = skip_nested(document, head.end() - 1)
                blocks.setdefault(name, []).append((head, position))
                continue
            if name in attributes:
                raise Unreadable(
                    document, head.start("name"), f'"{name}" is set twice', "remove one of the two"
                )
            position = head.end() if value else self._value_end(head.end())
            attributes[name] = head, position
        return _Outline(attributes, blocks)

    def _item_after_gap(self, position: int) -> re.Match[str] | None:
        """The slow path: the end of the body, an item after very many comments, or an error."""
        text = self._document.text
        if text[position : min(position + 4, self._end)] == "\n":
            return None
        position = skip_gap(text, position)
        if position >= self._end:
            return None
        if item := re.compile(_ITEM_WITH_COMMENTS).match(text, position, self._end):
            return item
        header = re.compile(rf"(?>(?:(?:{_LABEL}){SPACE}){{1,99}})").match(text, position)
        if header and text[position] != '"':
            _require_identifier(self._document, position, header[0].split(" ")[0].split('"')[0])
            raise unexpected(self._document, header.end(), '"=", or "{" on the same line')
        raise unexpected(self._document, position, "the unquoted name of an argument or block")

    def _value_end(self, start: int) -> int:
        text = self._document.text
        end = skip_value(self._document, start)
        after = _space(text, end).end()  # type: ignore[union-attr]
        at_line_end = text.startswith(("\n", "\r\n", "#", "//"), after) or text.startswith("<<", start)
        if after < self._end and not at_line_end:
            raise unexpected(self._document, after, "a line break after the value")
        return end


def _require_identifier(document: Document, start: int, name: str) -> None:
    for offset, char in enumerate(name):
        if not char.isascii() and not f"_{char}".isidentifier():
            raise unexpected(document, start + offset, "a name")


def items(collection: Span) -> Iterator[tuple[Span | None, Span]]:
    """Splits `[a, b]` or `{k = v}` at its separators. The key is None in a list, or if it is computed."""
    document = collection.document
    text = document.text
    is_list = text[collection.start] in "[("
    position = skip_gap(text, collection.start + 1)
    while position < collection.end - 1:
        if is_list:
            end = skip_value(document, position, multiline=True)
            yield None, Span(document, position, end)
        elif head := _member(text, position):
            end = head.end() if head["value"] else skip_value(document, head.end())
            yield Span(document, *head.span("key")), Span(document, head.start("value"), end)
        else:
            yield None, Span(document, position, collection.end - 1)
            return
        position = skip_gap(text, end)
        if text[position] == ",":
            position = skip_gap(text, position + 1)


def function_call(value: Span) -> tuple[str, list[Span]]:
    """The name and arguments of `f(a, b)`. Anything else is its own text, with no arguments."""
    document = value.document
    opening = re.compile(r"(\w+)\s*(?=\()").match(document.text, value.start, value.end)
    if not opening or skip_nested(document, opening.end()) != value.end:
        return value.text, []
    return opening[1], [argument for _, argument in items(Span(document, opening.end(), value.end))]


def is_collection(value: Span, opener: str) -> bool:
    """Whether a value is one bracketed list or object, and not a `for` or a larger expression."""
    text = value.document.text
    return (
        text.startswith(opener, value.start)
        and not _for(text, skip_gap(text, value.start + 1))
        and skip_nested(value.document, value.start) == value.end
    )
