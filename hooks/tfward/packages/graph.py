"""The graph of module calls under a root, from any loader. A module is loaded when it is first needed."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from tfward import hcl, limits
from tfward.addresses.modules import is_archive
from tfward.addresses.urls import without_file_scheme
from tfward.model import Failure, Fault, ModuleCall, ModuleSource, Refusal, Span, Tool
from tfward.packages.package import Package
from tfward.repository.module_lock import Run
from tfward.system import storage
from tfward.terraform.dialects import test_files
from tfward.terraform.directories import Directory, LayeredDirectory, Workspace
from tfward.terraform.modules import Module
from tfward.terraform.roots import Root, UnitRoot

Inputs = Mapping[str, hcl.Lazy]


class Cycle(Fault):
    def __init__(self, kind: str) -> None:
        cause = f"is part of a cycle of {kind} calls, so it can never be installed"
        super().__init__("not-installed", cause, "remove one call of the cycle")


class Loaded(NamedTuple):
    directory: Directory
    package: Package | None = None  # None for the user's own code
    entered_at: str = ""  # its path with the links left in, where a remote source names it


def in_package(package: Package, subdir: str) -> Loaded:
    entered_at = package.path_of(subdir)
    path = package.contents.tree.resolve(entered_at)
    if where := package.contents.why_not_covered(path):
        raise Fault("escapes-package", f"would be loaded from a path {where}", "do not use this release")
    return Loaded(package.contents.workspace.shared_directory(path), package, entered_at)


def is_own_code(source: ModuleSource) -> bool:
    """An archive on the local disk is unpacked like any other, so it is a package."""
    return source.kind == "local" or (source.kind == "absolute-path" and not is_archive(source))


class Loader:
    """Gives the package that a call names. This one follows local calls only, and a subclass the others."""

    loads_remote = False

    def __init__(self, own: Workspace, vendored: Callable[[str], Package | None] = lambda path: None) -> None:
        """`vendored` gives the copy that a directory of the repository is part of."""
        self.own = own
        self.vendored = vendored

    def load_remote(self, node: Node) -> Loaded:
        """Raises Failure with the reason why there is no package."""
        raise Failure("it is a remote module, and is not fetched")

    def has_at_hand(self, node: Node) -> bool:
        """Whether a call's package is in the repository, where it can change under the same pin."""
        return False

    def instances(self, node: Node) -> list[Module]:
        """A node's module with the variables that it gets, which can choose the source of a nested call."""
        module = node.directory.views[node.tool]
        if node.parent is None and node.root:
            if node.root.values is not None:
                return [module.given(node.root.values, is_root=False)]
            return node.root.as_run(module)
        views = dict.fromkeys([module, *node.directory.modules]) if node.reads_both_tools else [module]
        return [view.called_with(inputs, is_root=False) for view in views for inputs in node.inputs]

    def runs(self, node: Node) -> list[Run] | None:
        """What a node's module runs, for a loader that has a record of that and not the code."""
        return None

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        """Each call that a module makes, with the arguments that it passes."""
        for module in node.instances:
            for call in module.calls:
                yield call, module.arguments.get(call.name, {})
        if node.is_root:
            for call in node.directory.test_calls:
                yield call, {}

    def load(self, node: Node) -> Loaded:
        call = node.call
        if node.parent is None:
            return self._load_top(node)
        assert call
        if call.parsed and is_own_code(call.parsed):
            return self.load_local(node, node.parent, call.parsed)
        return self.load_remote(node)

    def _load_top(self, node: Node) -> Loaded:
        root, call = node.root, node.call
        if root is None:
            return self.load_remote(node)
        if not isinstance(root, UnitRoot):
            return Loaded(root.directory)
        source = Loaded(root.directory)
        if call and call.parsed and root.unit.is_local(call) and is_own_code(call.parsed):
            source = self._in_repository(root.unit.local_source_of(call).directory)
        elif call:
            source = self.load_remote(node)
        if isinstance(source.directory, LayeredDirectory):
            return source
        return source._replace(directory=root.over(source.directory))

    def load_local(self, node: Node, parent: Node, source: ModuleSource) -> Loaded:
        path = without_file_scheme(source.normalized)
        if parent.entered_at and source.kind == "local":
            path = posixpath.normpath(f"{parent.entered_at}/{path}")
        path = parent.directory.resolve(path)
        within = node.within
        if within and not within.copy and (where := within.contents.why_not_covered(path)):
            raise Fault("escapes-package", f"calls a path {where}", "do not use this release")
        package = parent.package if parent.package and not parent.package.copy else None
        if package and not storage.is_within(path, package.contents.root):
            package = None
        loaded = (
            Loaded(self.directory_in(package, path, node), package) if package else self._in_repository(path)
        )
        if isinstance(parent.directory, LayeredDirectory):
            layered = parent.directory.beside(loaded.directory)
            if layered and not package:
                loaded = self._in_repository(layered.source_path)
            loaded = loaded._replace(directory=layered or loaded.directory)
        if within and loaded.package is None:
            raise _outside_copies()
        return loaded

    def directory_in(self, package: Package, path: str, node: Node) -> Directory:
        return package.contents.directory(path)

    def _in_repository(self, path: str) -> Loaded:
        package = self.vendored(path)
        if package is None:
            return Loaded(self.own.shared_directory(path))
        if package.contents.why_not_covered(path):
            raise _outside_copies()
        return Loaded(package.contents.workspace.shared_directory(path), package)


