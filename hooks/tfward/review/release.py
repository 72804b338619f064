"""One release of a module: the directories that Terraform would load from it."""

import posixpath
from collections.abc import Iterator
from functools import cached_property

from tfward import storage
from tfward.model import Failure, ModuleCall, Span, Tool
from tfward.redaction import quote
from tfward.workspace.directories import Workspace
from tfward.workspace.modules import Module
from tfward.workspace.revisions import PACKAGE
from tfward.workspace.trees import MemoryTree


class Release:
    def __init__(self, name: str, tree: MemoryTree, subdir: str, tool: Tool) -> None:
        self.name = name
        self.tree = tree
        self.subdir = subdir
        self._tool = tool
        self._workspace = Workspace(tree)
        self._top = tree.resolve(posixpath.join(PACKAGE, subdir))
        if not self._workspace.directory(self._top).names("config"):
            raise Failure(f"{name} has no Terraform configuration" + f" in {quote(subdir)}" * bool(subdir))
        self.module = self._workspace.directory(self._top).views[tool]

    @cached_property
    def modules(self) -> list[Module]:
        """As either tool loads them, so that nothing hides in a file that only one reads."""
        tools: tuple[Tool, ...] = ("terraform", "tofu")
        return list(
            dict.fromkeys(m for tool in tools for m in self._workspace.local_modules(self._top, tool))
        )

    def children(self, module: Module) -> Iterator[tuple[str, Module | None]]:
        """Each call's name, with its module if that is in this package."""
        for call in module.calls:
            paths = self._workspace.local_children(module.path, [call])
            yield call.name, self._workspace.directory(paths[0]).views[self._tool] if paths else None

    def holds(self, module: Module, call: ModuleCall) -> bool:
        return any(map(self.tree.names, self._workspace.local_children(module.path, [call])))

    def inputs(self, module: Module, names: set[str]) -> Iterator[tuple[Module, Span]]:
        """The values that callers inside the package give to some of a module's variables."""
        for caller in self.modules:
            calls = {name for name, child in self.children(caller) if child and child.path == module.path}
            for block in caller.blocks("module", 1):
                values = (block.body.get(name) for name in sorted(names) if block.labels[0] in calls)
                yield from ((caller, value) for value in values if value)

    def qualified(self, module: Module, name: str) -> str:
        return name if module.path == self._top else f"{storage.relative(module.path, self._top)}: {name}"

    def require_readable(self) -> None:
        for problem in self._workspace.reader.problems.values():
            raise Failure(f"{self.name} cannot be reviewed: {place(problem.span)}: {problem.cause}")


def place(span: Span) -> str:
    return f"{storage.relative(span.path, PACKAGE)}:{span.line}"
