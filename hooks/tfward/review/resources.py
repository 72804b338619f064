"""Follows each old resource through the new release's `moved` blocks, to find what is destroyed."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.review import moves
from tfward.review.moves import StateAddress
from tfward.review.results import Change
from tfward.review.state_layout import StateEntry, StateLayout

_SINGLE = "a single instance"


class Loss(NamedTuple):
    """A resource or a module call whose state the new release has no address for."""

    entry: StateEntry  # in the old release
    address: StateAddress  # where the `moved` blocks leave it
    change: Change
    rekeyed: StateEntry | None = None  # the new block of that address, if only the keys differ
    is_intended: bool = False  # a `removed` block destroys it


class Migration(NamedTuple):
    """What becomes of the resources of one module that callers can name."""

    old: StateLayout
    new: StateLayout
    losses: list[Loss]


def migrate(old: StateLayout, new: StateLayout) -> Migration:
    found: dict[tuple[str, str], Loss] = {}
    for entry in filter(old.is_leaf, old.entries.values()):
        for instance in entry.instances():
            if loss := _loss(entry._replace(address=instance), old, new):
                found.setdefault((loss.change.kind, loss.change.subject), loss)
    return Migration(old, new, list(found.values()))


def _loss(entry: StateEntry, old: StateLayout, new: StateLayout) -> Loss | None:
    address = new.destination(entry.address, old)
    names = moves.names(address)
    for length in range(1, len(address) + 1):
        step, successor = address[length - 1], new.entries.get(names[:length])
        if successor is None:
            return _removal(entry, address, length, old, new)
        # Terraform moves a resource between no key and the index 0, unless a `moved` block names it.
        has_implied_move = not step.is_call and names not in new.named_in_moves
        if step.repetition != successor.address[-1].repetition:
            if loss := _rekeying(entry, address[:length], successor, has_implied_move=has_implied_move):
                return loss
        elif successor.keys is not None and not step.is_open and step.key not in successor.keys:
            subject = ".".join((*names[: length - 1], str(step)))
            change = Change("resource-removed", subject, "this key is gone", "", successor.block.header, True)
            return Loss(entry, address[:length], change, rekeyed=successor)
        if new.is_leaf(successor):
            break
    return _unmoved_instances(entry, address, new)


def _rekeying(
    entry: StateEntry, address: StateAddress, successor: StateEntry, *, has_implied_move: bool
) -> Loss | None:
    was, now = address[-1], successor.address[-1]
    message = f"from {was.repetition or _SINGLE} to {now.repetition or _SINGLE}"
    is_certain = True
    if has_implied_move and {was.repetition, now.repetition} == {"", "count"}:
        if was.key in ("", "0"):
            return _emptied(entry, address, successor)
        message += ", so only the first is kept"
        is_certain = not was.is_open
    subject = ".".join(moves.names(address))
    change = Change("resource-rekeyed", subject, message, "", successor.block.header, is_certain)
    return Loss(entry, address, change, rekeyed=successor)


def _emptied(entry: StateEntry, address: StateAddress, successor: StateEntry) -> Loss | None:
    """Terraform moves a single instance to the index 0, which a new `count` of 0 does not have."""
    subject, header = ".".join(moves.names(address)), successor.block.header
    if successor.keys == ():
        change = Change("resource-removed", subject, "its count is 0", "", header, is_certain=True)
        return Loss(entry, address, change, rekeyed=successor)
    if successor.has_computed_count:
        change = Change(
            "resource-rekeyed", subject, "it has a count now, and goes where that is 0", "", header
        )
        return Loss(entry, address, change)
    return None


def _unmoved_instances(entry: StateEntry, address: StateAddress, new: StateLayout) -> Loss | None:
    """Blocks that move single instances cover only those, and a caller may have more."""
    if sum(step.is_open for step in address) >= sum(step.is_open for step in entry.address):
        return None
    names = moves.names(entry.address)
    # If the block is still there with keys of the same sort, the other instances stay where they are.
    home = new.entries.get(names) or new.entries.get(moves.names(address))
    if home and _repetitions(home.address) == _repetitions(entry.address):
        return None
    message = "only the instances that moved blocks name are kept"
    return Loss(entry, entry.address, Change("resource-rekeyed", ".".join(names), message))


def _repetitions(address: StateAddress) -> list[str]:
    return [step.repetition for step in address]


def _removal(
    entry: StateEntry, address: StateAddress, length: int, old: StateLayout, new: StateLayout
) -> Loss | None:
    """`length` counts the steps of the address up to the first one that the new release lacks."""
    names = moves.names(address)
    removals = [new.removals[names[:end]] for end in range(1, len(names) + 1) if names[:end] in new.removals]
    if removals and not any(removals):
        return None
    if address[-1].is_call and names in new.partly_moved:
        subject = ".".join(names)
        message = "only the resources that moved and removed blocks name are kept"
        return Loss(entry, address, Change("resource-removed", subject, message))
    message = ""
    if removals:
        message = "a removed block destroys it"
    elif names != moves.names(entry.address):
        message = "a moved block leads to this address, which does not exist"
    # A call that goes as a whole is one change, and not one for each of its resources.
    call = old.entries.get(names[:length])
    if call and length < len(names) and names[:length] not in new.partly_moved:
        entry, address = call, address[:length]
    change = Change("resource-removed", ".".join(moves.names(address)), message, is_certain=True)
    return Loss(entry, address, change, is_intended=bool(removals))


def dropped_moves(old: StateLayout, new: StateLayout) -> Iterator[Change]:
    """Without an old `moved` block, a caller who skips the release that had it loses the resource."""
    for origin, listed in old.moves.items():
        _, depth = listed[0]
        if origin not in new.moves and origin not in new.entries and origin[:depth] in new.modules:
            message = "a caller whose state still has this address loses the resource"
            yield Change("moved-removed", ".".join(origin), message)
