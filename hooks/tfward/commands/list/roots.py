"""Every directory where `init` runs."""

from typing import NamedTuple

from tfward.addresses.urls import without_file_scheme
from tfward.commands.list.usage import tool_of
from tfward.model import Tool
from tfward.terraform.data_files import absolute
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root

_TERRAGRUNT_STACK = "terragrunt.stack.hcl"


class RootRow(NamedTuple):
    kind: str  # plain, terragrunt, terragrunt-stack or stack
    tool: Tool
    path: str


class Roots(NamedTuple):
    rows: list[RootRow]
    uncertain: list[str]  # directories that nothing calls, and that look like a module


def find(project: Project) -> Roots:
    inventory, selection = project.inventory, project.selection
    roots = {root.path: root for root in inventory.roots(list(selection))}
    uncertain = []
    for root in _uncalled(project, [path for path in selection if path not in roots]):
        if root.kind == "stack" or _configures_itself(root.directory):
            roots[root.path] = root
        elif root.directory.names("config"):
            uncertain.append(root.path)
    rows = [RootRow(root.kind, tool_of(root, project), path) for path, root in roots.items()]
    rows += [RootRow("terragrunt-stack", inventory.tool, path) for path in _terragrunt_stacks(project)]
    return Roots(rows, uncertain)


def _uncalled(project: Project, paths: list[str]) -> list[Root]:
    inventory, workspace = project.inventory, project.workspace
    found = [inventory.root_in(workspace.directory(path)) for path in paths]
    candidates = [root for root in found if root and not inventory.is_run_elsewhere(root.path)]
    candidates = [root for root in candidates if root.kind == "stack" or root.directory.names("config")]
    if not candidates:
        return []
    # The call graph has neither a Stack's components nor the calls that Terragrunt generates.
    called = {
        workspace.local_target(use.call)
        for use in inventory.uses(project.selection)
        if use.call.dialect == "component"
    }
    for unit in inventory.units:
        called.update(path for module in unit.modules for path in unit.child_directories(module))
    called.update(path for path, callers in inventory.call_graph.called_by.items() if callers != {path})
    return [root for root in candidates if root.path not in called]


def _configures_itself(directory: Directory) -> bool:
    """Only a root loads tfvars files, or configures a provider. An old module may name just an alias."""
    if directory.names("config") and directory.names("tfvars"):
        return True
    for module in directory.modules:
        for block in module.blocks("provider", 1):
            with module.reader:
                if block.body.attributes().keys() != {"alias"}:
                    return True
    return False


def _terragrunt_stacks(project: Project) -> list[str]:
    """Their units are generated, so the directory with the stack's file stands for them."""
    stacks = [path for path, names in project.selection.items() if _TERRAGRUNT_STACK in names]
    nested = set()
    for path in stacks:
        for use in project.inventory.uses_in(project.workspace.directory(path), {_TERRAGRUNT_STACK}):
            source = use.call.parsed
            if use.call.keyword == "stack" and source and source.is_local:
                location = without_file_scheme(source.written)
                nested.add(project.tree.resolve(absolute(location, path)))
    return [path for path in stacks if path not in nested]
