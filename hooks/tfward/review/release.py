"""One release of a module, as a review reads it: a node of the graph, and the modules of its package."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from tfward.model import Document, Failure, Tool
from tfward.packages.contents import Contents
from tfward.packages.graph import Cycle, Inputs, Loaded, Loader, Node, is_local, walk
from tfward.packages.package import local_package
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.system import storage
from tfward.terraform.modules import Module
from tfward.text.redaction import quote

_TOOLS: tuple[Tool, ...] = ("terraform", "tofu")


class Release:
    def __init__(self, node: Node) -> None:
        assert node.package
        self.node = node
        self.package = node.package
        self.name = self.package.name
        self.root = self.package.contents.root  # where the tree has the package
        self.top = node.directory.path
        self.subdir = node.subdir.removesuffix(".")
        self.workspace = self.package.contents.workspace
        self.tool = node.tool

    @classmethod
    def of(cls, loaded: Loaded, loader: Loader, tool: Tool, inputs: Inputs | None = None) -> "Release":
        """`inputs` are the caller's arguments, which can choose a nested source."""
        views = loaded.directory.views
        if views["tofu"].files and not views["terraform"].files:
            tool = "tofu"
        return cls(Node.at(loaded, loader, tool, inputs, reads_both_tools=True))

    @classmethod
    def at_hand(
        cls, name: str, tree: MemoryTree, subdir: str = "", root: str = PACKAGE, loader: Loader | None = None
    ) -> "Release":
        """A directory or a commit. With no loader, its remote modules are only named."""
        contents = Contents(tree, root)
        package = local_package(name, contents)
        loaded = Loaded(contents.workspace.shared_directory(package.directory(subdir)), package)
        return cls.of(loaded, loader or Loader(contents.workspace), "terraform")

    @property
    def tree(self) -> MemoryTree:
        tree = self.package.contents.tree
        assert isinstance(tree, MemoryTree)
        return tree

    def submodule(self, path: str) -> "Release":
        """Another directory of the same package, as a caller of that directory sees it."""
        loaded = Loaded(self.workspace.shared_directory(self.tree.resolve(path)), self.package)
        return Release.of(loaded, self.node.loader, self.tool)

    @property
    def has_configuration(self) -> bool:
        return bool(self.node.directory.names("config"))

    @property
    def module(self) -> Module:
        return self.node.directory.views[self.tool]

    @cached_property
    def modules(self) -> list[Module]:
        """It and its local children as either tool loads them, so that nothing hides in a .tofu file."""
        loaded = [module for tool in _TOOLS for module in self.workspace.local_modules(self.top, tool)]
        return list(dict.fromkeys(loaded))

    @cached_property
    def remote_calls(self) -> list[Node]:
        """The calls by which its modules leave the package, or that lead nowhere in it."""
        return [node for node in walk(self.node, self._is_inside) if not self._is_inside(node)]

    def _is_inside(self, node: Node) -> bool:
        if node is self.node:
            return True
        if not is_local(node) or node.loader.has_at_hand(node):
            return False
        if isinstance(node.failure, Cycle):
            return True
        return not node.failure and bool(self.tree.names(node.directory.path))

    def with_nested(self) -> Iterator["Release"]:
        """This release, and every module that has been fetched under it."""
        yield self
        for node in self.remote_calls:
            if node.is_loaded and node.starts_package:
                yield from Release(node).with_nested()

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

    def qualified(self, directory: str, name: str) -> str:
        if directory == self.top:
            return name
        return f"{storage.relative(directory, self.top)}: {name}"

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
