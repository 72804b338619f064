"""A root is where `init` runs: a plain directory, a Terragrunt unit or a Terraform Stack."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tfward import hcl
from tfward.model import LOCK_NAME, Lock, LockCommand, ModuleCall, Requirement, Span, Tool, Unreadable
from tfward.repository.filenames import is_tofu, kind_of
from tfward.system import storage
from tfward.terraform.directories import Directory, LayeredDirectory, Workspace
from tfward.terraform.modules import Module
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.walks import reachable

if TYPE_CHECKING:
    from tfward.terraform.terragrunt.generated import Generated
    from tfward.terraform.terragrunt.stacks import GeneratedUnit
    from tfward.terraform.terragrunt.units import Unit


class Root:
    """A plain directory, taken as a root. `Inventory.is_root` says whether it is one."""

    kind = "plain"
    unit_file = ""  # set for a Terragrunt unit, whose overrides in the policy go by it
    values: Mapping[str, hcl.Lazy] | None = None  # set for one run, whose variables are all known
    known_tool: Tool | None = None  # set where that run shows it

    def __init__(self, workspace: Workspace, path: str) -> None:
        self.workspace = workspace
        self.path = path  # of the directory with its own files

    @property
    def directory(self) -> Directory:
        return self.workspace.directory(self.path)

    @property
    def runs_in(self) -> str:
        return self.path

    @property
    def marker(self) -> Span | None:
        """What suggests that `init` runs here. Only a root loads tfvars files or configures providers."""
        module = self.directory.module
        found = module.backend or module.provider_configuration
        if not found and module.files and self.directory.names("tfvars"):
            document = module.files[0].document
            return Span(document, document.start, document.start)
        return found

    @property
    def tool(self) -> Tool:
        return self.directory.tool

    @property
    def lock_directory(self) -> Directory:
        return self.directory

    @property
    def lock(self) -> Lock | Unreadable | None:
        return self.lock_directory.lock

    @property
    def lock_paths(self) -> list[str]:
        """Where a lock would be used."""
        return [self.lock_directory.lock_path]

    def lock_command(self, tool: Tool) -> LockCommand:
        return self.directory.lock_command(tool)

    @property
    def inputs(self) -> Mapping[str, hcl.Lazy]:
        return {}

    @property
    def given(self) -> Mapping[str, hcl.Lazy]:
        """All that it passes to a source."""
        return {}

    def as_run(self, module: Module) -> list[Module]:
        """Its root module with the variables that it can be run with: alone, and with each `-var-file`."""
        return [module, *(module.with_var_files([path]) for path in self.workspace.var_files(self.path))]

    @property
    def modules(self) -> list[Module]:
        return [self.directory.module]

    def local_modules(self) -> Iterator[Module]:
        """Its root module, and all that this and its tests reach through local calls."""
        yield from self.workspace.local_modules(self.path, self.tool, with_tests=True)

    def requirements(self) -> Iterator[Requirement]:
        """The providers that its lock must have, as far as the repository shows."""
        return self.workspace.requirements(self.directory)

    @property
    def shows_all_requirements(self) -> bool:
        """Whether no remote module, and no file that is missing or broken, could need another provider."""
        modules = list(self.local_modules())
        calls = [call for module in modules for call in module.calls] + self.directory.test_calls
        if any(call.parsed is None or call.parsed.kind != "local" for call in calls):
            return False
        broken = set(map(posixpath.dirname, self.workspace.reader.problems))
        return all(module.files and module.path not in broken for module in modules)

    @property
    def needs_lock(self) -> bool:
        return any(self.requirements())


class StackRoot(Root):
    kind = "stack"
    shows_all_requirements = False  # An embedded stack may be remote.

    @property
    def marker(self) -> Span | None:
        return next((requirement.block for requirement in self.directory.stack_providers), None)

    def requirements(self) -> Iterator[Requirement]:
        """Its own, and those of the local stacks that it embeds. A component is handed its providers."""
        workspace = self.workspace
        for path in reachable(
            [self.path], lambda path: embedded_stacks(workspace, workspace.directory(path))
        ):
            yield from workspace.directory(path).stack_providers


def embedded_stacks(workspace: Workspace, directory: Directory) -> Iterator[str]:
    for name in directory.names("stack"):
        for call in directory.calls_in(name):
            if call.keyword == "stack" and (path := workspace.local_target(call)):
                yield path


class UnitRoot(Root):
    """Its source, with its own files copied over that, and then what Terragrunt generates."""

    kind = "terragrunt"

    def __init__(self, workspace: Workspace, unit: Unit, origin: GeneratedUnit | None = None) -> None:
        super().__init__(workspace, posixpath.dirname(unit.path))
        self.unit = unit
        self.unit_file = unit.path
        self.origin = origin  # set if it was found by following a stack on disk

    @property
    def runs_in(self) -> str:
        return self.unit.directory

    @property
    def sources(self) -> list[ModuleCall]:
        """One for each branch of its source."""
        return self.unit.calls

    @property
    def marker(self) -> Span | None:
        if self.unit.is_template:  # It runs only where a stack copies it.
            return self.unit.copy.block if self.unit.copy else None
        document = self.unit.own_file.document
        own_blocks = (call.block for call in self.unit.calls if call.block.document is document)
        return self.directory.module.backend or next(
            own_blocks, Span(document, document.start, document.start)
        )

    @property
    def tool(self) -> Tool:
        if isinstance(self.lock, Lock):
            return self.lock.tool
        return self.unit.tool or super().tool

    @property
    def lock_directory(self) -> Directory:
        """A template's lock is copied over that of the unit which a stack generates from it."""
        if self.directory.names("lock") and not self.unit.has_remote_template:
            return self.directory
        return self.workspace.directory(self.runs_in)

    @cached_property
    def lock(self) -> Lock | Unreadable | None:
        lock = self.lock_directory.lock
        if isinstance(lock, Lock):
            return lock._replace(command=self.lock_command(lock.tool))
        return lock

    @property
    def lock_paths(self) -> list[str]:
        return [
            *super().lock_paths,
            *(f"{source.directory}/{LOCK_NAME}" for source in self.unit.local_sources),
        ]

    def lock_command(self, tool: Tool) -> LockCommand:
        disabled_by = self.unit.lock_copy_disabled_by
        if self.unit.copy and self.lock_directory.path != self.path:
            return LockCommand("terragrunt stack", self.unit.copy.stack, disabled_by=disabled_by)
        return LockCommand("terragrunt", self.path, disabled_by=disabled_by)

    @property
    def inputs(self) -> Mapping[str, hcl.Lazy]:
        return {name: found.value for name, found in self.unit.inputs.items()}

    @cached_property
    def given(self) -> Mapping[str, hcl.Lazy]:
        values, reader = dict(self.inputs), self.workspace.reader
        loaded = [f"{self.path}/{name}" for name in self.directory.names("tfvars")]
        for path in (*loaded, *self.workspace.var_files(self.path)):
            if file := reader.outline(*posixpath.split(path)):
                with reader:
                    values.update(hcl.lazy_members(file.body.attributes().items(), None))
        return values

    def as_run(self, module: Module) -> list[Module]:
        copied = [f"{self.path}/{name}" for name in self.directory.names("tfvars")]
        return super().as_run(module.called_with(self.inputs, is_root=True).with_var_files(copied))

    @cached_property
    def generated_code(self) -> list[Generated]:
        """What is generated under a name that Terraform loads, or under an unknown one."""
        return [found for found in self.unit.generated if not found.name or _is_loaded(found.name)]

    @cached_property
    def modules(self) -> list[Module]:
        """The root module, once for each branch of the source that is in the repository."""
        return [self.module_from(source) for source in self._sources or [self.directory]]

    def module_from(self, source: Directory) -> Module:
        return self._module_of(self.over(source))

    def over(self, source: Directory) -> UnitDirectory:
        """Its root module, on a source that is in the repository or in a package."""
        return UnitDirectory(self, source, ".", [found for found in self.generated_code if found.is_certain])

    def files_at(self, place: str) -> list[OutlinedFile]:
        """The code that it copies over its source, in a directory that counts from the working one."""
        if place.startswith(".."):
            return []
        return self.workspace.directory(storage.normalized(f"{self.path}/{place}")).config_files

    def _module_of(self, directory: UnitDirectory) -> Module:
        has_tofu_files = any(is_tofu(file.name) for file in directory.config_files)
        return directory.views["tofu" if has_tofu_files and not self.lock else self.tool]

    @cached_property
    def own_names(self) -> set[str]:
        """The paths in its working directory at which Terragrunt puts the unit's own files."""
        copied = {storage.relative(path, self.path) for path in self.workspace.tree.files_under(self.path)}
        generated = {found.name for found in self.unit.generated if found.name and not found.may_skip}
        return {name for name in copied if "/." not in f"/{name}"} | generated

    def generated_modules(self) -> Iterator[tuple[Generated, Module]]:
        """Each generated file that can be read, with the root module that it is part of."""
        for found in self.generated_code:
            if found.body and found.is_certain:
                yield from ((found, module) for module in self.modules)
            elif found.body:
                yield found, self._module_of(UnitDirectory(self, self.directory, ".", [found]))

    @cached_property
    def _is_partly_unseen(self) -> bool:
        """Whether a file that is not in the repository could rename a provider or name a pre-release."""
        unit = self.unit
        seen = [source for source in unit.local_sources if self.workspace.tree.exists(source.directory)]
        if len(seen) < len(unit.calls) or unit.unresolved_includes or unit.has_remote_template:
            return True
        return any(found.reason or not found.is_certain for found in self.generated_code)

    def local_modules(self) -> Iterator[Module]:
        for module in self.modules:
            yield module
            yield from self._children(module)

    @property
    def shows_all_requirements(self) -> bool:
        has_tests = any(self.workspace.directory(module.path).test_calls for module in self.modules)
        return not self._is_partly_unseen and not has_tests and super().shows_all_requirements

    def requirements(self) -> Iterator[Requirement]:
        for module in self.modules:
            yield from filter(self._is_certain, self.own_requirements(module))
            for child in self._children(module):
                yield from filter(self._is_certain, child.requirements())

    def own_requirements(self, module: Module) -> Iterator[Requirement]:
        """Without the providers that are only implied, where an unseen file may give them another source."""
        declared = {requirement.provider for requirement in module.declared_providers.values()}
        for requirement in module.requirements():
            if requirement.provider in declared or not self._is_partly_unseen:
                yield requirement

    def _is_certain(self, requirement: Requirement) -> bool:
        locked = self.lock.entry_for(requirement.provider) if isinstance(self.lock, Lock) else None
        return not (locked and "-" in locked.version and self._is_partly_unseen)

    def _children(self, module: Module) -> Iterator[Module]:
        for path in self.child_directories(module):
            yield from self.workspace.local_modules(path, self.tool)

    def child_directories(self, module: Module) -> list[str]:
        """A local call can lead into the source, or into a directory of the unit's that is copied there."""
        calls = module.calls
        in_unit = self.workspace.local_children(self.path, filter(_stays_inside, calls))
        return list(dict.fromkeys([*self.workspace.local_children(module.path, calls), *in_unit]))

    @property
    def _sources(self) -> list[Directory]:
        return [self.workspace.shared_directory(source.directory) for source in self.unit.local_sources]

    @property
    def source_locks(self) -> list[Lock]:
        """Terragrunt copies a lock along with the source, and uses it if the unit has none."""
        return [source.lock for source in self._sources if isinstance(source.lock, Lock)]

    def added_requirements(self) -> list[Requirement]:
        """Those that no local source has by itself. The others are judged at the source's lock."""
        of_sources = {
            (need.provider, need.constraint)
            for source in self._sources
            for need in self.workspace.requirements(source)
        }
        return [need for need in self.requirements() if (need.provider, need.constraint) not in of_sources]

    @property
    def needs_lock(self) -> bool:
        if self._sources and all(source.names("lock") for source in self._sources):
            added = self.added_requirements()
            return not all(lock.entry_for(need.provider) for lock in self.source_locks for need in added)
        return any(any(module.requirements()) for module in self.modules) or super().needs_lock


