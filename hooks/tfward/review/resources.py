"""Follows each old resource through the new release's `moved` blocks, to find what is destroyed."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.review import moves
from tfward.review.moves import StateAddress
from tfward.review.results import Change
from tfward.review.state_layout import StateEntry, StateLayout
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.references import Expression, References, expressions
from tfward.terraform.walks import reachable

_SINGLE = "a single instance"
# By resource type. Only a provider's schema knows them all, so these are the common and the costly ones.
_FORCE_REPLACEMENT = {
    "*": "keepers triggers triggers_replace replace_triggered_by name_prefix",
    "random_*": "*",
    "tls_private_key": "*",
    "aws_cloudwatch_log_group": "name",
    "aws_db_instance": "availability_zone db_name engine kms_key_id storage_encrypted username",
    "aws_dynamodb_table": "hash_key name range_key",
    "aws_ebs_volume": "availability_zone encrypted kms_key_id",
    "aws_ecs_*": "family name",
    "aws_eks_cluster": "name role_arn",
    "aws_eks_node_group": "ami_type capacity_type disk_size instance_types node_group_name* subnet_ids",
    "aws_iam_*": "name",
    "aws_instance": "ami availability_zone key_name subnet_id",
    "aws_lb*": "internal load_balancer_type name",
    "aws_rds_cluster": "cluster_identifier database_name engine kms_key_id storage_encrypted",
    "aws_s3_bucket": "bucket bucket_prefix",
    "aws_security_group": "description name vpc_id",
    "aws_subnet": "availability_zone cidr_block vpc_id",
    "aws_vpc": "cidr_block",
    "azurerm_*": "location name resource_group_name",
    "google_*": "location name project region zone",
}
_NOT_SENT = ("count", "for_each", "depends_on", "provisioner", "connection", "timeouts")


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


def argument_changes(migration: Migration) -> Iterator[Change]:
    old, new, _ = migration
    before, after = (_Code(list(layout.modules.values())) for layout in (old, new))
    pairs = [(module, new.modules[names]) for names, module in old.modules.items() if names in new.modules]
    fed = after.fed_by([changed for was, now in pairs for changed in _edited(before.of(was), after.of(now))])
    for entry in filter(old.is_leaf, old.entries.values()):
        successor = new.entries.get(moves.names(new.destination(entry.address, old)))
        if successor is None or entry.address[-1].is_call:
            continue
        was, now = before.in_block(entry), after.in_block(successor)
        paths = {expression.path for expression in now if expression.value in fed}
        paths |= {path for path, _ in _texts(was) ^ _texts(now)}
        if names := sorted(set(filter(None, map(_argument, paths)))):
            yield _change(successor, names)


def _argument(path: tuple[str, ...]) -> str:
    if path[0] == "lifecycle":
        return path[-1] if path[-1] == "replace_triggered_by" else ""
    return "" if path[0] in _NOT_SENT else path[0]


def _change(entry: StateEntry, names: list[str]) -> Change:
    subject, kind = ".".join(moves.names(entry.address)), entry.block.labels[0]
    patterns = " ".join(listed for types, listed in _FORCE_REPLACEMENT.items() if fnmatchcase(kind, types))
    forcing = [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns.split())]
    if forcing:
        message = "another value here replaces it"
        return Change("resource-replaced", subject, message, ", ".join(forcing), entry.block.header)
    return Change("resource-changed", subject, "", ", ".join(names), entry.block.header)


def _texts(found: list[Expression]) -> set[tuple[tuple[str, ...], str]]:
    return {(expression.path, hcl.normalized(expression.value)) for expression in found}


def _edited(before: list[Expression], after: list[Expression]) -> Iterator[Expression]:
    """Those that pass a value on, and whose own code has changed."""

    def key(expression: Expression) -> object:
        return expression.kind, expression.block.labels, expression.path, hcl.normalized(expression.value)

    known = {key(expression) for expression in before if _passes_on(expression)}
    for expression in after:
        if _passes_on(expression) and key(expression) not in known:
            yield expression


class _Code:
    def __init__(self, modules: list[Module]) -> None:
        self._modules = list(dict.fromkeys(modules))
        self._expressions = {module: expressions(module) for module in self._modules}
        self._by_block: dict[object, list[Expression]] = {}
        for found in self._expressions.values():
            for expression in found:
                self._by_block.setdefault(expression.block.header, []).append(expression)

    def of(self, module: Module) -> list[Expression]:
        return self._expressions[module]

    def in_block(self, entry: StateEntry) -> list[Expression]:
        return self._by_block.get(entry.block.header, [])

    def fed_by(self, edited: list[Expression]) -> set[Span]:
        """Through locals and calls. Two packages can have the same paths, so each has its own graph."""
        fed: set[Span] = set()
        values = {expression.value for expression in edited}
        for reader in {expression.module.reader for expression in edited}:
            modules = [module for module in self._modules if module.reader is reader]
            references = References(Workspace(reader.tree), modules)
            starts = [expression for expression in references.expressions if expression.value in values]
            fed.update(found.value for found in reachable(starts, partial(_passed_on, references)))
        return fed


def _passed_on(references: References, held: Expression) -> Iterator[Expression]:
    if _passes_on(held):
        yield from references.users(held, by_attribute=held.kind != "resource")


def _passes_on(expression: Expression) -> bool:
    """A `random_*` resource gets a new value with any new argument."""
    if expression.kind == "resource":
        return expression.block.labels[0].startswith("random_") and bool(_argument(expression.path))
    return expression.kind in ("locals", "module") and expression.path != ("for_each",)
