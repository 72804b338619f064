"""Follows each old resource through the new release's `moved` blocks, to find what is destroyed."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.review import moves
from tfward.review.inventory import Entry, Inventory
from tfward.review.moves import ANY_INDEX, ANY_KEY, Address, Step
from tfward.review.results import Change

_SINGLE = "a single instance"


class Loss(NamedTuple):
    """A resource or a module call whose state the new release has no address for."""

    entry: Entry  # in the old release
    address: Address  # where the `moved` blocks leave it
    change: Change
    rekeyed: Entry | None = None  # the new block of that address, if only the keys differ
    is_intended: bool = False  # a `removed` block destroys it


class Migration(NamedTuple):
    """What becomes of the resources of one module that callers can name."""

    old: Inventory
    new: Inventory
    losses: list[Loss]


def migrate(old: Inventory, new: Inventory) -> Migration:
    found: dict[tuple[str, str], Loss] = {}
    for entry in old.entries.values():
        if entry.is_leaf and (loss := _loss(entry, old, new)):
            found.setdefault((loss.change.kind, loss.change.subject), loss)
    return Migration(old, new, list(found.values()))


def _loss(entry: Entry, old: Inventory, new: Inventory) -> Loss | None:
    address = new.destination(entry.address)
    names = moves.names(address)
    for length in range(1, len(address) + 1):
        successor = new.entries.get(names[:length])
        if successor is None:
            return _removal(entry, address, length, old, new)
        if not _keeps_key(address[length - 1], successor.address[-1]):
            return _rekeying(old.entries.get(names[:length], entry), address[:length], successor)
        if successor.is_leaf:
            break
    return _unmoved_instances(entry, address)


def _keeps_key(old: Step, new: Step) -> bool:
    if old.repetition == new.repetition:
        return True
    # Terraform itself moves a resource, though not a module, between no key and the index 0.
    return not old.is_call and {old.key, new.key} <= {"", "0", ANY_INDEX} and old.key != ANY_INDEX


def _rekeying(entry: Entry, address: Address, successor: Entry) -> Loss:
    was, now = address[-1], successor.address[-1]
    message = f"from {was.repetition or _SINGLE} to {now.repetition or _SINGLE}"
    keeps_first = was.key == ANY_INDEX and not now.key and not was.is_call
    if keeps_first:
        message += ", so only the first is kept"
    subject = ".".join(moves.names(address))
    change = Change("resource-rekeyed", subject, message, "", successor.block.header, not keeps_first)
    return Loss(entry, address, change, rekeyed=successor)


def _unmoved_instances(entry: Entry, address: Address) -> Loss | None:
    """Blocks that move single instances cover only those, and a caller may have more."""

    def open_keys(steps: Address) -> int:
        return sum(step.key in (ANY_INDEX, ANY_KEY) for step in steps)

    if open_keys(address) >= open_keys(entry.address):
        return None
    subject = ".".join(moves.names(entry.address))
    message = "only the instances that moved blocks name are kept"
    return Loss(entry, entry.address, Change("resource-rekeyed", subject, message))


def _removal(entry: Entry, address: Address, length: int, old: Inventory, new: Inventory) -> Loss | None:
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
    elif address != entry.address:
        message = "a moved block leads to this address, which does not exist"
    # A call that goes as a whole is one change, and not one for each of its resources.
    call = old.entries.get(names[:length])
    if call and length < len(names) and names[:length] not in new.partly_moved:
        entry, address = call, address[:length]
    change = Change("resource-removed", ".".join(moves.names(address)), message, is_certain=True)
    return Loss(entry, address, change, is_intended=bool(removals))


def dropped_moves(old: Inventory, new: Inventory) -> Iterator[Change]:
    """Without an old `moved` block, a caller who skips the release that had it loses the resource."""
    for origin, listed in old.moves.items():
        _, depth = listed[0]
        if origin not in new.moves and origin not in new.entries and origin[:depth] in new.modules:
            message = "a caller whose state still has this address loses the resource"
            yield Change("moved-removed", ".".join(origin), message)
