"""The files behind a plan: the root, and each module that it calls as `init` installed it."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tfward import hcl
from tfward.addresses import versions
from tfward.commands.check_plan.plans import Plan
from tfward.installed import cache_layout, terragrunt_cache
from tfward.installed.loader import InstalledLoader
from tfward.model import Document, Failure, Fault, ModuleCall, Span
from tfward.packages.graph import Cycle, Loaded, Loader, Node
from tfward.repository.filenames import UNIT_NAMES
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory
from tfward.terraform.roots import Root, UnitRoot
from tfward.terraform.terragrunt import Unit

# Who wrote a line: the root's author, the author of a module in the same repository, or someone else.
Owner = Literal["caller", "local-module", "package"]
Blocks = list[hcl.Block]  # a block, then those that override it

_LABELS = {"resource": 2, "data": 2, "module": 1, "output": 1, "variable": 1}


class Untraceable(Failure):
    """The trace ends here. The message says why, and the change is reported all the same."""


class RemoteCall(NamedTuple):
    """The user's call that brings in someone else's code."""

    calls: tuple[str, ...]
    call: ModuleCall


def module_name(calls: tuple[str, ...]) -> str:
    return ".".join(f"module.{name}" for name in calls)


class ModuleCode:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.module = node.directory.views[node.tool]
        self.calls = node.chain
        self.package: RemoteCall | None = None
        self.owner: Owner = "local-module" if node.call else "caller"
        for outer in (node, *node.ancestors()):
            if outer.package and outer.call:
                self.package, self.owner = RemoteCall(outer.chain, outer.call), "package"
        self._blocks: dict[str, dict[str, Blocks]] = {}

    def find(self, kind: str, name: str) -> Blocks | None:
        if kind not in self._blocks:
            groups = self.module.merged(kind, _LABELS[kind])
            self._blocks[kind] = {".".join(group[0].labels): group for group in groups}
        return self._blocks[kind].get(name)

    def require(self, kind: str, name: str) -> Blocks:
        blocks = self.find(kind, name)
        if blocks is None:
            raise self.missing(f"{kind} {name}")
        return blocks

    def missing(self, what: str) -> Failure:
        self.require_readable()
        return Untraceable(f"the files of {module_name(self.calls) or 'the root module'} have no {what}")

    def require_readable(self) -> None:
        for path, problem in self.module.reader.problems.items():
            if self.module.path in (path, os.path.dirname(path)):
                raise problem


class _PlannedLoader(Loader):
    """The user's files come from the disk or a revision, and the packages from what is installed now."""

    def __init__(self, own: Workspace, installed: InstalledLoader, *, is_past: bool) -> None:
        super().__init__(own)
        self._installed = installed
        self._is_past = is_past

    def load_remote(self, node: Node) -> Loaded:
        installed, name = self._installed, module_name(node.chain)
        assert node.call
        if node.parent is None:
            if installed.cache is None:
                assert isinstance(node.root, UnitRoot)
                reason = terragrunt_cache.why_unknown(node.root.unit)
                reason = reason or f"has no working directory in {cache_layout.NAME}. Run `terragrunt init`"
                raise Untraceable(f"the unit {reason}")
            if not installed.cache.has_version:
                raise Untraceable("another release of the unit's module is installed. Run `terragrunt init`")
            return Loaded(installed.top.directory, installed.top.package)
        entry = installed.entries.get(node.key)
        if entry is None:
            raise Untraceable(f"{name} is not installed. Run `init`")
        if not self._is_past and _is_fixed(node.call) and entry.difference_from(node.call):
            raise Untraceable(f"another release of {name} is installed. Run `init`")
        try:
            return installed.load_remote(node)
        except Fault as fault:
            raise Untraceable(f"{name} has no files. Run `init` and plan again") from fault


