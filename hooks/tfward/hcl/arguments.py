"""Tells the references in a value apart by the functions that they are passed to."""

from collections.abc import Collection, Iterator

from tfward.hcl import json_syntax, nodes
from tfward.hcl.parsing import parse
from tfward.hcl.references import references
from tfward.hcl.structure import Reference
from tfward.model import Span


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
