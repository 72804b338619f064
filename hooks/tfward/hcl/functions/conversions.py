"""Type conversions, and functions on numbers."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal

from tfward.hcl.deferred import spend
from tfward.hcl.operators import comparable
from tfward.hcl.unification import CommonType, have_common_type, kind_of
from tfward.hcl.values import (
    Dynamic,
    Function,
    Invalid,
    Lazy,
    Set,
    String,
    as_bool,
    as_list,
    as_map,
    as_number,
    as_string,
    as_text,
    is_text,
    known,
    require_known,
)


def unified(values: Iterable[object]) -> list[object]:
    """The values converted to one type, as the elements of a list are."""
    found = [require_known(value) for value in values]
    spend(len(found))
    kinds = {kind_of(value) for value in found if value is not None}
    if not have_common_type(kinds):
        raise Invalid("it mixes values that have no type in common")
    if len(found) < 2:
        return found
    return list(map(CommonType.of(list(map(known, found))).convert, found))


def distinct(items: object) -> list[object]:
    first: dict[object, object] = {}
    for value in unified(item() for item in as_list(items)):
        first.setdefault(comparable(value), value)
    return list(first.values())


def toset(items: object) -> Set:
    values = distinct(items)
    if all(is_text(value) for value in values):
        return Set(map(known, sorted(values, key=as_text)))
    if all(isinstance(value, Decimal) for value in values):
        return Set(map(known, sorted(values, key=as_number)))
    raise Dynamic("it makes a set of values that are neither strings nor numbers")


def _tolist(items: object) -> list[Lazy]:
    return [known(value) for value in unified(item() for item in as_list(items))]


def _tomap(members: object) -> dict[str, Lazy]:
    table = as_map(members)
    return dict(zip(table, _tolist(list(table.values())), strict=True))


def _tostring(value: object) -> String:
    return value if isinstance(value, String) else as_string(value)


def _keeping_null(convert: Callable[[object], object]) -> Function:
    return lambda value: None if value is None else convert(value)


FUNCTIONS: dict[str, Function] = {
    "abs": lambda number: as_number(number).copy_abs(),
    "ceil": lambda number: Decimal(math.ceil(as_number(number))),
    "floor": lambda number: Decimal(math.floor(as_number(number))),
    "max": lambda first, *others: max(map(as_number, (first, *others))),
    "min": lambda first, *others: min(map(as_number, (first, *others))),
    "tobool": _keeping_null(as_bool),
    "tolist": _keeping_null(_tolist),
    "tomap": _keeping_null(_tomap),
    "tonumber": _keeping_null(as_number),
    "toset": _keeping_null(toset),
    "tostring": _keeping_null(_tostring),
}
