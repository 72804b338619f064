"""Every directory where `init` runs."""

from typing import NamedTuple

from tfward.model import Tool
from tfward.repository.filenames import STACK_NAME
from tfward.terraform.project import Project


class RootRow(NamedTuple):
    kind: str  # plain, terragrunt, terragrunt-stack or stack
    tool: Tool
    path: str


class Roots(NamedTuple):
    rows: list[RootRow]
    uncertain: list[str]  # directories that nothing calls, and that look like a module


def find(project: Project) -> Roots:
    inventory, selection = project.inventory, project.selection
    rows = [RootRow(root.kind, inventory.tool_of(root), root.path) for root in inventory.roots(selection)]
    for path in inventory.terragrunt_stacks:
        if STACK_NAME in selection.get(path, ()):
            rows.append(RootRow("terragrunt-stack", inventory.tool_in(path), path))
    uncertain = []
    for path in selection.keys() - {row.path for row in rows}:
        directory = project.workspace.directory(path)
        root = inventory.root_in(directory)
        if root and directory.names("config") and not root.marker and not inventory.is_called(path):
            uncertain.append(path)
    return Roots(rows, sorted(uncertain))
