"""What one expression draws on, and which part of it a selector means."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from tfward import hcl
from tfward.commands.check_plan.values import Selector
from tfward.model import Span

_INSTANCE_KEYS = (("count", "index"), ("each", "key"))
# Each member of the result is the same member of an argument.
_KEEP_MEMBERS = ("merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive")
_LOOK_UP = ("lookup", "element")
_OUTSIDE_FUNCTION = re.compile(
    r"\b(file\w*|templatefile|(?:plan)?timestamp|uuid|bcrypt"
    r"|get_env|run_cmd|read_terragrunt_config|read_tfvars_file|sops_decrypt_file)\("
)
_CACHED = 65536


class Part(NamedTuple):
    span: Span
    selector: Selector  # what is still to be selected in the span's value


class _Use(NamedTuple):
    parts: Selector
    is_indexed_by_instance: bool  # its one computed index is count.index or each.key
    is_whole: bool  # the expression's value is exactly what this names


class UnparsedCode(Exception):
    pass


@lru_cache(maxsize=_CACHED)
def members(value: Span) -> Mapping[str, Span] | None:
    """Those of a list or object that is written out."""
    items = hcl.elements(value)
    if items is None:
        return hcl.entries(value)
    return {str(index): item for index, item in enumerate(items)}


def select(value: Span, selector: Selector) -> tuple[Span, list[Part]]:
    """The innermost span that holds all that is selected, and the selected parts. A key may be absent."""
    if not selector or not (found := members(value)):
        return value, [Part(value, selector)]
    key, rest = selector[0], selector[1:]
    if key is None and len(found) == 1:
        key = next(iter(found))
    if key is None:
        return value, [part for member in found.values() for part in select(member, rest)[1]]
    if key in found:
        return select(found[key], rest)
    if value.document.text[value.start] == "[":  # `element` wraps around
        return select(value, (None, *rest))
    if key == "0" and value.document.is_json:  # a lone nested block needs no array around it
        return select(value, rest)
    return value, []


def names_used(part: Part, instance_key: str | None) -> list[Selector]:
    """The references that feed a part, each with as many keys as are known. Raises UnparsedCode."""
    function, arguments = _call(part.span)
    if function in _KEEP_MEMBERS and part.selector:
        inner = [found for argument in arguments for found in select(argument, part.selector)[1]]
        return [name for found in inner for name in names_used(found, instance_key)]
    if function in _LOOK_UP and len(arguments) >= 2:
        collection, key, *default = arguments
        selector = (_key_of(key, instance_key), *part.selector)
        inner = [*select(collection, selector)[1], *(Part(other, ()) for other in (key, *default))]
        return [name for found in inner for name in names_used(found, instance_key)]
    return [_name(use, part.selector, instance_key) for use in _uses(part.span)]


@lru_cache(maxsize=_CACHED)
def _call(value: Span) -> tuple[str, list[Span]]:
    if value.document.is_json or "..." in value.text:
        return "", []
    return hcl.function_call(value)


def _key_of(key: Span, instance_key: str | None) -> str | None:
    if tuple(key.text.split(".")) in _INSTANCE_KEYS:
        return instance_key
    return literal(key)


def _name(use: _Use, selector: Selector, instance_key: str | None) -> Selector:
    parts = list(use.parts)
    if use.is_indexed_by_instance:
        parts[parts.index(None)] = instance_key
    if use.is_whole:
        parts += selector
    return tuple(parts)


@lru_cache(maxsize=_CACHED)
def _uses(value: Span) -> list[_Use]:
    found = hcl.references(value)
    if found is None:
        raise UnparsedCode
    uses = []
    for reference, following in zip(found, [*found[1:], None], strict=False):
        is_indexed = following is not None and _is_instance_index(following, reference)
        uses.append(_Use(reference.parts, is_indexed, _is_whole(reference, value)))
    return uses


def _is_instance_index(index: hcl.Reference, reference: hcl.Reference) -> bool:
    if index.parts not in _INSTANCE_KEYS or reference.parts.count(None) != 1:
        return False
    return index.span.end < reference.span.end and f"[{index.span.text}]" in reference.span.text


def _is_whole(reference: hcl.Reference, value: Span) -> bool:
    text = reference.span.text
    # A splat builds a new list, whose indexes are not keys of what it names.
    return "*" not in text and value.text in (text, f'"${{{text}}}"')


@lru_cache(maxsize=_CACHED)
def outside_functions(value: Span) -> list[str]:
    """The calls whose result can change while the code stays the same."""
    return [f"{name}()" for name in _OUTSIDE_FUNCTION.findall(value.text)]


@lru_cache(maxsize=_CACHED)
def literal(value: Span) -> str | None:
    """The text of a constant string or number."""
    if members(value) is not None:
        return None
    found = hcl.read_value(value)
    if found.state != "known":
        return None
    return found.text


@lru_cache(maxsize=_CACHED)
def literals(value: Span) -> Mapping[str, list[Span]]:
    """Where each constant is written in a value, at any depth."""
    text = literal(value)
    if text is not None:
        return {text: [value]}
    found: dict[str, list[Span]] = {}
    for member in (members(value) or {}).values():
        for text, spans in literals(member).items():
            found.setdefault(text, []).extend(spans)
    return found


def contradicts(written: Span, actual: object) -> bool:
    """Whether a value in a file is certainly not the one that the plan was made with."""
    found = members(written)
    if found is None:
        return _scalar_contradicts(written, actual)
    if isinstance(actual, list):
        actual = {str(index): item for index, item in enumerate(actual)}
    if not isinstance(actual, dict):  # through the environment, a collection can arrive as text
        return False
    return found.keys() != actual.keys() or any(contradicts(found[key], actual[key]) for key in found)


def _scalar_contradicts(written: Span, actual: object) -> bool:
    if written.text in ("true", "false"):
        return written.text != str(actual).lower()
    text = literal(written)
    if text is None or written.text.startswith("<<"):
        return False
    return text not in (str(actual), str(actual).lower())


@lru_cache(maxsize=_CACHED)
def code_of(value: Span) -> str:
    return hcl.normalized(value)
