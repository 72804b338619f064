"""One directory's configuration as one tool loads it: files in order, overrides merged."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from tfward import hcl, limits
from tfward.addresses.modules import parse_source
from tfward.addresses.providers import BUILT_IN, implied_provider, parse_provider
from tfward.hcl.type_constraints import typed
from tfward.hcl.values import Function, Watched, unknown
from tfward.model import Dialect, ModuleCall, Provider, Requirement, Span, Unreadable, Value
from tfward.repository.filenames import is_override
from tfward.terraform.data_files import DataFiles
from tfward.terraform.reader import OutlinedFile, Reader

_LONGEST_PIN = 2 * limits.VALUE_CHARS  # a baseline tells pins apart by no more than this
_USERS_OF_PROVIDERS = ("resource", "data", "ephemeral", "action")


class _Definition:
    def __init__(self, code: Span) -> None:
        self.code = code
        self.text = hcl.normalized(code)
        self.uses: list[_Definition] | None = None  # those that it names, once they are looked up


class Definitions:
    def __init__(self, local_values: Mapping[str, Span], defaults: Mapping[str, Span | None]) -> None:
        self._values: dict[str | None, Mapping[str, Span | None]] = {"local": local_values, "var": defaults}
        self._known: dict[Span, _Definition] = {}
        self._chains: dict[tuple[_Definition, int], str] = {}

    def text(self, code: Span, longest: int = sys.maxsize) -> str:
        """The code, then each definition that it reaches, nearest first, without comments and layout."""
        first = _Definition(code)
        if (chain := self._chain_text(first, longest)) is not None:
            return chain
        texts, length = [], 0
        for definition in self._reached([first]):
            texts.append(definition.text[:longest])
            length += len(definition.text) + 1
            if length > longest:
                break
        return "\n".join(texts)[:longest]

    def any_mentions(self, word: str, codes: Iterable[Span]) -> bool:
        return any(word in definition.text for definition in self._reached(list(map(_Definition, codes))))

    def _reached(self, starts: list[_Definition]) -> Iterator[_Definition]:
        reached, seen = list(starts), set()
        for definition in reached:
            yield definition
            for used in self._uses(definition):
                if used not in seen:
                    seen.add(used)
                    reached.append(used)

    def _chain_text(self, first: _Definition, longest: int) -> str | None:
        """Calls along one chain of locals share its end. None if the definitions fork or form a cycle."""
        links, last = {first: None}, first
        while (last, longest) not in self._chains and self._uses(last):
            last, *others = self._uses(last)
            if others or last in links:
                return None
            links[last] = None
        text = self._chains.get((last, longest), last.text[:longest])
        del links[last]
        for link in reversed(links):
            text = f"{link.text}\n{text}"[:longest]
            if link is not first:
                self._chains[link, longest] = text
        return text

    def _uses(self, definition: _Definition) -> list[_Definition]:
        if definition.uses is None:
            definition.uses = self._used_by(definition.code)
        return definition.uses

    def _used_by(self, code: Span) -> list[_Definition]:
        uses = []
        for reference in hcl.references_in(code):
            root, *keys = reference.parts
            if root in self._values and keys and (value := self._values[root].get(keys[0] or "")):
                if value not in self._known:
                    self._known[value] = _Definition(value)
                uses.append(self._known[value])
        return list(dict.fromkeys(uses))


def module_call(
    dialect: Dialect, keyword: str, name: str, blocks: list[hcl.Block], scope: hcl.Scope
) -> ModuleCall:
    """The call that a block makes, with its overrides after it. One with several branches is dynamic."""
    spans = argument(blocks, "source"), argument(blocks, "version")
    source, version = (hcl.read_value(span, scope) if span else None for span in spans)
    return _call(dialect, keyword, name, blocks, source, version)


def _call(
    dialect: Dialect,
    keyword: str,
    name: str,
    blocks: list[hcl.Block],
    source: Value | None,
    version: Value | None,
) -> ModuleCall:
    parsed = None
    if source and source.state == "known":
        parsed = parse_source(source.text)
    overrides = tuple(block.header for block in blocks[1:])
    return ModuleCall(dialect, keyword, name, blocks[0].header, source, version, parsed, overrides)


def argument(blocks: list[hcl.Block], name: str) -> Span | None:
    """An argument of a block after merging: the last block to set it wins."""
    for block in reversed(blocks):
        if value := block.body.get(name):
            return value
    return None


class Module:
    def __init__(self, reader: Reader, path: str, files: list[OutlinedFile], tfvars: list[str]) -> None:
        self.path = path
        self.files = sorted(files, key=lambda file: is_override(file.name))
        self.reader = reader
        self._tfvars = [f"{path}/{name}" for name in sorted(tfvars, key=lambda name: ".auto." in name)]
        self._inputs: Mapping[str, hcl.Lazy] = {}
        self._was_run = False

    def blocks(self, kind: str, labels: int = 0) -> list[hcl.Block]:
        found = []
        for file in self.files:
            with self.reader:
                found += file.body.blocks(kind, labels)
        return found

    @cached_property
    def has_calls(self) -> bool:
        for file in self.files:
            with self.reader:
                if file.body.blocks("module", 1):
                    return True
        return False

    def merged(self, kind: str, labels: int) -> list[list[hcl.Block]]:
        """Each block with its overrides. Blocks that repeat a name stay apart, so that each is judged."""
        groups: list[list[hcl.Block]] = []
        latest: dict[tuple[str, ...], list[hcl.Block]] = {}
        for block in self.blocks(kind, labels):
            if block.labels in latest and is_override(block.header.document.name):
                latest[block.labels].append(block)
            else:
                latest[block.labels] = [block]
                groups.append(latest[block.labels])
        return groups

    def given(self, inputs: Mapping[str, hcl.Lazy], *, is_root: bool) -> Module:
        """The same module as it was run, with variables that a caller or the environment sets.

        A run takes one branch of each condition, so this module has exactly one call for each block.
        """
        module = self.called_with(inputs, is_root=is_root)
        module._was_run = True
        return module

    def called_with(self, inputs: Mapping[str, hcl.Lazy], *, is_root: bool) -> Module:
        """The same module with variables that are set from outside. Only a root loads tfvars files."""
        module = Module(self.reader, self.path, self.files, [])
        module._inputs = inputs
        if is_root:
            module._tfvars = self._tfvars
        return module

    def with_var_files(self, paths: list[str]) -> Module:
        """The same root with more tfvars files, of which the last wins."""
        module = self.called_with(self._inputs, is_root=True)
        module._tfvars = [*self._tfvars, *paths]
        return module

    @cached_property
    def _scope(self) -> hcl.Scope:
        here: dict[str, hcl.Lazy] = {
            "module": lambda: ".",
            "root": unknown("it depends on path.root"),
            "cwd": unknown("it depends on path.cwd"),
        }
        names = {"local": lambda: self._locals, "var": lambda: self._variables, "path": lambda: here}
        return hcl.Scope(names, lambda name: self._functions.get(name))

    @cached_property
    def _functions(self) -> dict[str, Function]:
        from tfward.hcl.functions import PURE_FUNCTIONS

        return PURE_FUNCTIONS | DataFiles(self.reader, reads_code=False).functions(
            self.path, lambda: self._scope
        )

    @cached_property
    def calls(self) -> list[ModuleCall]:
        """One for each `module` block, or one for each branch where an unknown condition decides."""
        calls: list[ModuleCall] = []
        for blocks in self.merged("module", 1):
            with self.reader:
                calls += map(self._with_definitions, self._branches(blocks))
        return calls

    def _branches(self, blocks: list[hcl.Block]) -> list[ModuleCall]:
        name = blocks[0].labels[0]
        if self._was_run:
            return [module_call("module", "module", name, blocks, self._scope)]
        source, version = argument(blocks, "source"), argument(blocks, "version")
        # The scope refers back to this module, which would keep its files in memory until a collection.
        plain_source, plain_version = hcl.plain_value(source), hcl.plain_value(version)
        if plain_source and (plain_version or version is None):
            return [_call("module", "module", name, blocks, plain_source, plain_version)]
        branches = hcl.read_branches((source, self._scope), (version, self._scope))
        return [_call("module", "module", name, blocks, *values) for values in branches]

    def _with_definitions(self, call: ModuleCall) -> ModuleCall:
        """A dynamic value goes by its definition, so that a baseline notices a change to a local."""
        if call.source and call.source.state == "dynamic":
            call = call._replace(source=self._defined(call.source))
        if call.version and call.version.state == "dynamic":
            call = call._replace(version=self._defined(call.version))
        return call

    def _defined(self, value: Value) -> Value:
        return value._replace(text=self._definitions.text(value.span, _LONGEST_PIN))

    def value_of(self, code: Span, names: Mapping[str, hcl.Lazy] | None = None) -> hcl.Lazy:
        """`names` adds to those of the module, as `each` does."""
        return hcl.lazy(code, self._scope._replace(names={**self._scope.names, **(names or {})}))

    def definition(self, span: Span) -> str:
        """Code without comments and layout, and with the locals and variable defaults that it draws on."""
        return self._definitions.text(span)

    def draws_on_a_variable(self, spans: list[Span]) -> bool:
        """It can also be true where a name only contains "var"."""
        return bool(spans) and self._definitions.any_mentions("var", spans)

    @cached_property
    def _definitions(self) -> Definitions:
        return Definitions(self.local_values, self.variable_defaults)

    @cached_property
    def arguments(self) -> dict[str, dict[str, hcl.Lazy]]:
        """What each call passes to its module."""
        passed: dict[str, dict[str, hcl.Lazy]] = {}
        for block in self.blocks("module", 1):
            with self.reader:
                values = hcl.lazy_members(block.body.attributes().items(), self._scope)
                passed.setdefault(block.labels[0], {}).update(values)
        return passed

    @cached_property
    def local_values(self) -> dict[str, Span]:
        values = {}
        for block in self.blocks("locals"):
            with self.reader:
                values.update({name: found.value for name, found in block.body.attributes().items()})
        return values

    @cached_property
    def _locals(self) -> dict[str, hcl.Lazy]:
        return {name: hcl.lazy(value, self._scope) for name, value in self.local_values.items()}

    @cached_property
    def variable_defaults(self) -> dict[str, Span | None]:
        values = {}
        for blocks in self.merged("variable", 1):
            with self.reader:
                values[blocks[0].labels[0]] = argument(blocks, "default")
        return values

    @cached_property
    def _variables(self) -> Watched:
        values = {name: hcl.lazy(value, None) for name, value in self.variable_defaults.items() if value}
        values.update(self._inputs)
        for path in self._tfvars:
            if file := self.reader.outline(*posixpath.split(path)):
                with self.reader:
                    values.update(hcl.lazy_members(file.body.attributes().items(), None))
        variables = {}
        for blocks in self.merged("variable", 1):
            name = blocks[0].labels[0]
            variables[name] = values.get(name) or unknown(f"it depends on var.{name}, which has no default")
            with self.reader:
                if constraint := argument(blocks, "type"):
                    variables[name] = typed(variables[name], constraint)
        watched = Watched()
        watched.update(variables)
        return watched

    @property
    def variables_read(self) -> set[str]:
        """Those that have been needed so far to work something out."""
        return self._variables.read if "_variables" in vars(self) else set()

    @cached_property
    def settings_blocks(self) -> list[hcl.Block]:
        return self.blocks("terraform")

    @cached_property
    def backend(self) -> Span | None:
        """The `backend` or `cloud` block that marks a root module."""
        for settings in self.settings_blocks:
            with self.reader:
                for block in (*settings.body.blocks("backend", 1), *settings.body.blocks("cloud")):
                    return block.header
        return None

    @property
    def provider_configuration(self) -> Span | None:
        """The first `provider` block that configures one. An old child module may name just an alias."""
        for block in self.blocks("provider", 1):
            with self.reader:
                if block.body.attributes().keys() != {"alias"}:
                    return block.header
        return None

    @cached_property
    def declared_providers(self) -> dict[str, Requirement]:
        """The entries of `required_providers`, by local name."""
        declared = {}
        for settings in self.settings_blocks:
            with self.reader:
                for block in settings.body.blocks("required_providers"):
                    for name, entry in block.body.attributes().items():
                        declared[name] = declaration(name, entry.name, entry.value)
        return declared

    def requirements(self) -> Iterator[Requirement]:
        """Every provider that the module needs, declared or implied."""
        yield from (need for need in self.declared_providers.values() if need.provider != BUILT_IN)
        yield from self._implied_requirements

    @cached_property
    def _implied_requirements(self) -> list[Requirement]:
        found = []
        for name, constraint, span in self._provider_uses:
            provider = self._provider_named(name)
            if provider != BUILT_IN and (constraint or name not in self.declared_providers):
                found.append(Requirement(provider, constraint, span, span))
        return found

    def _provider_named(self, local_name: str) -> Provider:
        declared = self.declared_providers.get(local_name)
        return declared.provider if declared else implied_provider(local_name)

    def provider_of(self, resource: hcl.Block) -> Provider:
        return self._provider_named(_local_name(resource.body.get("provider"), resource.labels[0]))

    @cached_property
    def _provider_uses(self) -> list[tuple[str, str, Span]]:
        uses = []
        for block in self.blocks("provider", 1):
            with self.reader:
                uses.append((block.labels[0], hcl.text_of(block.body.get("version")), block.header))
        groups = [blocks for kind in _USERS_OF_PROVIDERS for blocks in self.merged(kind, 2)]
        groups += [[block] for block in self.scoped_data()]
        for blocks in groups:
            with self.reader:
                chosen = argument(list(filter(_may_choose_provider, blocks)), "provider")
                uses.append((_local_name(chosen, blocks[0].labels[0]), "", blocks[0].header))
        configured = {".".join(blocks[0].labels) for blocks in groups}
        for block in self.blocks("import"):
            with self.reader:
                target = block.body.get("to")
                address = target.text.strip('"').partition("[")[0] if target else "module."
                if not address.startswith("module.") and address not in configured:
                    name = _local_name(block.body.get("provider"), address.partition(".")[0])
                    uses.append((name, "", block.header))
        return uses

    def scoped_data(self) -> list[hcl.Block]:
        """The data sources inside `check` blocks."""
        found = []
        for check in self.blocks("check", 1):
            with self.reader:
                found += check.body.blocks("data", 2)
        return found


def _may_choose_provider(block: hcl.Block) -> bool:
    """Most blocks lack the word, and need not be opened. JSON can spell it with escapes."""
    document, start, end = block.whole
    return document.is_json or document.text.find("provider", start, end) >= 0


def _local_name(provider: Span | None, resource_type: str) -> str:
    if provider is None:
        return resource_type.partition("_")[0]
    return provider.text.strip('"${}() ').partition(".")[0].partition("[")[0]


def declaration(name: str, key: Span, value: Span) -> Requirement:
    fields = hcl.entries(value)
    if fields is None:  # the old form: only a constraint
        return Requirement(implied_provider(name), hcl.text_of(value), value, key)
    constraint = hcl.text_of(fields.get("version"))
    if "source" not in fields:
        return Requirement(implied_provider(name), constraint, key, key)
    source = hcl.read_value(fields["source"])
    provider = parse_provider(source.text)
    if provider is None:
        cause = "this provider source is not a fixed [host/]namespace/name"
        raise Unreadable(value.document, source.span.start, cause, 'write it like "hashicorp/aws"')
    return Requirement(provider, constraint, source.span, key)
