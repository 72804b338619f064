"""Finds the repository, its configuration, and the files that a run is about."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from tfward import storage
from tfward.model import LOCK_NAME, Failure
from tfward.policy.settings import Policy
from tfward.repository.filenames import (
    CONFIG_NAME,
    RECORDS_DIRECTORY,
    SKIPPED_DIRECTORIES,
    TERRAGRUNT_NAMES,
    kind_of,
)
from tfward.repository.trees import FileTree, GitTree

if TYPE_CHECKING:
    from tfward.terraform.directories import Workspace

_FEW_DEPENDANTS, _FEW_CHANGES = 50, 5


def _upwards(directory: str) -> Iterator[str]:
    """A directory and its parents, as far as the git root."""
    while True:
        yield directory
        parent = posixpath.dirname(directory)
        if parent == directory or os.path.lexists(f"{directory}/.git"):
            return
        directory = parent


def git_root(directory: str) -> str | None:
    *_, top = _upwards(directory)
    return top if os.path.lexists(f"{top}/.git") else None


def top_directory() -> str:
    return git_root(storage.absolute(os.curdir)) or os.curdir


def _locate(path: str) -> str:
    """An absolute path. A file keeps its own name, since Terraform reads a link where it stands."""
    if os.path.isdir(path):
        return storage.absolute(path)
    if not os.path.lexists(path):
        raise Failure(f"{path}: no such file or directory")
    directory, name = os.path.split(path)
    return posixpath.join(storage.absolute(directory), name)


class Project:
    def __init__(
        self,
        paths: Sequence[str],
        *,
        as_hook: bool = False,
        from_disk: bool = False,
        config: str | None = None,
        **flags: Any,
    ) -> None:
        """`from_disk` takes in what git ignores, as `plan` does. Flags replace top-level settings."""
        self._is_hook = as_hook
        self.cwd = storage.absolute(os.curdir)
        targets = list(dict.fromkeys(map(_locate, paths)))
        self.named_directories = [path for path in targets if os.path.isdir(path)]
        self.named_files = sorted(set(targets) - set(self.named_directories))
        places = self.named_directories + [posixpath.dirname(path) for path in self.named_files]
        common = self._common = os.path.commonpath(places or [self.cwd]).replace(os.sep, "/")
        self.git_root = git_root(common)
        is_own = self.git_root == git_root(self.cwd)
        self.tree = FileTree()
        if self.git_root and not from_disk:
            self.tree = GitTree(self.git_root, untracked=not as_hook, named=self.named_files, is_own=is_own)
        # Paths in another repository, or away from the working directory, bring their own configuration.
        is_home = is_own and (self.git_root or storage.is_within(common, self.cwd))
        starts = [self.cwd, common] if is_home else [common, self.cwd][: 1 if self.git_root else 2]
        if is_home and self.named_files:  # a commit's verdict must not depend on what else is staged
            del starts[1]
        found = (f"{place}/{CONFIG_NAME}" for start in starts for place in _upwards(start))
        self.config_path = _locate(config) if config else next(filter(os.path.lexists, found), None)
        policy = Policy(self.git_root or starts[0])
        if self.config_path:
            from tfward.policy import configuration

            policy = configuration.parse(storage.read_document(self.config_path))
        self.policy = policy._replace(defaults=policy.defaults._replace(**flags))

    @cached_property
    def workspace(self) -> "Workspace":
        from tfward.terraform.directories import Workspace

        return Workspace(self.tree)

    @property
    def root(self) -> str:
        """The directory that CI systems count paths from."""
        return self.git_root or self.policy.base

    def record_path(self, name: str) -> str:
        return f"{self.policy.base}/{RECORDS_DIRECTORY}/{name}"

    @property
    def is_whole(self) -> bool:
        """Whether the run covers every file that the records under `.tfward/` can be about."""
        is_named = any(storage.is_within(self._top, path) for path in self.named_directories)
        return is_named and not self.tree.is_sparse

    @property
    def _top(self) -> str:
        """The configuration's directory, unless `--config` named one that is off to the side."""
        holds_targets = storage.is_within(self._common, self.policy.base)
        is_inside = storage.is_within(self.policy.base, self.git_root or self.policy.base)
        return self.policy.base if holds_targets and is_inside else self.git_root or self._common

    def covers(self, path: str) -> bool:
        if self.tree.is_sparse and self.tree.is_tracked(path) and not os.path.lexists(path):
            return False
        return path in self.named_files or any(storage.is_within(path, top) for top in self.named_directories)

    def _readable(self, paths: Iterable[str]) -> dict[str, set[str]]:
        grouped: dict[str, set[str]] = {}
        for path in paths:
            directory, _, name = path.rpartition("/")
            if kind_of(name) and not self.policy.excludes(path):
                grouped.setdefault(directory, set()).add(name)
        return grouped

    @cached_property
    def selection(self) -> dict[str, set[str]]:
        """The names of the files to check, by directory."""
        files = [
            path
            for path in self.named_files
            if SKIPPED_DIRECTORIES.isdisjoint(storage.relative(path, self.root).split("/"))
        ]
        files += list(self._terragrunt_dependants(files))
        files += [path for directory in self.named_directories for path in self.tree.files_under(directory)]
        return dict(sorted(self._readable(files).items()))

    def _terragrunt_dependants(self, files: list[str]) -> Iterator[str]:
        """A unit can take its source from any other `.hcl` file, or from a `terragrunt.hcl` above it."""
        shared = set(filter(self._can_be_included, files))
        if not shared:
            return
        everything = self.tree.files_under(self._top, ".hcl")
        units = [path for path in everything if path.rpartition("/")[2] in TERRAGRUNT_NAMES]
        if shared := self.worth_following(shared, units):
            yield from self.workspace.readers_of(shared, units)

    def worth_following(self, changes: set[str], dependants: Iterable[str]) -> set[str]:
        """Where a hook would have to read many dependants, it first compares the changes with HEAD."""
        is_small = self._is_hook and not self.named_directories and 0 < len(changes) <= _FEW_CHANGES
        if not (is_small and self.git_root and any(islice(dependants, _FEW_DEPENDANTS, None))):
            return changes
        from tfward.terraform import last_commit

        return last_commit.worth_following(self.git_root, self.workspace, changes, self.named_files)

    def _can_be_included(self, path: str) -> bool:
        directory, name = posixpath.split(path)
        if name in TERRAGRUNT_NAMES:
            return any(other != path for other in self.tree.files_under(directory, name))
        return kind_of(name) == "terragrunt" and not name.startswith(".tflint")

    def locked_directories(self) -> Iterator[str]:
        """Every directory in the project that has a lock."""
        places = (path.rpartition("/") for path in self.tree.files_under(self._top, LOCK_NAME))
        return (
            directory
            for directory, _, name in places
            if name == LOCK_NAME and not self.policy.excludes(f"{directory}/{name}")
        )

    def directories(self) -> set[str]:
        """Every directory in the project that has a file to check."""
        return set(self._readable(self.tree.files_under(self._top)))
