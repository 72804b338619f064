"""What a release asks of Terraform and of its providers, and how that changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.addresses import versions
from tfward.addresses.versions import Version
from tfward.model import Span, Unreadable
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.terraform.modules import Module

CORE = "Terraform"


class Constraint(NamedTuple):
    text: str
    span: Span


Constraints = dict[str, list[Constraint]]  # by a provider's short name, or CORE


def constraints(modules: Iterable[Module]) -> Constraints:
    found: Constraints = {CORE: []}
    for module in modules:
        for settings in module.settings_blocks:
            with module.reader:
                if required := settings.body.get("required_version"):
                    found[CORE].append(_core_constraint(required))
        for need in module.requirements():
            found.setdefault(need.provider.short, []).append(Constraint(need.constraint, need.span))
    return found


def _core_constraint(value: Span) -> Constraint:
    text = hcl.text_of(value)
    if versions.module_clauses(text) is None:
        cause = "required_version is not a version constraint"
        raise Unreadable(value.document, value.start, cause, 'write it like ">= 1.5.0"')
    return Constraint(text, value)


def of_release(release: Release) -> Constraints:
    return constraints(module for part in release.with_nested() for module in part.modules)


def changes(old: Release, new: Release) -> Iterator[Change]:
    before = of_release(old)
    for name, listed in of_release(new).items():
        if listed and name in before:
            yield from _floor_changes(name, before[name], listed)
            yield from _ceiling_changes(name, before[name], listed)
    yield from _source_changes(old, new)
    yield from _alias_changes(old.module, new.module)
    yield from _block_changes(old, new)


def _floor(constraint: Constraint) -> Version:
    return versions.lowest_admitted(constraint.text)


def _joined(listed: list[Constraint]) -> str:
    return ", ".join(dict.fromkeys(constraint.text for constraint in listed if constraint.text))


def _floor_changes(name: str, before: list[Constraint], after: list[Constraint]) -> Iterator[Change]:
    now = max(after, key=lambda constraint: _floor(constraint).order)
    was = max(before, key=lambda constraint: _floor(constraint).order, default=Constraint("", now.span))
    if _floor(now).order <= _floor(was).order:
        return
    # With no old floor, nothing says that the module ever worked with an earlier major version.
    had_floor = any(_floor(was).numbers)
    is_next_major = had_floor and _floor(now).padded[0] > _floor(was).padded[0]
    detail = f"{was.text or 'any'} -> {now.text}"
    yield Change("requirement-raised", name, "", detail, now.span, is_certain=is_next_major)


def _ceiling(constraint: str) -> tuple[float, ...]:
    """The first version above all that a constraint admits."""
    ceilings: list[tuple[float, ...]] = [(float("inf"),)]
    for sign, version in versions.module_clauses(constraint) or ():
        if sign == "<":
            ceilings.append(version.padded)
        elif sign in ("=", "<="):
            ceilings.append((*version.padded, 1))
        elif sign == "~>":
            *kept, last = version.numbers[: max(1, len(version.numbers) - 1)]
            ceilings.append(Version((*kept, last + 1)).padded)
    return min(ceilings)


def _ceiling_changes(name: str, before: list[Constraint], after: list[Constraint]) -> Iterator[Change]:
    was = _joined(before)
    now = min(after, key=lambda constraint: _ceiling(constraint.text))
    if _ceiling(now.text) < _ceiling(was):
        # If the ranges overlap, the versions that are now refused may not have been published yet.
        is_certain = versions.are_disjoint(was, now.text)
        yield Change("requirement-capped", name, "", f"{was or 'any'} -> {now.text}", now.span, is_certain)


def _sources(module: Module) -> dict[str, str]:
    """The provider that each local name stands for, declared or implied."""
    implied = {need.provider.name: need.provider.short for need in module.requirements()}
    return implied | {name: need.provider.short for name, need in module.declared_providers.items()}


def replaced_providers(old: Module, new: Module) -> dict[str, tuple[str, str]]:
    """The old and the new source of each local name that stands for another provider now."""
    before, after = _sources(old), _sources(new)
    return {
        name: (before[name], source) for name, source in after.items() if before.get(name, source) != source
    }


def _source_changes(old: Release, new: Release) -> Iterator[Change]:
    earlier = {old.qualified(module.path, ""): module for module in old.modules}
    for module in new.modules:
        previous = earlier.get(new.qualified(module.path, ""), module)
        for name, (was, now) in replaced_providers(previous, module).items():
            declared = module.declared_providers.get(name)
            span = declared.span if declared else None
            yield Change(
                "provider-source", new.qualified(module.path, name), "", f"{was} -> {now}", span, True
            )


def aliases(module: Module) -> dict[str, Span]:
    """The provider configurations, such as `aws.replica`, that a caller must pass."""
    found: dict[str, Span] = {}
    for settings in module.settings_blocks:
        with module.reader:
            for block in settings.body.blocks("required_providers"):
                for entry in block.body.attributes().values():
                    listed = (hcl.entries(entry.value) or {}).get("configuration_aliases")
                    if listed:
                        found |= {alias.text.strip('"'): alias for alias in hcl.elements(listed) or ()}
    return found


def _alias_changes(old: Module, new: Module) -> Iterator[Change]:
    before, after = aliases(old), aliases(new)
    for name in after.keys() - before.keys():
        yield Change("provider-alias", name, "callers must now pass it", span=after[name], is_certain=True)
    for name in before.keys() - after.keys():
        yield Change("provider-alias", name, "no longer declared")


def configured_providers(release: Release) -> dict[str, Span]:
    """The `provider` blocks with settings of their own. Terraform refuses to repeat a module that has one."""
    found = {}
    for module in release.modules:
        for block in module.blocks("provider", 1):
            with module.reader:
                if block.body.attributes().keys() - {"alias", "version"} or block.body.block_kinds():
                    found[block.labels[0]] = block.header
    return found


def _block_changes(old: Release, new: Release) -> Iterator[Change]:
    before, after = configured_providers(old), configured_providers(new)
    for name in after.keys() - before.keys():
        message = "new; a call cannot have count, for_each or depends_on, or pass this provider"
        yield Change("provider-block", name, message, span=after[name], is_certain=not before)
    for name in before.keys() - after.keys():
        yield Change("provider-block", name, "removed, so the caller's configuration applies")
