"""One file's edits and the calls that asked for them, and the links through which it is read."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise

from tfward.model import Document, ModuleCall, Span
from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text import edits
from tfward.text.edits import Edit


class RewrittenFile:
    def __init__(self, before: Document) -> None:
        self.before = before
        self.authors: dict[Edit, list[ModuleCall]] = {}  # the calls that asked for each edit
        self.followed: set[Edit] = set()  # those outside the calls' own arguments

    @cached_property
    def after(self) -> Document:
        return edits.apply(self.before, self.authors)

    @property
    def calls(self) -> list[ModuleCall]:
        return [call for calls in self.authors.values() for call in calls]

    @cached_property
    def _edits(self) -> list[Edit]:
        return sorted(self.authors)

    @cached_property
    def _lines_added(self) -> list[int]:
        """By the first n edits."""
        text = self.before.text
        added = (edit.text.count("\n") - text.count("\n", edit.start, edit.end) for edit in self._edits)
        return [0, *accumulate(added)]

    def line_of(self, span: Span) -> int:
        """The line that a span of the old text has in the new one."""
        return span.line + self._lines_added[bisect_right(self._edits, span.start, key=lambda edit: edit.end)]

    def rival_edits(self) -> Iterator[Edit]:
        """Those that want different texts in one place."""
        for pair in pairwise(self._edits):
            if edits.overlap(pair):
                yield from pair

    def authors_within(self, span: Span) -> Iterator[ModuleCall]:
        """The calls whose edits touch a span."""
        index = bisect_right(self._edits, span.start, key=lambda edit: edit.end)
        while index < len(self._edits) and self._edits[index].start < span.end:
            yield from self.authors[self._edits[index]]
            index += 1


def repository_files(project: Project) -> list[str]:
    """Every file that could read an edited one, whatever the command line and the policy leave out."""
    return project.records.copies.outside(project.tree.files_under(project.git_root or project.top))


class Links:
    def __init__(self, tree: FileTree, paths: Iterable[str]) -> None:
        self._tree = tree
        self._by_target: dict[str, list[str]] = {}
        for path in filter(os.path.islink, paths):
            self._by_target.setdefault(tree.resolve(path), []).append(path)

    def names_of(self, file: str) -> list[str]:
        """The file's real path, and each link to it. Terraform reads a link as a file of its directory."""
        real = self._tree.resolve(file)
        return [real, *self._by_target.get(real, ())]

    def ways_into(self, directory: str) -> list[str]:
        """The other paths that a directory has, through links to it or to a directory above it."""
        paths = []
        for target, links in self._by_target.items():
            if storage.is_within(directory, target):
                paths += [link + directory.removeprefix(target) for link in links]
        return paths
