"""Every address that a release can have in a caller's state."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl, limits
from tfward.model import Failure, Span
from tfward.packages.graph import Node, is_local
from tfward.review import moves
from tfward.review.moves import ANY_INDEX, ANY_KEY, AddressStep, Move, Names, StateAddress
from tfward.review.release import Release
from tfward.terraform.modules import Module, argument

_MOST_INDEXES = 99
_AT_MOST_ONE = re.compile(r"[^?]*\? [01] : [01]")


class StateEntry(NamedTuple):
    """A resource or a module call."""

    address: StateAddress
    block: hcl.Block
    keys: tuple[str, ...] | None  # all that it can have, where its `count` or `for_each` writes them out
    has_computed_count: bool = False  # so it may be 0

    def instances(self) -> list[StateAddress]:
        if self.keys is None:
            return [self.address]
        *calls, last = self.address
        return [(*calls, AddressStep(last.name, key)) for key in self.keys]


class StateLayout:
    def __init__(self, release: Release) -> None:
        self.entries: dict[Names, StateEntry] = {}
        # By the full names of what they move, each with the depth of its module.
        self.moves: dict[Names, list[tuple[Move, int]]] = {}
        self.named_in_moves: set[Names] = set()
        self.removals: dict[Names, bool] = {}
        self.modules: dict[Names, Module] = {}
        self._add(release.node, ())
        # The calls that have a `moved` or `removed` block for something inside them.
        self.partly_moved = {
            names[:length] for names in (*self.moves, *self.removals) for length in range(1, len(names))
        }

    def _add(self, node: Node, prefix: StateAddress) -> None:
        if len(self.modules) >= limits.MODULE_CALLS:
            raise Failure(f"it expands to more than the limit of {limits.MODULE_CALLS:,} module calls")
        module = node.directory.views[node.tool]
        owner = moves.names(prefix)
        self.modules[owner] = module
        # A block that moves every instance goes first, since it also covers the keys that are not known.
        for move in sorted(moves.moves_in(module), key=lambda move: not move.is_whole):
            self.named_in_moves |= {owner + moves.names(move.origin), owner + moves.names(move.target)}
            self.moves.setdefault(owner + moves.names(move.origin), []).append((move, len(prefix)))
        for names, destroys in moves.removals_in(module, node.tool).items():
            self.removals[owner + names] = destroys
        for entry in _entries(module, "resource", 2, prefix):
            self.entries[moves.names(entry.address)] = entry
        children = {child.chain[-1]: child for child in reversed(node.children) if _is_at_hand(child)}
        for entry in _entries(module, "module", 1, prefix):
            self.entries[moves.names(entry.address)] = entry
            if child := children.get(entry.block.labels[0]):
                self._add(child, entry.address)

    def is_leaf(self, entry: StateEntry) -> bool:
        """Whether it is a resource, or a call of a module whose code is not at hand."""
        return moves.names(entry.address) not in self.modules

    def destination(self, address: StateAddress, old: "StateLayout") -> StateAddress:
        """Where the `moved` blocks put an address of the old release, following their chains."""
        # Each block applies once, so that a cycle or a move into its own origin ends.
        applied: set[tuple[Move, int]] = set()
        while moved := self._moved_once(address, old, applied):
            address = moved
        return address

    def _moved_once(
        self, address: StateAddress, old: "StateLayout", applied: set[tuple[Move, int]]
    ) -> StateAddress | None:
        names = moves.names(address)
        for length in range(len(names), 0, -1):
            # A block that the old release had has done its work on the caller's state.
            done = applied.union(old.moves.get(names[:length], ()))
            for move, depth in self.moves.get(names[:length], ()):
                if (move, depth) not in done and (moved := move.apply(address, depth)):
                    applied.add((move, depth))
                    return moved
        return None


def _is_at_hand(node: Node) -> bool:
    """A remote module is, only if the review has fetched it."""
    if not node.is_loaded and (not is_local(node) or node.loader.has_at_hand(node) or node.failure):
        return False
    return bool(node.directory.names("config"))


def _entries(module: Module, kind: str, labels: int, prefix: StateAddress) -> Iterator[StateEntry]:
    for blocks in module.merged(kind, labels):
        name = ".".join(blocks[0].labels)
        if kind == "module":
            name = f"module.{name}"
        with module.reader:
            key, keys = "", None
            count = argument(blocks, "count")
            if for_each := argument(blocks, "for_each"):
                key, keys = ANY_KEY, _written_keys(for_each)
            elif count:
                key, keys = ANY_INDEX, _written_indexes(count)
            is_computed = count is not None and _constant(count) is None
            # What is inside a call with one possible instance has that instance's key.
            if keys and len(keys) == 1:
                key = keys[0]
            yield StateEntry((*prefix, AddressStep(name, key)), blocks[0], keys, is_computed)


def _written_indexes(count: Span) -> tuple[str, ...] | None:
    number = _constant(count)
    if number is not None and number <= _MOST_INDEXES:
        return tuple(map(str, range(number)))
    if _AT_MOST_ONE.fullmatch(hcl.normalized(count)):
        return ("0",)
    return None


def _constant(count: Span) -> int | None:
    # Most counts name a variable or a local, and are not worth parsing.
    if "." in count.text:
        return None
    text = hcl.text_of(count)
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    return None


def _written_keys(for_each: Span) -> tuple[str, ...] | None:
    members = hcl.entries(for_each)
    if members is not None:
        return tuple(f'"{key}"' for key in members)
    function, arguments = hcl.function_call(for_each)
    if function != "toset" or not arguments:
        return None
    items = hcl.elements(arguments[0])
    if items is None or any(hcl.plain_string(item) is None for item in items):
        return None
    return tuple(item.text for item in items)
