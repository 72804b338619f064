"""Gathers the edits of many calls into new texts, and leaves out each call whose result would be wrong."""

import posixpath
from bisect import bisect_right
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from tfward import edits, storage
from tfward.edits import Edit
from tfward.model import Document, ModuleCall, Span, Unreadable
from tfward.terraform.project import Project
from tfward.terraform.rewriting import readback
from tfward.terraform.rewriting.calls import edits_for
from tfward.terraform.rewriting.changes import CannotRewrite, Change, FileEdit
from tfward.terraform.rewriting.readback import CallKey

_READS_DIFFERENTLY = "the rewritten file would not read as intended, so change it by hand"


class RewrittenFile:
    def __init__(self, before: Document) -> None:
        self.before = before
        self.authors: dict[Edit, list[ModuleCall]] = {}  # the calls that asked for each edit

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

    def rivals(self) -> list[ModuleCall]:
        """The calls that want different texts in one place."""
        found = []
        for earlier, later in pairwise(self._edits):
            if edits.overlap((earlier, later)):
                found += self.authors[earlier] + self.authors[later]
        return found


class Rewritten(NamedTuple):
    files: list[RewrittenFile]
    left: dict[ModuleCall, str]  # with the reason


def rewrite(project: Project, changes: Mapping[ModuleCall, Change]) -> Rewritten:
    """Works out the new texts. It saves nothing."""
    planned: dict[ModuleCall, list[FileEdit]] = {}
    left = {}
    for call in sorted(changes, key=CallKey.of):  # File by file, so that each is parsed once.
        try:
            planned[call] = edits_for(call, changes[call])
        except CannotRewrite as reason:
            left[call] = str(reason)
        except Unreadable:
            left[call] = _READS_DIFFERENTLY
    while True:
        files = _gather(planned)
        refused = _refusals(project, files, {CallKey.of(call): changes[call] for call in planned})
        if not refused:
            return Rewritten(list(files.values()), left)
        left |= refused
        planned = {call: found for call, found in planned.items() if call not in refused}


def _gather(planned: Mapping[ModuleCall, list[FileEdit]]) -> dict[str, RewrittenFile]:
    """The files by their real paths, since links let one file stand in several directories."""
    real_path = cache(storage.absolute)
    files: dict[str, RewrittenFile] = {}
    for call, file_edits in planned.items():
        for document, edit in file_edits:
            file = files.setdefault(real_path(document.path), RewrittenFile(document))
            file.authors.setdefault(edit, []).append(call)
    return dict(sorted(files.items()))


def _refusals(
    project: Project, files: Mapping[str, RewrittenFile], changes: Mapping[CallKey, Change]
) -> dict[ModuleCall, str]:
    rivals = [call for file in files.values() for call in file.rivals()]
    if rivals:
        return dict.fromkeys(rivals, "calls that share its text need different pins")
    refused: dict[ModuleCall, str] = {}
    for file in files.values():
        if not readback.keeps_the_rest(file.before, file.after):
            refused |= dict.fromkeys(file.calls, _READS_DIFFERENTLY)
    return refused or _misread_calls(project, files, changes)


def _misread_calls(
    project: Project, files: Mapping[str, RewrittenFile], changes: Mapping[CallKey, Change]
) -> dict[ModuleCall, str]:
    calls = [call for file in files.values() for call in file.calls]
    texts = {path: file.after.text for path, file in files.items()}
    directories = {posixpath.dirname(call.block.path) for call in calls}
    surprises = set(map(CallKey.of, readback.surprises(project.tree, texts, sorted(directories), changes)))
    at_fault = [call for call in calls if CallKey.of(call) in surprises]
    if surprises and not at_fault:  # A call that nobody asked to change would change.
        harmed = {posixpath.dirname(key.path) for key in surprises}
        at_fault = [call for call in calls if posixpath.dirname(call.block.path) in harmed] or calls
    return dict.fromkeys(at_fault, _READS_DIFFERENTLY)
