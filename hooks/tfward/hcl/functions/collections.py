"""Functions on lists and maps. They leave members unevaluated where they can."""

from decimal import Decimal

from tfward.hcl.deferred import spend
from tfward.hcl.functions.conversions import distinct, toset, unified
from tfward.hcl.functions.strings import countable
from tfward.hcl.operators import comparable
from tfward.hcl.values import (
    Dynamic,
    Function,
    Invalid,
    Lazy,
    Set,
    String,
    as_bool,
    as_integer,
    as_list,
    as_map,
    as_string,
    as_text,
    is_text,
    known,
    require_known,
)

_LONGEST_RANGE = 1024  # the tools' own limit


def _ordered(items: object) -> list[Lazy]:
    if isinstance(items, Set):
        raise Invalid("it uses a set where a list is needed")
    return as_list(items)


def _length(value: object) -> Decimal:
    if is_text(value):
        return Decimal(len(countable(value)))
    if isinstance(value, dict):
        return Decimal(len(value))
    return Decimal(len(as_list(value)))


def _merge(*maps: object) -> dict[str, Lazy]:
    merged: dict[str, Lazy] = {}
    for members in maps:
        if members is not None:
            merged.update(as_map(members))
    return merged


def _concat(first: object, *others: object) -> list[Lazy]:
    lists = [_ordered(items) for items in (first, *others)]
    spend(sum(map(len, lists)))
    return [item for items in lists for item in items]


def _flatten(items: object) -> list[Lazy]:
    flat = []
    for item in as_list(items):
        spend()
        value = item()
        if isinstance(value, list):
            flat += _flatten(value)
        else:
            flat.append(known(value if is_text(value) else require_known(value)))
    return flat


def _coalesce(*values: object) -> object:
    for value in values:
        if isinstance(value, String) and any(piece.text and not piece.reason for piece in value.pieces):
            return value
        if require_known(value) is None or (is_text(value) and not as_text(value)):
            continue
        if any(map(is_text, values)):
            return as_string(value)
        return value
    raise Invalid("every argument of a coalesce() in it is empty")


def _coalescelist(*lists: object) -> object:
    for items in lists:
        if items is not None and _ordered(items):
            return items
    raise Invalid("every argument of a coalescelist() in it is empty")


def _compact(items: object) -> list[Lazy]:
    values = [item() for item in as_list(items)]
    spend(len(values))
    return [known(as_string(value)) for value in values if value is not None and as_text(value)]


def _contains(items: object, wanted: object) -> bool:
    if wanted is None:
        raise Dynamic("it searches a list for null")
    sought = comparable(wanted)
    return any(comparable(item()) == sought for item in as_list(items))


def _index(items: object, wanted: object) -> Decimal:
    sought = comparable(wanted)
    for position, item in enumerate(_ordered(items)):
        if comparable(item()) == sought:
            return Decimal(position)
    raise Invalid("an index() in it finds nothing")


def _element(items: object, index: object) -> object:
    listed = _ordered(items)
    if not listed:
        raise Invalid("it takes an element of an empty list")
    return listed[as_integer(index) % len(listed)]()


def _slice(items: object, start: object, end: object) -> list[Lazy]:
    listed, first, last = _ordered(items), as_integer(start), as_integer(end)
    if not 0 <= first <= last <= len(listed):
        raise Invalid("a slice() in it reaches outside its list")
    return listed[first:last]


def _one(items: object) -> object:
    listed = as_list(items)
    if len(listed) > 1:
        raise Invalid("it gives one() several items")
    return listed[0]() if listed else None


def _sort(items: object) -> list[Lazy]:
    strings = [as_string(value) for value in unified(item() for item in as_list(items))]
    return [known(string) for string in sorted(strings, key=as_text)]


def _zipmap(keys: object, values: object) -> dict[str, Lazy]:
    if len(as_list(keys)) != len(_ordered(values)):
        raise Invalid("it gives zipmap() lists of different lengths")
    return {as_text(key()): value for key, value in zip(as_list(keys), as_list(values), strict=True)}


def _range(first: object, *others: object) -> list[Lazy]:
    try:
        numbers = [as_integer(number) for number in (first, *others)]
    except Invalid:
        raise Dynamic("it gives range() something other than whole numbers") from None
    if len(numbers) == 1:
        numbers.insert(0, 0)
    start, end, *steps = numbers
    step = steps[0] if steps else _direction(start, end)
    if len(steps) > 1 or step == 0 or not 0 <= (end - start) / step <= _LONGEST_RANGE:
        raise Invalid("it gives range() numbers that the tool refuses")
    return [known(Decimal(number)) for number in range(start, end, step)]


def _direction(start: int, end: int) -> int:
    return -1 if end < start else 1


def _truths(items: object) -> list[bool]:
    values = [item() for item in as_list(items)]
    spend(len(values))
    return [value is not None and as_bool(value) for value in values]


FUNCTIONS: dict[str, Function] = {
    "alltrue": lambda items: all(_truths(items)),
    "anytrue": lambda items: any(_truths(items)),
    "coalesce": _coalesce,
    "coalescelist": _coalescelist,
    "compact": _compact,
    "concat": _concat,
    "contains": _contains,
    "distinct": lambda items: [known(value) for value in distinct(items)],
    "element": _element,
    "flatten": _flatten,
    "index": _index,
    "keys": lambda members: [known(key) for key in sorted(as_map(members))],
    "length": _length,
    "merge": _merge,
    "one": _one,
    "range": _range,
    "reverse": lambda items: as_list(items)[::-1],
    "setunion": lambda first, *others: toset([item for items in (first, *others) for item in as_list(items)]),
    "slice": _slice,
    "sort": _sort,
    "values": lambda members: [members[key] for key in sorted(as_map(members))],
    "zipmap": _zipmap,
}
