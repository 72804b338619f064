"""The files behind a plan: the root, and each module that it calls as `init` installed it."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tfward import hcl, storage, versions
from tfward.commands.check_plan.plans import Plan
from tfward.installed import manifest, terragrunt_cache
from tfward.installed.cache_contents import Cache
from tfward.installed.manifest import ManifestEntry
from tfward.model import Document, Failure, ModuleCall, Span
from tfward.repository.filenames import UNIT_NAMES
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory
from tfward.terraform.modules import Module
from tfward.terraform.roots import UnitRoot
from tfward.terraform.terragrunt import Unit

# Who wrote a line: the root's author, the author of a module in the same repository, or someone else.
Owner = Literal["caller", "local-module", "package"]
Blocks = list[hcl.Block]  # a block, then those that override it

_LABELS = {"resource": 2, "data": 2, "module": 1, "output": 1, "variable": 1}


class Untraceable(Failure):
    """The trace ends here. The message says why, and the change is reported all the same."""


class Package(NamedTuple):
    """The user's call that brings in someone else's code."""

    calls: tuple[str, ...]
    call: ModuleCall


def module_name(calls: tuple[str, ...]) -> str:
    return ".".join(f"module.{name}" for name in calls)


class ModuleCode:
    def __init__(self, module: Module, owner: Owner, calls: tuple[str, ...], package: Package | None) -> None:
        self.module = module
        self.owner = owner
        self.calls = calls
        self.package = package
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


class Code:
    """`workspace` has the user's own files, on disk or at a revision. Packages always come from the disk."""

    def __init__(self, plan: Plan, directory: str, workspace: Workspace, present: Code | None = None) -> None:
        """For an old revision, `present` tells what is installed."""
        self.plan = plan
        self.directory = directory
        self.workspace = workspace
        self._present = present
        self._is_past = present is not None
        self._installed = Workspace(FileTree())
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
    def _cache(self) -> Cache | None:
        if self._present:
            return self._present._cache
        return terragrunt_cache.find(self.unit) if self.unit else None

    @cached_property
    def _manifest(self) -> dict[str, ManifestEntry]:
        return manifest.read(self._cache.working_directory if self._cache else self.directory)

    def _load(self, calls: tuple[str, ...]) -> ModuleCode:
        if calls:
            return self._child(self.module(calls[:-1]), calls)
        if self.unit:
            return self._unit_root(self.unit)
        for name in UNIT_NAMES:
            if problem := self.workspace.reader.problems.get(f"{self.directory}/{name}"):
                raise problem
        directory = self.workspace.directory(self.directory)
        if not directory.names("config"):
            raise Untraceable("there is no configuration here. Name the directory where `plan` ran")
        return ModuleCode(directory.views[self.plan.tool], "caller", (), None)

    def _unit_root(self, unit: Unit) -> ModuleCode:
        cache = self._cache
        installed = [call for call in unit.calls if cache and cache.call and call.pin == cache.call.pin]
        call = next(iter(installed or unit.calls), None)
        if call is None and not unit.unresolved_includes:
            return self._own_root(unit, os.path.dirname(unit.path), "caller")
        if call and unit.is_local(call):
            return self._own_root(unit, unit.local_source_of(call).directory, "local-module")
        if call is None or cache is None:
            reason = terragrunt_cache.why_unknown(unit)
            reason = reason or f"has no working directory in {terragrunt_cache.NAME}. Run `terragrunt init`"
            raise Untraceable(f"the unit {reason}")
        if not cache.has_version:
            raise Untraceable("another release of the unit's module is installed. Run `terragrunt init`")
        module = self._installed.directory(cache.working_directory).views[self.plan.tool]
        return ModuleCode(module, "package", (), Package((), call))

    def _own_root(self, unit: Unit, path: str, owner: Owner) -> ModuleCode:
        root = UnitRoot(self.workspace, unit)
        return ModuleCode(root.module_from(self.workspace.directory(path)), owner, (), None)

    def _child(self, parent: ModuleCode, calls: tuple[str, ...]) -> ModuleCode:
        call = next((call for call in parent.module.calls if call.name == calls[-1]), None)
        if call is None:
            raise parent.missing(f"module {calls[-1]}")
        owner: Owner = "package"
        workspace, package = self._installed, parent.package
        if call.parsed and call.parsed.kind == "local":
            if parent.owner != "package":
                owner, workspace = "local-module", self.workspace
            path = workspace.tree.resolve(f"{parent.module.path}/{call.parsed.normalized}")
        else:
            path, package = self._installed_path(call, calls), package or Package(calls, call)
        if not workspace.directory(path).names("config"):
            raise Untraceable(f"{module_name(calls)} has no files. Run `init` and plan again")
        if not self._is_past and _differs_from_plan(call, self._planned_call(calls)):
            raise Untraceable(f"the plan was made with another source or version of {module_name(calls)}")
        module = workspace.directory(path).views[self.plan.tool]
        inputs = parent.module.arguments.get(call.name, {})
        return ModuleCode(module.given(inputs, is_root=False), owner, calls, package)

    def _installed_path(self, call: ModuleCall, calls: tuple[str, ...]) -> str:
        entry = self._manifest.get(".".join(calls))
        if entry is None:
            raise Untraceable(f"{module_name(calls)} is not installed. Run `init`")
        if not self._is_past and _is_fixed(call) and entry.difference_from(call):
            raise Untraceable(f"another release of {module_name(calls)} is installed. Run `init`")
        return storage.absolute(entry.directory)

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
