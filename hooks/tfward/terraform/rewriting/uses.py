"""Lists calls by where they run, since several Terragrunt units can run one block with different values."""

import posixpath
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from tfward.model import ModuleCall
from tfward.repository.filenames import kind_of
from tfward.terraform.directories import Workspace
from tfward.terraform.terragrunt import Estate
from tfward.terraform.terragrunt.units import Unit


class Use(NamedTuple):
    directory: str  # for a unit that a stack generates, this is not in the repository
    call: ModuleCall


class Uses:
    """The calls in some directories. For Terragrunt's to be right, those must be all of the project's."""

    def __init__(self, workspace: Workspace, directories: Iterable[str]) -> None:
        self.workspace = workspace
        self._directories = sorted(directories)
        self._estate = Estate(workspace.reader)

    @cached_property
    def _terragrunt_files(self) -> list[str]:
        return [
            f"{path}/{name}"
            for path in self._directories
            for name in self.workspace.directory(path).names("terragrunt")
        ]

    @cached_property
    def units(self) -> list[Unit]:
        return self._estate.units(self._terragrunt_files)

    def in_terragrunt(self) -> list[Use]:
        uses = [Use(unit.directory, call) for unit in self.units for call in unit.calls]
        for path in self._terragrunt_files:
            uses += [Use(posixpath.dirname(path), call) for call in self._estate.calls_in(path)]
        return uses

    def all(self) -> list[Use]:
        uses = self.in_terragrunt()
        for path in self._directories:
            uses += outside_terragrunt(self.workspace, path, self.workspace.tree.names(path))
        return uses


def outside_terragrunt(workspace: Workspace, path: str, names: Iterable[str]) -> list[Use]:
    """The calls that the named files of a directory bear on."""
    others = {name for name in names if kind_of(name) not in (None, "terragrunt")}
    return [Use(path, call) for call in workspace.directory(path).calls_affected_by(others)]
