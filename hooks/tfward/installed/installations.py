"""What the trees of one run share."""

import os
from functools import cached_property

from tfward.installed.packages import Install, Package, SoleInstall, fingerprint
from tfward.installed.vendored import VendoredPackage
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import FileTree, WorkingTree
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project


class Installations:
    """Equal packages are read once."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.own = project.workspace
        self.remote = Workspace(FileTree())
        self._first: dict[str, Package] = {}
        self.copies = project.records.copies
        self._vendored: dict[str, Install] = {}

    @cached_property
    def inventory(self) -> Inventory:
        """The repository's. git lists its files, since a walk of the disk could lead into a package."""
        top = self.project.git_root
        # git must not run in a package, whose configuration it would obey.
        if top is None or not SKIPPED_DIRECTORIES.isdisjoint(top.split("/")):
            return Inventory(Workspace(FileTree()), self.project.top, list)
        files = WorkingTree(Index(top, is_own=top == git_root(self.project.cwd)))
        return Inventory(Workspace(files), top, lambda: self.copies.outside(files.files_under(top)))

    def install(self, package: Package, others: list[Package]) -> Install:
        install = Install(package, others)
        install.twin = self._first.setdefault(fingerprint(package.on_disk), package)
        return install

    def vendored(self, path: str) -> Install | None:
        """The vendored copy that a directory is part of."""
        copy = self.copies.holder(path)
        if copy is None or not os.path.isdir(copy.path):
            return None
        return self._vendored.setdefault(copy.path, SoleInstall(VendoredPackage(copy)))
