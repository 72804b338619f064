"""The calls of one revision, each with the root that it was worked out for."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.model import Failure, ModuleCall, Value
from tfward.review.vendored import CalledCopy
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.instances import uses_variables
from tfward.terraform.inventory import Inventory
from tfward.terraform.modules import Module
from tfward.terraform.project import Selection
from tfward.terraform.roots import Root

_MOST_INSTANCES = 10_000


class CallSite(NamedTuple):
    call: ModuleCall
    directory: Directory
    root: Root | None = None  # set if another root can give the same block another pin
    via: tuple[str, ...] = ()  # the names of the local calls that lead to it from that root
    is_generated: bool = False
    copy: CalledCopy | None = None  # if set, `call` is the remote call that the local one stands for

    @property
    def runs_in(self) -> str:
        return self.root.runs_in if self.root else self.directory.path


def values_of(call: ModuleCall) -> list[Value]:
    return [value for value in (call.source, call.version) if value]


def is_indirect(call: ModuleCall) -> bool:
    return any(value.indirect for value in values_of(call))


class CallSites:
    def __init__(self, workspace: Workspace, inventory: Inventory, files: Selection) -> None:
        self._workspace = workspace
        self._inventory = inventory
        self._files = files

    def __iter__(self) -> Iterator[CallSite]:
        for path, names in self._files.items():
            yield from self._in_directory(self._workspace.directory(path), names)
        for root in self._inventory.units_reading(self._files):
            for use in self._inventory.uses_of(root):
                yield CallSite(use.call, use.directory, root, is_generated=use.generated_by is not None)

    def _in_directory(self, directory: Directory, names: set[str]) -> list[CallSite]:
        sites = [CallSite(use.call, directory) for use in self._inventory.uses_in(directory, names)]
        if not any(map(uses_variables, directory.modules)):
            return sites
        # The inventory lists each pin once, so it hides a parent that moves to a pin that another one has.
        passed = list(self._as_passed(directory))
        listed = {_position(site.call) for site in sites}
        replaced = {_position(site.call) for site in passed}
        kept = [site for site in sites if _position(site.call) not in replaced]
        return kept + [site for site in passed if _position(site.call) in listed]

    def _as_passed(self, directory: Directory) -> Iterator[CallSite]:
        leading = {directory.path, *self._inventory.call_graph.ancestors([directory.path])}
        for root in self._inventory.roots_reaching(directory.path):
            for via, module in self._instances(root, directory.path, leading):
                yield from (
                    CallSite(call, directory, root, via) for call in module.calls if is_indirect(call)
                )

    def _instances(
        self, root: Root, target: str, leading: set[str]
    ) -> Iterator[tuple[tuple[str, ...], Module]]:
        """A directory's module with the variables that it gets, once for each way from a root to it."""
        pending: list[tuple[tuple[str, ...], Module, set[str]]] = [
            ((), run, {run.path}) for module in root.modules for run in root.as_run(module)
        ]
        for via, module, visited in pending:
            if module.path == target:
                yield via, module
            for call in module.calls:
                for path in (
                    leading.intersection(self._workspace.local_children(module.path, [call])) - visited
                ):
                    child = self._workspace.shared_directory(path).views[root.tool]
                    child = child.called_with(module.arguments.get(call.name, {}), is_root=False)
                    pending.append(((*via, call.name), child, visited | {path}))
            if len(pending) > _MOST_INSTANCES:
                raise Failure(f"{target} is called in more than the limit of {_MOST_INSTANCES:,} ways")


def _position(call: ModuleCall) -> tuple[str, int]:
    return call.block.path, call.block.start
