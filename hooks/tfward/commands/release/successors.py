"""Guesses which new block is a lost resource or module call under another address."""

from itertools import islice

from tfward import hcl
from tfward.review import moves
from tfward.review.moves import Names
from tfward.review.resources import Migration
from tfward.review.state_layout import StateEntry

_MOST_COMPARED = 50
_Settings = frozenset[tuple[str, str]]


def _family(entry: StateEntry) -> str:
    """The resource type, or "module". State can only move within it."""
    return entry.address[-1].name.partition(".")[0]


def _settings(entry: StateEntry) -> _Settings:
    body = entry.block.body
    settings = {(name, hcl.normalized(attribute.value)) for name, attribute in body.attributes().items()}
    return frozenset(settings | {(kind, "") for kind in body.block_kinds()})


def _likeness(old: _Settings, new: _Settings) -> float:
    """From 0 to 1. An argument counts once for its name, and once more for its value."""
    old_names, new_names = {name for name, _ in old}, {name for name, _ in new}
    shared = len(old & new) + len(old_names & new_names)
    return shared / max(1, 2 * len(old_names | new_names))


class Successors:
    def __init__(self, migration: Migration) -> None:
        old, new = migration.old, migration.new
        occupied = {moves.names(new.destination(entry.address, old)) for entry in old.entries.values()}
        self._unclaimed: dict[str, dict[Names, StateEntry]] = {}
        self._identical: dict[tuple[str, _Settings], list[Names]] = {}
        self._namesakes: dict[str, list[Names]] = {}
        for names, entry in new.entries.items():
            if names not in occupied:
                self._unclaimed.setdefault(_family(entry), {})[names] = entry
                self._identical.setdefault((_family(entry), _settings(entry)), []).append(names)
                self._namesakes.setdefault(names[-1], []).append(names)

    def take(self, lost: StateEntry) -> StateEntry | None:
        """A new block with the same settings, the same name in another module, or similar settings."""
        unclaimed = self._unclaimed.get(_family(lost), {})
        settings = _settings(lost)
        identical = self._identical.get((_family(lost), settings), [])
        for candidates in (identical, self._namesakes.get(lost.address[-1].name, [])):
            while candidates:
                if entry := unclaimed.pop(candidates.pop(0), None):
                    return entry
        compared = islice(unclaimed.items(), _MOST_COMPARED)
        scores = {names: _likeness(settings, _settings(entry)) for names, entry in compared}
        best = max(scores, key=scores.__getitem__, default=None)
        if best and scores[best] > 0.5:
            return unclaimed.pop(best)
        return None
