"""Describes the calls in this repository, each with the roots that reach it."""

from collections.abc import Sequence
from functools import cached_property, partial

from tfward import hcl
from tfward.model import ModuleCall, Span, Tool
from tfward.review import breaks, module_caller, unit_caller
from tfward.review.call_sites import CallSite
from tfward.review.caller import Caller, OutputUse, PassedValue
from tfward.review.comparison import Comparison
from tfward.review.requirements import Constraint, Constraints
from tfward.review.results import ABOUT_STATE, Break, Review
from tfward.review.unit_caller import Dependents
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.inventory import Inventory, Use
from tfward.terraform.project import Project
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.roots import Root, UnitRoot


class Callers:
    def __init__(self, project: Project, planned: Workspace | None = None) -> None:
        """`planned` is the repository as it will be, with the same files of its own."""
        self._project = project
        self._workspace, self._inventory = project.workspace, project.inventory
        if planned:
            self._workspace = planned
            self._inventory = Inventory(planned, project.top, lambda: project.own_files)

    def site_of(self, use: Use) -> CallSite:
        root = None
        if use.unit:
            root = UnitRoot(self._workspace, use.unit.unit)
        directory = self._workspace.shared_directory(use.directory.path)
        return CallSite(use.call, directory, root, is_generated=use.generated_by is not None)

    def add_to(self, review: Review, sites: Sequence[CallSite], comparison: Comparison) -> Review:
        """The review, with the calls that make the upgrade and the lines that it breaks."""
        # A line in a file that many units include is named once.
        lines: dict[object, Break] = {}
        possible: set[str] = set()
        for site in sites:
            caller = self._describe(site)
            at_risk = breaks.resources_at_risk(caller, comparison)
            possible.update(at_risk)
            for found in breaks.find(caller, comparison, at_risk):
                place = None if found.is_about_state else (found.span.path, found.span.line)
                lines.setdefault((place, found.subject, found.message), found)
        changes = [
            change
            for change in review.changes
            if not sites
            or change.kind not in (*ABOUT_STATE, "resource-changed")
            or change.subject in possible
        ]
        return review._replace(
            changes=changes,
            callers=tuple(site.call.block for site in sites),
            breaks=tuple(lines.values()),
            units=tuple(sorted({unit for site in sites for unit in self._units_of(site)})),
        )

    def _describe(self, site: CallSite) -> Caller:
        call, root = site.call, site.root
        if call.dialect == "terragrunt" and isinstance(root, UnitRoot):
            return unit_caller.describe(root, call, self._dependents)
        if call.dialect == "component":
            return _describe_component(self._workspace, site.directory, call)
        if call.dialect != "module":
            return Caller(call.block, call.source.span if call.source else call.block)
        instances = self._inventory.instances.of(site.directory, site.directory.tool)
        if site.is_generated and isinstance(root, UnitRoot):
            instances = [
                next(module for _, module in root.generated_modules() if call.name in module.arguments)
            ]
        roots = [directory for found in self._roots_of(site) for directory in self._directories_of(found)]
        return module_caller.describe(self._workspace, site.directory, call, roots, instances)

    def tool_of(self, site: CallSite) -> Tool:
        return self._project.inventory.tool_of(site.root or Root(self._workspace, site.directory.path))

    def _units_of(self, site: CallSite) -> list[str]:
        """The directories of the Terragrunt units that run a call."""
        return [root.unit.directory for root in self._roots_of(site) if isinstance(root, UnitRoot)]

    def _roots_of(self, site: CallSite) -> list[Root]:
        if site.root:
            return [site.root]
        if site.call.dialect != "module":
            return []
        return [
            root
            for root in self._inventory.roots_reaching(site.directory.path)
            if root.path in self._included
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
        return Dependents(self._workspace.reader, self._inventory.units, self._project.policy)


def _describe_component(workspace: Workspace, directory: Directory, call: ModuleCall) -> Caller:
    constraints: Constraints = {}
    for need in directory.stack_providers:
        constraints.setdefault(need.provider.short, []).append(Constraint(need.constraint, need.span))
    caller = Caller(
        block=call.block,
        source=call.source.span if call.source else call.block,
        constraints=constraints,
        locks=[directory.lock] if directory.lock else [],
    )
    if call.keyword != "component":
        return caller
    files = directory.files("stack")
    with workspace.reader:
        blocks = [block for file in files for block in file.body.blocks("component", 1)]
        body = next(block.body for block in blocks if block.labels[0] == call.name)
        caller = caller._replace(
            uses_of=partial(_uses_of, files, call.name, is_repeated=body.get("for_each") is not None)
        )
        inputs, providers = _members(body.get("inputs")), _members(body.get("providers"))
        if inputs is not None:
            caller = caller._replace(arguments={name: PassedValue(*found) for name, found in inputs.items()})
        if providers is not None:
            caller = caller._replace(passed_providers={name: found.name for name, found in providers.items()})
    return caller


def _members(value: Span | None) -> dict[str, hcl.Attribute] | None:
    """None if the object is computed."""
    if value is None:
        return {}
    return hcl.members(value)


def _uses_of(files: list[OutlinedFile], name: str, output: str, *, is_repeated: bool) -> list[OutputUse]:
    uses = []
    for file in files:
        document = file.document
        for found in hcl.references_in(Span(document, document.start, len(document.text))):
            keys = found.parts[2:]
            if is_repeated:
                keys = keys[1:]
            if found.parts[:2] == ("component", name) and keys[:1] == (output,):
                uses.append(OutputUse(found.span, is_guarded=found.is_guarded))
    return uses
