"""Describes a `module` block as a Caller."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from tfward import hcl
from tfward.addresses.providers import implied_provider
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import known
from tfward.model import ModuleCall, Span, Tool
from tfward.review import interface, moves, requirements
from tfward.review.caller import Caller, OutputUse, PassedValue, has_no_instance
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.modules import Module, argument
from tfward.terraform.references import Expression, expressions

_REPEATERS = ("count", "for_each", "depends_on")
_META_ARGUMENTS = ("source", "version", "providers", *_REPEATERS)
_LOCAL = re.compile(r"local\.([\w-]+)")
_PASSED_PROVIDER = re.compile(r'([\w.-]+)"? [=:] "?([\w-]+)')


def describe(
    workspace: Workspace,
    directory: Directory,
    call: ModuleCall,
    roots: Sequence[Directory],
    instances: Sequence[Module],
) -> Caller:
    """`roots` are the root modules that reach the directory, which may be one of them.

    `instances` are the module that has the call, with each set of variables that it gets.
    """
    module = instances[0]
    blocks = [block for block in module.blocks("module", 1) if block.labels[0] == call.name]
    attributes = {name: found for block in blocks for name, found in block.body.attributes().items()}
    arguments = {
        name: PassedValue(*found) for name, found in attributes.items() if name not in _META_ARGUMENTS
    }
    # A `_` block passes variables that have the name of a meta-argument.
    for block in blocks:
        for escaped in block.body.blocks("_"):
            arguments |= {name: PassedValue(*found) for name, found in escaped.body.attributes().items()}
    is_repeated = "count" in attributes or "for_each" in attributes
    is_root = any(root.path == directory.path for root in roots)
    code = _Surroundings(module, call.name, is_repeated=is_repeated, is_root=is_root)
    providers = argument(blocks, "providers")
    passed = dict(_PASSED_PROVIDER.findall(hcl.normalized(providers))) if providers else {}
    reached = [part for root in roots for part in workspace.local_modules(root.path, root.tool)]
    return Caller(
        block=call.block,
        source=call.source.span if call.source else call.block,
        arguments=arguments,
        definition_of=code.definition_of,
        values_of=partial(_values_of, instances, argument(blocks, "for_each")),
        inputs=[
            found.arguments.get(call.name, {})
            for found in instances
            if not (blocks and has_no_instance(blocks[0], found))
        ],
        is_ephemeral=code.is_ephemeral,
        uses_of=code.uses_of,
        passed_providers=dict.fromkeys(passed, providers or call.block),
        provider_sources=_provider_sources(module, passed),
        repeated_by=next((attributes[name].name for name in _REPEATERS if name in attributes), None),
        constraints=requirements.constraints(dict.fromkeys([module, *reached])),
        locks=[root.lock for root in roots if root.lock],
        kept=frozenset(_kept(module, directory.tool, call)),
    )


def _values_of(instances: Sequence[Module], for_each: Span | None, code: Span) -> list[hcl.Lazy]:
    values = []
    for module in instances:
        members = (
            Deferred(module.value_of(for_each)).outcome().value if for_each and "each." in code.text else None
        )
        if isinstance(members, dict):
            each = [{"key": known(key), "value": member} for key, member in members.items()]
            values += [module.value_of(code, {"each": known(one)}) for one in each]
        else:
            values.append(module.value_of(code))
    return values


def _provider_sources(module: Module, passed: dict[str, str]) -> dict[str, str]:
    sources = {}
    for theirs, ours in passed.items():
        declared = module.declared_providers.get(ours)
        provider = declared.provider if declared else implied_provider(ours)
        sources[theirs.partition(".")[0]] = provider.short
    return sources


def _kept(module: Module, tool: Tool, call: ModuleCall) -> Iterator[moves.Names]:
    origins = [moves.names(move.origin) for move in moves.moves_in(module)]
    origins += moves.removals_in(module, tool)
    for origin in origins:
        if len(origin) > 1 and origin[0] == call.subject:
            yield origin[1:]


class _Surroundings:
    """The expressions around one call."""

    def __init__(self, module: Module, name: str, *, is_repeated: bool, is_root: bool) -> None:
        self._module = module
        self._name = name
        self._is_repeated = is_repeated
        self._is_root = is_root

    def definition_of(self, value: Span) -> Span:
        seen = set()
        while (local := _LOCAL.fullmatch(value.text)) and local[1] not in seen:
            seen.add(local[1])
            value = self._module.local_values.get(local[1], value)
        return value

    def is_ephemeral(self, value: Span) -> bool:
        value = self.definition_of(value)
        if "ephemeralasnull" in value.text:
            return False
        variables = interface.variables(self._module)
        ephemeral = {("var", name) for name, variable in variables.items() if variable.is_ephemeral}
        references = hcl.references(value) or []
        return any(found.parts[0] == "ephemeral" or found.parts[:2] in ephemeral for found in references)

    @cached_property
    def _sites(self) -> list[Expression]:
        return expressions(self._module)

    def uses_of(self, output: str) -> list[OutputUse]:
        uses: list[OutputUse] = []
        for site in self._sites:
            if self._name in site.value.text and output in site.value.text:
                uses += self._uses_at(site, output)
        return uses + self._indirect_uses(output)

    def _uses_at(self, site: Expression, output: str) -> Iterator[OutputUse]:
        references = hcl.references(site.value)
        if references is None:
            yield OutputUse(site.value, is_exact=False)
            return
        for reference in references:
            if self._output_in(reference.parts) == output:
                yield OutputUse(
                    reference.span,
                    is_guarded=reference.is_guarded,
                    refuses_sensitive=self._refuses_sensitive(site),
                    refuses_ephemeral=_refuses_ephemeral(site),
                )

    def _output_in(self, parts: tuple[str | None, ...]) -> str | None:
        if parts[:2] != ("module", self._name):
            return None
        keys = parts[2:]
        # The first key picks an instance. A splat also works on a call that has only one.
        if self._is_repeated or keys[:1] == (None,):
            keys = keys[1:]
        return keys[0] if keys else None

    def _indirect_uses(self, output: str) -> list[OutputUse]:
        """Reads of the output from a local or a `for_each` that holds the call's whole value."""
        holders: set[tuple[str, ...]] = set()
        for site in self._sites:
            if self._name in site.value.text and self._is_whole_in(site.value):
                if site.kind == "locals":
                    holders.add(("local", site.name))
                elif site.name == "for_each":
                    holders.add(("each", "value"))
        uses: list[OutputUse] = []
        for site in self._sites:
            if holders and output in site.value.text:
                for found in hcl.references(site.value) or []:
                    if found.parts[:2] in holders and output in found.parts[2:]:
                        uses.append(OutputUse(found.span, is_exact=False))
        return uses

    def _is_whole_in(self, value: Span) -> bool:
        if not re.search(rf"\bmodule\.{re.escape(self._name)}(?![\w.-])", value.text):
            return False
        own = [found for found in hcl.references(value) or [] if found.parts[:2] == ("module", self._name)]
        return any(self._output_in(found.parts) is None for found in own)

    def _refuses_sensitive(self, site: Expression) -> bool:
        if site.is_nested or "sensitive" in site.value.text:
            return False
        if site.name == "for_each":
            # A map's values may be sensitive, though not its keys.
            return "{" not in site.value.text and site.kind != "locals"
        is_exported = self._is_root and (site.kind, site.name) == ("output", "value")
        return is_exported and not interface.is_set_to([site.block], "sensitive", "true")


def _refuses_ephemeral(site: Expression) -> bool:
    if site.is_nested or "ephemeralasnull" in site.value.text:
        return False
    if site.kind == "output":
        return site.name == "value" and not interface.is_set_to([site.block], "ephemeral", "true")
    # By convention, the name of a write-only argument ends in _wo.
    return site.kind in ("resource", "data") and not site.name.endswith("_wo")
