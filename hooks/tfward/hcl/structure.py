"""The shape that both syntaxes are read into."""

from typing import NamedTuple, Protocol

from tfward.model import Span


class Attribute(NamedTuple):
    name: Span
    value: Span


class Body(Protocol):
    def __hash__(self) -> int: ...

    def get(self, name: str) -> Span | None:
        """The value of one attribute."""

    def attributes(self) -> dict[str, Attribute]: ...

    def blocks(self, kind: str, labels: int | None = 0) -> "list[Block]":
        """The blocks of one type, with that many labels. None takes any number, which in JSON means none."""

    def block_kinds(self) -> list[str]:
        """The names that may be block types."""


class Block(NamedTuple):
    labels: tuple[str, ...]
    header: Span
    whole: Span
    body: Body


class Reference(NamedTuple):
    parts: tuple[str | None, ...]  # the root name, then each key; None is a computed index or a splat
    span: Span
    is_guarded: bool  # `can` or `try` catches the error if it does not exist
