"""`unmoved-resource`, with the `moved` block that fixes it."""

from collections.abc import Iterator

from tfward import storage
from tfward.commands.release.successors import Successors
from tfward.model import Finding, Span
from tfward.review import moves
from tfward.review.comparison import Comparison
from tfward.review.inventory import Entry, Inventory
from tfward.review.moves import ANY_INDEX, ANY_KEY, Address, Step
from tfward.review.resources import Loss

_RULE = "unmoved-resource"
_PLACEHOLDER = '"KEY"'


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
            if successor:
                finding = _address_changed(loss, successor, migration.new, root)
            elif may_remove:
                continue
            else:
                finding = _removed(loss, migration.new, root, anchor)
            if (loss.entry.block.header, finding.fix) not in reported:
                reported.add((loss.entry.block.header, finding.fix))
                yield finding


def _shared_calls(old: Address, new: Address) -> int:
    """How many module calls both addresses start with. The block goes into the last of them."""
    depth = 0
    while depth < min(len(old), len(new)) - 1 and old[depth].name == new[depth].name:
        depth += 1
    return depth


def _directory(inventory: Inventory, calls: Address, root: str) -> str:
    path = inventory.modules[moves.names(calls)].path
    if path == root:
        return "the top directory"
    return f"{storage.relative(path, root)}/"


def _written(address: Address, *, keeps_keys: bool) -> str:
    """An address for a `moved` block. Without a key on its last step, the block moves every instance."""
    examples = {ANY_INDEX: "0", ANY_KEY: _PLACEHOLDER}
    steps = [Step(step.name, examples.get(step.key, step.key)) for step in address]
    if keeps_keys:
        steps[-1] = Step(steps[-1].name)
    return moves.spell(tuple(steps))


def _address_changed(loss: Loss, successor: Entry, new: Inventory, root: str) -> Finding:
    origin, target = loss.entry.address, successor.address
    depth = _shared_calls(origin, target)
    keeps_keys = origin[-1].repetition == target[-1].repetition
    was, now = (
        _written(origin[depth:], keeps_keys=keeps_keys),
        _written(target[depth:], keeps_keys=keeps_keys),
    )
    advice = f"add this block in {_directory(new, target[:depth], root)}"
    if _PLACEHOLDER in was + now:
        advice += ", once for each instance, with its key for KEY"
    subject = loss.change.subject
    message = f"{subject} is now {'.'.join(moves.names(target))}"
    if loss.rekeyed:
        message = f"{subject} changed {loss.change.message}"
    return Finding(
        _RULE,
        successor.block.header,
        subject,
        f"{message} with no moved block, so callers' plans destroy it",
        f"{advice}:\nmoved {{\n  from = {was}\n  to   = {now}\n}}",
        now,
    )


def _removed(loss: Loss, new: Inventory, root: str, anchor: Span) -> Finding:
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
