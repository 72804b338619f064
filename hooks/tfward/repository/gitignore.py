"""Applies the `.gitignore` files of a snapshot. Git would also apply untracked ones and the user's own."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from tfward.model import Unreadable
from tfward.repository.trees import FileTree
from tfward.system import storage

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_NAME = ".gitignore"


class IgnoreFiles:
    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def ignores(self, path: str) -> bool:
        """Nothing in an ignored directory can be taken back in, so each directory is asked about first."""
        *directories, _ = storage.relative(path, self._tree.root).split("/")
        above = [self._tree.root]
        for name in directories:
            directory = f"{above[-1]}/{name}"
            if self._matches(f"{directory}/", above):
                return True
            above.append(directory)
        return self._matches(path, above)

    def _matches(self, path: str, above: list[str]) -> bool:
        """The nearest file with a matching pattern decides."""
        for directory in reversed(above):
            if directory not in self._specs:
                self._specs[directory] = self._read(directory)
            spec = self._specs[directory]
            verdict = spec.check_file(storage.relative(path, directory)).include if spec else None
            if verdict is not None:
                return verdict
        return False

    def _read(self, directory: str) -> GitIgnoreSpec | None:
        content = None
        with suppress(Unreadable):  # git passes over such a file too
            content = self._tree.read(posixpath.join(directory, IGNORE_NAME))
        if content is None:
            return None
        from pathspec import GitIgnoreSpec

        spec = GitIgnoreSpec([])
        for line in content.decode("utf-8-sig", "surrogateescape").splitlines():
            with suppress(ValueError, re.error):  # for git, a malformed pattern matches nothing
                spec += GitIgnoreSpec.from_lines([line])
        return spec
