"""Where the content of a file went when the file was removed, as git's history shows it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from tfward.model import Unreadable
from tfward.repository.filenames import kind_of
from tfward.repository.index import Index
from tfward.repository.snapshots import Snapshot
from tfward.repository.trees import FileTree
from tfward.system import git

_Lines = frozenset[bytes]
_Paths = frozenset[str]


def _lines(tree: FileTree, path: str) -> _Lines:
    """Without what formatting changes, and without the lines that only close a bracket."""
    with suppress(Unreadable):
        lines = (tree.read(path) or b"").splitlines()
        return frozenset(b"".join(line.split()) for line in lines if re.search(rb"\w", line))
    return frozenset()


class _Change:
    """One commit, made or about to be made."""

    def __init__(self, before: Snapshot, after: FileTree, paths: set[str]) -> None:
        before.prepare_for_workers()
        after.prepare_for_workers()
        self.before = before
        self._after = after
        self._paths = paths
        self._gains: dict[str, dict[_Lines, set[str]]] = {}

    def receivers_of(self, path: str) -> set[str]:
        """The files that took over the lines of a removed file: by a rename, a split or a merge."""
        lost = _lines(self.before, path)
        gains = self._gains_for(posixpath.splitext(path)[1])
        if lost in gains:
            return gains[lost]
        receivers = set()
        for gained, paths in gains.items():
            if 2 * len(lost & gained) >= min(len(lost), len(gained)):
                receivers |= paths
        return receivers

    def _gains_for(self, extension: str) -> dict[_Lines, set[str]]:
        """The changed files that tfward reads or that have this extension, by the lines that they gained."""
        if extension not in self._gains:
            gains = self._gains[extension] = {}
            for path in self._paths:
                if kind_of(posixpath.basename(path)) or posixpath.splitext(path)[1] == extension:
                    gained = _lines(self._after, path) - _lines(self.before, path)
                    if gained:
                        gains.setdefault(gained, set()).add(path)
        return self._gains[extension]


class Moves:
    def __init__(self, index: Index, tree: FileTree, parents: Sequence[str]) -> None:
        """`parents` are the revisions that `tree` was made from. One that does not exist is passed over."""
        self._index = index
        self._tree = tree
        self._parents = self._revisions("--no-walk", "--ignore-missing", *parents)
        self._commits: dict[str, _Change] = {}
        self._receivers: dict[str, _Paths | None] = {}
        self._followed: dict[_Paths, _Paths | None] = {}
        self._last_lines: dict[str, _Lines] = {}
        self._lines_now: dict[str, _Lines] = {}

    def may_have_moved(self, old: str, new: str) -> bool:
        """Whether `new` may continue a removed file. It may if the history does not have that removal."""
        receivers = self._with_later_moves(self._receivers_of(old))
        if receivers is None or new in receivers:
            return True
        # A move can also take two commits, one that adds and one that removes.
        if new not in self._lines_now:
            self._lines_now[new] = _lines(self._tree, new)
        return self._last_lines[old] == self._lines_now[new]

    def _with_later_moves(self, receivers: _Paths | None) -> _Paths | None:
        """Adds the files that these became in their turn. Many equal files share one such walk."""
        if receivers is None:
            return None
        if receivers not in self._followed:
            self._followed[receivers] = receivers  # which ends a cycle
            steps = {self._receivers_of(path) for path in receivers if not self._tree.exists(path)}
            later = [self._with_later_moves(step) for step in steps]
            self._followed[receivers] = None if None in later else receivers.union(*filter(None, later))
        return self._followed[receivers]

    def _receivers_of(self, path: str) -> _Paths | None:
        if path not in self._receivers:
            changes = list(self._removals_of(path))
            self._receivers[path] = None
            # A link's lines are those of its target, which may have moved at another time.
            if changes and not any(path in change.before.links for change in changes):
                self._last_lines[path] = _lines(changes[0].before, path)
                self._receivers[path] = frozenset().union(*(change.receivers_of(path) for change in changes))
        return self._receivers[path]

    def _removals_of(self, path: str) -> Iterator[_Change]:
        uncommitted = [change for change in self._uncommitted if path in change.before.files]
        yield from uncommitted
        if len(uncommitted) < len(self._parents) and (commit := self._removing_commits.get(path)):
            if commit not in self._commits:
                before, after = self._snapshot(f"{commit}^"), self._snapshot(commit)
                self._commits[commit] = _Change(before, after, after.differences_from(before))
            yield self._commits[commit]

    @cached_property
    def _uncommitted(self) -> list[_Change]:
        changes = []
        for parent in self._parents:
            differences = self._index.differences(parent)
            before = Snapshot(self._index, differences, parent)
            added = set(self._tree.files_under(self._index.root)) - before.files.keys()
            changes.append(_Change(before, self._tree, added | differences.keys()))
        return changes

    @cached_property
    def _removing_commits(self) -> dict[str, str]:
        """For each path, the latest commit that removed it."""
        commits = "".join(f"{commit}\n" for commit in self._revisions("--topo-order", *self._parents))
        options = "--stdin", "-r", "-z", "--no-renames", "--diff-filter=D", "--name-status"
        fields = iter(git.names(self._index.git("diff-tree", *options, stdin=commits.encode())))
        removing: dict[str, str] = {}
        commit = ""
        for field in fields:
            if field == "D":
                removing.setdefault(f"{self._index.root}/{next(fields)}", commit)
            else:
                commit = field
        return removing

    def _revisions(self, *arguments: str) -> list[str]:
        return self._index.git("rev-list", *arguments, "--").decode().split()

    def _snapshot(self, revision: str) -> Snapshot:
        return Snapshot(self._index, self._index.differences(revision), revision)
