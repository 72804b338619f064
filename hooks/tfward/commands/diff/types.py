"""Compares type constraints."""

from tfward import hcl, limits
from tfward.model import Span

_SEQUENCES, _MAPPINGS, _PRIMITIVES = ("list", "set", "tuple"), ("map", "object"), ("string", "number", "bool")


def spelling(constraint: Span | None) -> str:
    return hcl.normalized(hcl.as_native(constraint)) if constraint else "any"


def accepts(new: Span | None, old: Span | None) -> bool:
    """Whether every value that fitted the old type fits the new one, with nothing dropped."""
    if spelling(new) in ("any", spelling(old)):
        return True
    if not new or not old or len(new.text) > 4 * limits.VALUE_CHARS:
        return False
    (name, inner), (old_name, old_inner) = (
        hcl.function_call(hcl.as_native(new)),
        hcl.function_call(hcl.as_native(old)),
    )
    if name == "optional" and inner:
        return accepts(inner[0], old_inner[0] if old_name == "optional" and old_inner else old)
    if name != old_name or not inner or not old_inner:
        return name == "string" and old_name in _PRIMITIVES
    fields, old_fields = hcl.entries(inner[0]), hcl.entries(old_inner[0])
    if name != "object" or fields is None or old_fields is None:
        return accepts(inner[0], old_inner[0])
    return old_fields.keys() <= fields.keys() and all(
        accepts(field, old_fields[key]) if key in old_fields else hcl.function_call(field)[0] == "optional"
        for key, field in fields.items()
    )


def refuses(constraint: Span | None, value: Span) -> bool:
    """Whether a value is written out, and surely has the wrong shape."""
    name, inner = hcl.function_call(hcl.as_native(constraint)) if constraint else ("any", [])
    if name == "optional" and inner:
        return refuses(inner[0], value)
    if name not in _SEQUENCES + _MAPPINGS + _PRIMITIVES:
        return False
    if (items := hcl.elements(value)) is not None:
        return name not in _SEQUENCES or any(refuses(part, item) for part in inner for item in items)
    if (members := hcl.entries(value)) is not None:
        if name == "object" and inner:
            return any(
                refuses(field, members[key]) if key in members else hcl.function_call(field)[0] != "optional"
                for key, field in (hcl.entries(inner[0]) or {}).items()
            )
        return name not in _MAPPINGS or any(
            refuses(part, item) for part in inner for item in members.values()
        )
    text = hcl.plain_string(value)
    if text is None:
        return name not in _PRIMITIVES and (value.text in ("true", "false") or value.text.isdigit())
    is_number = text.lstrip("+-.")[:1].isdigit()
    return not {"string": True, "number": is_number, "bool": text in ("true", "false", "0", "1")}.get(name)
