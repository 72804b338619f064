"""Finds the names that an expression refers to."""

import re
from collections.abc import Collection, Iterator

from tfward.hcl import json_syntax, nodes
from tfward.hcl.literals import plain_string
from tfward.hcl.parsing import parse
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


def references_outside(value: Span, functions: Collection[str]) -> list[Reference] | None:
    """Those that are not in the first argument of one of the functions. None if it cannot be parsed."""
    is_json = value.document.is_json
    if functions and is_json and value.text.startswith(("[", "{")):
        children = json_syntax.children(value)
        return [found for child in children for found in references_outside(child, functions) or ()]
    found = references(value)
    if not found or not functions:
        return found
    if is_json:
        value = json_syntax.content_of(value)
    calls = (node for node in _walk(parse(value, is_template=is_json)) if isinstance(node, nodes.Call))
    passed = [node for call in calls if call.name in functions for node in _walk(call.arguments[:1])]
    starts = {value.start + node.start for node in passed if isinstance(node, nodes.Name)}
    return [reference for reference in found if reference.span.start not in starts]


def _walk(node: object) -> Iterator[object]:
    """Every node is a tuple of its parts."""
    yield node
    if isinstance(node, tuple):
        for part in node:
            yield from _walk(part)
