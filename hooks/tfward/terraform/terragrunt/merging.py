"""How `inputs` are merged with those of an included file."""

from functools import partial

from tfward.hcl.branching import across
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import Lazy, as_map


def shallow_merge(parent: object, child: object) -> object:
    return across([parent, child], lambda maps: as_map(maps[0] or {}) | as_map(maps[1] or {}))


def deep_merge(parent: object, child: object) -> object:
    if isinstance(parent, list) and isinstance(child, list):
        return parent + child
    if not isinstance(parent, dict) or not isinstance(child, dict):
        return parent if child is None else child
    merged = parent | child
    for name in parent.keys() & child.keys():
        key = getattr(child[name], "key", None)
        merged[name] = Deferred(partial(_merged_member, parent[name], child[name]), key)
    return merged


def _merged_member(parent: Lazy, child: Lazy) -> object:
    value = child()
    if value is not None and not isinstance(value, list | dict):
        return value
    return deep_merge(parent(), value)
