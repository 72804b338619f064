"""Finds the names that an expression refers to."""

from typing import NamedTuple

from tfward.hcl.literals import plain_string
from tfward.model import Span


class Reference(NamedTuple):
    parts: tuple[str | None, ...]  # the root name, then each key; None is a computed index or a splat
    span: Span
    is_guarded: bool  # `can` or `try` catches the error if it does not exist


def references(value: Span) -> list[Reference] | None:
    """The references in a value, in order; None if python-hcl2 cannot parse it.

    A use of a loop's value variable counts as a reference to any element of the loop's collection.
    """
    if plain_string(value) is not None:
        return []
    from tfward.hcl.reference_search import search

    return search(value)


def references_in(code: Span) -> list[Reference]:
    """The references in a value, a whole block or a whole file, leaving out code that cannot be parsed."""
    if plain_string(code) is not None:
        return []
    from tfward.hcl.reference_search import search_all

    return search_all(code)
