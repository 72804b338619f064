"""Finds the lines in a caller that a new release breaks."""

from collections.abc import Iterator

from tfward.addresses import versions
from tfward.model import Lock, Span
from tfward.review import interface, moves, overlays, passed_values, requirements
from tfward.review.caller import Caller, OutputUse
from tfward.review.comparison import Comparison
from tfward.review.requirements import Constraints
from tfward.review.results import Break


def find(caller: Caller, comparison: Comparison) -> list[Break]:
    new = comparison.new
    if not new.has_configuration:
        return [Break(caller.source, new.subdir, "the new release has no module in this directory")]
    wanted = requirements.of_release(new)
    if caller.overlay:
        wanted = overlays.in_force(wanted, new, caller.overlay)
    return [
        *passed_values.breaks(caller, comparison),
        *_outputs(caller, comparison),
        *_providers(caller, comparison),
        *overlays.breaks(caller, comparison),
        *_constraints(caller, wanted),
        *_locks(caller, wanted),
        *_resources(caller, comparison),
    ]


def _outputs(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    after = interface.outputs(comparison.new.module)
    if caller.overlay:
        after |= interface.outputs(caller.overlay)
    for name, old in sorted(interface.outputs(comparison.old.module).items()):
        new = after.get(name)
        if new is None:
            yield from (_use_of_removed(name, use) for use in caller.uses_of(name))
        elif new.is_ephemeral and not old.is_ephemeral:
            for use in caller.uses_of(name):
                yield Break(use.span, name, "this output is now ephemeral", use.refuses_ephemeral)
        elif new.is_sensitive and not old.is_sensitive:
            for use in caller.uses_of(name):
                yield Break(use.span, name, "this output is now sensitive", use.refuses_sensitive)


def _use_of_removed(name: str, use: OutputUse) -> Break:
    if not use.is_exact:
        return Break(use.span, name, "this may use an output that no longer exists", is_certain=False)
    if use.is_guarded:
        return Break(
            use.span, name, "this output no longer exists, so the fallback applies", is_certain=False
        )
    return Break(use.span, name, "this output no longer exists")


def _providers(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    if caller.passed_providers is None:
        return
    old, new = comparison.old, comparison.new
    for alias in sorted(requirements.aliases(new.module).keys() - caller.passed_providers.keys()):
        yield Break(caller.block, alias, "the module needs this provider configuration in `providers`")
    for name, (_, source) in requirements.replaced_providers(old.module, new.module).items():
        if name not in caller.provider_sources:
            message = "the module now uses another provider under this name, which may need configuring"
            yield Break(caller.block, name, message, is_certain=False)
        elif caller.provider_sources[name] != source:
            span = caller.passed_providers.get(name, caller.block)
            yield Break(span, name, "the module now expects another provider under this name")
    configured = requirements.configured_providers(new).keys() - requirements.configured_providers(old).keys()
    for name in sorted(configured):
        if refused := caller.repeated_by or caller.passed_providers.get(name):
            yield Break(
                refused, name, "this is not allowed now that the module configures the provider itself"
            )


def _constraints(caller: Caller, wanted: Constraints) -> Iterator[Break]:
    for name, listed in sorted(caller.constraints.items()):
        for ours in listed:
            if ours.text and any(
                versions.are_disjoint(ours.text, theirs.text) for theirs in wanted.get(name, ())
            ):
                yield Break(ours.span, name, "this constraint admits no version that the module accepts")


def _locks(caller: Caller, wanted: Constraints) -> Iterator[Break]:
    for lock in caller.locks:
        if not isinstance(lock, Lock):
            yield Break(lock.span, "", "this lock cannot be read, so it was not checked", is_certain=False)
            continue
        for locked in lock.providers:
            name = locked.provider.short
            for constraint in wanted.get(name, ()):
                if _refuses(constraint.text, locked.version):
                    yield _outdated(lock, locked.version_span, f"{name} {constraint.text}")
                    break


def _refuses(constraint: str, locked: str) -> bool:
    clauses, version = versions.provider_clauses(constraint), versions.parse_version(locked)
    if not clauses or not version:
        return False
    # Another module's exact constraint can admit a pre-release, so a range is held to its numbers.
    if not any(clause.operator == "=" for clause in clauses):
        version = version._replace(prerelease="")
    return not versions.provider_clauses_admit(clauses, version)


def _outdated(lock: Lock, span: Span, need: str) -> Break:
    command = f"{lock.command.program} init -upgrade"
    return Break(span, need, f"the module does not accept the locked version; run `{command}`")


def _resources(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    """Only the state says whether the caller has the resource, so these are never certain."""
    for loss in comparison.migrations[comparison.new.top].losses:
        if moves.names(loss.entry.address) not in caller.kept:
            message = "the plan may destroy this, if it is in the state"
            yield Break(caller.block, loss.change.subject, message, is_certain=False)
