"""Describes the calls in this repository, each with the root modules that reach it."""

from functools import cached_property

from tfward.model import ModuleCall
from tfward.review import module_caller
from tfward.review.caller import Caller
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project


class Callers:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._workspace = project.workspace

    def describe(self, call: ModuleCall, directory: Directory) -> Caller:
        if call.dialect == "module":
            return module_caller.describe(self._workspace, directory, call, self._roots_of(directory))
        return Caller(call.block, call.source.span if call.source else call.block)

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        """The directories that call each directory."""
        parents: dict[str, list[str]] = {}
        for path in sorted(self._project.directories()):
            for child in self._workspace.local_children(path, self._workspace.directory(path).calls):
                parents.setdefault(child, []).append(path)
        return parents

    def _roots_of(self, directory: Directory) -> list[Directory]:
        """It and the directories that lead to it, if they have a lock, a backend or no caller."""
        reaching = {directory.path: directory}
        pending = [directory.path]
        for path in pending:
            for parent in self._parents.get(path, ()):
                if parent not in reaching:
                    reaching[parent] = self._workspace.directory(parent)
                    pending.append(parent)
        return [
            found
            for path, found in reaching.items()
            if path not in self._parents or found.names("lock") or found.module.backend
        ]
