"""Vendored copies as packages: as they stand, and as the releases that they were made from."""

import os
import threading
from functools import cache

from tfward.model import Identity, Tool
from tfward.packages.contents import EXECUTABLE, MARKS, Contents, DiskContents, File
from tfward.packages.graph import Loaded, Loader, Node, in_package
from tfward.packages.package import Package, identity_of
from tfward.repository.filenames import SKIPPED_DIRECTORIES, is_replaced_by_every_unit
from tfward.repository.index import LINK
from tfward.repository.trees import FileTree
from tfward.repository.vendor_record import Copies, Copy
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.vendoring.calls import called_directories, holders
from tfward.vendoring.copy_files import CopyFiles, as_package
from tfward.vendoring.origins import source_of


def download_identity(copy: Copy, tool: Tool) -> Identity:
    """The identity of the same release, as a tool downloads it."""
    return identity_of(source_of(copy.origin), copy.origin.version, tool)


def _package(copy: Copy, contents: Contents) -> Package:
    # A copy never has quite the files of the download, so the two cannot share a record.
    address, pin = download_identity(copy, copy.tool)
    identity, origin = Identity(address, f"{pin} (vendored)"), copy.origin
    return Package(identity, source_of(origin), contents, origin.version, origin.commit, copy=copy)


class _CopyContents(DiskContents):
    def __init__(self, copy: Copy) -> None:
        super().__init__(copy.path)
        self._accepted = copy.accepted

    def is_hidden(self, name: str) -> bool:
        """What `init` leaves if someone runs it in the copy, and what a unit replaces."""
        return is_replaced_by_every_unit(name) or not SKIPPED_DIRECTORIES.isdisjoint(name.split("/"))

    def file(self, name: str) -> File:
        """With `core.symlinks=false`, git writes a link as a plain file that holds its target."""
        file = super().file(name)
        recorded = self._accepted.get(name, "")
        if recorded.endswith(MARKS[LINK]):
            return file._replace(mode=LINK)
        if recorded.endswith(
            MARKS[EXECUTABLE]
        ):  # The hooks read the run bit from git, which not every disk has.
            return file._replace(mode=EXECUTABLE)
        return file


class VendoredPackages:
    """Gives a loader the copy that a directory of the repository is part of."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies
        self._packages: dict[str, Package] = {}

    def __call__(self, path: str) -> Package | None:
        copy = self._copies.holder(path)
        if copy is None or not os.path.isdir(copy.path):
            return None
        if copy.path not in self._packages:
            self._packages[copy.path] = _package(copy, _CopyContents(copy))
        return self._packages[copy.path]


class VendoredLoader(Loader):
    """Reads copies from the repository or one of its commits, with their nested calls remote again."""

    loads_remote = True

    def __init__(self, tree: FileTree, copies: Copies, others: Loader) -> None:
        """`others` loads a remote module that is in no copy."""
        super().__init__(Workspace(tree))
        self._copies = copies
        self._others = others
        self._files = CopyFiles(tree)
        self._released = cache(self._read)
        self._lock = threading.RLock()  # Upgrades are compared in several threads.

    def reached_from(self, directory: str) -> set[str]:
        """The paths of the copies that a call of a directory runs."""
        called = called_directories(self.own, self._copies, directory)
        return {copy.path for copy in holders(self._copies, called)}

    def as_released(self, directory: str) -> Loaded:
        copy = self._copies.holder(directory)
        assert copy
        with self._lock:
            return in_package(self._released(copy.path), directory.removeprefix(copy.path))

    def _read(self, path: str) -> Package:
        copy = self._copies.at(path)
        assert copy
        return _package(copy, Contents(as_package(copy, self._files.files(copy))))

    def nested_copy(self, node: Node) -> str | None:
        """The directory of another copy that a call in a copy stands for."""
        parent = node.parent
        if not (node.call and parent and parent.package and parent.package.copy):
            return None
        copy = parent.package.copy
        with self._lock:
            calls = self.own.directory(storage.normalized(f"{copy.path}/{parent.subdir}")).calls
            targets = [self.own.local_target(call) for call in calls if call.name == node.call.name]
        for target in filter(None, targets):
            other = self._copies.holder(target)
            # A package can call itself by its remote source.
            is_recorded = any((call.name, call.target) == (node.call.name, target) for call in copy.calls)
            if other and (other is not copy or is_recorded):
                return target
        return None

    def has_at_hand(self, node: Node) -> bool:
        return self.nested_copy(node) is not None

    def load(self, node: Node) -> Loaded:
        if target := self.nested_copy(node):
            return self.as_released(target)
        if node.call and node.call.parsed and node.call.parsed.is_local and node.parent and node.within:
            return in_package(node.within, f"{node.parent.subdir}/{node.call.parsed.normalized}")
        return super().load(node)

    def load_remote(self, node: Node) -> Loaded:
        return self._others.load_remote(node)
