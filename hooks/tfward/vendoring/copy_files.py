"""The files of a copy as git sees them, and how they differ from the record and from the release."""

import posixpath
import sys
from collections.abc import Mapping

from tfward.packages.contents import (
    EXECUTABLE,
    MARKS,
    PLAIN,
    File,
    Files,
    differences,
    digests_of,
    on_disk,
    tree_of,
)
from tfward.repository.filenames import CONFIG_NAME, RECORDS_DIRECTORY, SKIPPED_DIRECTORIES
from tfward.repository.index import LINK, SUBMODULE, GitFile, Index
from tfward.repository.revisions import PACKAGE
from tfward.repository.snapshots import IGNORE_NAME, Snapshot
from tfward.repository.trees import FileTree, GitFiles, MemoryTree
from tfward.repository.vendor_record import Copy
from tfward.system import git, storage
from tfward.terraform import rewriting
from tfward.terraform.directories import Workspace

ATTRIBUTES_NAME = ".gitattributes"
GIT_SETTINGS = (ATTRIBUTES_NAME, IGNORE_NAME)  # a copy has its own, at its top
# Tools would take these for the repository's own settings, and prek would run the hooks that they name.
_SETTINGS = {
    *(ATTRIBUTES_NAME, ".gitmodules", CONFIG_NAME, RECORDS_DIRECTORY),
    *(".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml"),
}


def is_honoured(root: str, setting: str) -> bool:
    """Whether git goes by the disk for run bits (`core.fileMode`) or for links (`core.symlinks`)."""
    return git.run_elsewhere(root, "config", "--bool", setting, accept=(0, 1)).strip() != b"false"


class CopyFiles:
    """Reads copies from a tree, which may be a commit. A file that git ignores is no part of a copy."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._index = Index(tree.root, is_own=False)
        self._settings: dict[str, bool] = {}
        self._tracked: Mapping[str, GitFile] = {}
        if isinstance(tree, GitFiles):
            self._tracked = tree.files

    def files(self, copy: Copy) -> Files:
        tree = self._tree
        if tree.resolve(copy.path) != copy.path or not tree.exists(copy.path):
            return {}
        paths = set(tree.files_under(copy.path))
        if not tree.root:  # A walk of the disk passes over links to directories.
            paths.update(f"{copy.path}/{name}" for name in copy.accepted)
        self._index.load(self._tracked[path].blob for path in paths if self._is_only_in_git(path))
        found = {storage.relative(path, copy.path): self.file(path) for path in sorted(paths)}
        return {name: self._as_recorded(copy, name, file) for name, file in found.items() if file}

    def _as_recorded(self, copy: Copy, name: str, file: File) -> File:
        """Where the disk keeps no run bits, a file has that of the record until git tracks it."""
        mode = PLAIN
        if copy.accepted.get(name, "").endswith(MARKS[EXECUTABLE]):
            mode = EXECUTABLE
        if file.mode in (mode, LINK) or f"{copy.path}/{name}" in self._tracked:
            return file
        if sys.platform == "win32" or (self._tree.root and not self._trusts_disk(file.mode, mode)):
            return file._replace(mode=mode)
        return file

    def edits(self, copy: Copy) -> dict[str, str]:
        """The differences from the record that have not been accepted."""
        return differences(copy.accepted, digests_of(self.files(copy)))

    def file(self, path: str) -> File | None:
        tracked = self._tracked.get(path)
        if tracked is None:
            return on_disk(path)
        if tracked.mode == SUBMODULE:
            return File(tracked.blob.encode(), SUBMODULE)
        if self._is_only_in_git(path):
            return File(self._index.content(tracked.blob) or b"", tracked.mode)
        file = on_disk(path)
        if file and file.mode != tracked.mode and not self._trusts_disk(file.mode, tracked.mode):
            return file._replace(mode=tracked.mode)
        return file

    def _is_only_in_git(self, path: str) -> bool:
        tracked = self._tracked.get(path)
        if tracked is None or tracked.is_on_disk:
            return False
        return isinstance(self._tree, Snapshot) or path in self._tree.left_off_disk()

    def _trusts_disk(self, disk_mode: str, git_mode: str) -> bool:
        if disk_mode == LINK:
            return True
        setting = "core.fileMode"
        if git_mode == LINK:
            setting = "core.symlinks"
        if setting not in self._settings:
            self._settings[setting] = is_honoured(self._tree.root, setting)
        return self._settings[setting]


def is_content(name: str) -> bool:
    parts = name.lower().split("/")
    return SKIPPED_DIRECTORIES.isdisjoint(parts) and _SETTINGS.isdisjoint(parts)


def leaves_out(copy: Copy, name: str) -> bool:
    """Whether `vendor` would have passed over this file of the release."""
    if name in copy.files and name not in GIT_SETTINGS:
        return False
    is_unused = name.partition("/")[0] in copy.left_out
    return is_unused or posixpath.basename(name) == IGNORE_NAME or not is_content(name)


def as_package(copy: Copy, files: Files) -> MemoryTree:
    """A copy's files, with its nested calls remote again. Their layout may not be what upstream has."""
    tree = tree_of({name: file for name, file in files.items() if name not in GIT_SETTINGS})
    workspace, changes = Workspace(tree), {}
    for nested in copy.calls:
        directory = posixpath.dirname(nested.file)
        for call in workspace.directory(f"{PACKAGE}/{directory}".rstrip("/")).calls:
            if call.name != nested.name or not call.parsed or call.parsed.kind != "local":
                continue
            # A patch may have pointed it elsewhere.
            if posixpath.normpath(f"{copy.path}/{directory}/{call.parsed.normalized}") == nested.target:
                changes[call] = rewriting.CallEdit(source=nested.source, version=nested.constraint)
    rewritten = {
        tree.resolve(file.before.path): file.after.text.encode("utf-8", "surrogateescape")
        for file in rewriting.rewrite_package(tree, changes).files
    }
    return MemoryTree({**tree.files, **rewritten}, tree.links, tree.executables)
