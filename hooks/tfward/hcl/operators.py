"""Arithmetic, comparison and indexing."""

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal

from tfward.hcl.deferred import spend
from tfward.hcl.values import (
    Dynamic,
    Invalid,
    Lazy,
    Set,
    as_bool,
    as_integer,
    as_list,
    as_map,
    as_number,
    as_text,
    is_text,
    require_known,
)
from tfward.text.redaction import quote

# The tools round in binary, so a result that has to be rounded is left unknown.
_EXACT = decimal.Context(prec=150, traps=[decimal.Inexact, decimal.InvalidOperation, decimal.DivisionByZero])
_ON_NUMBERS: dict[str, Callable[[Decimal, Decimal], object]] = {
    "+": _EXACT.add,
    "-": _EXACT.subtract,
    "*": _EXACT.multiply,
    "/": _EXACT.divide,
    "%": _EXACT.remainder,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def apply(symbol: str, operands: list[object]) -> object:
    if symbol == "!":
        return not as_bool(operands[0])
    if len(operands) == 1:
        return as_number(operands[0]).copy_negate()
    left, right = operands
    if symbol == "==":
        return _equals(left, right)
    if symbol == "!=":
        return not _equals(left, right)
    try:
        result = _ON_NUMBERS[symbol](as_number(left), as_number(right))
    except decimal.DecimalException:
        raise Dynamic("its arithmetic has no exact result") from None
    if symbol == "%" and result == 0:
        return Decimal(0)  # never minus zero
    return result


def _equals(left: object, right: object) -> bool:
    if left is None or right is None:
        return _is_null(left) and _is_null(right)
    if comparable(left) != comparable(right):
        return False
    if isinstance(left, list | dict):
        # A list never equals a tuple, nor a map an object, and those types are not told apart here.
        raise Dynamic("it compares two collections")
    return True


def _is_null(value: object) -> bool:
    return not is_text(value) and require_known(value) is None


def comparable(value: object) -> object:
    """A hashable form, which is the same for values with the same content."""
    spend()
    if is_text(require_known(value)):
        return as_text(value)
    if isinstance(value, list):
        return "list", *(comparable(item()) for item in value)
    if isinstance(value, dict):
        return "map", *((key, comparable(value[key]())) for key in sorted(value))
    return type(value), value


def member(collection: object, key: object) -> Lazy:
    require_known(collection)
    if isinstance(collection, dict):
        name = as_text(key)
        if name not in collection:
            raise Invalid(f"it uses {quote(name)}, which is not set")
        return as_map(collection)[name]
    if not isinstance(collection, list) or isinstance(collection, Set):
        raise Invalid("it takes a member of something that is no list or map")
    index = as_integer(key)
    if not 0 <= index < len(collection):
        raise Invalid(f"it takes item {index} of a list of {len(collection)}")
    return as_list(collection)[index]
