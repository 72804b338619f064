"""Which resources get other arguments, and which of those changes are known to replace a resource."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from tfward import hcl
from tfward.model import Span
from tfward.review import moves
from tfward.review.resources import Migration
from tfward.review.results import Change
from tfward.review.state_layout import StateEntry
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.references import Expression, References, expressions
from tfward.terraform.walks import reachable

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


def changes(migration: Migration) -> Iterator[Change]:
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
