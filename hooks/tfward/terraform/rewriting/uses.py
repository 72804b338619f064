"""Lists calls by where they run, since several Terragrunt units can run one block with different values."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tfward.model import ModuleCall, Tool
from tfward.repository.filenames import kind_of
from tfward.terraform.directories import Workspace
from tfward.terraform.instances import uses_variables
from tfward.terraform.inventory import Inventory
from tfward.terraform.modules import Module
from tfward.terraform.rewriting.changes import CallKey
from tfward.terraform.terragrunt.units import Unit


class CallRun(NamedTuple):
    directory: str  # for a unit that a stack generates, this is not in the repository
    call: ModuleCall


class Uses:
    """The calls in some directories. For Terragrunt's, and for those that take their source from a caller,
    the directories must be all of the project's.
    """

    def __init__(self, workspace: Workspace, directories: Iterable[str]) -> None:
        self.workspace = workspace
        self._directories = sorted(directories)
        self._inventory = Inventory(workspace, workspace.tree.root, lambda: self._files)

    @cached_property
    def _files(self) -> list[str]:
        files = []
        for path in self._directories:
            with self.workspace.reader:
                files += [f"{path}/{name}" for name in self.workspace.tree.names(path)]
        return files

    @property
    def units(self) -> list[Unit]:
        return [root.unit for root in self._inventory.units]

    def instances(self, path: str) -> list[Module]:
        """A directory's module, once for each tool and each set of values that it is run with."""
        directory = self.workspace.directory(path)
        tools: list[Tool] = ["tofu", "terraform"] if len(directory.modules) > 1 else ["tofu"]
        return [module for tool in tools for module in self._inventory.instances.of(directory, tool)]

    def in_terragrunt(self) -> list[CallRun]:
        uses = [CallRun(unit.directory, call) for unit in self.units for call in unit.calls]
        for path in self._directories:
            directory = self.workspace.directory(path)
            found = self._inventory.uses_in(directory, set(directory.names("terragrunt")))
            uses += [CallRun(path, use.call) for use in found]
        return uses

    def outside_terragrunt(self, path: str, names: Iterable[str]) -> list[CallRun]:
        """The calls that the named files of a directory bear on, once for each literal that feeds them."""
        directory = self.workspace.directory(path)
        others = {name for name in names if kind_of(name) not in (None, "terragrunt")}
        calls = directory.calls_affected_by(others)
        if any(map(uses_variables, directory.modules)):
            places = {(call.block.path, call.block.start) for call in calls}
            calls = [call for call in calls if call.dialect != "module"]
            for module in self.instances(path):
                calls += [call for call in module.calls if (call.block.path, call.block.start) in places]
        distinct: dict[CallKey, CallRun] = {}
        for call in calls:
            distinct.setdefault(CallKey.of(call), CallRun(path, call))
        return list(distinct.values())

    def all(self) -> list[CallRun]:
        uses = self.in_terragrunt()
        for path in self._directories:
            uses += self.outside_terragrunt(path, self.workspace.tree.names(path))
        return uses
