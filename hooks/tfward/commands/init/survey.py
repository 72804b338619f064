"""What a repository uses today."""

from collections import Counter
from typing import NamedTuple

from tfward.addresses.patterns import matches_any, namespace_pattern
from tfward.model import Address, Lock, Tool
from tfward.redaction import secrets_in
from tfward.rules.lookalikes import imitated_namespace
from tfward.terraform.project import Project


class Survey(NamedTuple):
    modules: set[str]  # patterns for the owners in use
    providers: set[str]
    tool: Tool


def take(project: Project) -> Survey:
    modules, providers = set(), set()
    tools: Counter[Tool] = Counter()
    for path, names in project.selection.items():
        directory = project.workspace.directory(path)
        sources = (call.parsed for call in directory.calls_affected_by(names))
        modules |= {source.address for source in sources if source and source.address and not source.is_local}
        providers |= {need.provider.address for module in directory.modules for need in module.requirements()}
        if isinstance(directory.lock, Lock):
            providers |= {locked.provider.address for locked in directory.lock.providers}
        if directory.lock or directory.tool == "tofu":
            tools[directory.tool] += 1
    tool: Tool = "terraform"
    if tools["tofu"] > tools["terraform"]:
        tool = "tofu"
    return Survey(_patterns(modules), _patterns(providers), tool)


def _patterns(addresses: set[Address]) -> set[str]:
    return {namespace_pattern(address) for address in addresses if _can_be_allowed(address)}


def _can_be_allowed(address: Address) -> bool:
    """A look-alike is never allowed in passing, and neither is a name that would act as a wildcard."""
    pattern = namespace_pattern(address)
    has_wildcard = any(char in "*?[" for char in pattern.removesuffix("/*"))
    if has_wildcard or not pattern.isprintable() or secrets_in(pattern):
        return False
    return not imitated_namespace(address, None) and matches_any((pattern,), address)
