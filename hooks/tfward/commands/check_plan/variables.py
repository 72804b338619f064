"""Where a root variable got its value."""

import os
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from tfward.commands.check_plan.code import Code
from tfward.commands.check_plan.expressions import contradicts
from tfward.model import Span
from tfward.terraform.reader import OutlinedFile

_DEEPEST_VAR_FILE = 2


class Assignment(NamedTuple):
    value: Span
    is_terragrunt_input: bool = False


class RootVariables:
    def __init__(self, code: Code, present: "RootVariables | None" = None) -> None:
        """For an old revision, `present` tells which `-var-file` the plan was given."""
        self._code = code
        self._present = present
        self._assignments: dict[str, Assignment | None] = {}
        self._is_outside: dict[str, bool] = {}

    def assignment(self, name: str) -> Assignment | None:
        """The one that wins among the files; None if the default applies."""
        if name not in self._assignments:
            self._assignments[name] = _first(self._var_files, name) or self._automatic(name)
        return self._assignments[name]

    def is_set_outside(self, name: str) -> bool:
        """Whether the plan's value is not the one that the files give."""
        if self._present:
            return self._present.is_set_outside(name)
        if name not in self._is_outside:
            self._is_outside[name] = self._contradicts_plan(name, self.assignment(name))
        return self._is_outside[name]

    def _automatic(self, name: str) -> Assignment | None:
        if found := _first(self._automatic_files, name):
            return found
        # Terragrunt passes its inputs in the environment, which every tfvars file overrides.
        if self._code.unit and (value := self._code.unit.input_code(name)):
            return Assignment(value, is_terragrunt_input=True)
        return None

    def _contradicts_plan(self, name: str, assignment: Assignment | None) -> bool:
        plan = self._code.plan
        if name not in plan.variables:
            return False
        if assignment:
            return contradicts(assignment.value, plan.variables[name])
        with suppress(AttributeError, KeyError, TypeError):
            declared = plan.configuration["variables"][name]
            return bool(declared.get("default") != plan.variables[name])
        return False

    @cached_property
    def _automatic_files(self) -> list[OutlinedFile]:
        """The last one that the tool loads comes first."""
        names = self._code.workspace.directory(self._code.directory).names("tfvars")
        in_order = sorted(names, key=lambda name: (".auto." in name, name))
        return self._outlines([f"{self._code.directory}/{name}" for name in reversed(in_order)])

    @cached_property
    def _var_files(self) -> list[OutlinedFile]:
        """A plan does not name its `-var-file`, so it is recognised by the values in it."""
        if self._present:
            return self._outlines([file.document.path for file in self._present._var_files])
        unexplained = [
            name for name in self._code.plan.variables if self._contradicts_plan(name, self._automatic(name))
        ]
        if not unexplained:
            return []
        files = self._outlines(_other_tfvars(self._code.directory))
        return [file for file in files if any(map(file.body.get, unexplained)) and self._fits_plan(file)]

    def _fits_plan(self, file: OutlinedFile) -> bool:
        assigned = file.body.attributes().items()
        return not any(self._contradicts_plan(name, Assignment(found.value)) for name, found in assigned)

    def _outlines(self, paths: list[str]) -> list[OutlinedFile]:
        outlines = (self._code.workspace.reader.outline(*os.path.split(path)) for path in paths)
        return list(filter(None, outlines))


def _first(files: list[OutlinedFile], name: str) -> Assignment | None:
    for file in files:
        if value := file.body.get(name):
            return Assignment(value)
    return None


def _other_tfvars(directory: str) -> list[str]:
    paths = []
    for parent, children, names in os.walk(directory):
        parent = parent.replace(os.sep, "/")
        children[:] = [child for child in children if not child.startswith(".")]
        if parent.count("/") - directory.count("/") >= _DEEPEST_VAR_FILE:
            children.clear()
        paths += [f"{parent}/{name}" for name in names if name.endswith((".tfvars", ".tfvars.json"))]
    return sorted(paths)
