"""Reads vendored copies as releases, from the repository or one of its commits."""

import threading
from functools import cache, partial
from typing import NamedTuple

from tfward import storage
from tfward.model import Tool
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import FileTree, MemoryTree
from tfward.repository.vendor_record import Copies
from tfward.review.release import Release
from tfward.terraform.directories import Workspace
from tfward.vendoring.calls import called_directories, holders
from tfward.vendoring.contents import Contents
from tfward.vendoring.originals import as_package
from tfward.vendoring.origins import release_name


class CopyReader:
    def __init__(self, tree: FileTree, copies: Copies) -> None:
        self.copies = copies
        self._workspace = Workspace(tree)
        self._contents = Contents(tree)
        self._package = cache(self._read_package)
        self._lock = threading.Lock()  # Upgrades are compared in several threads.

    def reached_from(self, directory: str) -> set[str]:
        """The paths of the copies that a call of a directory runs."""
        called = called_directories(self._workspace, self.copies, directory)
        return {copy.path for copy in holders(self.copies, called)}

    def release(self, directory: str, tool: Tool) -> Release:
        copy = self.copies.holder(directory)
        assert copy
        subdir = directory.removeprefix(copy.path).lstrip("/")
        recorded = {(nested.name, nested.target) for nested in copy.calls}
        with self._lock:
            release = Release(release_name(copy.origin), self._package(copy.path), subdir, tool)
            called = called_directories(self._workspace, Copies([copy]), directory)
            for call in (call for found in called for call in found.calls):
                target = self._workspace.local_target(call) or ""
                other = self.copies.holder(target)
                # A package can call itself by its remote source.
                if other and (other is not copy or (call.name, target) in recorded):
                    file = f"{PACKAGE}/{storage.relative(call.block.path, copy.path)}"
                    release.nested_copies[file, call.name] = partial(self.release, target, tool)
        release.copy = copy
        return release

    def _read_package(self, path: str) -> MemoryTree:
        copy = self.copies.at(path)
        assert copy
        return as_package(copy, self._contents.files(copy))


class CalledCopy(NamedTuple):
    reader: CopyReader
    path: str  # of the copy
    directory: str  # the one in it that is called
    is_edited: bool = False  # since the base, itself or a copy that it calls

    def release(self, tool: Tool) -> Release:
        return self.reader.release(self.directory, tool)
