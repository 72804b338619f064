"""Reads every checkout. One that is broken does not stop the others."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

from tfward.commands.list import checkouts
from tfward.commands.list.checkouts import Checkout
from tfward.console.terminal import counted
from tfward.model import Failure, Unreadable
from tfward.repository.filenames import kind_of
from tfward.system import processes, storage
from tfward.terraform.project import Project

_Row = TypeVar("_Row")
# Work is shared among processes by the number of directories, and a checkout costs about this many.
_DIRECTORIES_PER_CHECKOUT = 10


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


def read(paths: Sequence[str], config: str | None, rows_of: RowFinder[_Row]) -> Scan[_Row]:
    scan: Scan[_Row] = Scan()
    scan.problems += [f"{path}: no such file or directory" for path in paths if not os.path.exists(path)]
    pending = checkouts.holding(filter(os.path.exists, paths))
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
            scan.inner += checkouts.below_broken(checkout)
    return scan


def _checkouts_within(project: Project, scan: Scan[_Row]) -> Iterator[Checkout]:
    for checkout in checkouts.within(project):
        name = scan.relative(checkout.top)
        if project.git_root and project.policy.is_exempt(f"{checkout.top}/"):
            scan.notes.append(f"{name} is a checkout that the policy around it excludes")
        elif checkouts.is_checkout(checkout.top):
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
