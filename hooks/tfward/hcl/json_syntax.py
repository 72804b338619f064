"""Outlines the JSON syntax, keeping the positions and repeated keys that `json.loads` would lose."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from tfward import limits
from tfward.hcl.scanner import unexpected
from tfward.hcl.structure import Attribute, Block
from tfward.hcl.values import Invalid
from tfward.model import Document, Span, Unreadable

_separators = re.compile(r"[ \t\r\n,:]*+").match
_bracket = re.compile(r'\\.|["{}\[\]]').finditer
# Only extents are wanted, so objects are dropped as they are read and numbers stay text.
_DECODER = json.JSONDecoder(object_pairs_hook=len, parse_int=str, parse_float=str)


def _value_at(document: Document, position: int) -> Span:
    start = _separators(document.text, position).end()  # type: ignore[union-attr]
    if document.text[start] in "}]":
        return Span(document, start, start)
    return Span(document, start, _DECODER.raw_decode(document.text, start)[1])


def children(collection: Span) -> Iterator[Span]:
    """The elements of an array; for an object, its keys and values in turn."""
    child = _value_at(collection.document, collection.start + 1)
    while child.end > child.start:
        yield child
        child = _value_at(collection.document, child.end)


def _one_or_many(value: Span) -> list[Span]:
    if value.document.text[value.start] == "[":
        return list(children(value))
    return [value]


def members(value: Span) -> Iterator[tuple[str, Attribute]]:
    """The members of an object, or of every object in an array, which HCL treats alike."""
    for part in _one_or_many(value):
        if not part.document.text.startswith("{", part.start):
            raise Unreadable(part.document, part.start, "expected a JSON object")
        parts = children(part)
        for key, member in zip(parts, parts, strict=True):
            yield json.loads(key.text), Attribute(key, member)


def _refuse_deep_nesting(document: Document) -> None:
    depth, in_string = 0, False
    for mark in _bracket(document.text):
        if mark[0] == '"':
            in_string = not in_string
        elif not in_string:
            depth += 1 if mark[0] in "{[" else -1
            if depth > limits.NESTING:
                cause = f"it nests deeper than the limit of {limits.NESTING} levels"
                raise Unreadable(document, mark.start(), cause)


class JsonTemplate(Document):
    """The decoded text of a JSON string. It is in the native syntax, and its errors point at the string."""

    is_json = False

    def __init__(self, string: Span) -> None:
        super().__init__(string.path, json.loads(string.text))
        self._string = string

    def position(self, offset: int) -> tuple[int, int]:
        return self._string.document.position(self._string.start)

    def as_written(self, start: int, end: int) -> Span | None:
        return None


def constant(text: str) -> object:
    """A number, true, false or null."""
    try:
        return json.loads(text, parse_int=Decimal, parse_float=Decimal)
    except ArithmeticError:
        raise Invalid("it has a number that is out of range") from None


def content_of(string: Span) -> Span:
    """The text of a JSON string: in the file itself, unless escapes make it differ from what is written."""
    if "\\" not in string.text:
        return Span(string.document, string.start + 1, string.end - 1)
    decoded = JsonTemplate(string)
    return Span(decoded, 0, len(decoded.text))


class JsonBody:
    def __init__(self, value: Span) -> None:
        self._members: dict[str, list[Attribute]] = {}
        for name, member in members(value):
            if name != "//":
                self._members.setdefault(name, []).append(member)

    @classmethod
    def of_file(cls, document: Document) -> JsonBody:
        if document.start:
            raise Unreadable(
                document, 0, "it starts with a BOM, which JSON forbids", "save it without the BOM"
            )
        _refuse_deep_nesting(document)
        try:
            _DECODER.decode(document.text)
        except json.JSONDecodeError as error:
            raise unexpected(document, error.pos, f"valid JSON ({error.msg})") from error
        return cls(_value_at(document, 0))

    def get(self, name: str) -> Span | None:
        if name not in self._members:
            return None
        first, *repeats = self._members[name]
        if repeats:
            repeated = repeats[0].name
            raise Unreadable(repeated.document, repeated.start, f'"{name}" is set twice')
        return first.value

    def attributes(self) -> dict[str, Attribute]:
        return {name: found[0] for name, found in self._members.items() if self.get(name)}

    def block_kinds(self) -> list[str]:
        return [
            name
            for name, found in self._members.items()
            if all(_holds_objects(member.value) for member in found)
        ]

    def blocks(self, kind: str, labels: int | None = 0) -> list[Block]:
        return [block for member in self._members.get(kind, ()) for block in _blocks(member, (), labels or 0)]


def _holds_objects(value: Span) -> bool:
    text = value.document.text
    if text[value.start] == "[":
        return all(_holds_objects(child) for child in children(value))
    return text[value.start] == "{"


def _blocks(member: Attribute, labels: tuple[str, ...], remaining: int) -> Iterator[Block]:
    header, value = member
    if remaining:
        for label, inner in members(value):
            if label == "//" and not _holds_objects(inner.value):
                raise Unreadable(header.document, inner.name.start, 'a "//" comment cannot stand for a label')
            yield from _blocks(inner, (*labels, label), remaining - 1)
    elif not value.document.text.startswith("null", value.start):
        for body in _one_or_many(value):
            yield Block(labels, header, body, JsonBody(body))
