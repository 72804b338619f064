"""Directories of configuration, and the local module calls that join them."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial

from tfward import hcl
from tfward.model import LOCK_NAME, Lock, ModuleCall, Requirement, Tool, Unreadable
from tfward.repository import filenames
from tfward.repository.trees import FileTree
from tfward.terraform.modules import Module, module_call
from tfward.terraform.reader import Reader


class Directory:
    def __init__(self, reader: Reader, path: str) -> None:
        self.path = path
        self._reader = reader
        self._names: dict[filenames.Kind | None, list[str]] = {}
        with reader:
            for name in reader.tree.names(path):
                self._names.setdefault(filenames.kind_of(name), []).append(name)

    def names(self, kind: filenames.Kind) -> list[str]:
        return self._names.get(kind, [])

    @cached_property
    def views(self) -> dict[Tool, Module]:
        """What each tool loads. They are one object unless there are `.tofu` files."""
        outlined = (self._reader.outline(self.path, name) for name in self.names("config"))
        files = [file for file in outlined if file]
        hidden = {filenames.hidden_by(name) for name in self.names("config") if filenames.is_tofu(name)}
        tofu = terraform = Module(
            self._reader, self.path, [f for f in files if f.name not in hidden], self.names("tfvars")
        )
        if hidden:
            visible = [file for file in files if not filenames.is_tofu(file.name)]
            terraform = Module(self._reader, self.path, visible, self.names("tfvars"))
        return {"terraform": terraform, "tofu": tofu}

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(self.views.values()))

    @cached_property
    def calls(self) -> list[ModuleCall]:
        """The `module` blocks as either tool reads them."""
        calls = self.views["tofu"].calls
        if len(self.modules) == 1:
            return calls
        # Terraform cannot run a call that is only complete with the .tofu files, so that is no finding.
        known = set(calls)
        hidden = [call for call in self.views["terraform"].calls if call not in known and _is_complete(call)]
        return calls + [call._replace(only_for="terraform") for call in hidden]

    def calls_in(self, name: str) -> list[ModuleCall]:
        """The modules named by a file that stands alone: a test, a Terragrunt file or a manifest."""
        path = f"{self.path}/{name}"
        with self._reader:
            match filenames.kind_of(name):
                case "yaml":
                    from tfward.terraform.dialects import kubernetes

                    return kubernetes.calls(self._reader, path)
                case "terragrunt":
                    from tfward.terraform.dialects import terragrunt

                    return terragrunt.calls(self._reader, path)
                case "test" if file := self._reader.outline(self.path, name):
                    return [
                        module_call("test", "run", run.labels[0], [block], hcl.Scope({}))._replace(
                            overrides=(run.header,)
                        )
                        for run in file.body.blocks("run", 1)
                        for block in run.body.blocks("module")
                    ]
        return []

    def calls_affected_by(self, names: set[str]) -> list[ModuleCall]:
        """The calls whose verdict a change to the named files can alter."""
        calls = []
        configuration = {name for name in names if filenames.kind_of(name) in ("config", "tfvars")}
        if configuration:
            # What an override file no longer says matters too, and that can concern any call.
            is_all = any(map(filenames.is_override, configuration))
            for call in self.calls:
                is_indirect = any(value and value.indirect for value in (call.source, call.version))
                if is_all or is_indirect or call.block.path.rpartition("/")[2] in names:
                    calls.append(call)
        for name in sorted(names - configuration):
            calls += self.calls_in(name)
        return calls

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
        with self._reader:
            content = self._reader.tree.read(self.lock_path) if self.names("lock") else None
        if content is None:
            return None
        from tfward.terraform import lockfile

        try:
            document = self._reader.decode(self.lock_path, content)
            providers = lockfile.parse(document)
        except Unreadable as refusal:
            return refusal
        tool = lockfile.written_by(document, providers) or self._tool_by_names
        if self.names("config") and all(map(filenames.is_tofu, self.names("config"))):
            tool = "tofu"
        return Lock(document, providers, tool, "terragrunt" if self.is_terragrunt else tool)

    @property
    def is_terragrunt(self) -> bool:
        return any(name in filenames.TERRAGRUNT_NAMES for name in self.names("terragrunt"))

    @property
    def _tool_by_names(self) -> Tool:
        has_version_file = ".opentofu-version" in self._names.get(None, ())
        return (
            "tofu" if has_version_file or any(map(filenames.is_tofu, self.names("config"))) else "terraform"
        )

    @property
    def tool(self) -> Tool:
        return self.lock.tool if isinstance(self.lock, Lock) else self._tool_by_names

    @property
    def command(self) -> str:
        return "terragrunt" if self.is_terragrunt else self.tool

    @property
    def module(self) -> Module:
        return self.views[self.tool]


def _is_complete(call: ModuleCall) -> bool:
    return call.parsed is not None and not (call.version and call.version.state == "dynamic")


class Workspace:
    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self.reader = Reader(tree)
        # Roots are read once, so few are kept. Any directory that is called may be called again.
        self._recent = lru_cache(maxsize=256)(partial(Directory, self.reader))
        self._called: dict[str, Directory] = {}

    def directory(self, path: str) -> Directory:
        return self._called.get(path) or self._recent(path)

    def local_target(self, call: ModuleCall) -> str | None:
        """The directory that a call names by a path."""
        source = call.parsed
        if source is None or not source.is_local or call.dialect not in ("module", "test"):
            return None
        caller = posixpath.dirname(call.block.path)
        if call.dialect == "test":  # a test under tests/ runs in the directory above
            caller = caller.removesuffix("/tests")
        return self.tree.resolve(posixpath.join(caller, source.normalized.removeprefix("file://")))

    def local_children(self, path: str, calls: Iterable[ModuleCall]) -> list[str]:
        sources = {call.parsed.normalized for call in calls if call.parsed and call.parsed.kind == "local"}
        return [self.tree.resolve(f"{path}/{source}") for source in sorted(sources)]

    def local_modules(self, path: str, tool: Tool, *, with_tests: bool = False) -> Iterator[Module]:
        """A module, and all that it reaches through local calls."""
        seen = {path}
        pending = [path]
        while pending:
            current = pending.pop()
            module = self.directory(current).views[tool]
            yield module
            calls = module.calls + (self.test_calls(path) if with_tests and current == path else [])
            children = [child for child in self.local_children(current, calls) if child not in seen]
            self._called |= {child: self.directory(child) for child in children}
            seen.update(children)
            pending += children

    def test_calls(self, path: str) -> list[ModuleCall]:
        directories = self.directory(path), self.directory(self.tree.resolve(f"{path}/tests"))
        return [
            call for found in directories for name in found.names("test") for call in found.calls_in(name)
        ]

    def requirements(self, directory: Directory) -> Iterator[Requirement]:
        """The providers that `init` needs here, as far as the repository shows."""
        for module in self.local_modules(directory.path, directory.tool, with_tests=True):
            yield from module.requirements()

    def all_children(self, path: str) -> list[str]:
        """What a directory and its tests call, for either tool."""
        calls = [call for module in self.directory(path).modules for call in module.calls]
        return self.local_children(path, calls + self.test_calls(path))
