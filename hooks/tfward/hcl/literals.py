"""What the outline alone can tell of a value: a plain string, or the members of a written-out collection."""

import re

from tfward.hcl import native_syntax
from tfward.hcl.structure import Attribute
from tfward.model import Span

_plain = re.compile(r'"([ !#&-\[\]-~]*+)"').fullmatch


def plain_string(value: Span) -> str | None:
    match = _plain(value.document.text, value.start, value.end)
    return match[1] if match else None


def as_native(value: Span) -> Span:
    """The native code that a JSON string holds, such as a type. Any other value stays as it is."""
    if not value.document.is_json or not value.text.startswith('"'):
        return value
    from tfward.hcl.json_syntax import JsonTemplate

    inner = JsonTemplate(value)
    return Span(inner, 0, len(inner.text))


def elements(value: Span) -> list[Span] | None:
    """The items of a list that is written out; None for anything else."""
    if not value.document.text.startswith("[", value.start):
        return None
    if value.document.is_json:
        from tfward.hcl.json_syntax import children

        return list(children(value))
    if not native_syntax.is_collection(value, "["):
        return None
    return [item for _, item in native_syntax.items(value)]


def members(value: Span) -> dict[str, Attribute] | None:
    """The keys and values of an object that is written out with fixed keys; None for anything else."""
    if not value.document.text.startswith("{", value.start):
        return None
    if value.document.is_json:
        from tfward.hcl import json_syntax

        return dict(json_syntax.members(value))
    if not native_syntax.is_collection(value, "{"):
        return None
    found = {}
    for key, member in native_syntax.items(value):
        if key is None:
            return None
        found[key.text.strip('"')] = Attribute(key, member)
    return found


def entries(value: Span) -> dict[str, Span] | None:
    """As `members`, with only the values."""
    found = members(value)
    if found is None:
        return None
    return {key: member.value for key, member in found.items()}
