"""The calls of one revision, each with the root that it was worked out for."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tfward.model import Failure, ModuleCall, Value
from tfward.repository.filenames import kind_of
from tfward.review.vendored import CalledCopy
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.instances import uses_variables
from tfward.terraform.inventory import Inventory
from tfward.terraform.modules import Module
from tfward.terraform.project import Selection
from tfward.terraform.roots import Root, StackRoot, UnitRoot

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
        if isinstance(self.root, UnitRoot):
            return self.root.unit.directory
        return (self.root or self.directory).path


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
        for root in self.roots_reaching(directory.path):
            for via, module in self._instances(root, directory.path, leading):
                yield from (
                    CallSite(call, directory, root, via) for call in module.calls if is_indirect(call)
                )

    def _instances(
        self, root: Root, target: str, leading: set[str]
    ) -> Iterator[tuple[tuple[str, ...], Module]]:
        """A directory's module with the variables that it gets, once for each way from a root to it."""
        pending: list[tuple[tuple[str, ...], Module, set[str]]] = [
            ((), module, {module.path}) for module in _as_run(root)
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

    def roots_reaching(self, path: str) -> list[Root]:
        """The roots that run a directory, themselves or through local calls."""
        graph = self._inventory.call_graph
        roots: list[Root] = []
        for found in [path, *sorted(graph.ancestors([path]) - {path})]:
            runners = self._runners.get(found, [])
            directory = self._workspace.directory(found)
            is_called = bool(graph.called_by.get(found, set()) - {found})
            if not runners and (not is_called or directory.names("lock") or directory.module.backend):
                roots.append(Root(self._workspace, found))
            roots += runners
        return list(dict.fromkeys(roots))

    @cached_property
    def _runners(self) -> dict[str, list[Root]]:
        """The units and Stacks that run each directory."""
        runners: dict[str, list[Root]] = {}
        for root in self._inventory.units:
            for path in (root.path, *(source.directory for source in root.unit.local_sources)):
                runners.setdefault(path, []).append(root)
        for path, names in self._files.items():
            for name in names:
                if kind_of(name) == "stack":
                    stack = StackRoot(self._workspace, path)
                    for target in map(self._workspace.local_target, stack.directory.calls_in(name)):
                        runners.setdefault(target or path, []).append(stack)
        return runners


def _as_run(root: Root) -> list[Module]:
    if not isinstance(root, UnitRoot):
        return [root.directory.module]
    inputs = {name: found.value for name, found in root.unit.inputs.items()}
    return [module.called_with(inputs, is_root=True) for module in root.modules]


def _position(call: ModuleCall) -> tuple[str, int]:
    return call.block.path, call.block.start
