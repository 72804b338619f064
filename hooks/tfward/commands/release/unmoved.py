"""`unmoved-resource`, with the `moved` block that fixes it."""

from collections.abc import Iterator
from itertools import islice

from tfward import hcl
from tfward.model import Finding, Span
from tfward.review import moves
from tfward.review.comparison import Comparison
from tfward.review.moves import ANY_INDEX, ANY_KEY, AddressStep, Names, StateAddress
from tfward.review.resources import Loss, Migration
from tfward.review.state_layout import StateEntry, StateLayout
from tfward.system import storage

_RULE = "unmoved-resource"
_PLACEHOLDER = '"KEY"'
_MOST_COMPARED = 50
_Settings = frozenset[tuple[str, str]]


def findings(comparison: Comparison, anchor: Span, *, may_remove: bool) -> Iterator[Finding]:
    # A child that is called twice loses its resource twice, and one block in the child fixes both.
    reported: set[tuple[Span, str]] = set()
    root = comparison.new.root
    for migration in comparison.migrations.values():
        successors = Successors(migration)
        for loss in migration.losses:
            if loss.is_intended or not loss.change.is_certain:
                continue
            successor = loss.rekeyed or successors.take(loss.entry)
            if may_remove and (successor is None or _is_dropped_instance(loss, migration.old)):
                continue
            if successor:
                finding = _address_changed(loss, successor, migration, root)
            else:
                finding = _removed(loss, migration.new, root, anchor)
            if (loss.entry.block.header, finding.fix) not in reported:
                reported.add((loss.entry.block.header, finding.fix))
                yield finding


def _shared_calls(old: StateAddress, new: StateAddress) -> int:
    """How many module calls both addresses start with. The block goes into the last of them."""
    depth = 0
    while depth < min(len(old), len(new)) - 1 and old[depth].name == new[depth].name:
        depth += 1
    return depth


def _directory(layout: StateLayout, calls: StateAddress, root: str) -> str:
    path = layout.modules[moves.names(calls)].path
    if path == root:
        return "the top directory"
    return f"{storage.relative(path, root)}/"


def _new_keys(successor: StateEntry, old: StateLayout) -> list[str]:
    """The keys that are written out now, and that the same block did not have before."""
    earlier = old.entries.get(moves.names(successor.address))
    taken = earlier.keys if earlier else None
    return [key for key in successor.keys or () if key not in (taken or ())]


def _is_dropped_instance(loss: Loss, old: StateLayout) -> bool:
    if loss.rekeyed is None or loss.change.kind != "resource-removed":
        return False
    return not _new_keys(loss.rekeyed, old)


def _written(address: StateAddress, last_key: str) -> str:
    examples = {ANY_INDEX: "0", ANY_KEY: _PLACEHOLDER}
    steps = [*address[:-1], AddressStep(address[-1].name, last_key)]
    return moves.spell(tuple(AddressStep(step.name, examples.get(step.key, step.key)) for step in steps))


def _last_keys(loss: Loss, successor: StateEntry, old: StateLayout) -> tuple[str, str]:
    """The keys to write on each side. With none, a block moves every instance."""
    was, now = loss.address[-1], successor.address[-1]
    if not loss.rekeyed and was.repetition == now.repetition:
        return "", ""
    new_keys = _new_keys(successor, old)
    if len(new_keys) == 1:
        return was.key, new_keys[0]
    if now.repetition == "for_each":
        return was.key, ANY_KEY
    return was.key, now.key


def _address_changed(loss: Loss, successor: StateEntry, migration: Migration, root: str) -> Finding:
    origin, target = loss.address, successor.address
    subject = loss.change.subject
    message = f"{subject} is now {'.'.join(moves.names(target))}"
    if loss.rekeyed:
        message = f"{subject} has another address ({loss.change.message})"
    depth = _shared_calls(origin, target)
    old_key, new_key = _last_keys(loss, successor, migration.old)
    was, now = _written(origin[depth:], old_key), _written(target[depth:], new_key)
    advice = f"add this block in {_directory(migration.new, target[:depth], root)}"
    if _PLACEHOLDER in was + now:
        advice += ", once for each instance, with its key for KEY"
    fix = f"{advice}:\nmoved {{\n  from = {was}\n  to   = {now}\n}}"
    if _is_dropped_instance(loss, migration.old):
        message, fix = f"{subject} is gone", "restore the instance, or make a major release"
    message += " with no moved block, so callers' plans destroy it"
    return Finding(_RULE, successor.block.header, subject, message, fix, now)


def _removed(loss: Loss, new: StateLayout, root: str, anchor: Span) -> Finding:
    address = loss.address
    depth = max(end for end in range(len(address)) if moves.names(address[:end]) in new.modules)
    origin = ".".join(moves.names(address[depth:]))
    block = f"removed {{\n  from = {origin}\n  lifecycle {{\n    destroy = false\n  }}\n}}"
    directory = _directory(new, address[:depth], root)
    return Finding(
        _RULE,
        anchor,
        loss.change.subject,
        f"{loss.change.subject} is gone with no moved or removed block, so callers' plans destroy it",
        "if it has a new address, add a moved block. To destroy it, make a major release. "
        f"To leave it in place, add this block in {directory}:\n{block}",
    )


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
