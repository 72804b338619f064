"""Compares default values by what they mean, attribute by attribute."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.review.types import ANY, Type
from tfward.text.redaction import HIDDEN, redact

# An object, a list, null, or the native spelling of anything else.
Plain = dict[str, "Plain"] | list["Plain"] | str | None

_LONGEST = 80
_LEAD_IN = 20
_SECRET_NAME = re.compile(r"(?i)(?:password|secret|token|(?:api|access|private|secret)_key)$")


class ChangedDefault(NamedTuple):
    path: str
    old: Plain
    new: Plain

    def detail(self, *, is_sensitive: bool) -> str:
        if is_sensitive or _SECRET_NAME.search(self.path):
            return f"{HIDDEN} -> {HIDDEN}"
        return contrast(_spell(self.old), _spell(self.new))


def plain(value: Span | None, constraint: Type) -> Plain:
    """A constant as the module receives it: converted to its type, with optional attributes filled in."""
    if value is None or value.text == "null":
        return None
    members = hcl.entries(value)
    if members is not None:
        return _plain_object(members, constraint)
    items = hcl.elements(value)
    if items is None:
        return _primitive(value, constraint)
    listed = [plain(item, constraint.member(str(index)) or ANY) for index, item in enumerate(items)]
    if constraint.name == "set":
        listed.sort(key=_spell)
    return listed


def _plain_object(members: dict[str, Span], constraint: Type) -> Plain:
    if constraint.name != "object":
        return {key: plain(member, constraint.element or ANY) for key, member in members.items()}
    attributes: dict[str, Plain] = {}
    for key, attribute in constraint.members.items():
        value = plain(members.get(key), attribute)
        if value is None:
            value = plain(attribute.default, attribute)
        if value is not None:
            attributes[key] = value
    return attributes


def _primitive(value: Span, constraint: Type) -> str:
    is_string = value.text.startswith(('"', "<<"))
    read = hcl.read_value(value)
    text = read.text.replace("\r\n", "\n")
    if read.state != "known":
        return hcl.normalized(value)
    if constraint.name == "string" or (is_string and constraint.name not in ("number", "bool")):
        return json.dumps(text, ensure_ascii=False)
    return text


def differences(path: str, old: Plain, new: Plain) -> Iterator[ChangedDefault]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(f"{path}.{key}", old.get(key), new.get(key))
    elif _unquoted(old) != _unquoted(new):
        yield ChangedDefault(path, old, new)


def _unquoted(value: Plain) -> Plain:
    """Terraform converts freely between 2 and "2", so a new type alone is no new default."""
    if isinstance(value, dict):
        return {key: _unquoted(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    return value and value.removeprefix('"').removesuffix('"')


def _spell(value: Plain, name: str = "") -> str:
    if value is None:
        return "null"
    if _SECRET_NAME.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_spell(value[key], key)}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    return value


def contrast(old: str, new: str) -> str:
    """Both texts, shortened around their first difference so that they never read the same."""
    old, new = redact(old), redact(new)
    start = 0
    if max(len(old), len(new)) > _LONGEST:
        pairs = enumerate(zip(old, new, strict=False))
        first = next((index for index, (was, now) in pairs if was != now), min(len(old), len(new)))
        start = max(0, first - _LEAD_IN)
    return f"{excerpt(old, start)} -> {excerpt(new, start)}"


def excerpt(text: str, start: int = 0) -> str:
    part = text[start : start + _LONGEST]
    if start:
        part = f"...{part}"
    if len(text) > start + _LONGEST:
        part = f"{part}..."
    return part
