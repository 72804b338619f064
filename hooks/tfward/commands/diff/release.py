"""One release of a module: the directories that Terraform would load from it."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from tfward import storage
from tfward.model import Failure, ModuleCall, Span, Tool
from tfward.redaction import quote
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module

# Blocks that only pass on what the module wrote into them. Any other's attributes come from outside.
_CARRIERS = ("local_file", "local_sensitive_file", "null_resource", "template_file", "terraform_data")


class Release:
    def __init__(self, name: str, tree: MemoryTree, subdir: str, tool: Tool) -> None:
        self.name = name
        self.tree = tree
        self.subdir = subdir
        self._workspace = Workspace(tree)
        self._top = tree.resolve(posixpath.join(PACKAGE, subdir))
        if not self._workspace.directory(self._top).names("config"):
            raise Failure(f"{name} has no Terraform configuration" + f" in {quote(subdir)}" * bool(subdir))
        views = self._workspace.directory(self._top).views
        self._tool: Tool = tool if views[tool].files else "tofu"
        self.module = views[self._tool]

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

    def origins(self, module: Module, code: str) -> Iterator[tuple[Module, Span]]:
        """The code elsewhere in the package that gives values to some code of one module."""
        variables = sorted(set(re.findall(r"\bvar\.([\w-]+)", code)))
        for caller in self.modules if variables else ():
            calls = {name for name, child in self.children(caller) if child and child.path == module.path}
            for block in caller.blocks("module", 1):
                values = (block.body.get(name) for name in variables if block.labels[0] in calls)
                yield from ((caller, value) for value in values if value)
        for name, child in self.children(module):
            used = re.findall(rf"\bmodule\.{re.escape(name)}\b(?: ?\[.*?\] ?)?(?:\.([\w-]+))?", code)
            for block in child.blocks("output", 1) if child and used else ():
                if child and {"", block.labels[0]} & set(used) and (value := block.body.get("value")):
                    yield child, value
        for block in (*module.blocks("resource", 2), *module.blocks("data", 2)):
            if block.labels[0] in _CARRIERS and ".".join(block.labels) in code:
                yield module, block.whole

    def qualified(self, module: Module, name: str) -> str:
        return name if module.path == self._top else f"{storage.relative(module.path, self._top)}: {name}"

    def require_readable(self) -> None:
        for problem in self._workspace.reader.problems.values():
            raise Failure(f"{self.name} cannot be reviewed: {place(problem.span)}: {problem.cause}")


def place(span: Span) -> str:
    return storage.path_and_line(span, PACKAGE)
