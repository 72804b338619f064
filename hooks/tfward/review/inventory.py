"""Every address that a release can have in a caller's state."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Failure, Span
from tfward.review import moves
from tfward.review.moves import ANY_INDEX, ANY_KEY, Address, Move, Names, Step
from tfward.review.release import Release
from tfward.terraform.modules import Module, argument

_MOST_CALLS = 10_000
_AT_MOST_ONE = re.compile(r"1|[^?]*\? [01] : [01]")


class Entry(NamedTuple):
    """A resource or a module call."""

    address: Address
    block: hcl.Block
    module: Module  # that holds the block
    is_leaf: bool  # a resource, or a call of a module whose code is not at hand


class Inventory:
    def __init__(self, release: Release) -> None:
        self.entries: dict[Names, Entry] = {}
        # By the full names of what they move, each with the depth of its module.
        self.moves: dict[Names, list[tuple[Move, int]]] = {}
        self.removals: dict[Names, bool] = {}
        self.modules: dict[Names, Module] = {}
        self._add(release, release.module, (), ())
        # The calls that have a `moved` or `removed` block for something inside them.
        self.partly_moved = {
            names[:length] for names in (*self.moves, *self.removals) for length in range(1, len(names))
        }

    def _add(self, release: Release, module: Module, prefix: Address, callers: tuple[Module, ...]) -> None:
        if len(self.modules) >= _MOST_CALLS:
            raise Failure(f"{release.name} expands to more than the limit of {_MOST_CALLS:,} module calls")
        owner = moves.names(prefix)
        self.modules[owner] = module
        for move in moves.moves_in(module):
            self.moves.setdefault(owner + moves.names(move.origin), []).append((move, len(prefix)))
        for names, destroys in moves.removals_in(module, release.tool).items():
            self.removals[owner + names] = destroys
        for step, block in _steps(module, "resource", 2):
            self.entries[(*owner, step.name)] = Entry((*prefix, step), block, module, is_leaf=True)
        children = release.local_children(module)
        for step, block in _steps(module, "module", 1):
            home, child = release, children.get(block.labels[0])
            if fetched := release.nested.get((module.path, block.labels[0])):
                home, child = fetched, fetched.module
            is_leaf = child is None or child in (*callers, module)
            self.entries[(*owner, step.name)] = Entry((*prefix, step), block, module, is_leaf)
            if child and not is_leaf:
                self._add(home, child, (*prefix, step), (*callers, module))

    def destination(self, address: Address) -> Address:
        """Where the `moved` blocks put an address, following their chains."""
        visited = {address}
        while (moved := self._moved_once(address)) and moved not in visited:
            visited.add(moved)
            address = moved
        return address

    def _moved_once(self, address: Address) -> Address | None:
        names = moves.names(address)
        for length in range(len(names), 0, -1):
            for move, depth in self.moves.get(names[:length], ()):
                if moved := move.apply(address, depth):
                    return moved
        return None


def _steps(module: Module, kind: str, labels: int) -> Iterator[tuple[Step, hcl.Block]]:
    for blocks in module.merged(kind, labels):
        name = ".".join(blocks[0].labels)
        if kind == "module":
            name = f"module.{name}"
        with module.reader:
            yield Step(name, _key(argument(blocks, "count"), argument(blocks, "for_each"))), blocks[0]


def _key(count: Span | None, for_each: Span | None) -> str:
    if for_each:
        return ANY_KEY
    if not count:
        return ""
    if _AT_MOST_ONE.fullmatch(hcl.normalized(count)):
        return "0"
    return ANY_INDEX