class Code:
    """`workspace` has the user's own files, on disk or at a revision. Packages always come from the disk."""

    def __init__(self, plan: Plan, directory: str, workspace: Workspace, present: Code | None = None) -> None:
        """For an old revision, `present` tells what is installed."""
        self.plan = plan
        self.directory = directory
        self.workspace = workspace
        self._present = present
        self._is_past = present is not None
        self._modules: dict[tuple[str, ...], ModuleCode | Failure] = {}

    @cached_property
    def unit(self) -> Unit | None:
        inventory = Inventory(self.workspace, self.directory, environment=os.environ)
        with suppress(Failure):  # A stack's unit that cannot be had leaves no configuration here.
            for root in inventory.run_in(self.directory):
                if isinstance(root, UnitRoot) and root.runs_in == self.directory:
                    return root.unit
        return None

    @cached_property
    def start(self) -> Span:
        """The top of the file that stands for the root, where no line is to blame."""
        if self.unit:
            return Span(Document(self.unit.path))
        names = self.workspace.directory(self.directory).names("config")
        for name in (*UNIT_NAMES, "main.tf", *names):
            if self.workspace.tree.exists(f"{self.directory}/{name}"):
                return Span(Document(f"{self.directory}/{name}"))
        return Span(Document(f"{self.directory}/main.tf"))

    def module(self, calls: tuple[str, ...]) -> ModuleCode:
        """Raises Failure if its code cannot be had, or is not what the plan was made from."""
        if calls not in self._modules:
            try:
                self._modules[calls] = self._load(calls)
            except Failure as failure:
                self._modules[calls] = failure
        found = self._modules[calls]
        if isinstance(found, Failure):
            raise found.with_traceback(None)
        return found

    @cached_property
    def _loader(self) -> InstalledLoader:
        root = UnitRoot(self.workspace, self.unit) if self.unit else Root(self.workspace, self.directory)
        return InstalledLoader(root, lambda path: None, self.plan.tool, self.directory)

    def _load(self, calls: tuple[str, ...]) -> ModuleCode:
        if calls:
            return self._child(self.module(calls[:-1]), calls)
        for name in UNIT_NAMES:
            if problem := self.workspace.reader.problems.get(f"{self.directory}/{name}"):
                raise problem
        root, installed = self._loader.root, (self._present or self)._loader
        if not self.unit and not root.directory.names("config"):
            raise Untraceable("there is no configuration here. Name the directory where `plan` ran")
        branches = self.unit.calls if self.unit else []
        chosen = [call for call in branches if installed.top.call and call.pin == installed.top.call.pin]
        call = next(iter(chosen or branches), None)
        if self.unit and call is None and self.unit.unresolved_includes:
            raise Untraceable(f"the unit {terragrunt_cache.why_unknown(self.unit)}")
        loader = _PlannedLoader(self.workspace, installed, is_past=self._is_past)
        return ModuleCode(Node(loader, self.plan.tool, root, call))

    def _child(self, parent: ModuleCode, calls: tuple[str, ...]) -> ModuleCode:
        node = next((child for child in parent.node.children if child.chain == calls), None)
        if node is None or node.call is None:
            raise parent.missing(f"module {calls[-1]}")
        if not isinstance(node.failure, Cycle) and not node.directory.names("config"):
            raise Untraceable(f"{module_name(calls)} has no files. Run `init` and plan again")
        if not self._is_past and _differs_from_plan(node.call, self._planned_call(calls)):
            raise Untraceable(f"the plan was made with another source or version of {module_name(calls)}")
        return ModuleCode(node)

    def _planned_call(self, calls: tuple[str, ...]) -> dict[str, Any]:
        planned: dict[str, Any] = {"module": self.plan.configuration}
        try:
            for name in calls:
                planned = dict(planned["module"]["module_calls"][name])
        except (KeyError, TypeError, ValueError):
            return {}
        return planned


def _is_fixed(call: ModuleCall) -> bool:
    """A source or version that draws on variables may have been given others on the command line."""
    return not any(value and value.indirect for value in (call.source, call.version))


def _differs_from_plan(call: ModuleCall, planned: dict[str, Any]) -> bool:
    if not (call.source and planned.get("source") and _is_fixed(call)):
        return False
    if call.source.text != planned["source"]:
        return True
    constraint = str(planned.get("version_constraint", ""))
    return versions.module_clauses(call.constraint or "") != versions.module_clauses(constraint)
