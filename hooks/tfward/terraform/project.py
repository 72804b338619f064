"""Finds the repository, its configuration, and the files that a run is about."""

from __future__ import annotations

import copy
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tfward.model import Failure
from tfward.policy import catalogue
from tfward.policy.settings import Policy
from tfward.repository import records
from tfward.repository.commit import Commit
from tfward.repository.filenames import CONFIG_NAME, VARIABLE_SUFFIXES, is_written_by_a_tool, kind_of
from tfward.repository.index import Index
from tfward.repository.policy_files import PolicyReader
from tfward.repository.root import git_root, top_directory, upwards
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.system import storage

if TYPE_CHECKING:
    from tfward.terraform.directories import Workspace
    from tfward.terraform.inventory import Inventory

__all__ = ["Project", "Selection", "top_directory"]

# The names of the files to check, by directory.
Selection = dict[str, set[str]]


def _absolute(path: str) -> str:
    """A file keeps its own name, since Terraform reads a link where it stands."""
    if os.path.isdir(path):
        return storage.absolute(path)
    directory, name = os.path.split(path)
    return posixpath.join(storage.absolute(directory), name)


def _common_directory(directories: list[str]) -> str:
    try:
        return os.path.commonpath(directories).replace(os.sep, "/")
    except ValueError as error:
        raise Failure("the paths are on different drives. Run tfward once for each drive.") from error


