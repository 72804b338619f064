"""Reads every checkout. One that is broken does not stop the others."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from tfward import storage
from tfward.commands.list import checkouts
from tfward.commands.list.checkouts import Checkout
from tfward.console.terminal import counted
from tfward.model import Failure, Unreadable
from tfward.repository.filenames import kind_of
from tfward.terraform.project import Project

_Row = TypeVar("_Row")


class Scan(Generic[_Row]):
    def __init__(self) -> None:
        self.cwd = storage.absolute(os.curdir)
        self.rows: dict[_Row, Checkout] = {}
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._has_files = False

    def read(
        self, paths: Sequence[str], config: str | None, rows_of: Callable[[Project], Iterator[_Row]]
    ) -> None:
        self.problems += [f"{path}: no such file or directory" for path in paths if not os.path.exists(path)]
        pending = checkouts.holding(filter(os.path.exists, paths))
        seen = set()
        while pending:
            checkout = pending.pop(0)
            identity = checkout.top, *map(storage.absolute, checkout.paths)
            if identity in seen:
                continue
            seen.add(identity)
            try:
                project = checkout.open(config)
                pending += self._checkouts_within(project)
                self._read_project(project, checkout, rows_of)
            except (Failure, OSError) as failure:
                self.problems.append(
                    f"{self.relative(checkout.top)} was not read in full: {self._cause(failure)}"
                )
                pending += checkouts.below_broken(checkout)
        if not self._has_files and not self.problems:
            self.problems.append(f"there is no Terraform, OpenTofu or Terragrunt file in {', '.join(paths)}")

    def relative(self, path: str) -> str:
        return storage.relative(path, self.cwd)

    def _checkouts_within(self, project: Project) -> Iterator[Checkout]:
        for checkout in checkouts.within(project):
            name = self.relative(checkout.top)
            if project.policy.excludes(f"{checkout.top}/") and project.git_root:
                self.notes.append(f"{name} is a checkout that the policy around it excludes")
            elif checkouts.is_checkout(checkout.top):
                yield checkout
            else:
                self.notes.append(f"{name} is a submodule that is not checked out")

    def _read_project(
        self, project: Project, checkout: Checkout, rows_of: Callable[[Project], Iterator[_Row]]
    ) -> None:
        for row in rows_of(project):
            self.rows[row] = checkout
        problems = project.workspace.reader.problems
        self.problems += [
            self._cause(problems[path]) for path in problems if not project.policy.excludes(path)
        ]
        files = [path for path in project.named() if kind_of(path.rpartition("/")[2])]
        self._has_files |= bool(files)
        name = self.relative(checkout.top)
        if excluded := sum(map(project.policy.excludes, files)):
            self.notes.append(f"{name}: its policy excludes {counted(excluded, 'file')}")
        if absent := sum(bool(kind_of(path.rpartition("/")[2])) for path in project.tree.left_off_disk()):
            self.notes.append(f"{name}: a sparse checkout leaves out {counted(absent, 'file')}")

    def _cause(self, failure: Exception) -> str:
        if isinstance(failure, Unreadable):
            return f"{storage.path_and_line(failure.span, self.cwd)}: {failure.cause}"
        return str(failure)
