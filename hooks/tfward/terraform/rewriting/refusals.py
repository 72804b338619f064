"""Finds the calls whose edits must not be saved, and says why."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from tfward.model import ModuleCall, Span
from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.terraform.rewriting import headers, readback
from tfward.terraform.rewriting.changes import CallEdit, CallKey
from tfward.terraform.rewriting.files import RewrittenFile
from tfward.terraform.rewriting.links import Links
from tfward.terraform.rewriting.readback import ReadBack, SideEffect
from tfward.text import edits

READS_DIFFERENTLY = "the rewritten file would not read as intended, so change it by hand"


class Surroundings(NamedTuple):
    """The project or the fetched package that the calls are in."""

    tree: FileTree
    cwd: str  # messages count paths from here
    excludes: Callable[[str], bool]
    directories: set[str]  # all that can read an edited file
    links: Links
    edits_generated_files: bool  # no generator runs on the copy of a package


class Refusals:
    def __init__(self, around: Surroundings, files: Mapping[str, RewrittenFile]) -> None:
        self._around = around
        self._files = files
        self._calls = {CallKey.of(call): call for file in files.values() for call in file.calls}

    def find(self, changes: Mapping[ModuleCall, CallEdit]) -> dict[ModuleCall, str]:
        """The first kind of fault that there is. A later kind may be only its result."""
        return self._rivals() or self._damaged_files() or self._side_effects(changes)

    def _place(self, span: Span) -> str:
        return storage.path_and_line(span, self._around.cwd)

    def _rivals(self) -> dict[ModuleCall, str]:
        refused: dict[ModuleCall, str] = {}
        for file in self._files.values():
            for edit in file.rival_edits():
                place = self._place(Span(file.before, edit.start))
                refused |= dict.fromkeys(file.authors[edit], f"calls that share {place} need different pins")
        return refused

    def _damaged_files(self) -> dict[ModuleCall, str]:
        refused: dict[ModuleCall, str] = {}
        for file in self._files.values():
            name = storage.relative(file.before.path, self._around.cwd)
            if not self._around.edits_generated_files and headers.is_generated(file.before):
                reason = f"{name} is headed as generated, so change what generates it"
                refused |= dict.fromkeys(file.calls, reason)
            elif file.followed and self._around.excludes(file.before.path):
                refused |= dict.fromkeys(file.calls, f"its pin is in {name}, which is excluded")
            elif len(file.followed) < len(file.authors):
                # What a followed literal changes is checked by value, in the next step.
                expected = edits.apply(file.before, file.followed)
                if not readback.keeps_the_rest(expected, file.after):
                    refused |= dict.fromkeys(file.calls, READS_DIFFERENTLY)
        return refused

    def _side_effects(self, changes: Mapping[ModuleCall, CallEdit]) -> dict[ModuleCall, str]:
        files = self._files.values()
        followers = [call for file in files for edit in file.followed for call in file.authors[edit]]
        directories = _directories(list(self._calls.values())) | self._directories_with(files)
        if followers or any(map(_depends_on_other_directories, self._calls.values())):
            directories |= self._around.directories
        texts = {path: file.after.text for path, file in self._files.items()}
        comparison = ReadBack(self._around.tree, texts, directories)
        side_effects = list(comparison.calls({key: changes[call] for key, call in self._calls.items()}))
        if followers and not side_effects:
            holders = self._directories_with(file for file in files if file.followed)
            side_effects = list(comparison.other_values(_directories(followers) | holders))
        refused: dict[ModuleCall, str] = {}
        for side_effect in side_effects:
            for call, reason in self._causes(side_effect):
                refused.setdefault(call, reason)
        if side_effects and not refused:
            refused = self._suspects(side_effects, followers or list(self._calls.values()))
        # Calls with equal keys are one call that was read twice.
        reasons = {CallKey.of(call): reason for call, reason in refused.items()}
        calls = (call for file in files for call in file.calls)
        return {call: reasons[key] for call in calls if (key := CallKey.of(call)) in reasons}

    def _directories_with(self, files: Iterable[RewrittenFile]) -> set[str]:
        """The directories that hold one of the files, or a link to one."""
        names = self._around.links.names_of
        return {posixpath.dirname(path) for file in files for path in names(file.before.path)}

    def _suspects(self, side_effects: list[SideEffect], calls: list[ModuleCall]) -> dict[ModuleCall, str]:
        """Where a function hides which literal a value came from, any call near it may be the cause."""
        by_key = {CallKey.of(call): call for call in calls}
        refused: dict[ModuleCall, str] = {}
        for side_effect in side_effects:
            for key in by_key.keys() & map(CallKey.of, side_effect.neighbours):
                refused[by_key.pop(key)] = f"{self._place(side_effect.span)} would change too"
        return refused or dict.fromkeys(calls, f"{self._place(side_effects[0].span)} would change too")

    def _causes(self, side_effect: SideEffect) -> Iterator[tuple[ModuleCall, str]]:
        if side_effect.call in self._calls:
            yield self._calls[side_effect.call], READS_DIFFERENTLY
            return
        harmed = self._place(side_effect.span)
        for piece in side_effect.pieces:
            if piece.span and (file := self._files.get(self._around.tree.resolve(piece.span.path))):
                for call in file.authors_within(piece.span):
                    yield call, f"its pin is at {self._place(piece.span)}, and {harmed} would change too"


def _depends_on_other_directories(call: ModuleCall) -> bool:
    is_indirect = any(value and value.indirect for value in (call.source, call.version))
    return is_indirect or call.dialect in ("terragrunt", "stack")


def _directories(calls: list[ModuleCall]) -> set[str]:
    return {posixpath.dirname(call.block.path) for call in calls}
