"""What a hook is asked to judge: a tree and its parents, in a commit, a merge, a push or a range."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from tfward.model import Failure
from tfward.repository.index import Index
from tfward.repository.snapshots import Snapshot
from tfward.repository.trees import DISK
from tfward.text.redaction import quote


class Commit:
    def __init__(self, index: Index, named: Iterable[str]) -> None:
        """A named file that git does not track counts as added."""
        self._index = index
        environment: Mapping[str, str] = os.environ if index.is_own else {}
        start, end = environment.get("PRE_COMMIT_FROM_REF"), environment.get("PRE_COMMIT_TO_REF")
        # `git merge` runs its hook before it writes MERGE_HEAD, and names the other parents like this.
        # On Windows, Python lists the names in upper case.
        self._merging = re.findall("githead_([0-9a-f]{40,64})", " ".join(environment).lower())
        if start and end:
            self.tree = self._snapshot(self._commit_id(end))
            self._parent_names = [self._merge_base(start, end)]
        elif branch := environment.get("PRE_COMMIT_LOCAL_BRANCH"):  # the first push to an empty remote
            self.tree = self._snapshot(self._commit_id(branch))
            self._parent_names = []
        else:
            # pre-commit sets unstaged edits aside, and a plain git hook does not. Run by hand, they count.
            is_plain_git_hook = "GIT_INDEX_FILE" in environment and "PRE_COMMIT" not in environment
            unstaged = index.differences() if is_plain_git_hook else {}
            self.tree = Snapshot(index, unstaged).with_untracked(named)
            self._parent_names = self._heads()

    @property
    def is_automatic_merge(self) -> bool:
        return bool(self._merging)

    @cached_property
    def parents(self) -> list[Snapshot]:
        return [self._snapshot(name) for name in self._parent_names]

    @cached_property
    def changed(self) -> set[str]:
        """The paths that differ from every parent."""
        if not self.parents:
            return set(self.tree.files)
        return set.intersection(*map(self.tree.differences_from, self.parents))

    def _snapshot(self, revision: str) -> Snapshot:
        return Snapshot(self._index, self._index.differences(revision), revision)

    def _ask(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._index.git(*arguments, accept=(0, 1))).splitlines()

    def _commit_id(self, revision: str) -> str:
        for commit in self._ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"):
            return commit
        raise Failure(f"this repository has no commit {quote(revision)}. In CI, fetch it first.")

    def _merge_base(self, start: str, end: str) -> str:
        """Unrelated histories have none, and are compared as they stand."""
        start, end = self._commit_id(start), self._commit_id(end)
        return next(iter(self._ask("merge-base", start, end)), start)

    def _heads(self) -> list[str]:
        merge_head, *head = self._ask("rev-parse", "--git-path", "MERGE_HEAD", "-q", "--verify", "HEAD")
        if not head:
            return []
        merged = DISK.read(os.path.join(self._index.root, merge_head)) or b""
        return ["HEAD", *(re.findall("[0-9a-f]{40,64}", os.fsdecode(merged)) or self._merging)]
