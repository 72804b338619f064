"""Questions about a resource's values before and after. The answers guide the trace; no value is shown."""

from collections.abc import Iterator

from tfward.commands.check_plan.plans import ResourceChange

# Keys that lead into a value. None stands for any key.
Selector = tuple[str | None, ...]

_MOST_PARTS = 20


def selector_of(path: list[object]) -> Selector:
    """A path of the plan, as far as its first set element, which is written as the element's value."""
    keys = []
    for step in path:
        if not isinstance(step, str | int):
            break
        keys.append(str(step))
    return tuple(keys)


def attribute_name(change: ResourceChange, path: list[object]) -> str:
    """A path for a message. It ends at a sensitive value, because the keys inside one are secret too."""
    selector = selector_of(path)
    name = ""
    for depth, step in enumerate(path[: len(selector)]):
        if depth and _is_sensitive(change, selector[:depth]):
            break
        if isinstance(step, int):
            name += f"[{step}]"
        else:
            name += f".{step}"
    return name.removeprefix(".")


def _is_sensitive(change: ResourceChange, selector: Selector) -> bool:
    return any(
        _at(change.values.get(mask), selector) is True for mask in ("before_sensitive", "after_sensitive")
    )


def _at(value: object, selector: Selector) -> object:
    """The part of a value. It stops early at a scalar, so that a mask's `true` covers all below it."""
    for key in selector:
        if key is None or not isinstance(value, dict | list):
            break
        if isinstance(value, dict):
            value = value.get(key)
        elif key.isdecimal() and len(key) < 10 and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def _scalars(value: object) -> Iterator[object]:
    pending = [value]
    while pending:
        current = pending.pop()
        if isinstance(current, dict):
            pending += current.values()
        elif isinstance(current, list):
            pending += current
        elif current is not None:
            yield current


def is_unknown(change: ResourceChange, selector: Selector) -> bool:
    """Whether any of it is known only after the apply."""
    return any(_scalars(_at(change.values.get("after_unknown"), selector)))


def differs(change: ResourceChange, selector: Selector) -> bool:
    before = _at(change.values.get("before"), selector)
    after = _at(change.values.get("after"), selector)
    return before != after or is_unknown(change, selector)


def old_strings(change: ResourceChange, selector: Selector) -> set[str]:
    return _strings(_at(change.values.get("before"), selector))


def new_strings(change: ResourceChange, selector: Selector) -> set[str]:
    return _strings(_at(change.values.get("after"), selector)) - old_strings(change, selector)


def _strings(value: object) -> set[str]:
    return {str(scalar) for scalar in _scalars(value) if not isinstance(scalar, bool)}


def changed_arguments(change: ResourceChange) -> list[str]:
    names = {*_keys(change.values.get("before")), *_keys(change.values.get("after"))}
    names.update(_keys(change.values.get("after_unknown")))
    return [name for name in sorted(names) if differs(change, (name,))]


def _keys(value: object) -> list[str]:
    if isinstance(value, dict):
        return list(value)
    return []


def changed_parts(change: ResourceChange, selector: Selector) -> list[Selector]:
    """The members of an attribute that differ, so that the others need not be traced."""
    parts: list[Selector] = []
    pending = [selector]
    while pending and len(pending) + len(parts) <= _MOST_PARTS:
        current = pending.pop(0)
        inner = [(*current, key) for key in _comparable_keys(change, current)]
        changed = [part for part in inner if differs(change, part)]
        pending += changed
        if not changed:
            parts.append(current)
    if pending:
        return [selector]
    return parts


def _comparable_keys(change: ResourceChange, selector: Selector) -> list[str]:
    before = _at(change.values.get("before"), selector)
    after = _at(change.values.get("after"), selector)
    if isinstance(before, dict) and isinstance(after, dict):
        return sorted({*before, *after, *_keys(_at(change.values.get("after_unknown"), selector))})
    # A longer list may be a set, whose order in the plan is not its order in the files.
    if _is_one_block(before) and _is_one_block(after):
        return ["0"]
    return []


def _is_one_block(value: object) -> bool:
    return isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
