"""The little of a Terragrunt unit that a trace needs: its module, its working directory and its inputs."""

import os
import posixpath
from functools import cached_property

from tfward import hcl, storage
from tfward.model import ModuleCall, Span
from tfward.repository.root import git_root
from tfward.terraform.directories import Workspace
from tfward.terraform.reader import File

CACHE = ".terragrunt-cache"
NAMES = ("terragrunt.hcl", "terragrunt.hcl.json")
# Terragrunt rewrites this in the working directory whenever it copies the unit's files there.
_MARKER = ".terragrunt-module-manifest"


def working_directory(unit: str) -> str | None:
    """Where Terragrunt last ran the tool. Earlier sources leave theirs in the cache too."""
    markers = []
    for parent, children, names in os.walk(f"{unit}/{CACHE}"):
        children[:] = [child for child in children if child not in (".git", ".terraform")]
        if _MARKER in names:
            markers.append(os.path.join(parent, _MARKER))
            children.clear()
    if not markers:
        return None
    return storage.absolute(os.path.dirname(max(markers, key=os.path.getmtime)))


class Unit:
    def __init__(self, workspace: Workspace, directory: str) -> None:
        self._workspace = workspace
        self._directory = directory

    @cached_property
    def files(self) -> list[File]:
        """The unit's file, then those that it includes, in the order in which they win. Empty if no unit."""
        outlines = (self._workspace.reader.outline(self._directory, name) for name in NAMES)
        own = next(filter(None, outlines), None)
        if own is None:
            for name in NAMES:
                if problem := self._workspace.reader.problems.get(f"{self._directory}/{name}"):
                    raise problem
            return []
        paths = [self._path(block.body.get("path")) for block in own.body.blocks("include", None)]
        included = [self._workspace.reader.outline(*posixpath.split(path)) for path in paths if path]
        return [own, *filter(None, reversed(included))]

    @cached_property
    def call(self) -> ModuleCall | None:
        for file in self.files:
            directory = self._workspace.directory(posixpath.dirname(file.document.path))
            for call in directory.calls_in(file.name):
                return call
        return None

    def local_module(self) -> str | None:
        """The directory of the unit's module, unless that has to be downloaded."""
        if self.call is None:
            return self._directory
        if self.call.source and self.call.parsed and self.call.parsed.is_local:
            return self._path(self.call.source.span)
        return None

    def input(self, name: str) -> Span | None:
        for file in self.files:
            inputs = file.body.get("inputs")
            if inputs and (value := self._member(inputs, name)):
                return value
        return None

    def _member(self, inputs: Span, name: str) -> Span | None:
        function, arguments = hcl.function_call(inputs)
        if function != "merge":
            arguments = [inputs]
        for argument in reversed(arguments):
            if argument.text.startswith("local."):
                argument = self.local(argument, argument.text.removeprefix("local.")) or argument
            if value := (hcl.entries(argument) or {}).get(name):
                return value
        return None

    def local(self, used_at: Span, name: str) -> Span | None:
        for file in self.files:
            if file.document.path == used_at.path:
                values = (block.body.get(name) for block in file.body.blocks("locals"))
                return next(filter(None, values), None)
        return None

    def _path(self, value: Span | None) -> str | None:
        functions = {
            "dirname": lambda arguments: posixpath.dirname("".join(arguments)),
            "find_in_parent_folders": lambda arguments: self._find_above(*arguments[:1]),
            "get_repo_root": lambda _: git_root(self._directory),
            "get_terragrunt_dir": lambda _: self._directory,
        }
        if value and (path := hcl.read_value(value, hcl.Scope({}, functions)).text):
            return self._workspace.tree.resolve(posixpath.join(self._directory, path))
        return None

    def _find_above(self, name: str = "terragrunt.hcl") -> str:
        directory = self._directory
        while directory != posixpath.dirname(directory):
            directory = posixpath.dirname(directory)
            if self._workspace.tree.exists(f"{directory}/{name}"):
                return f"{directory}/{name}"
        raise hcl.Dynamic
