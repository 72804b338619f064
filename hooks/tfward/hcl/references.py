"""Finds the names that an expression refers to."""

import re

from tfward.hcl.literals import plain_string
from tfward.hcl.structure import Reference
from tfward.model import Span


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


def names_in_text(code: Span) -> list[tuple[str | None, ...]]:
    """All that looks like a reference, for code that cannot be parsed."""
    return [tuple(name.split(".")) for name in re.findall(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++", code.text)]
