"""What the code of a package does in one module of a graph: what it runs, and which providers it needs."""

from tfward.model import Requirement
from tfward.packages.graph import Node
from tfward.terraform import execution
from tfward.terraform.directories import LayeredDirectory, views_of
from tfward.terraform.execution import Execution


def executions(node: Node) -> list[Execution]:
    """As either tool loads the module, so that nothing hides in a .tofu file."""
    found: list[Execution] = []
    for module in node.directory.modules:
        found += execution.find(module, is_downloaded_root=node.parent is None)
    return [one for one in dict.fromkeys(found) if node.is_remote(one.header)]


def recorded_name(node: Node, found: Execution) -> str:
    if node.subdir == ".":
        return found.name
    return f"{node.subdir}: {found.name}"


def remote_providers(node: Node) -> dict[str, Requirement]:
    """The first mention of each provider that the package's code asks for, by short name."""
    found: dict[str, Requirement] = {}
    for module in node.directory.modules:
        for need in module.requirements():
            if node.is_remote(need.span):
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
