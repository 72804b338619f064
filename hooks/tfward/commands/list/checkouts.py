"""Sorts a run's paths into checkouts, and reads each under its own policy. A broken one stops no other."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from tfward.console.terminal import counted
from tfward.model import Failure, Unreadable
from tfward.repository.filenames import CONFIG_NAME, SKIPPED_DIRECTORIES, kind_of
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.system import processes, storage
from tfward.terraform.project import Project

_Row = TypeVar("_Row")
# Work is shared among processes by the number of directories, and a checkout costs about this many.
_DIRECTORIES_PER_CHECKOUT = 10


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


class Scan(Generic[_Row]):
    """What was found in some checkouts. It can pass between processes."""

    def __init__(self) -> None:
        self.cwd = storage.absolute(os.curdir)
        self.rows: dict[_Row, Checkout] = {}
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.inner: list[Checkout] = []  # those that lie in the ones that were read
        self.has_files = False

    def add(self, other: "Scan[_Row]") -> None:
        self.rows |= other.rows
        self.problems += other.problems
        self.notes += other.notes
        self.has_files |= other.has_files

    def relative(self, path: str) -> str:
        return storage.relative(path, self.cwd)

    def cause(self, failure: Exception) -> str:
        if isinstance(failure, Unreadable):
            return f"{storage.path_and_line(failure.span, self.cwd)}: {failure.cause}"
        return str(failure)


RowFinder = Callable[[Project, Scan[_Row]], Iterable[_Row]]


def read_all(paths: Sequence[str], config: str | None, rows_of: RowFinder[_Row]) -> Scan[_Row]:
    scan: Scan[_Row] = Scan()
    scan.problems += [f"{path}: no such file or directory" for path in paths if not os.path.exists(path)]
    pending = holding(filter(os.path.exists, paths))
    seen = set(pending)
    while pending:
        read_share = partial(_read_share, config, rows_of)
        shares = processes.in_shares(read_share, pending, weight=_DIRECTORIES_PER_CHECKOUT)
        pending = []
        for share in shares:
            scan.add(share)
            pending += [checkout for checkout in share.inner if checkout not in seen]
            seen.update(share.inner)
    if not scan.has_files and not scan.problems:
        scan.problems.append(f"there is no Terraform, OpenTofu or Terragrunt file in {', '.join(paths)}")
    return scan


def _read_share(config: str | None, rows_of: RowFinder[_Row], share: list[Checkout]) -> Scan[_Row]:
    scan: Scan[_Row] = Scan()
    for checkout in share:
        try:
            project = checkout.open(config)
            scan.inner += _checkouts_within(project, scan)
            for row in rows_of(project, scan):
                scan.rows[row] = checkout
            _note_gaps(project, scan.relative(checkout.top), scan)
        except (Failure, OSError) as failure:
            scan.problems.append(f"{scan.relative(checkout.top)} was not read in full: {scan.cause(failure)}")
            scan.inner += below_broken(checkout)
    return scan


def _checkouts_within(project: Project, scan: Scan[_Row]) -> Iterator[Checkout]:
    for checkout in within(project):
        name = scan.relative(checkout.top)
        if project.git_root and project.policy.is_exempt(f"{checkout.top}/"):
            scan.notes.append(f"{name} is a checkout that the policy around it excludes")
        elif is_checkout(checkout.top):
            yield checkout
        else:
            scan.notes.append(f"{name} is a submodule that is not checked out")


def _note_gaps(project: Project, name: str, scan: Scan[_Row]) -> None:
    for path, problem in project.workspace.reader.problems.items():
        if not project.policy.is_exempt(path):
            scan.problems.append(scan.cause(problem))
    files = _of_known_kinds(project.named())
    scan.has_files |= bool(files)
    if excluded := sum(map(project.policy.is_exempt, files)):
        scan.notes.append(f"{name}: its policy excludes {counted(excluded, 'file')}")
    if absent := _of_known_kinds(project.tree.left_off_disk()):
        scan.notes.append(f"{name}: a sparse checkout leaves out {counted(len(absent), 'file')}")


def _of_known_kinds(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if kind_of(posixpath.basename(path))]