class Project:
    """It does not change once it is open. `at`, `under` and `including` give another."""

    def __init__(
        self,
        paths: Sequence[str],
        *,
        as_hook: bool = False,
        from_disk: bool = False,
        disk: FileTree = DISK,
        config: str | None = None,
        extends: str | None = None,
        pending: Mapping[str, bytes | None] | None = None,
        **flags: Any,
    ) -> None:
        """`from_disk` takes in what git ignores and the environment, as `plan` does. Flags replace settings.

        `extends` imposes a shared policy. `pending` holds policy files that are not written yet.
        """
        self.cwd = storage.absolute(os.curdir)
        targets = {_absolute(path): path for path in paths}
        self.named_directories = sorted(filter(os.path.isdir, targets))
        self.named_files = sorted(targets.keys() - self.named_directories)
        directories = self.named_directories + [posixpath.dirname(path) for path in self.named_files]
        self._common = _common_directory(directories or [self.cwd])
        self.git_root = git_root(self._common)
        self._is_own = self.git_root == git_root(self.cwd)
        self._imposed = extends
        self._pending = pending or {}
        self._named_config = _absolute(config) if config else None
        self._flags = flags

        self.commit: Commit | None = None
        self._environment = os.environ if from_disk else None
        tree = disk
        if self.git_root and as_hook:
            self.commit = Commit(Index(self.git_root, is_own=self._is_own), self.named_files)
            tree = self.commit.tree
            if self._is_own:  # a commit's verdict must not depend on which files are staged
                self._common = self.cwd
        elif self.git_root and not from_disk and disk is DISK:
            tree = WorkingTree(Index(self.git_root, is_own=self._is_own), self.named_files)
        for path in self.named_files:
            if not os.path.lexists(path) and not (self.commit and tree.is_tracked(path)):
                raise Failure(f"{targets[path]}: no such file or directory")
        self._open(tree)
        if config and self.config_path is None:
            cause = (
                "git does not track it: add it" if os.path.lexists(config) else "no such file or directory"
            )
            raise Failure(f"{config}: {cause}")

    def at(self, tree: FileTree) -> Project:
        """The same run, afresh, on a tree such as another commit, under that tree's policy and records."""
        other = copy.copy(self)
        for cached in ("selection", "workspace", "inventory", "own_files"):
            vars(other).pop(cached, None)
        other._open(tree)
        return other

    def under(self, policy: Policy) -> Project:
        """The same run under another policy. It shares what has been read."""
        other = copy.copy(self)
        vars(other).pop("selection", None)
        other.policy, other.workspace = policy, self.workspace
        return other

    def including(self, files: Iterable[str]) -> Project:
        """The same run, with more files as the repository's own. It shares what has been read."""
        other = copy.copy(self)
        vars(other).pop("inventory", None)
        other.own_files = [*self.own_files, *files]
        other.workspace = self.workspace
        return other

    def _open(self, tree: FileTree) -> None:
        self.tree = tree
        starts = self._search_starts()
        candidates = [f"{directory}/{CONFIG_NAME}" for start in starts for directory in upwards(start)]
        if self._named_config:
            candidates = [self._named_config]
        reader = PolicyReader(tree, self._pending)
        found = reader.read(candidates, self.git_root or starts[0], self._flags, self._imposed)
        self.config_path, self.policy, self.records = found.config_path, found.policy, found.records
        self.policy_files = found.paths  # a change to one of them can change any verdict

    def _search_starts(self) -> list[str]:
        """The directories from which `.tfward.toml` is looked for, upwards."""
        is_home = self._is_own and (self.git_root or storage.is_within(self._common, self.cwd))
        if is_home and self.named_files:
            return [self.cwd]
        if is_home:
            return [self.cwd, self._common]
        # Paths in another repository, or away from the working directory, bring their own configuration.
        if self.git_root:
            return [self._common]
        return [self._common, self.cwd]

    @cached_property
    def workspace(self) -> Workspace:
        from tfward.terraform.directories import Workspace

        return Workspace(self.tree)

    @cached_property
    def inventory(self) -> Inventory:
        from tfward.terraform.inventory import Inventory

        return Inventory(self.workspace, self.top, lambda: self.own_files, self._environment)

    @property
    def root(self) -> str:
        """The directory that CI systems count paths from."""
        return self.git_root or self.policy.base

    @property
    def top(self) -> str:
        """The configuration's directory, unless `--config` named one that is off to the side."""
        holds_targets = storage.is_within(self._common, self.policy.base)
        if holds_targets and storage.is_within(self.policy.base, self.root):
            return self.policy.base
        return self.git_root or self._common

    @property
    def needs_module_lock(self) -> bool:
        """Whether every call needs an entry. Upgrading tfward alone never makes it so."""
        return self.policy.requires_module_lock or self.records.module_lock is not None

    @property
    def has_locked_trees(self) -> bool:
        return self.needs_module_lock or any(lock.entries for lock, _ in self.records.shared.module_locks)

    @property
    def offline_rules(self) -> frozenset[str]:
        if self.needs_module_lock:
            return catalogue.OFFLINE_RULES
        return catalogue.OFFLINE_RULES - catalogue.own_rules(catalogue.MODULES_LOCKED)

    def record_path(self, name: str) -> str:
        return self.records.path(name)

    @property
    def is_whole(self) -> bool:
        """Whether the run covers every file that the records under `.tfward/` can be about."""
        is_named = any(storage.is_within(self.top, path) for path in self.named_directories)
        return is_named and not self.tree.left_off_disk()

    def covers(self, path: str) -> bool:
        if path in self.tree.left_off_disk():
            return False
        return path in self.named_files or any(storage.is_within(path, top) for top in self.named_directories)

    def select(self, paths: Iterable[str]) -> Selection:
        """Those of the files that tfward reads, apart from excluded ones and those of vendored copies."""
        selection: Selection = defaultdict(set)
        has_exclusions = self.policy.exclude is not None
        for path in self.records.copies.outside(paths):
            directory, _, name = path.rpartition("/")
            if kind_of(name) and not (has_exclusions and self.policy.is_exempt(path)):
                selection[directory].add(name)
        return dict(sorted(selection.items()))

    def is_skipped(self, path: str) -> bool:
        """Whether a path lies in a directory that a tool fills."""
        return is_written_by_a_tool(storage.relative(path, self.root))

    def named(self) -> set[str]:
        """The named files, and those under the named directories."""
        files = set(self.named_files)
        for directory in self.named_directories:
            files.update(self.tree.files_under(directory))
        # The findings about vendored copies are in their record, which a hook's `files:` may leave out.
        if self.commit and self.record_path(records.VENDOR) in self.commit.changed:
            files.add(self.record_path(records.VENDOR))
        return files - self.tree.left_off_disk()

    @cached_property
    def selection(self) -> Selection:
        """The files that the command line asks about."""
        skipped = {path for path in self.named_files if self.is_skipped(path)}
        paths = self.named() - skipped
        for path in self.named_files:
            if path.endswith(VARIABLE_SUFFIXES):
                owner = self.workspace.module_above(posixpath.dirname(path), self.root)
                if kind_of(posixpath.basename(path)) is None or owner != posixpath.dirname(path):
                    paths.update(f"{owner}/{name}" for name in self.tree.names(owner))  # a `-var-file`
        return self.select(paths)

    @cached_property
    def own_files(self) -> list[str]:
        """Every file in the project that is not part of a vendored copy."""
        return self.records.copies.outside(self.tree.files_under(self.top))

    def everything(self) -> Selection:
        """Every file to check in the project, asked about or not."""
        return self.select(self.own_files)

    def directories(self) -> set[str]:
        return set(self.everything())
