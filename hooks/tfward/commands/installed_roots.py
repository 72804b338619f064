"""The installed graphs of the roots that a command line names, for `audit` and `bom`."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tfward.installed import terragrunt_cache
from tfward.installed.loader import InstalledLoader
from tfward.model import Failure
from tfward.packages.graph import Fault, Node, walk
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import FileTree, WorkingTree
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root
from tfward.vendoring.loader import VendoredPackages


class Installation(NamedTuple):
    loader: InstalledLoader
    calls: list[Node]  # every node, loaded or not

    @property
    def modules(self) -> list[Node]:
        return [node for node in self.calls if node.is_loaded]

    @property
    def faults(self) -> list[tuple[Node, Fault]]:
        failed = [(node, node.failure) for node in self.calls if isinstance(node.failure, Fault)]
        return [*self.loader.faults, *failed]


def outside_caches(paths: Sequence[str]) -> list[str]:
    """The paths, with its unit in place of each that is in Terragrunt's cache."""
    outside = []
    for path in paths or [os.curdir]:
        unit = terragrunt_cache.unit_directory(storage.absolute(path))
        if os.path.isdir(path) and unit != storage.absolute(path):
            path = unit
        outside.append(path)
    return outside


class InstalledRoots:
    def __init__(self, project: Project) -> None:
        self.project = project
        vendored = VendoredPackages(project.records.copies)
        self.installations = []
        for root in self._named_roots():
            loader = InstalledLoader(root, vendored, lambda root: self.inventory.tool_of(root))
            nodes = list(walk(loader.top))
            for node in nodes:
                if node.failure and not isinstance(node.failure, Fault):
                    raise node.failure
            self.installations.append(Installation(loader, nodes))

    def _named_roots(self) -> list[Root]:
        project = self.project
        if project.named_files:
            raise Failure(f"{project.named_files[0]} is a file. Name the directory where `init` ran.")
        inventory = Inventory(project.workspace, project.top, environment=os.environ)
        roots: dict[str, Root] = {}
        for directory in project.named_directories:
            found = list(inventory.run_in(directory))
            if not found:
                for problem in project.workspace.reader.problems.values():
                    raise problem
                raise Failure(
                    f"{directory} has no Terraform configuration, Terragrunt unit or stack with units. "
                    "Name the directory where `init` ran."
                )
            for root in found:
                roots.setdefault(root.runs_in, root)
        return list(roots.values())

    @cached_property
    def inventory(self) -> Inventory:
        """The repository's. git lists its files, since a walk of the disk could lead into a package."""
        top = self.project.git_root
        # git must not run in a package, whose configuration it would obey.
        if top is None or not SKIPPED_DIRECTORIES.isdisjoint(top.split("/")):
            return Inventory(Workspace(FileTree()), self.project.top, list)
        files = WorkingTree(Index(top, is_own=top == git_root(self.project.cwd)))
        copies = self.project.records.copies
        return Inventory(Workspace(files), top, lambda: copies.outside(files.files_under(top)))
