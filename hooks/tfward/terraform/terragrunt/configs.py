"""One Terragrunt file as values: its locals, its includes, and what it shows to other files."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from tfward import hcl
from tfward.hcl.branching import across, attempt
from tfward.hcl.deferred import Deferred, current_subject, note_assumption
from tfward.hcl.values import Dynamic, Function, Invalid, Lazy, as_map, as_text, known, unknown
from tfward.model import SET_BY_CONSUMER
from tfward.terraform.data_files import absolute
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.terragrunt.files import VALUES_NAME, Files


class Site(NamedTuple):
    """Where a configuration is evaluated. Its paths count from here, also in the files that it includes."""

    directory: str
    values: Lazy | None = None  # what a stack passes to it
    is_read: bool = False  # by read_terragrunt_config, on behalf of some unit
    autoinclude: Config | None = None  # what a stack merges into it


class Include(NamedTuple):
    label: str
    block: hcl.Block
    config: Lazy  # gives a Config
    strategy: Lazy


class Configs:
    """Makes each Config once, so that what it has worked out is shared."""

    def __init__(self, files: Files, function_for: Callable[[Config, str], Function | None]) -> None:
        self.files = files
        self.function_for = function_for
        self._made: dict[tuple[str, Site | None, bool], Config] = {}

    def at(self, path: str, site: Site | None, *, is_included: bool = False) -> Config:
        file = self.files.load(path)
        key = path, site, is_included
        if key not in self._made:
            self._made[key] = Config(self, file, path, site, is_included=is_included)
        return self._made[key]


class Config:
    def __init__(
        self, configs: Configs, file: OutlinedFile, path: str, site: Site | None, *, is_included: bool = False
    ) -> None:
        """With no site, it is evaluated for whichever unit is the current subject."""
        self.configs = configs
        self.file = file
        self.body = file.body
        self.directory = posixpath.dirname(path)
        self.is_included = is_included
        self.fixed_site = site
        names: dict[str, Lazy] = {
            "local": lambda: self._locals,
            "include": self._exposed,
            "feature": self._features,
            "values": self._values,
        }
        self.scope = hcl.Scope(names, self._function)

    @property
    def site(self) -> Site:
        return self.fixed_site or current_site()

    def _function(self, name: str) -> Function | None:
        return self.configs.function_for(self, name)

    def autoinclude_in(self, block: hcl.Block) -> Config | None:
        """The `autoinclude` of a `unit` or `stack` block. Its expressions are those of the stack's file."""
        for found in block.body.blocks("autoinclude"):
            path = f"{self.directory}/{self.file.name}"
            config = Config(self.configs, self.file._replace(body=found.body), path, self.fixed_site)
            config.scope = self.scope
            return config
        return None

    def attribute(self, body: hcl.Body, name: str, default: object = None) -> Lazy:
        span = body.get(name)
        return hcl.lazy(span, self.scope) if span else known(default)

    def as_object(self, body: hcl.Body) -> dict[str, Lazy]:
        return hcl.lazy_members(body.attributes().items(), self.scope)

    @cached_property
    def _locals(self) -> dict[str, Lazy]:
        found: dict[str, Lazy] = {}
        for block in self.body.blocks("locals"):
            found.update(self.as_object(block.body))
        return found

    def _values(self) -> object:
        site = self.site
        if site.values:
            return site.values()
        try:
            file = self.configs.files.load(f"{site.directory}/{VALUES_NAME}")
        except Invalid:
            raise Dynamic(SET_BY_CONSUMER) from None
        return hcl.lazy_members(file.body.attributes().items(), None)

    def _features(self) -> dict[str, Lazy]:
        found: dict[str, Lazy] = {}
        for config in self.layers():
            for block in config.body.blocks("feature", 1):
                value = partial(_flag, block.labels[0], config.attribute(block.body, "default"))
                found[block.labels[0]] = known({"value": value})
        return found

    @cached_property
    def includes(self) -> list[Include]:
        return [
            Include(
                "".join(block.labels),
                block,
                Deferred(partial(self._included, self.attribute(block.body, "path")), is_kept=True),
                self.attribute(block.body, "merge_strategy", "shallow"),
            )
            for block in self._include_blocks()
        ]

    def _include_blocks(self) -> list[hcl.Block]:
        blocks = self.body.blocks("include", None)
        if self.file.document.is_json and not any(block.body.get("path") for block in blocks):
            return self.body.blocks("include", 1)
        return blocks

    def _included(self, path: Lazy) -> Config:
        target = absolute(as_text(path()), self.site.directory)
        return self.configs.at(target, self.fixed_site, is_included=True)

    def _exposed(self) -> dict[str, Lazy]:
        exposed: dict[str, Lazy] = {}
        for include in self.includes:
            if include.label:
                exposed[include.label] = partial(_exports_of, include)
            else:
                exposed.update(as_map(_exports_of(include)))
        return exposed

    def merged_includes(self) -> list[tuple[Config, str]]:
        """The included files that are merged into this one, each with its strategy. Later ones win."""
        merged = []
        # Terragrunt allows only one level of includes.
        for include in [] if self.is_included else self.includes:
            config, strategy = attempt(include.config), attempt(partial(_text_of, include.strategy))
            if isinstance(config, Config) and strategy != "no_merge":
                merged.append((config, str(strategy)))
        return merged

    def layers(self) -> list[Config]:
        return [*(config for config, _ in self.merged_includes()), self]

    @cached_property
    def exports(self) -> dict[str, Lazy]:
        """What `read_terragrunt_config` and an exposed include give."""
        blocks = ("dependency", "dependencies", "feature", "unit", "stack")
        exports = {name: unknown(f"it depends on the {name} blocks of another file") for name in blocks}
        exports.update(self.as_object(self.body))
        exports["locals"] = lambda: self._locals
        exports["inputs"] = Deferred(self.merged_inputs, is_kept=True)
        exports["generate"] = Deferred(self.merged_generate, is_kept=True)
        exports["terraform"] = Deferred(self._merged_terraform, is_kept=True)
        exports["remote_state"] = Deferred(self._required_remote_state, is_kept=True)
        return exports

    @cached_property
    def inputs(self) -> Lazy:
        return self.attribute(self.body, "inputs")

    def merged_inputs(self) -> object:
        merged = self.inputs()
        for config, strategy in reversed(self.merged_includes()):
            merge = deep_merge if strategy == "deep" else _shallow_merge
            merged = merge(config.inputs(), merged)
        return merged

    @cached_property
    def generate(self) -> Lazy:
        """Its own `generate` blocks by label, whether they are written as blocks or as one attribute."""
        if not self.file.document.is_json and self.body.get("generate"):
            return self.attribute(self.body, "generate")
        blocks = self.body.blocks("generate", 1)
        return known(
            {
                block.labels[0]: Deferred(partial(self.as_object, block.body), block.header, is_kept=True)
                for block in blocks
            }
        )

    def merged_generate(self) -> dict[str, Lazy]:
        merged: dict[str, Lazy] = {}
        for config in self.layers():
            merged.update(as_map(config.generate() or {}))
        return merged

    @cached_property
    def remote_state(self) -> Deferred | None:
        for block in self.body.blocks("remote_state"):
            return Deferred(partial(self.as_object, block.body), block.header, is_kept=True)
        if attribute := self.body.attributes().get("remote_state"):
            return Deferred(hcl.lazy(attribute.value, self.scope), attribute.name, is_kept=True)
        return None

    def merged_remote_state(self) -> Deferred | None:
        """It is replaced whole, with either strategy."""
        return next(filter(None, (config.remote_state for config in reversed(self.layers()))), None)

    def _required_remote_state(self) -> object:
        state = self.merged_remote_state()
        if state is None:
            raise Invalid("it uses the remote_state of a file that has none")
        return state()

    def _merged_terraform(self) -> dict[str, Lazy]:
        blocks = [(config, block) for config in self.layers() for block in config.body.blocks("terraform")]
        if not blocks:
            raise Invalid("it uses the terraform block of a file that has none")
        merged = {"source": known(None)}
        for config, block in blocks:
            merged.update(config.as_object(block.body))
        return merged


def current_site() -> Site:
    site = current_subject()
    assert isinstance(site, Site), "Terragrunt code is evaluated only for a site"
    return site


def _text_of(value: Lazy) -> str:
    return as_text(value())


def _flag(name: str, default: Lazy) -> object:
    note_assumption(f"it depends on the feature flag {name}")
    return default()


def _exports_of(include: Include) -> object:
    config = include.config()
    assert isinstance(config, Config)
    return config.exports


def _shallow_merge(parent: object, child: object) -> object:
    return across([parent, child], lambda maps: as_map(maps[0] or {}) | as_map(maps[1] or {}))


def deep_merge(parent: object, child: object) -> object:
    if isinstance(parent, list) and isinstance(child, list):
        return parent + child
    if not isinstance(parent, dict) or not isinstance(child, dict):
        return parent if child is None else child
    merged = parent | child
    for name in parent.keys() & child.keys():
        key = getattr(child[name], "key", None)
        merged[name] = Deferred(partial(_merged_member, parent[name], child[name]), key)
    return merged


def _merged_member(parent: Lazy, child: Lazy) -> object:
    value = child()
    if value is not None and not isinstance(value, list | dict):
        return value
    return deep_merge(parent(), value)
