"""What a repository uses today."""

from typing import NamedTuple

from tfward.addresses.patterns import PatternKind, matches_any, namespace_pattern, problem_with
from tfward.commands.list.usage import Usage
from tfward.model import Address
from tfward.repository.filenames import kind_of
from tfward.rules.lookalikes import imitated_namespace
from tfward.terraform.project import Project
from tfward.text.redaction import secrets_in


class Survey(NamedTuple):
    modules: set[str]  # patterns for the owners in use
    providers: set[str]
    has_configuration: bool


def take(project: Project) -> Survey:
    modules, providers = set(), set()
    rows = Usage(project).rows
    for row in rows:
        if row.address and row.kind == "module":
            modules.add(row.address)
        elif row.address:
            providers.add(row.address)
    names = (name for names in project.selection.values() for name in names)
    has_configuration = bool(rows) or "config" in map(kind_of, names)
    return Survey(_patterns(modules, "module"), _patterns(providers, "provider"), has_configuration)


def _patterns(addresses: set[Address], kind: PatternKind) -> set[str]:
    patterns = {namespace_pattern(address) for address in addresses if _can_be_allowed(address)}
    return {pattern for pattern in patterns if not problem_with(pattern, kind)}


def _can_be_allowed(address: Address) -> bool:
    """A look-alike is never allowed in passing, and neither is a name that would act as a wildcard."""
    pattern = namespace_pattern(address)
    has_wildcard = any(char in "*?[" for char in pattern.removesuffix("/*"))
    if has_wildcard or not pattern.isprintable() or secrets_in(pattern):
        return False
    return not imitated_namespace(address, None) and matches_any((pattern,), address)
