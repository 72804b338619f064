"""What the code of a package does in one module of a graph: what it runs, and which providers it needs."""

import posixpath

from tfward.model import Requirement
from tfward.packages import definitions, passing
from tfward.packages.contents import Contents
from tfward.packages.graph import Node
from tfward.repository.module_lock import Run
from tfward.terraform import execution
from tfward.terraform.directories import LayeredDirectory, views_of
from tfward.terraform.execution import Execution


def executions(node: Node) -> list[Execution]:
    """As either tool loads the module, so that nothing hides in a .tofu file."""
    found: list[Execution] = []
    for module in node.directory.modules:
        found += execution.find(module, is_downloaded_root=node.parent is None)
    return [one for one in dict.fromkeys(found) if node.is_remote(one.header)]


def runs_in_use(node: Node) -> list[Run]:
    """What a node runs. A backend counts only in a root, and a file that a unit replaces does not count."""
    assert node.package
    runs = node.loader.runs(node)
    if runs is None:
        runs = [found.run for found in definitions_of(node)]
    is_root = node.is_root or node.is_template
    laid_over = set()
    if isinstance(node.directory, LayeredDirectory):
        files = node.directory.config_files
        laid_over = {file.name for file in files if file.document.path in node.directory.laid_over}
    return [
        run
        for run in runs
        if (is_root or run.phase != "init")
        and posixpath.basename(run.place).rpartition(":")[0] not in laid_over
    ]


def definitions_of(node: Node, other_release: Contents | None = None) -> list[definitions.Definition]:
    """All that a package's module can run, wherever it is used, and all that it has other packages run."""
    assert node.package
    place = other_release or node.package.contents, node.subdir, node.is_template
    return [*definitions.in_module(*place), *passing.definitions_of(*place, passing.passed_by(node))]


def remote_providers(node: Node) -> dict[str, Requirement]:
    """The first mention of each provider that the package's code asks for, by short name."""
    found: dict[str, Requirement] = {}
    seen = set()
    for module in node.directory.modules:
        for need in module.requirements():
            if need.provider not in seen and node.is_remote(need.span):
                seen.add(need.provider)
                found.setdefault(need.provider.short, need)
    return found


def own_providers(node: Node) -> set[str]:
    """The providers that the user's code asks for, whatever a package in the same directory declares."""
    directory = node.directory
    if node.package is None:
        return set(directory.providers)
    if not isinstance(directory, LayeredDirectory):
        return set()
    own_files = [file for file in directory.config_files if file.document.path in directory.laid_over]
    modules = views_of(directory.reader, directory.path, own_files, []).values()
    return {need.provider.short for module in modules for need in module.requirements()}