def _outside_copies() -> Fault:
    cause = "calls a path that no vendored copy's fingerprint covers"
    return Fault("escapes-package", cause, "point that call at a vendored copy")


class Node:
    """One module in the graph, and the call that leads to it. A unit's own source is its top node."""

    def __init__(
        self,
        loader: Loader,
        tool: Tool,
        root: Root | None,
        call: ModuleCall | None,
        parent: Node | None = None,
    ) -> None:
        self.loader = loader
        self.tool = tool
        self.root = root  # None for a package that is read by itself
        self.call = call  # None for a plain root, a unit with no source, and such a package
        self.parent = parent
        self.inputs: list[Inputs] = []  # one set for each way in which its caller is run
        self.reads_both_tools: bool = parent.reads_both_tools if parent else False
        self._outcome: Loaded | Failure | None = None

    @classmethod
    def at(
        cls,
        loaded: Loaded,
        loader: Loader,
        tool: Tool,
        inputs: Inputs | None = None,
        *,
        reads_both_tools: bool = False,
    ) -> Node:
        """The top of the graph under a module that is at hand."""
        node = cls(loader, tool, None, None)
        node.inputs, node._outcome = [inputs or {}], loaded
        node.reads_both_tools = reads_both_tools
        return node

    @cached_property
    def chain(self) -> tuple[str, ...]:
        """The names of the calls from the root. Joined by dots, they are its key in `init`'s manifest."""
        if self.parent is None or self.call is None:
            return ()
        if self.call.dialect == "test":
            return (test_files.manifest_key(self.call),)
        return (*self.parent.chain, self.call.name or "source")

    @property
    def key(self) -> str:
        return ".".join(self.chain)

    @property
    def title(self) -> str:
        """The chain for a message, as in "eks > kms"."""
        if isinstance(self.root, UnitRoot):
            unit = storage.relative(self.root.runs_in, storage.absolute(os.curdir))
            return " > ".join((f"unit {unit}", *self.chain))
        *_, top = self, *self.ancestors()
        if top.is_template and top.call:
            return " > ".join((f"{top.call.keyword} {top.call.name}", *self.chain))
        return " > ".join(self.chain)

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def callers(self) -> Iterator[Node]:
        """The ancestors up to a test's module. That may call the root again, whose tests then do not load."""
        node = self
        while node.parent and not (node.call and node.call.dialect == "test"):
            node = node.parent
            yield node

    @cached_property
    def within(self) -> Package | None:
        """The package whose code makes the call. An override file can set another file's source."""
        if self.parent and self.call:
            code = self.call.source.span if self.call.source else self.call.block
            if self.parent.is_remote(code):
                return self.parent.package
        return None

    @property
    def anchor(self) -> ModuleCall | None:
        """The last call on the way here that the user wrote."""
        if self.parent and self.within:
            return self.parent.anchor
        return self.call

    def is_remote(self, code: Span) -> bool:
        """Whether some code of this module is a package's. A unit lays its own files over its source."""
        if isinstance(self.directory, LayeredDirectory) and code.path in self.directory.laid_over:
            return False
        return self.package is not None

    @property
    def is_loaded(self) -> bool:
        return isinstance(self._outcome, Loaded)

    @property
    def failure(self) -> Failure | None:
        """Why there is no module here. Asking loads it."""
        if self._outcome is None:
            try:
                loaded = self.loader.load(self)
                self._refuse_cycle(loaded)
                self._outcome = loaded
            except Failure as failure:
                self._outcome = failure.with_traceback(None)
        return self._outcome if isinstance(self._outcome, Failure) else None

    def _refuse_cycle(self, loaded: Loaded) -> None:
        ancestors = list(self.ancestors())
        levels = sum(node.starts_package for node in ancestors) + (not is_local(self))
        if levels > limits.PACKAGE_LEVELS:
            raise Refusal(f"its modules nest deeper than the limit of {limits.PACKAGE_LEVELS} levels")
        for node in self.callers():
            if _place(Loaded(node.directory, node.package)) == _place(loaded):
                raise Cycle("local" if is_local(self) else "remote")

    @property
    def _loaded(self) -> Loaded:
        if self.failure:
            raise self.failure
        assert isinstance(self._outcome, Loaded)
        return self._outcome

    @property
    def directory(self) -> Directory:
        return self._loaded.directory

    @property
    def package(self) -> Package | None:
        return self._loaded.package

    @property
    def entered_at(self) -> str:
        """The path that its local calls count from. `init` resolves no link in a source's subdirectory."""
        return "" if self.is_root else self._loaded.entered_at

    @property
    def starts_package(self) -> bool:
        """Whether its call downloads its package, or leads into a vendored one."""
        if self.package is None:
            return False
        return self.parent is None or not is_local(self) or self.parent.package is not self.package

    @property
    def subdir(self) -> str:
        """The module's directory in its package."""
        assert self.package
        return storage.relative(self.directory.source_path, self.package.contents.root)

    @property
    def locked_subdir(self) -> str:
        """The same as the lock has it. A unit's cache has only the directory that a registry names."""
        assert self.package
        if self.package.contents.is_in_unit:
            return posixpath.normpath(f"./{self.package.subdir}/{self.subdir}")
        return self.subdir

    @cached_property
    def instances(self) -> list[Module]:
        return self.loader.instances(self)

    @property
    def given(self) -> list[Inputs]:
        """Each set of values that the module is given from outside."""
        return [self.root.given] if self.parent is None and self.root else self.inputs

    @property
    def is_root(self) -> bool:
        """Whether `init` runs in its directory."""
        if self.parent is None:
            return self.root is not None
        return self.call is not None and self.call.dialect == "terragrunt"

    @property
    def is_template(self) -> bool:
        """Whether a Terragrunt stack copies it, as a unit or a stack."""
        return self.call is not None and self.call.dialect == "stack"

    @property
    def is_called_by_user(self) -> bool:
        """Whether the user's code has a say in its source or version."""
        if self.parent is None or self.call is None or self.within is None:
            return True
        return not all(map(self.parent.is_remote, self.call.overrides))

    def as_packaged(self, inputs: Inputs) -> Node:
        """The same node for one set of arguments, and with nothing laid over its package's files."""
        assert self.package
        node = Node(self.loader, self.tool, self.root, self.call, self.parent)
        node.inputs = [inputs]
        directory = self.package.contents.directory(self.directory.source_path)
        node._outcome = self._loaded._replace(directory=directory)
        return node

    @cached_property
    def children(self) -> list[Node]:
        """One for each call, or for each pin where a call can have several."""
        children: dict[object, Node] = {}
        for call, inputs in self.loader.calls(self):
            if isinstance(self.directory, LayeredDirectory):
                call = self.directory.generated_by(call)
            key = call.block.document, call.block.start, call.pin, call.subject
            child = children.setdefault(key, Node(self.loader, self.tool, self.root, call, self))
            child.inputs.append(inputs)
        return list(children.values())


def _place(loaded: Loaded) -> object:
    directory, package, _ = loaded
    if package is None:
        return directory.path
    return package.identity, storage.relative(directory.source_path, package.contents.root)


def tops(root: Root, loader: Loader, tool: Tool) -> list[Node]:
    """The top of a root's graph. A unit has one for each branch of its source."""
    calls = root.sources if isinstance(root, UnitRoot) else []
    return [Node(loader, tool, root, call) for call in calls] or [Node(loader, tool, root, None)]


def walk(top: Node, enters: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Each node before those under it. It goes below a node that it `enters`, and that can be loaded."""
    pending, count = [top], 0
    while pending:
        node = pending.pop()
        count += 1
        if count > limits.MODULE_CALLS:
            raise Refusal(f"it expands to more than the limit of {limits.MODULE_CALLS:,} module calls")
        yield node
        if enters(node) and not node.failure:
            pending += reversed(node.children)


def is_local(node: Node) -> bool:
    """For a walk that stays in one package, or in the repository."""
    return node.parent is None or bool(node.call and node.call.parsed and is_own_code(node.call.parsed))
