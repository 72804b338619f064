"""The installed graphs of the roots that a command line names, for `audit` and `bom`."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tfward.console.terminal import counted
from tfward.installed import cache_layout, manifest
from tfward.installed.loader import InstalledLoader
from tfward.model import LOCK_NAME, Failure, Fault
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node, walk
from tfward.policy.settings import PathTest
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import FileTree, WorkingTree
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.vendoring.loader import VendoredPackages


class Installation(NamedTuple):
    loader: InstalledLoader
    calls: list[Node]  # every node, loaded or not
    faults: list[tuple[Node, Fault]]

    @property
    def modules(self) -> list[Node]:
        return [node for node in self.calls if node.is_loaded]


def outside_caches(paths: Sequence[str]) -> list[str]:
    """The paths, with its unit in place of each that is in Terragrunt's cache."""
    outside = []
    for path in paths or [os.curdir]:
        unit = cache_layout.unit_directory(storage.absolute(path))
        if os.path.isdir(path) and unit != storage.absolute(path):
            path = unit
        outside.append(path)
    return outside


class InstalledRoots:
    def __init__(self, project: Project, exclude: PathTest | None = None) -> None:
        """`exclude` applies to the roots that are found under a directory, and not to named ones."""
        self.project = project
        self.notes: list[str] = []
        self._exclude = exclude
        vendored = VendoredPackages(project.records.copies)
        accepted = Accepted(project)
        self.installations = []
        for root in self._named_roots():
            loader = InstalledLoader(
                root, vendored, self.inventory.tool_of(root), project.policy.base, accepted
            )
            nodes = list(walk(loader.top))
            for node in nodes:
                if node.failure and not isinstance(node.failure, Fault):
                    raise node.failure
            failed = [(node, node.failure) for node in nodes if isinstance(node.failure, Fault)]
            self.installations.append(Installation(loader, nodes, [*loader.faults, *failed]))

    def _named_roots(self) -> list[Root]:
        project = self.project
        if project.named_files:
            raise Failure(f"{project.named_files[0]} is a file. Name the directory where `init` ran.")
        inventory = Inventory(project.workspace, project.top, environment=os.environ)
        roots: dict[str, Root] = {}
        for directory in project.named_directories:
            found = list(inventory.run_in(directory))
            if not found or (directory == project.top and project.records.module_lock):
                found += [root for path in self._run_under(directory) for root in inventory.run_in(path)]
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

    def _run_under(self, top: str) -> list[str]:
        """The directories that are deployed, and any other in which `init` has installed modules."""
        inventory, project = self.inventory, self.project
        found, skipped = [path for path in inventory.terragrunt_stacks if storage.is_within(path, top)], 0
        for root in inventory.runners(inventory.directories_under(top)):
            is_stack_unit = isinstance(root, UnitRoot) and root.unit.copy
            if is_stack_unit or root.path == top or not storage.is_within(root.path, top):
                continue
            if self._exclude and self._exclude(project.policy.relative(f"{root.path}/{LOCK_NAME}")):
                skipped += 1
            elif inventory.expects_lock(root) or manifest.read(root.path):
                found.append(root.path)
            else:
                skipped += root.directory.has_calls
        if skipped:
            self.notes.append(f"left out {counted(skipped, 'module')} that are excluded, or not installed")
        return found

    @cached_property
    def inventory(self) -> Inventory:
        """The repository's. git lists its files, since a walk of the disk could lead into a package."""
        top = self.project.git_root
        # git must not run in a package, whose configuration it would obey.
        if not SKIPPED_DIRECTORIES.isdisjoint((top or self.project.top).split("/")):
            return Inventory(Workspace(FileTree()), self.project.top, list)
        if top is None:
            return Inventory(Workspace(FileTree()), self.project.top, lambda: self.project.own_files)
        files = WorkingTree(Index(top, is_own=top == git_root(self.project.cwd)))
        copies = self.project.records.copies
        return Inventory(Workspace(files), top, lambda: copies.outside(files.files_under(top)))
