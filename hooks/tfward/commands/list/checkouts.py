"""Sorts the paths of a run into checkouts, each of which is read under its own policy."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfward.model import Failure
from tfward.repository.filenames import CONFIG_NAME, SKIPPED_DIRECTORIES
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.system import storage
from tfward.terraform.project import Project


class Checkout(NamedTuple):
    top: str  # the git root; outside git, the directory that was named or that has a policy
    paths: tuple[str, ...]

    def open(self, config: str | None = None) -> Project:
        is_export = git_root(self.top) != self.top and os.path.lexists(f"{self.top}/{CONFIG_NAME}")
        if is_export and not config:
            config = f"{self.top}/{CONFIG_NAME}"
        return Project(
            self.paths, config=config, disk=DISK if git_root(self.top) == self.top else _OutsideGit()
        )


class _OutsideGit(FileTree):
    """The disk without the checkouts that lie in it, since those have their own policy."""

    def files_under(self, directory: str) -> Iterator[str]:
        contents = _search(directory)
        for error in contents.errors:
            raise Failure(f"cannot list {error.filename}: {error.strerror}")
        return iter(contents.files)


class _Contents(NamedTuple):
    files: list[str]
    checkouts: list[str]
    errors: list[OSError]


def is_checkout(directory: str) -> bool:
    """An export has no `.git`, but may still have its policy."""
    return any(os.path.lexists(f"{directory}/{mark}") for mark in (".git", CONFIG_NAME))


def _search(directory: str) -> _Contents:
    found = _Contents([], [], [])
    for parent, children, names in os.walk(directory, onerror=found.errors.append):
        prefix = parent.replace(os.sep, "/").rstrip("/")
        found.files.extend(f"{prefix}/{name}" for name in names)
        for child in list(children):
            if child in SKIPPED_DIRECTORIES:
                children.remove(child)
            elif is_checkout(f"{prefix}/{child}"):
                children.remove(child)
                found.checkouts.append(storage.absolute(f"{prefix}/{child}"))
    return found


def holding(paths: Iterable[str]) -> list[Checkout]:
    """The checkouts that the paths lie in. `within` finds those that lie in the paths."""
    by_top: dict[str, list[str]] = {}
    for path in paths:
        directory = storage.absolute(path)
        if not os.path.isdir(path):
            directory = storage.absolute(os.path.dirname(path))
        top = git_root(directory)
        if top is None or _is_left_out_of_git(path, top):
            top = directory
        by_top.setdefault(top, []).append(path)
    return [Checkout(top, tuple(named)) for top, named in by_top.items()]


def _is_left_out_of_git(path: str, top: str) -> bool:
    """A directory of clones is often an ignored one, in the repository of the script that makes them."""
    if not os.path.isdir(path) or storage.absolute(path) == top:
        return False
    tree = WorkingTree(Index(top, is_own=False))
    directory = storage.absolute(path)
    return bool(tree.why_not_held(directory)) and bool(_search(directory).checkouts)


def within(project: Project) -> list[Checkout]:
    """The clones and submodules under a project's paths."""
    tops: list[str] = []
    for directory in project.named_directories:
        if isinstance(project.tree, WorkingTree):
            # Git lists a clone as its directory and a slash.
            clones = [path for path in project.tree.files_under(directory) if path.endswith("/")]
            tops += map(posixpath.dirname, clones)
            tops += [path for path in project.tree.submodules if storage.is_within(path, directory)]
        else:
            tops += _search(directory).checkouts
    return [Checkout(top, (top,)) for top in sorted(tops)]


def below_broken(checkout: Checkout) -> list[Checkout]:
    """The same where the project cannot be opened, so that git cannot be asked."""
    return [Checkout(top, (top,)) for path in checkout.paths for top in sorted(_search(path).checkouts)]
