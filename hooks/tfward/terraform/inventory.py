"""A project's roots and module calls, with what only the whole repository can tell about them."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from tfward.model import REGISTRY_OF, Lock, ModuleCall, Span, Tool, Unreadable
from tfward.repository.filenames import (
    STACK_DIRECTORY,
    STACK_NAME,
    STACK_SUFFIXES,
    TERRAGRUNT_NAMES,
    UNIT_NAMES,
    is_tofu,
    kind_of,
)
from tfward.repository.root import upwards
from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.terraform.call_graph import CallGraph
from tfward.terraform.directories import Directory, Workspace, is_affected
from tfward.terraform.instances import Instances
from tfward.terraform.roots import Root, StackRoot, UnitRoot

if TYPE_CHECKING:
    from tfward.terraform.terragrunt import Estate
    from tfward.terraform.terragrunt.stacks import StackBlock


_FIXTURES = ("example", "examples", "fixtures", "testdata", "tests")
_VERSION_FILES: dict[str, Tool] = {".opentofu-version": "tofu", ".terraform-version": "terraform"}
_ASDF_NAMES: dict[bytes, Tool] = {b"opentofu": "tofu", b"terraform": "terraform"}


class Use(NamedTuple):
    """A call, and the unit for which it was worked out, if any."""

    call: ModuleCall
    directory: Directory
    unit: UnitRoot | None = None
    generated_by: Span | None = None  # the block that writes the call


class Inventory:
    def __init__(
        self,
        workspace: Workspace,
        top: str,
        own_files: Callable[[], list[str]] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """`own_files` lists those under `top` that are not in a vendored copy. The default is all.

        Give the environment only where it is the one that Terragrunt ran in. A hook never does.
        """
        self._workspace = workspace
        self._top = top
        self._own_files = own_files or (lambda: list(workspace.tree.files_under(top)))
        self._environment = environment
        self._tools: dict[str, Tool] = {}
        self._nearest_tools: dict[str, Tool] = {}
        self.instances = Instances(lambda: self.call_graph, self._runners_of)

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

        return Estate(self._workspace.reader, self._environment)

    @cached_property
    def units(self) -> list[UnitRoot]:
        if not any(path.endswith(TERRAGRUNT_NAMES) for path in self._own_files()):
            return []
        return [UnitRoot(self._workspace, unit) for unit in self._estate.units(self._files_of("terragrunt"))]

    @cached_property
    def _unit_directories(self) -> set[str]:
        """Where the units have their files, and where stacks generate them."""
        return {path for root in self.units for path in (root.path, root.runs_in)}

    @cached_property
    def _units_by_module(self) -> dict[str, list[UnitRoot]]:
        """The units that run each directory, as their source or as their own files."""
        found: dict[str, list[UnitRoot]] = {}
        for root in self.units:
            for path in dict.fromkeys([root.path, *(source.directory for source in root.unit.local_sources)]):
                found.setdefault(path, []).append(root)
        return found

    @cached_property
    def _stacks_by_module(self) -> dict[str, list[StackRoot]]:
        """The Terraform Stacks that run each directory, as a component or as an embedded stack."""
        found: dict[str, list[StackRoot]] = {}
        paths = {posixpath.dirname(path) for path in self._own_files() if path.endswith(STACK_SUFFIXES)}
        for path in sorted(paths):
            stack = StackRoot(self._workspace, path)
            for name in stack.directory.names("stack"):
                for target in filter(None, map(self._workspace.local_target, stack.directory.calls_in(name))):
                    found.setdefault(target, []).append(stack)
        return found

    def is_run_elsewhere(self, path: str) -> bool:
        """Whether a directory is part of a unit or a Stack, which then has the lock."""
        return path in self._units_by_module or path in self._stacks_by_module

    @cached_property
    def _called_by_units(self) -> set[str]:
        return {
            path for root in self.units for module in root.modules for path in root.child_directories(module)
        }

    def is_called(self, path: str, *, from_outside: str = "") -> bool:
        """Whether a module, unit or Stack calls a directory. Modules under `from_outside` do not count."""
        callers = self.call_graph.called_by.get(path, set()) - {path}
        if from_outside:
            callers = {caller for caller in callers if not storage.is_within(caller, from_outside)}
        return bool(callers) or path in self._called_by_units or self.is_run_elsewhere(path)

    @cached_property
    def _templates(self) -> set[str]:
        return self._estate.templates_of([root.unit for root in self.units]) if self.units else set()

    def root_in(self, directory: Directory) -> Root | None:
        """A directory as a root of its own, if it were one. None where it is a unit's, which `units` has."""
        may_be_unit = directory.names("terragrunt") or not directory.names("config")
        if may_be_unit and directory.path in self._unit_directories:
            return None
        if directory.names("stack"):
            return StackRoot(self._workspace, directory.path)
        return Root(self._workspace, directory.path)

    def is_root(self, root: Root) -> bool:
        """Whether `init` runs there. This is the one answer, for the hooks and for every command."""
        if isinstance(root, UnitRoot):
            return root.marker is not None
        if self.is_run_elsewhere(root.path):
            return False
        if isinstance(root, StackRoot):
            return True
        if root.directory.names("terragrunt") and self.generates(root.path):
            return False  # Its stack stands for it.
        if root.lock:
            return bool(root.directory.names("config"))
        marker = root.marker
        if marker is None or marker.path in self._templates:
            return False
        return marker == root.directory.module.backend or not self.is_called(root.path)

    def expects_lock(self, root: Root) -> bool:
        """Whether a root is deployed. Without a backend, a module's examples and fixtures are not."""
        if not self.is_root(root):
            return False
        if root.kind != "plain" or root.directory.module.backend:
            return True
        parent = self._top
        for name in storage.relative(root.path, self._top).split("/"):
            # Beside other environments, `test` is one of them.
            if name in _FIXTURES or (name == "test" and self._workspace.directory(parent).names("config")):
                return False
            parent += f"/{name}"
        return not self.is_called(root.path)

    def roots(self, directories: Iterable[str]) -> Iterator[Root]:
        """The roots among some directories. A stack's units are not among them: see `terragrunt_stacks`."""
        wanted = dict.fromkeys(directories)
        yield from (root for root in self.units if root.path in wanted and not root.unit.is_template)
        for path in wanted:
            root = self.root_in(self._workspace.directory(path))
            if root and self.is_root(root):
                yield root

    @property
    def terragrunt_stacks(self) -> list[str]:
        """The directories of the stacks that are run. Each stands for the units that it generates."""
        if not any(path.endswith(STACK_NAME) for path in self._files_of("terragrunt")):
            return []
        _ = self.units
        return self._estate.stacks

    def remote_templates(self, stack: str) -> list[StackBlock]:
        _ = self.units
        return self._estate.remote_blocks(stack)

    def generates(self, path: str) -> bool:
        """Whether a stack generates a unit in a directory, or may, through a remote stack above it."""
        _ = self.units
        return self._estate.generates(path)

    def _runners_of(self, path: str) -> list[Root]:
        """What runs a directory as a root module. One that nothing calls can be run, root or not."""
        if path in self._units_by_module:
            return list(self._units_by_module[path])
        root = Root(self._workspace, path)
        if path in self._stacks_by_module or not self.is_called(path) or self.is_root(root):
            return [root]
        return []

    def is_run(self, root: Root) -> bool:
        """Whether `init` can run there: it is a root, or a module that nothing here calls."""
        if isinstance(root, UnitRoot):
            return root.marker is not None
        return root.kind == "plain" and any(other.kind == "plain" for other in self._runners_of(root.path))

    def directories_under(self, top: str) -> dict[str, set[str]]:
        return {posixpath.dirname(path): set() for path in self._files if storage.is_within(path, top)}

    def runners(self, selection: Mapping[str, set[str]]) -> list[Root]:
        """All that can be run and loads one of the selected directories."""
        found: dict[tuple[str, str], Root] = {}
        reaching = [root for path in selection for root in self.roots_reaching(path)]
        for root in (*reaching, *self.units_reading(selection)):
            has_code = isinstance(root, UnitRoot) or root.directory.names("config")
            if has_code and self.is_run(root):
                found.setdefault((root.runs_in, root.unit_file), root)
        return [found[key] for key in sorted(found)]

    def roots_reaching(self, path: str) -> list[Root]:
        """What runs a directory, itself or through local calls."""
        roots: list[Root] = []
        for found in [path, *sorted(self.call_graph.ancestors([path]) - {path})]:
            roots += self._stacks_by_module.get(found) or self._runners_of(found)
        return list(dict.fromkeys(roots))

    def run_in(self, path: str) -> Iterator[Root]:
        """What runs in a directory that the user names as a root, going by the disk.

        A stack's units come first, and so count in place of their copies on disk, which may be old.
        """
        directory = self._workspace.directory(path)
        is_stack = STACK_NAME in directory.names("terragrunt")
        is_unit = not set(UNIT_NAMES).isdisjoint(directory.names("terragrunt"))
        if directory.names("config") and not is_unit:
            yield Root(self._workspace, path)
        if is_stack or is_unit or STACK_DIRECTORY in path.split("/"):
            for unit, origin in self._estate.run_in(path, is_stack=is_stack):
                yield UnitRoot(self._workspace, unit, origin)

    def tool_of(self, root: Root) -> Tool:
        """The tool that a root is run with. Where it gives no sign, that is the repository's usual one."""
        if root.known_tool:
            return root.known_tool
        if isinstance(root.lock, Lock) or root.tool == "tofu":
            return root.tool
        if isinstance(root, UnitRoot) and root.unit.tool:
            return root.unit.tool
        if root.path not in self._tools:
            self._tools[root.path] = "tofu" if _names_only_opentofus(root) else self.tool_in(root.path)
        return self._tools[root.path]

    def tool_in(self, path: str) -> Tool:
        """The tool that the nearest file of a version manager names, or else the repository's usual one."""
        tree, searched, tool = self._workspace.tree, [], None
        for directory in upwards(path):
            tool = self._nearest_tools.get(directory)
            if tool or not storage.is_within(directory, tree.root or self._top):
                break
            searched.append(directory)
            if len(named := _tools_named_in(tree, directory)) == 1:
                (tool,) = named
                break
        tool = tool or self._usual_tool
        self._nearest_tools.update(dict.fromkeys(searched, tool))
        return tool

    @cached_property
    def _usual_tool(self) -> Tool:
        votes: Counter[Tool] = Counter()
        for path in self._files_of("lock"):
            with suppress(Unreadable):
                content = self._workspace.tree.read(path) or b""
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
                Use(call, directory) for call in self.instances.calls(directory) if is_affected(call, names)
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
            if root.path in selection or root.runs_in in selection or not selected.isdisjoint(unit.included):
                return True
            if unit.copy and unit.copy.block and unit.copy.block.path in selected:
                return True
            return any(call.source and not selected.isdisjoint(call.source.files) for call in unit.calls)

        return list(filter(reads_selected, self.units))


def _names_only_opentofus(root: Root) -> bool:
    """Only a declaration can name OpenTofu's registry, and reading those is quick."""
    declared = (need for module in root.modules for need in module.declared_providers.values())
    if not any(need.provider.host == REGISTRY_OF["tofu"] for need in declared):
        return False
    hosts = {need.provider.host for module in root.modules for need in module.requirements()}
    return hosts.isdisjoint(("", REGISTRY_OF["terraform"]))


def _tools_named_in(tree: FileTree, directory: str) -> set[Tool]:
    names = tree.names(directory)
    named = {tool for name, tool in _VERSION_FILES.items() if name in names}
    if ".tool-versions" in names:
        with suppress(Unreadable):
            listed = tree.read(f"{directory}/.tool-versions") or b""
            named.update(_ASDF_NAMES[name] for name in re.findall(rb"(?m)^(opentofu|terraform)\s", listed))
    return named