class UnitDirectory(LayeredDirectory):
    """A directory of a unit's source, with the files that the unit copies or generates there."""

    def __init__(self, root: UnitRoot, source: Directory, place: str, generated: list[Generated]) -> None:
        """`place` counts from the working directory."""
        super().__init__(source.reader, source.path)
        self._root = root
        self._place = place
        files = {file.name: file for file in source.config_files}
        from_source = set(files)
        for file in root.files_at(place):
            if file.document.path != f"{source.path}/{file.name}":  # A vendored copy can lie in the unit.
                files[file.name] = file
                self.laid_over.add(file.document.path)
        for found in generated:
            if found.may_skip and found.name in from_source:
                continue
            files.pop(found.name, None)
            if found.document and found.body:
                files[found.name] = OutlinedFile(found.name, found.document, found.body)
                self.generators[found.document] = found.block
                self.laid_over.add(found.document.path)
        self._files = [files[name] for name in sorted(files)]

    @cached_property
    def config_files(self) -> list[OutlinedFile]:
        return self._files

    def beside(self, directory: Directory) -> UnitDirectory:
        place = posixpath.normpath(f"{self._place}/{storage.relative(directory.path, self.path)}")
        return UnitDirectory(self._root, directory, place, [])


def _is_loaded(name: str) -> bool:
    return "/" not in name and kind_of(name) == "config"


def _stays_inside(call: ModuleCall) -> bool:
    return call.parsed is not None and call.parsed.normalized.startswith("./")
