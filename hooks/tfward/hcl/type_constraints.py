"""Converts a variable's value to its declared type, which can also fill in optional attributes."""

from functools import partial

from tfward.hcl import literals
from tfward.hcl.branching import across
from tfward.hcl.deferred import Deferred
from tfward.hcl.native_syntax import function_call
from tfward.hcl.reading import evaluate
from tfward.hcl.values import Dynamic, Invalid, Lazy, String, as_bool, as_list, as_map, as_number, as_string
from tfward.model import Span


def typed(value: Lazy, constraint: Span) -> Lazy:
    def work() -> object:
        try:
            return across([value()], lambda values: _convert(values[0], literals.as_native(constraint)))
        except Invalid as error:
            # The tool checks a variable before any `try` sees it.
            raise Dynamic(error.reason) from None

    return Deferred(work)


def _convert(value: object, constraint: Span) -> object:
    name, arguments = function_call(constraint)
    if value is None or (name == "string" and isinstance(value, String)):
        return value
    if name in _PRIMITIVES:
        return _PRIMITIVES[name](value)
    if not arguments:
        return value
    if name == "map":
        return {key: typed(member, arguments[0]) for key, member in as_map(value).items()}
    if name == "object":
        fields = literals.entries(arguments[0]) or {}
        return {
            key: Deferred(partial(_field, as_map(value).get(key), field)) for key, field in fields.items()
        }
    if name == "list":
        return [typed(item, arguments[0]) for item in as_list(value)]
    if name == "set":
        from tfward.hcl.functions.conversions import toset

        return toset([typed(item, arguments[0]) for item in as_list(value)])
    return value


def _field(member: Lazy | None, constraint: Span) -> object:
    name, arguments = function_call(constraint)
    value = member() if member else None
    if name == "optional" and arguments:
        constraint, *default = arguments
        if value is None and default:
            value = evaluate(default[0], None)
    return typed(lambda: value, constraint)()


_PRIMITIVES = {"string": as_string, "number": as_number, "bool": as_bool}
