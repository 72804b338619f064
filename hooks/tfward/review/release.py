"""One release of a module: the directories that Terraform would load from it."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from tfward import storage
from tfward.model import Document, Failure, ModuleCall, Tool
from tfward.redaction import quote
from tfward.repository.revisions import PACKAGE, PackageTree
from tfward.repository.trees import MemoryTree
from tfward.repository.vendor_record import Copy
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module

_TOOLS: tuple[Tool, ...] = ("terraform", "tofu")


class Release:
    def __init__(self, name: str, tree: MemoryTree, subdir: str, tool: Tool, root: str = PACKAGE) -> None:
        """`root` is where the tree has the package, and `subdir` is the module's directory in that."""
        self.name = name
        self.tree = tree
        self.subdir = subdir
        self.root = root
        self.top = tree.resolve(posixpath.join(root, subdir))
        self.workspace = Workspace(tree)
        self._preferred_tool = tool
        # The remote modules that were fetched, by the directory and the name of their call.
        self.nested: dict[tuple[str, str], Release] = {}
        self.copy: Copy | None = None  # set if it is read from a vendored copy
        # The copies that its calls lead to, by the file and the name of the call.
        self.nested_copies: dict[tuple[str, str], Callable[[], Release]] = {}

    def nested_copy(self, call: ModuleCall) -> "Callable[[], Release] | None":
        return self.nested_copies.get((call.block.path, call.name))

    @property
    def commit(self) -> str:
        """Empty unless it was fetched with git."""
        if isinstance(self.tree, PackageTree):
            return self.tree.commit
        return ""

    def submodule(self, path: str) -> "Release":
        """Another directory of the same package, as a caller of that directory sees it."""
        other = Release(self.name, self.tree, storage.relative(path, self.root), self.tool, self.root)
        other.workspace = self.workspace
        other.nested = self.nested
        return other

    @property
    def has_configuration(self) -> bool:
        return bool(self.workspace.directory(self.top).names("config"))

    @cached_property
    def tool(self) -> Tool:
        views = self.workspace.directory(self.top).views
        if views["tofu"].files and not views["terraform"].files:
            return "tofu"
        return self._preferred_tool

    @cached_property
    def module(self) -> Module:
        return self.workspace.directory(self.top).views[self.tool]

    @cached_property
    def modules(self) -> list[Module]:
        """It and its local children as either tool loads them, so that nothing hides in a .tofu file."""
        loaded = [module for tool in _TOOLS for module in self.workspace.local_modules(self.top, tool)]
        return list(dict.fromkeys(loaded))

    def with_nested(self) -> Iterator["Release"]:
        """This release, and every fetched module that it reaches."""
        yield self
        paths = {module.path for module in self.modules}
        for (path, _), nested in self.nested.items():
            if path in paths:
                yield from nested.with_nested()

    def local_children(self, module: Module) -> dict[str, Module]:
        """The modules in this package that a module calls, by the name of the call."""
        return {
            call.name: self.workspace.directory(path).views[self.tool]
            for call in module.calls
            for path in self.workspace.local_children(module.path, [call])
            if self.tree.names(path)
        }

    @cached_property
    def words(self) -> frozenset[str]:
        """Every name that the configuration mentions."""
        texts = [file.document.text for module in self.modules for file in module.files]
        return frozenset(word for text in texts for word in re.findall(r"[\w-]+", text))

    def document(self, path: str) -> Document:
        """A text file of the package that is not configuration."""
        content = self.tree.files.get(self.tree.resolve(path), b"")
        if content.startswith((b"\xff\xfe", b"\xfe\xff")):
            return Document(path, content.decode("utf-16", "replace"))
        return Document(path, content.decode("utf-8", "replace"))

    def qualified(self, module: Module, name: str) -> str:
        if module.path == self.top:
            return name
        return f"{storage.relative(module.path, self.top)}: {name}"

    def require_configuration(self) -> None:
        if self.has_configuration:
            return
        if self.subdir:
            raise Failure(f"{self.name} has no Terraform configuration in {quote(self.subdir)}")
        raise Failure(f"{self.name} has no Terraform configuration")

    def problem(self) -> str:
        """Why a file of this module or its children could not be read, among those read so far."""
        for release in self.with_nested():
            directories = {module.path for module in release.modules}
            for path, problem in release.workspace.reader.problems.items():
                if posixpath.dirname(path) in directories:
                    place = storage.path_and_line(problem.span, release.root)
                    return f"{release.name} cannot be reviewed: {place}: {problem.cause}"
        return ""

    def require_readable(self) -> None:
        if problem := self.problem():
            raise Failure(problem)
