"""A project's roots and module calls, with what only the whole repository can tell about them."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from tfward.model import REGISTRY_OF, ModuleCall, Span, Tool, Unreadable
from tfward.repository.filenames import STACK_SUFFIXES, TERRAGRUNT_NAMES, is_tofu, kind_of
from tfward.terraform.call_graph import CallGraph
from tfward.terraform.directories import Directory, Workspace, is_affected
from tfward.terraform.instances import Inputs, Instances
from tfward.terraform.roots import Root, StackRoot, UnitRoot, embedded_stacks

if TYPE_CHECKING:
    from tfward.terraform.terragrunt import Estate


class Use(NamedTuple):
    """A call, and the unit for which it was worked out, if any."""

    call: ModuleCall
    directory: Directory
    unit: UnitRoot | None = None
    generated_by: Span | None = None  # the block that writes the call


class Inventory:
    def __init__(
        self, workspace: Workspace, top: str, own_files: Callable[[], list[str]] | None = None
    ) -> None:
        """`own_files` lists those under `top` that are not in a vendored copy. The default is all."""
        self._workspace = workspace
        self._top = top
        self._own_files = own_files or (lambda: list(workspace.tree.files_under(top)))
        self._instances = Instances(lambda: self.call_graph, self._inputs_of_units)

    @cached_property
    def _by_kind(self) -> dict[str, list[str]]:
        """Excluded files too, since an excluded unit still includes files and runs a source."""
        found: dict[str, list[str]] = {}
        for path in self._own_files():
            if kind := kind_of(path.rpartition("/")[2]):
                found.setdefault(kind, []).append(path)
        return found

    def _files_of(self, kind: str) -> list[str]:
        return self._by_kind.get(kind, [])

    @property
    def _files(self) -> Iterator[str]:
        return chain.from_iterable(self._by_kind.values())

    @cached_property
    def _estate(self) -> Estate:
        from tfward.terraform.terragrunt import Estate

        return Estate(self._workspace.reader)

    @cached_property
    def units(self) -> list[UnitRoot]:
        if not any(path.endswith(TERRAGRUNT_NAMES) for path in self._own_files()):
            return []
        return [UnitRoot(self._workspace, unit) for unit in self._estate.units(self._files_of("terragrunt"))]

    @cached_property
    def _unit_directories(self) -> set[str]:
        return {root.path for root in self.units}

    @cached_property
    def _units_by_source(self) -> dict[str, list[UnitRoot]]:
        found: dict[str, list[UnitRoot]] = {}
        for root in self.units:
            for source in root.unit.local_sources:
                found.setdefault(source.directory, []).append(root)
        return found

    def _inputs_of_units(self, path: str) -> list[Inputs]:
        """What each unit passes that runs a directory as its source, or as its own files."""
        in_place = [root for root in self.units if root.path == path]
        roots = [*self._units_by_source.get(path, []), *in_place]
        return [{name: found.value for name, found in root.unit.inputs.items()} for root in roots]

    @cached_property
    def _embedded_stacks(self) -> set[str]:
        paths = {posixpath.dirname(path) for path in self._own_files() if path.endswith(STACK_SUFFIXES)}
        stacks = map(self._workspace.directory, paths)
        return {path for directory in stacks for path in embedded_stacks(self._workspace, directory)}

    def root_in(self, directory: Directory) -> Root | None:
        """A directory as a root of its own. None where it is a unit, which `units` has."""
        if directory.names("terragrunt") and directory.path in self._unit_directories:
            return None
        if directory.names("stack"):
            return StackRoot(self._workspace, directory.path)
        return Root(self._workspace, directory.path)

    def is_run_elsewhere(self, path: str) -> bool:
        """Whether a directory is a unit's source or an embedded stack, whose lock is with what runs it."""
        return path in self._units_by_source or path in self._embedded_stacks

    def roots(self, directories: list[str]) -> Iterator[Root]:
        """Those among the directories where `init` runs."""
        wanted = set(directories)
        yield from (root for root in self.units if root.marker and root.path in wanted)
        for path in directories:
            root = self.root_in(self._workspace.directory(path))
            if root and (root.lock or root.marker) and not self.is_run_elsewhere(path):
                yield root

    @cached_property
    def tool(self) -> Tool:
        """The tool that the repository mostly uses, for a root that gives no sign itself."""
        tree = self._workspace.tree
        if tree.exists(f"{self._top}/.opentofu-version"):
            return "tofu"
        votes: Counter[Tool] = Counter()
        for path in self._files_of("lock"):
            with suppress(Unreadable):
                content = tree.read(path) or b""
                votes.update(tool for tool, host in REGISTRY_OF.items() if host.encode() in content)
        votes["tofu"] += any(is_tofu(path) for path in self._files)
        return "tofu" if votes["tofu"] > votes["terraform"] else "terraform"

    @cached_property
    def call_graph(self) -> CallGraph:
        return CallGraph(self._workspace.tree, set(map(posixpath.dirname, self._files)))

    def uses_in(self, directory: Directory, names: set[str]) -> Iterator[Use]:
        """The calls that a change to the named files can alter, apart from those that a unit runs."""
        if any(kind_of(name) in ("config", "tfvars") for name in names):
            yield from (
                Use(call, directory) for call in self._instances.calls(directory) if is_affected(call, names)
            )
        for name in sorted(name for name in names if kind_of(name) != "config"):
            if kind_of(name) == "terragrunt":
                _ = self.units  # which tells the estate what it has judged already
                calls = self._estate.calls_in(f"{directory.path}/{name}")
            else:
                calls = directory.calls_in(name)
            yield from (Use(call, directory) for call in calls)

    def uses_of(self, root: UnitRoot) -> Iterator[Use]:
        """A unit's source, and the calls in the files that it generates."""
        yield from (Use(call, root.directory, root) for call in root.unit.calls)
        for generated, module in root.generated_modules():
            for call in module.calls:
                if any(block.document is generated.document for block in (call.block, *call.overrides)):
                    yield Use(call, root.directory, root, generated.block)

    def uses(self, selection: Mapping[str, set[str]]) -> Iterator[Use]:
        """Every call that the selected files make or feed."""
        for path, names in selection.items():
            yield from self.uses_in(self._workspace.directory(path), names)
        for root in self.units_reading(selection):
            yield from self.uses_of(root)

    def units_reading(self, selection: Mapping[str, set[str]]) -> list[UnitRoot]:
        if not self.units:
            return []
        selected = {f"{path}/{name}" for path, names in selection.items() for name in names}

        def reads_selected(root: UnitRoot) -> bool:
            unit = root.unit
            if root.path in selection or not selected.isdisjoint(unit.included):
                return True
            return any(call.source and not selected.isdisjoint(call.source.files) for call in unit.calls)

        return list(filter(reads_selected, self.units))
