"""What an expression can come to, and the conversions between its types.

A value is None, a bool, a Decimal, a str or String, a list of Lazy, a dict of Lazy, or a Choice of those.
Members are worked out on demand, so one that is unknown does not spoil its neighbours.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from tfward import limits
from tfward.model import UNKNOWN_TEXT, Piece, Span

Lazy = Callable[[], object]
Function = Callable[..., object]
Answers = frozenset[tuple[object, object]]  # conditions, each with the way that it came out

MOST_CHARS = limits.MIB
_MOST_PIECES = 20_000
_MOST_DIGITS = 150
_NUMBER = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,3})?"


class Dynamic(Exception):
    """The value depends on something that the files do not fix."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Invalid(Dynamic):
    """The tool itself would fail to evaluate it. This is what `try` and `can` catch."""


class Runaway(Dynamic):
    """A cycle, or growth past a limit. No part of such a value is judged."""


def _no_function(name: str) -> Function | None:
    return None


class Scope(NamedTuple):
    names: Mapping[str, Lazy]
    function: Callable[[str], Function | None] = _no_function


class Set(list[Lazy]):
    """A sorted list with no repeats, whose keys are its values."""


class String(NamedTuple):
    """Text that remembers where each piece was written. Some pieces may be unknown."""

    pieces: tuple[Piece, ...]
    problem: Dynamic | None = None  # set if any piece is unknown

    @property
    def text(self) -> str:
        return "".join([piece.text for piece in self.pieces])

    def slice(self, start: int, end: int) -> "String":
        kept = []
        for piece in self.pieces:
            first, last = max(start, 0), min(end, len(piece.text))
            if first < last:
                span = piece.literal
                if span:
                    span = Span(span.document, span.start + first, span.start + last)
                kept.append(piece._replace(text=piece.text[first:last], span=span))
            start -= len(piece.text)
            end -= len(piece.text)
        return String(tuple(kept))


def known(value: object) -> Lazy:
    return lambda: value


def unknown(reason: str) -> Lazy:
    def refuse() -> object:
        raise Dynamic(reason)

    return refuse


def written(span: Span) -> String:
    """Text that stands in a file exactly as it is."""
    return String((Piece(span.text, span),))


def gap(problem: Dynamic) -> String:
    return String((Piece(UNKNOWN_TEXT, None, problem.reason),), problem)


def concatenate(parts: Iterable[object]) -> String:
    """Joins values as a template does. One that is unknown, or is no text, leaves a gap."""
    pieces: list[Piece] = []
    problem = None
    length = 0
    for part in parts:
        string = _string_or_gap(part)
        pieces += string.pieces
        length += sum(len(piece.text) for piece in string.pieces)
        if length > MOST_CHARS or len(pieces) > _MOST_PIECES:
            raise too_long()
        if problem is None or isinstance(string.problem, Invalid):
            problem = string.problem
    return String(tuple(piece for piece in pieces if piece.text), problem)


def too_long() -> Runaway:
    return Runaway(f"its text grows past the limit of {MOST_CHARS:,} characters or {_MOST_PIECES:,} parts")


def _string_or_gap(value: object) -> String:
    if isinstance(value, String):
        return value
    try:
        return as_string(value)
    except Dynamic as problem:
        return gap(problem)


def is_text(value: object) -> bool:
    return isinstance(value, str | String)


def require_known(value: object) -> object:
    """Refuses a value that is partly unknown, or is one of several."""
    if isinstance(value, Dynamic):
        raise value
    if isinstance(value, String | Choice) and value.problem:
        raise value.problem
    return value


def _mismatch(value: object, wanted: str) -> Invalid:
    if value is None:
        return Invalid(f"it has null where {wanted} is needed")
    return Invalid(f"it has another type of value where {wanted} is needed")


def as_string(value: object) -> String:
    require_known(value)
    if isinstance(value, String):
        return value
    return String((Piece(as_text(value)),))


def as_text(value: object) -> str:
    require_known(value)
    if isinstance(value, str):
        return value
    if isinstance(value, String):
        return value.text
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, Decimal):
        raise _mismatch(value, "a string")
    digits = format(as_number(value), "f")
    if "." in digits:
        return digits.rstrip("0").removesuffix(".")
    return digits


def as_number(value: object) -> Decimal:
    require_known(value)
    if is_text(value) and re.fullmatch(_NUMBER, as_text(value)):
        value = Decimal(as_text(value))
    if not isinstance(value, Decimal):
        raise _mismatch(value, "a number")
    if abs(value.adjusted()) > _MOST_DIGITS:
        raise Runaway(f"a number in it has more than {_MOST_DIGITS} digits")
    return value


def as_integer(value: object) -> int:
    number = as_number(value)
    if number != int(number):
        raise _mismatch(value, "a whole number")
    return int(number)


def as_bool(value: object) -> bool:
    require_known(value)
    if isinstance(value, bool):
        return value
    if is_text(value) and as_text(value) in ("true", "false", "1", "0"):
        return as_text(value) in ("true", "1")
    raise _mismatch(value, "true or false")


def as_list(value: object) -> list[Lazy]:
    if not isinstance(require_known(value), list):
        raise _mismatch(value, "a list")
    assert isinstance(value, list)
    return value


def as_map(value: object) -> dict[str, Lazy]:
    if not isinstance(require_known(value), dict):
        raise _mismatch(value, "a map")
    assert isinstance(value, dict)
    return value


class Option(NamedTuple):
    value: object  # a Dynamic if this branch is unknown
    answers: Answers = frozenset()  # those that lead to it


class Choice(NamedTuple):
    """One of several values."""

    options: tuple[Option, ...]
    problem: Dynamic  # why it is not known which
    is_guess: bool = False  # the value could also be none of them


class Watched(dict[str, Lazy]):
    """An object that notes which of its members were asked for, whether or not it has them."""

    def __init__(self) -> None:
        super().__init__()
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Lazy:
        self.read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.read.add(str(name))
        return super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        self.read.update(self.keys())
        return super().__iter__()

    def items(self) -> Any:
        self.read.update(self.keys())
        return super().items()

    def values(self) -> Any:
        self.read.update(self.keys())
        return super().values()
