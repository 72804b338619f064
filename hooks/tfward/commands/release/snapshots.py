"""A module's files in memory, at its last release and as they are now."""

import os
import posixpath

from tfward import limits
from tfward.repository import records, revisions
from tfward.repository.filenames import RECORDS_DIRECTORY, SKIPPED_DIRECTORIES, kind_of
from tfward.repository.trees import MemoryTree
from tfward.review import changelog, history
from tfward.system import git, storage


class Snapshots:
    """They hold all of the module's own files, and elsewhere only what a local call or a changelog needs."""

    def __init__(self, root: str, module: str, *, with_untracked: bool) -> None:
        self._root = root
        self._module = module
        self._with_untracked = with_untracked

    def _is_wanted(self, path: str) -> bool:
        if not SKIPPED_DIRECTORIES.isdisjoint(storage.relative(path, self._root).split("/")):
            return False
        if path.endswith(f"/{RECORDS_DIRECTORY}/{records.VENDOR}"):
            return True
        name = posixpath.basename(path)
        return (
            storage.is_within(path, self._module) or kind_of(name) == "config" or changelog.is_changelog(name)
        )

    def at(self, commit: str) -> MemoryTree:
        return revisions.read(git.run, self._root, commit, self._root, self._is_wanted)

    def now(self, commit: str, base: MemoryTree) -> MemoryTree:
        """Only what git calls changed is read from disk, so converted line endings are no change."""
        changed = history.changed_since(self._root, commit)
        if self._with_untracked:
            changed |= dict.fromkeys(history.untracked(self._root), True)
        files = {path: content for path, content in base.files.items() if path not in changed}
        links = {path: target for path, target in base.links.items() if path not in changed}
        present = [path for path, is_present in changed.items() if is_present]
        links |= {path: os.readlink(path) for path in present if os.path.islink(path)}
        targets = set(map(MemoryTree({}, links).resolve, links))
        for path in present:
            if path not in links and os.path.isfile(path) and (self._is_wanted(path) or path in targets):
                files[path] = _content(path)
        return MemoryTree(files, links)

    def without_history(self) -> MemoryTree:
        empty_tree = git.run(self._root, "hash-object", "-t", "tree", "--stdin").decode().strip()
        return self.now(empty_tree, MemoryTree({}, {}))


def _content(path: str) -> bytes:
    """Of a very large file that is not configuration, it is enough to know that it changed."""
    if os.path.getsize(path) > limits.FILE_BYTES and kind_of(posixpath.basename(path)) != "config":
        return b"\0changed"
    return storage.read_bytes(path)
