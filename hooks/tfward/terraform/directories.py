"""Directories of configuration, and the local module calls that join them."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial

from tfward import hcl
from tfward.addresses.providers import BUILT_IN
from tfward.addresses.urls import without_file_scheme
from tfward.model import (
    LOCK_NAME,
    Document,
    Lock,
    LockCommand,
    ModuleCall,
    Requirement,
    Span,
    Tool,
    Unreadable,
)
from tfward.repository import filenames
from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.terraform.dialects import kubernetes, stacks, test_files
from tfward.terraform.modules import Module
from tfward.terraform.reader import OutlinedFile, Reader
from tfward.terraform.walks import reachable


def views_of(reader: Reader, path: str, files: list[OutlinedFile], tfvars: list[str]) -> dict[Tool, Module]:
    """What each tool loads. They are one object unless there are `.tofu` files."""
    hidden = {filenames.hidden_by(file.name) for file in files if filenames.is_tofu(file.name)}
    tofu = Module(reader, path, [file for file in files if file.name not in hidden], tfvars)
    if not hidden:
        return {"terraform": tofu, "tofu": tofu}
    terraform = Module(reader, path, [file for file in files if not filenames.is_tofu(file.name)], tfvars)
    return {"terraform": terraform, "tofu": tofu}


def calls_of_both(views: dict[Tool, Module]) -> list[ModuleCall]:
    """The `module` blocks as either tool reads them."""
    tofu, terraform = views["tofu"], views["terraform"]
    if terraform is tofu:
        return tofu.calls
    shared = set(tofu.calls)
    others = [call for call in terraform.calls if call not in shared and not _needs_tofu_files(call, views)]
    return tofu.calls + [call._replace(only_for="terraform") for call in others]


def _needs_tofu_files(call: ModuleCall, views: dict[Tool, Module]) -> bool:
    """Terraform cannot run a call that is only complete with the `.tofu` files, so that is no finding."""
    if call.source is None:
        return True
    tofu, terraform = views["tofu"], views["terraform"]
    only_in_tofu = {("local", name) for name in tofu.local_values.keys() - terraform.local_values.keys()}
    only_in_tofu |= {
        ("var", name) for name in tofu.variable_defaults.keys() - terraform.variable_defaults.keys()
    }
    unknown = [value.span for value in (call.source, call.version) if value and value.state == "dynamic"]
    return any(used.parts[:2] in only_in_tofu for span in unknown for used in hcl.references_in(span))


class Directory:
    def __init__(self, reader: Reader, path: str) -> None:
        self.path = path
        self.reader = reader
        self._names: dict[filenames.Kind | None, list[str]] = {}
        with reader:
            for name in reader.tree.names(path):
                self._names.setdefault(filenames.kind_of(name), []).append(name)

    @property
    def source_path(self) -> str:
        """Where its package, or the repository, has it."""
        return self.path

    def resolve(self, relative_path: str) -> str:
        if not storage.is_absolute(relative_path):
            relative_path = f"{self.path}/{relative_path}"
        return self.reader.tree.resolve(relative_path)

    def names(self, kind: filenames.Kind) -> list[str]:
        return self._names.get(kind, [])

    def files(self, kind: filenames.Kind) -> list[OutlinedFile]:
        outlined = (self.reader.outline(self.path, name) for name in self.names(kind))
        return [file for file in outlined if file]

    @cached_property
    def config_files(self) -> list[OutlinedFile]:
        return self.files("config")

    @cached_property
    def views(self) -> dict[Tool, Module]:
        return views_of(self.reader, self.path, self.config_files, self.names("tfvars"))

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(self.views.values()))

    @cached_property
    def calls(self) -> list[ModuleCall]:
        return calls_of_both(self.views)

    @property
    def has_calls(self) -> bool:
        return any(module.has_calls for module in self.modules) or bool(self.test_calls)

    def calls_in(self, name: str) -> list[ModuleCall]:
        """The modules named by a file that stands alone: a test, a Stack's, Terragrunt's or a manifest."""
        path, kind = f"{self.path}/{name}", filenames.kind_of(name)
        with self.reader:
            if kind == "yaml":
                return kubernetes.calls(self.reader, path)
            if kind == "terragrunt":
                from tfward.terraform.dialects import terragrunt

                return terragrunt.calls(self.reader, path)
            if kind in ("test", "stack") and (file := self.reader.outline(self.path, name)):
                dialect = test_files if kind == "test" else stacks
                return list(dialect.calls(file))
        return []

    @cached_property
    def test_calls(self) -> list[ModuleCall]:
        """Those of the test files here and in `tests/`, which `init` installs too."""
        directories = self, Directory(self.reader, self.resolve("tests"))
        return [
            call for found in directories for name in found.names("test") for call in found.calls_in(name)
        ]

    def calls_affected_by(self, names: set[str]) -> list[ModuleCall]:
        """The calls whose verdict a change to the named files can alter, with each file taken on its own."""
        calls = []
        if any(filenames.kind_of(name) in ("config", "tfvars") for name in names):
            calls += [call for call in self.calls if is_affected(call, names)]
        for name in sorted(names):
            calls += self.calls_in(name)
        return calls

    @cached_property
    def stack_providers(self) -> list[Requirement]:
        found: list[Requirement] = []
        for file in self.files("stack"):
            with self.reader:
                found += stacks.providers(file)
        return [requirement for requirement in found if requirement.provider != BUILT_IN]

    @cached_property
    def providers(self) -> dict[str, Requirement]:
        """The first mention of each provider that either tool needs here, by its short name."""
        found = [requirement for module in self.modules for requirement in module.requirements()]
        return {requirement.provider.short: requirement for requirement in reversed(found)}

    @property
    def lock_path(self) -> str:
        return f"{self.path}/{LOCK_NAME}"

    @cached_property
    def lock(self) -> Lock | Unreadable | None:
        """The lock, or why Terraform would refuse it, or None if there is none."""
        content = None
        with self.reader:
            content = self.reader.tree.read(self.lock_path) if self.names("lock") else None
        if content is None:
            return None
        from tfward.terraform import lockfile

        try:
            document = self.reader.decode(self.lock_path, content)
            providers = lockfile.parse(document)
        except Unreadable as refusal:
            return refusal
        tool = lockfile.written_by(document, providers) or self._tool_by_names
        if self.names("config") and all(map(filenames.is_tofu, self.names("config"))):
            tool = "tofu"
        return Lock(document, providers, tool, self.lock_command(tool))

    def lock_command(self, tool: Tool) -> LockCommand:
        stack, is_generated, _ = self.path.partition(f"/{filenames.STACK_DIRECTORY}/")
        if is_generated:
            return LockCommand("terragrunt stack", stack)
        if any(name in filenames.TERRAGRUNT_NAMES for name in self.names("terragrunt")):
            return LockCommand("terragrunt", self.path)
        if self.names("stack"):
            return LockCommand("terraform stacks", self.path)
        return LockCommand(tool, self.path, any(module.has_calls for module in self.modules))

    @cached_property
    def _tool_by_names(self) -> Tool:
        if ".opentofu-version" in self._names.get(None, ()) or any(
            map(filenames.is_tofu, self.names("config"))
        ):
            return "tofu"
        return "terraform"

    @property
    def tool(self) -> Tool:
        return self.lock.tool if isinstance(self.lock, Lock) else self._tool_by_names

    @property
    def command(self) -> LockCommand:
        return self.lock_command(self.tool)

    @property
    def module(self) -> Module:
        return self.views[self.tool]


class LayeredDirectory(Directory, ABC):
    """A directory as Terragrunt puts it together: a source's files, with a unit's laid over them.

    Each file is read from where it came from, so a finding stands where a comment can suppress it.
    """

    def __init__(self, reader: Reader, path: str) -> None:
        super().__init__(reader, path)
        self.laid_over: set[str] = set()  # the paths of the files that are not a package's
        self.generators: dict[Document, Span] = {}  # the block that writes each generated file

    @abstractmethod
    def beside(self, directory: Directory) -> "LayeredDirectory | None":
        """What a local call to another directory of the source leads to. None if that is not copied along."""

    def generated_by(self, call: ModuleCall) -> ModuleCall:
        """A comment above the `generate` block then counts, as one above an override does."""
        if block := self.generators.get(call.block.document):
            return call._replace(overrides=(*call.overrides, block))
        return call


def is_affected(call: ModuleCall, names: set[str]) -> bool:
    """Whether a change to the named files of its directory can alter a `module` block."""
    if call.block.document.name in names:
        return True
    # What an override file no longer says matters too, and that can concern any call.
    has_override = any(filenames.kind_of(name) == "config" and filenames.is_override(name) for name in names)
    return has_override or any(value and value.indirect for value in (call.source, call.version))


class Workspace:
    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self.reader = Reader(tree)
        # Roots are read once, so few are kept. Any directory that is called may be called again.
        self._recent = lru_cache(maxsize=32)(partial(Directory, self.reader))
        self._called: dict[str, Directory] = {}

    def directory(self, path: str) -> Directory:
        return self._called.get(path) or self._recent(path)

    def shared_directory(self, path: str) -> Directory:
        """A directory that others call, and that is therefore kept."""
        return self._called.setdefault(path, self.directory(path))

    def local_target(self, call: ModuleCall) -> str | None:
        """The directory that a call names by a path."""
        source = call.parsed
        if source is None or not source.is_local or call.dialect not in ("module", "test", "component"):
            return None
        caller = posixpath.dirname(call.block.path)
        if call.dialect == "test":  # a test under tests/ runs in the directory above
            caller = caller.removesuffix("/tests")
        path = without_file_scheme(source.normalized)
        if not storage.is_absolute(path):
            path = f"{caller}/{path}"
        return self.tree.resolve(path)

    def local_children(self, path: str, calls: Iterable[ModuleCall]) -> list[str]:
        sources = {call.parsed.normalized for call in calls if call.parsed and call.parsed.kind == "local"}
        return [self.tree.resolve(f"{path}/{source}") for source in sorted(sources)]

    def local_modules(self, path: str, tool: Tool, *, with_tests: bool = False) -> list[Module]:
        """A module, and all that it reaches through local calls."""
        top = self.directory(path)

        def children(caller: str) -> list[str]:
            if caller != path:
                return self.local_children(caller, self.shared_directory(caller).views[tool].calls)
            return self.local_children(path, top.views[tool].calls + (top.test_calls if with_tests else []))

        below = reachable([path], children)[1:]
        return [directory.views[tool] for directory in (top, *map(self.shared_directory, below))]

    def requirements(self, directory: Directory) -> Iterator[Requirement]:
        """The providers that `init` needs here, as far as the repository shows."""
        for module in self.local_modules(directory.path, directory.tool, with_tests=True):
            yield from module.requirements()

    def var_files(self, path: str) -> list[str]:
        """The files that `-var-file` may name: in a directory, and in those below it that only hold data."""
        found = []
        for file in self.tree.files_under(path):
            owner, name = posixpath.split(file)
            if owner == path and not filenames.is_var_file(name):
                continue
            if name.endswith(filenames.VARIABLE_SUFFIXES) and self.module_above(owner, path) == path:
                found.append(file)
        return found

    def module_above(self, path: str, top: str) -> str:
        """The nearest directory with Terraform or Terragrunt code, from a path up to `top`."""
        while path != top and storage.is_within(path, top):
            names = self.tree.names(path)
            if any(
                filenames.kind_of(name) == "config" or name in filenames.TERRAGRUNT_NAMES for name in names
            ):
                break
            path = posixpath.dirname(path)
        return path

    def all_children(self, path: str) -> list[str]:
        """What a directory and its tests call, for either tool."""
        calls = [call for module in self.directory(path).modules for call in module.calls]
        return self.local_children(path, calls + self.directory(path).test_calls)
