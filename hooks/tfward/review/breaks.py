"""Finds the lines in a caller that a new release breaks."""

from collections.abc import Callable, Iterator, Mapping

from tfward import hcl
from tfward.addresses import versions
from tfward.hcl.values import unknown
from tfward.model import Lock, Span
from tfward.repository.filenames import is_override
from tfward.review import interface, moves, passed_values, requirements
from tfward.review.caller import Caller, Existence, OutputUse
from tfward.review.comparison import Comparison
from tfward.review.moves import Names
from tfward.review.release import Release
from tfward.review.requirements import Constraints
from tfward.review.results import ABOUT_STATE, Break
from tfward.terraform.modules import Module


def find(caller: Caller, comparison: Comparison, at_risk: Mapping[str, Names]) -> list[Break]:
    new, gone = comparison.new, []
    if comparison.missing_subdir is not None:
        message = "the new release has no module in this directory"
        successor = new.subdir if new.has_configuration else ""
        gone = [Break(caller.source, comparison.missing_subdir, message, successor=successor)]
    if not new.has_configuration:
        return gone
    if not comparison.old.name:  # A new call has no old lines.
        return list(_unlocked_providers(caller, comparison))
    wanted = requirements.of_release(new)
    if caller.overlay:
        wanted = _in_force(wanted, new, caller.overlay)
    return [
        *gone,
        *passed_values.breaks(caller, comparison),
        *_outputs(caller, comparison),
        *_providers(caller, comparison),
        *_breaks(caller, comparison),
        *_constraints(caller, wanted),
        *_locks(caller, wanted),
        *_unlocked_providers(caller, comparison),
        *_resources(caller, comparison, at_risk),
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
    fix = f"run `tfward lock --add` or `{command}`"
    return Break(span, need, f"the module does not accept the locked version; {fix}")


def _unlocked_providers(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    for lock in caller.locks:
        if isinstance(lock, Lock):
            locked = {entry.provider.short for entry in lock.providers}
            for change in comparison.changes:
                if change.kind == "new-provider" and not change.owner and change.subject not in locked:
                    message = "the lock has no entry for this provider; run `tfward lock --add`"
                    yield Break(Span(lock.document), change.subject, message)


def resources_at_risk(caller: Caller, comparison: Comparison) -> dict[str, Names]:
    """Those that change or go, and that the caller can have. Each subject has its old address."""
    migration = comparison.migrations.get(comparison.new.top)
    if migration is None:
        return {}
    addresses = {loss.change.subject: moves.names(loss.entry.address) for loss in migration.losses}
    for names, entry in migration.old.entries.items():
        addresses.setdefault(
            ".".join(moves.names(migration.new.destination(entry.address, migration.old))), names
        )
    # What else may be set can create a resource that the visible arguments would not.
    unset = (
        dict.fromkeys(comparison.old.module.variable_defaults, unknown("it may be set"))
        if caller.may_set_more or caller.inputs is None
        else {}
    )
    instances = [
        Existence(migration.old, {**unset, **inputs})
        for inputs in ([{}] if caller.inputs is None else caller.inputs)
    ]
    subjects = {change.subject for change in comparison.changes} & addresses.keys()
    return {
        name: addresses[name]
        for name in subjects
        if any(one.is_possible(addresses[name]) for one in instances)
    }


def _resources(caller: Caller, comparison: Comparison, at_risk: Mapping[str, Names]) -> Iterator[Break]:
    """Only the state says whether the caller has the resource, so these are never certain."""
    for change in comparison.changes:
        if (
            change.kind in ABOUT_STATE
            and change.subject in at_risk
            and at_risk[change.subject] not in caller.kept
        ):
            verb = "replace" if change.kind == "resource-replaced" else "destroy"
            message = f"the plan may {verb} this, if it is in the state"
            yield Break(caller.block, change.subject, message, is_certain=False, is_about_state=True)


def _breaks(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    overlay = caller.overlay
    if overlay is None:
        return
    old, new = _uncovered(comparison.old, overlay), _uncovered(comparison.new, overlay)
    for name, output in interface.outputs(new).items():
        if output.is_ephemeral:
            yield Break(caller.source, name, "this output is ephemeral, which a root module's cannot be")
    ours, before, after = _declarations(overlay), _declarations(old), _declarations(new)
    for name in sorted(ours.keys() & after.keys() - before.keys()):
        yield Break(ours[name], name, "the module now has this too, and Terraform refuses a second one")
    for alias in sorted(requirements.aliases(new).keys() - requirements.aliases(old).keys()):
        if f"provider {alias}" not in ours | after:
            yield Break(caller.source, alias, "no provider block has this new alias", is_certain=False)
    gone = old.variable_defaults.keys() - new.variable_defaults.keys() - overlay.variable_defaults.keys()
    yield from _uses_of_variables(overlay, gone)


def _in_force(wanted: Constraints, release: Release, overlay: Module) -> Constraints:
    """Leaves out the constraints that the unit replaces, with a file of the same name or an override."""
    replaced = {f"{release.top}/{file.name}" for file in overlay.files}
    overridden = requirements.constraints([_part_of(overlay, is_override)])
    own_files = {file.document.path for file in release.module.files}
    kept = {}
    for name, listed in wanted.items():
        dropped = replaced
        if overridden.get(name):
            dropped = own_files
        kept[name] = [constraint for constraint in listed if constraint.span.path not in dropped]
    return kept


def _uncovered(release: Release, overlay: Module) -> Module:
    """The release without the files that the unit's own replace."""
    covered = {file.name for file in overlay.files}
    return _part_of(release.module, lambda name: name not in covered)


def _part_of(module: Module, is_kept: Callable[[str], bool]) -> Module:
    return Module(module.reader, module.path, [file for file in module.files if is_kept(file.name)], [])


def _declarations(module: Module) -> dict[str, Span]:
    """What a module can have only once, outside its override files."""
    module = _part_of(module, lambda name: not is_override(name))
    found = {
        f"{kind} {block.labels[0]}": block.header
        for kind in ("variable", "output")
        for block in module.blocks(kind, 1)
    }
    if module.backend:
        found["backend"] = module.backend
    with module.reader:
        for block in module.blocks("provider", 1):
            name = ".".join(filter(None, (block.labels[0], hcl.text_of(block.body.get("alias")))))
            found[f"provider {name}"] = block.header
        for settings in module.settings_blocks:
            for block in settings.body.blocks("required_providers"):
                found["required_providers"] = block.header
    return found


def _uses_of_variables(overlay: Module, gone: set[str]) -> Iterator[Break]:
    if not gone:
        return
    for file in overlay.files:
        for found in hcl.references_in(Span(file.document, file.document.start, len(file.document.text))):
            root, *keys = found.parts
            if root == "var" and keys and keys[0] in gone:
                yield Break(found.span, str(keys[0]), "this variable no longer exists")
