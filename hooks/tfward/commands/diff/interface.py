"""How a release's variables, outputs, requirements and resources differ from the last one's."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tfward import hcl, versions
from tfward.commands.diff import types
from tfward.commands.diff.release import Release, place
from tfward.commands.diff.results import Change
from tfward.model import Span
from tfward.redaction import redact
from tfward.terraform.modules import Module, argument

CORE = "Terraform"
_MOST_CALLS = 1000


class Variable(NamedTuple):
    header: Span
    type: Span | None
    default: Span | None


def variables(module: Module) -> dict[str, Variable]:
    found = {}
    for blocks in module.merged("variable", 1):
        with module.reader:
            fields = argument(blocks, "type"), argument(blocks, "default")
            found[blocks[0].labels[0]] = Variable(blocks[0].header, *fields)
    return found


def outputs(module: Module) -> set[str]:
    return {block.labels[0] for block in module.blocks("output", 1)}


def constraints(modules: list[Module]) -> dict[str, list[tuple[str, Span]]]:
    """What the modules ask of Terraform and of each provider."""
    found: dict[str, list[tuple[str, Span]]] = {}
    for module in modules:
        for settings in module.settings_blocks:
            with module.reader:
                if required := settings.body.get("required_version"):
                    found.setdefault(CORE, []).append((hcl.text_of(required), required))
        for need in module.requirements():
            found.setdefault(need.provider.short, []).append((need.constraint, need.span))
    return found


def changes(old: Release, new: Release) -> Iterator[Change]:
    before, after = variables(old.module), variables(new.module)
    yield from (Change("variable-removed", name) for name in before.keys() - after.keys())
    for name, variable in after.items():
        yield from _variable(name, before.get(name), variable)
    yield from (Change("output-removed", name) for name in outputs(old.module) - outputs(new.module))
    yield from (Change("added", f"output.{name}") for name in outputs(new.module) - outputs(old.module))
    yield from _requirements(old, new)
    yield from _resources(old, new)


def _variable(name: str, old: Variable | None, new: Variable) -> Iterator[Change]:
    def change(kind: str, was: Span | None, now: Span | None) -> Change:
        return Change(kind, name, detail=f"{_brief(was)} -> {_brief(now)}", place=place(new.header))

    if not new.default and (not old or old.default):
        yield Change("variable-required", name, "lost its default" if old else "new", place=place(new.header))
    if not old:
        yield from [Change("added", f"var.{name}", place=place(new.header))] * bool(new.default)
        return
    if types.spelling(old.type) != types.spelling(new.type):
        yield change(
            "variable-widened" if types.accepts(new.type, old.type) else "variable-retyped",
            old.type,
            new.type,
        )
    if old.default and new.default and hcl.normalized(old.default) != hcl.normalized(new.default):
        yield change("variable-default", old.default, new.default)


def _brief(value: Span | None) -> str:
    text = " ".join(re.sub(r"(?m)^\s*#.*", "", redact(value.text)).split()) if value else "any"
    return text if len(text) <= 60 else f"{text[:57]}..."


def _requirements(old: Release, new: Release) -> Iterator[Change]:
    def strictest(listed: list[tuple[str, Span]]) -> tuple[str, Span]:
        return max(listed, key=lambda item: versions.lowest_admitted(item[0]).order)

    before = constraints(old.modules)
    for name, listed in constraints(new.modules).items():
        was, (now, span) = strictest(before[name])[0] if name in before else "", strictest(listed)
        is_raised = versions.lowest_admitted(now).order > versions.lowest_admitted(was).order
        if is_raised and (name in before or name == CORE):
            yield Change("requirement-raised", name, detail=f"{was or 'any'} -> {now}", place=place(span))


def _resources(old: Release, new: Release) -> Iterator[Change]:
    pending = [(old.module, new.module, "", frozenset[str]())]
    # Each call of a shared module has resources of its own. The bound ends cycles and explosions.
    for before, after, prefix, excused in islice(pending, _MOST_CALLS):
        excused |= {prefix + address for address in _accounted_for(after)}
        kept = {".".join(block.labels) for block in after.blocks("resource", 2)}
        gone = {".".join(block.labels) for block in before.blocks("resource", 2)} - kept
        children = dict(new.children(after))
        for name, was in old.children(before):
            if name not in children:
                gone.add(f"module.{name}")
            elif was and (now := children[name]):
                pending.append((was, now, f"{prefix}module.{name}.", excused))
        yield from (
            Change("resource-removed", prefix + name) for name in gone if prefix + name not in excused
        )


def _accounted_for(module: Module) -> Iterator[str]:
    """The addresses that `moved` blocks carry over, or that `removed` blocks let go of without destroying."""
    for kind in ("moved", "removed"):
        for block in module.blocks(kind):
            with module.reader:
                settings = (lifecycle.body.get("destroy") for lifecycle in block.body.blocks("lifecycle"))
                is_spared = kind == "moved" or any(value and value.text == "false" for value in settings)
                if is_spared and (origin := block.body.get("from")):
                    address = re.sub(r'\[[^\]]*\]|["\s]', "", origin.text)
                    yield address
                    # Moving what is in a module accounts for the call as well.
                    yield from re.findall(r"^module\.[\w-]+(?=\.)", address)
