"""The files of one commit, made or about to be made. No untracked file is among them."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from tfward import limits
from tfward.model import Document, Unreadable
from tfward.repository.filenames import kind_of
from tfward.repository.index import AS_ON_DISK, LINK, SUBMODULE, GitFile, Index
from tfward.repository.trees import DISK, FileTree, GitFiles, Listing, follow_links
from tfward.system import storage

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


IGNORE_NAME = ".gitignore"


class Snapshot(GitFiles):
    """It is held as its differences from the working tree, so that most files are read from disk."""

    def __init__(self, index: Index, differences: Mapping[str, GitFile | None], name: str = "") -> None:
        self.root = index.root
        self.name = name  # of its revision
        self._index = index
        self._differences = differences

    @cached_property
    def files(self) -> dict[str, GitFile]:
        files = dict(self._index.files)
        for path, file in self._differences.items():
            if file is None:
                files.pop(path, None)
            else:
                files[path] = file
        return files

    def differences_from(self, other: Snapshot) -> set[str]:
        ours, theirs = self._differences, other._differences
        return {path for path in {*ours, *theirs} if ours.get(path, "same") != theirs.get(path, "same")}

    def with_untracked(self, paths: Iterable[str]) -> Snapshot:
        added = {path: AS_ON_DISK for path in paths if path not in self.files and os.path.lexists(path)}
        return Snapshot(self._index, {**self._differences, **added}, self.name) if added else self

    def with_file_from(self, other: Snapshot, path: str) -> Snapshot:
        replaced = {name: other.files.get(name) for name in (path, other.resolve(path))}
        return Snapshot(self._index, {**self._differences, **replaced}, self.name)

    @cached_property
    def _listing(self) -> Listing:
        return Listing(self.files)

    @cached_property
    def links(self) -> dict[str, str]:
        """The target of each symbolic link."""
        links = {path: file for path, file in self.files.items() if file.mode == LINK}
        self._index.load(file.blob for file in links.values())
        targets = {path: os.fsdecode(self._blob(path, file)) for path, file in links.items()}
        for path, file in links.items():
            if file.is_on_disk and os.path.islink(path):
                targets[path] = os.readlink(path)
        return targets

    def names(self, directory: str) -> list[str]:
        return self._listing.names(self.resolve(directory))

    def files_under(self, directory: str) -> Iterator[str]:
        return self._listing.files_under(directory)

    def resolve(self, path: str) -> str:
        return follow_links(path, self.links)

    def exists(self, path: str) -> bool:
        path = self.resolve(path)
        return path in self.files or self._listing.has_directory(path)

    def read(self, path: str) -> bytes | None:
        target = self.resolve(path)
        file = self.files.get(target)
        if file is None or file.mode in (LINK, SUBMODULE):
            if path in self.links and not self.why_not_held(target):
                cause = "its symbolic link cannot be followed to a file in the commit"
                raise Unreadable(Document(path), 0, cause, "add the link's target to git, or remove the link")
            return None
        if file.is_on_disk:
            try:
                return DISK.read(target)
            except Unreadable as problem:
                raise Unreadable(Document(path), 0, problem.cause, problem.fix) from problem
        directory = posixpath.dirname(target)
        self._load(f"{directory}/{name}" for name in self._listing.names(directory))
        content = self._blob(path, file)
        if len(content) > limits.FILE_BYTES:
            cause = f"it is larger than the limit of {limits.in_mib(limits.FILE_BYTES)}"
            raise Unreadable(Document(path), 0, cause, "split the file")
        return content

    def _blob(self, path: str, file: GitFile) -> bytes:
        content = self._index.content(file.blob)
        if content is None:
            raise Unreadable(Document(path), 0, "this clone does not have its content", "check it out")
        return content

    def _load(self, paths: Iterable[str]) -> None:
        """One git command for many files is far quicker than one for each."""
        wanted = (self.files[path] for path in paths if kind_of(posixpath.basename(path)))
        self._index.load(file.blob for file in wanted if not file.is_on_disk and file.mode != SUBMODULE)

    def prepare_for_workers(self) -> None:
        self._load(path for path, file in self.files.items() if not file.is_on_disk)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return set(filter(IgnoreFiles(self).ignores, paths))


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
