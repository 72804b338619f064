"""One unit: its own file, merged with those that it includes."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import NamedTuple

from tfward import hcl
from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import without_file_scheme
from tfward.hcl.deferred import Context, Deferred, within
from tfward.hcl.values import Choice, Dynamic, Lazy, as_bool, as_list, as_map, as_text
from tfward.model import ModuleCall, Span, Tool, Value
from tfward.terraform.data_files import absolute
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.terragrunt.configs import Config, Site, deep_merge
from tfward.terraform.terragrunt.files import AUTOINCLUDE_NAME
from tfward.terraform.terragrunt.generated import Generated, Generator, backend_settings
from tfward.terraform.terragrunt.hooks import Hook, hooks_in
from tfward.terraform.terragrunt.inputs import Input, inputs_in
from tfward.terraform.terragrunt.sources import calls_of
from tfward.terraform.terragrunt.stacks import StackMember


class LocalSource(NamedTuple):
    package: str  # the directory that Terragrunt copies
    subdir: str  # the module's place in it
    directory: str  # the two together


class _Includes(NamedTuple):
    merged: list[tuple[Config, str]]
    paths: list[str]
    unresolved: list[Value]


class Unit:
    """Each property is worked out on first use. A broken block gives nothing, and the reader records it."""

    def __init__(
        self,
        config: Config,
        site: Site,
        generator: Generator,
        copy: StackMember | None,
        *,
        awaits_values: bool,
    ) -> None:
        self.directory = site.directory  # where it runs; for a stack's unit, this is not in the repository
        self.path = config.file.document.path
        self.copy = copy  # set if a stack generates it
        self.is_template = awaits_values or copy is not None
        self._config = config
        self._site = site
        self._generator = generator
        self._files = config.configs.files

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        # The context is dropped afterwards, so that a unit keeps only its results.
        with self._files.reader, within(Context(self._site)):
            yield

    @cached_property
    def _includes(self) -> _Includes:
        found = _Includes([], [], [])
        with self._evaluating():
            for include in self._config.includes:
                try:
                    config = include.config()
                except Dynamic as problem:
                    span = include.block.body.get("path") or include.block.header
                    found.unresolved.append(Value(span, "dynamic", reason=problem.reason))
                    continue
                assert isinstance(config, Config)
                found.paths.append(config.file.document.path)
            with suppress(Dynamic):
                found.merged.extend(self._config.merged_includes())
        return found

    @property
    def included(self) -> list[str]:
        return self._includes.paths

    @property
    def unresolved_includes(self) -> list[Value]:
        """The `path` of each include that is unknown or missing. Such a file could set anything."""
        return self._includes.unresolved

    @property
    def _layers(self) -> list[Config]:
        """The files that are merged, with the one that wins first."""
        return [config for config, _ in self._layers_with_strategies]

    @cached_property
    def _layers_with_strategies(self) -> list[tuple[Config, str]]:
        layers = [(self._config, ""), *reversed(self._includes.merged)]
        autoinclude = self._site.autoinclude
        if autoinclude is None and self._files.data.exists(f"{self.directory}/{AUTOINCLUDE_NAME}"):
            with suppress(Dynamic):  # the reader has recorded why
                autoinclude = self._config.configs.at(f"{self.directory}/{AUTOINCLUDE_NAME}", None)
        if autoinclude and autoinclude is not self._config:
            layers.insert(0, (autoinclude, ""))
        return layers

    @property
    def own_file(self) -> OutlinedFile:
        return self._config.file

    @property
    def has_remote_template(self) -> bool:
        """Whether all that the repository shows of it is a stack's `autoinclude` block."""
        return self._config is self._site.autoinclude

    @property
    def files(self) -> list[OutlinedFile]:
        return [config.file for config in self._layers]

    @cached_property
    def calls(self) -> list[ModuleCall]:
        with self._evaluating():
            for config in self._layers:
                blocks = config.body.blocks("terraform")
                read = partial(calls_of, "terraform", scope=config.scope, is_run=not self.is_template)
                if calls := [call for block in blocks for call in read(block)]:
                    return calls
        return []

    @property
    def has_source(self) -> bool:
        return bool(self.calls)

    @cached_property
    def local_sources(self) -> list[LocalSource]:
        return [self.local_source_of(call) for call in self.calls if self.is_local(call)]

    @staticmethod
    def is_local(call: ModuleCall) -> bool:
        """Whether a source is a path that can be worked out."""
        return bool(call.parsed and call.parsed.is_local and call.source and not call.source.reason)

    def local_source_of(self, call: ModuleCall) -> LocalSource:
        assert call.parsed is not None
        location, _, _ = without_file_scheme(call.parsed.written).partition("?")
        package, subdir = split_subdir(location)
        package = self._resolve(package)
        return LocalSource(package, subdir, self._resolve(f"{package}/{subdir}"))

    def _resolve(self, path: str) -> str:
        return self._files.reader.tree.resolve(self._files.original(absolute(path, self.directory)))

    @cached_property
    def _remote_state(self) -> Deferred | None:
        with self._files.reader:
            return next(filter(None, (config.remote_state for config in self._layers)), None)
        return None

    @cached_property
    def generated(self) -> list[Generated]:
        found: list[Generated] = []
        with self._evaluating():
            for settings, block in self._generate_blocks():
                found += self._generator.from_block(settings, block, self._has_file)
        return found

    def _generate_blocks(self) -> list[tuple[Lazy, Span]]:
        blocks: dict[object, tuple[Lazy, Span]] = {}
        for config in reversed(self._layers):
            attribute = config.body.get("generate") or Span(config.file.document)
            try:
                for label, settings in as_map(config.generate() or {}).items():
                    blocks[label] = settings, getattr(settings, "key", None) or attribute
            except Dynamic:
                blocks[config] = config.generate, attribute  # it fails again, and is marked as unknown
        found = list(blocks.values())
        if self._remote_state and self._remote_state.key:
            found.append((partial(backend_settings, self._remote_state), self._remote_state.key))
        return found

    def _has_file(self, name: str) -> bool:
        directories = [self.directory, *(source.directory for source in self.local_sources)]
        return any(self._files.data.exists(absolute(name, directory)) for directory in directories)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """Those whose names can be worked out."""
        merged: dict[str, Input] = {}
        with self._evaluating():
            for config, strategy in self._layers_with_strategies:
                for name, found in inputs_in(config.body.get("inputs"), config).items():
                    if name not in merged:
                        merged[name] = found
                    elif strategy == "deep":
                        both = as_map(deep_merge({name: found.value}, {name: merged[name].value}))
                        merged[name] = merged[name]._replace(value=both[name])
        return {name: Input(key, self._for_this_unit(value)) for name, (key, value) in merged.items()}

    def input_code(self, name: str) -> Span | None:
        """The expression that gives an input, in whichever file it is written."""
        with self._evaluating():
            for config in self._layers:
                code = config.body.get("inputs")
                if found := inputs_in(code, config).get(name):
                    return getattr(found.value, "code", None) or code
        return None

    def _for_this_unit(self, lazy: Lazy) -> Lazy:
        def force() -> object:
            with within(Context(self._site)):
                value = Deferred(lazy)()
            if isinstance(value, Choice):
                raise value.problem
            if isinstance(value, dict):
                return {name: self._for_this_unit(member) for name, member in value.items()}
            if isinstance(value, list):
                return [self._for_this_unit(item) for item in value]
            return value

        return force

    @cached_property
    def dependencies(self) -> dict[str, str]:
        """The directory of each `dependency` block whose path is known."""
        found = {}
        with self._evaluating():
            for config in reversed(self._layers):
                for block in config.body.blocks("dependency", 1):
                    with suppress(Dynamic):
                        path = absolute(
                            as_text(config.attribute(block.body, "config_path")()), self.directory
                        )
                        found[block.labels[0]] = self._unit_directory(path)
        return found

    def _unit_directory(self, path: str) -> str:
        if path.endswith((".hcl", ".hcl.json")):
            path = posixpath.dirname(path)
        return self._files.reader.tree.resolve(path)

    @cached_property
    def tool(self) -> Tool | None:
        """The tool that `terraform_binary` names, if it is set."""
        program = self.setting("terraform_binary")
        return tool_named(program.text) if program else None

    def setting(self, name: str) -> Value | None:
        """A top-level string attribute, if it is set."""
        with self._evaluating():
            for config in self._layers:
                if span := config.body.get(name):
                    return hcl.read_value(span, config.scope)
        return None

    @cached_property
    def lock_copy_disabled_by(self) -> Span | None:
        """The `copy_terraform_lock_file = false` with which Terragrunt leaves a new lock in its cache."""
        with self._evaluating(), suppress(Dynamic):
            for config in self._layers:
                for block in config.body.blocks("terraform"):
                    if setting := block.body.get("copy_terraform_lock_file"):
                        return None if as_bool(hcl.lazy(setting, config.scope)()) else setting
        return None

    @cached_property
    def hooks(self) -> list[Hook]:
        with self._evaluating():
            return hooks_in(reversed(self._layers))
        return []

    @cached_property
    def exclude_from_copy(self) -> list[str]:
        """The patterns that can be worked out."""
        patterns: list[str] = []
        with self._evaluating():
            for config in self._layers:
                for block in config.body.blocks("terraform"):
                    with suppress(Dynamic):
                        listed = config.attribute(block.body, "exclude_from_copy", [])()
                        patterns += (as_text(item()) for item in as_list(listed))
        return patterns


def tool_named(program: str) -> Tool | None:
    name = posixpath.basename(program)
    if "tofu" in name:
        return "tofu"
    return "terraform" if "terraform" in name else None
