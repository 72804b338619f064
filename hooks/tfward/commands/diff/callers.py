"""Describes the calls in this repository, each with the roots that reach it."""

from functools import cached_property

from tfward.commands.diff.call_sites import CallSite
from tfward.commands.diff.changed_pins import present_sites
from tfward.model import Lock, Tool
from tfward.review import component_caller, module_caller, unit_caller
from tfward.review.caller import Caller
from tfward.review.dependents import Dependents
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot


class Callers:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._workspace = project.workspace
        self._sites = present_sites(project)

    def describe(self, site: CallSite) -> Caller:
        call, root = site.call, site.root
        if call.dialect == "terragrunt" and isinstance(root, UnitRoot):
            return unit_caller.describe(root, call, self._dependents)
        if call.dialect == "component":
            return component_caller.describe(self._workspace, site.directory, call)
        if call.dialect != "module":
            return Caller(call.block, call.source.span if call.source else call.block)
        module = None
        if site.is_generated and isinstance(root, UnitRoot):
            module = next(module for _, module in root.generated_modules() if call.name in module.arguments)
        roots = [directory for found in self._roots_of(site) for directory in self._directories_of(found)]
        return module_caller.describe(self._workspace, site.directory, call, roots, module)

    def tool_of(self, site: CallSite) -> Tool:
        root = site.root
        if isinstance(root, UnitRoot) and not isinstance(root.lock, Lock) and not root.unit.tool:
            return self._project.inventory.tool
        return (root or site.directory).tool

    def units_of(self, site: CallSite) -> list[str]:
        """The directories of the Terragrunt units that run a call."""
        return [root.unit.directory for root in self._roots_of(site) if isinstance(root, UnitRoot)]

    def _roots_of(self, site: CallSite) -> list[Root]:
        if site.root:
            return [site.root]
        if site.call.dialect != "module":
            return []
        return [
            root for root in self._sites.roots_reaching(site.directory.path) if root.path in self._included
        ]

    def _directories_of(self, root: Root) -> list[Directory]:
        """A unit's lock is in its own directory, and its root module in that of its source."""
        paths = [root.path]
        if isinstance(root, UnitRoot):
            paths += [source.directory for source in root.unit.local_sources]
        return list(map(self._workspace.directory, paths))

    @cached_property
    def _included(self) -> set[str]:
        return self._project.directories() | self._project.selection.keys()

    @cached_property
    def _dependents(self) -> Dependents:
        return Dependents(self._workspace.reader, self._project.inventory.units, self._project.policy)
