"""`tfward-lock-platforms`: a lock exists, fits the configuration, and covers the required platforms."""

import json
import os
import posixpath
import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from tfward.addresses.versions import Clause, parse_version, provider_clauses, provider_clauses_admit
from tfward.model import (
    LOCK_NAME,
    REGISTRY_OF,
    Finding,
    Lock,
    LockCommand,
    LockedProvider,
    PlatformEntry,
    PlatformRecord,
    Requirement,
    Span,
    Unreadable,
)
from tfward.policy.settings import Policy, Settings
from tfward.rules import enforced
from tfward.system import storage
from tfward.text.redaction import quote

Coverage = Literal["covered", "missing", "unpublished", "unproven"]

_ADD_OR = "run `tfward lock --add` and commit the result. Or, "
_PROVE = "run `tfward lock` and commit .tfward/platforms.json"


class Unlocked(NamedTuple):
    """A root that has no lock of its own in git."""

    marker: Span  # where it is reported
    lock_path: str
    command: LockCommand


def coverage(locked: LockedProvider, entry: PlatformEntry | None) -> Coverage:
    if entry is None:
        return "unproven"
    if entry.evidence == "unpublished":
        return "unpublished"
    if entry.h1 in locked.hashes:
        return "covered"
    return "missing"


def required_platforms(policy: Policy, locked: LockedProvider) -> tuple[str, ...]:
    return _settings(policy, locked).platforms


def _settings(policy: Policy, locked: LockedProvider) -> Settings:
    return policy.settings(locked.block.path, locked.provider.address)


def _relock(command: LockCommand, platforms: Iterable[str], provider: str = "") -> str:
    """The commands that write a lock in a fresh clone."""
    program, flags = command.program, [f"-platform={platform}" for platform in platforms]
    if program == "terraform stacks":
        return " ".join(["terraform stacks providers-lock", *flags])
    arguments = " ".join(["providers lock", *flags, provider]).rstrip()
    if program.startswith("terragrunt"):  # which installs the modules by itself
        return f"{program} run -- {arguments}"
    if command.has_modules:
        return f"{program} get && {program} {arguments}"
    return f"{program} {arguments}"


def _upgrade_and_relock(command: LockCommand, platforms: Iterable[str]) -> str:
    program = command.program
    if program.startswith("terragrunt"):
        upgrade = f"{program} run -- init -upgrade"
    elif program == "terraform stacks":
        upgrade = "terraform stacks init -upgrade"
    else:
        upgrade = f"{program} init -backend=false -upgrade"
    return f"{upgrade} && {_relock(command._replace(has_modules=False), platforms)}"


def _git_add(command: LockCommand, lock_path: str) -> str:
    """git often ignores the directory in which a stack generates its units."""
    path = shlex.quote(storage.relative(lock_path, command.directory))
    return f"git add -f {path}" if command.program == "terragrunt stack" else f"git add {path}"


def _run_in(policy: Policy, command: LockCommand) -> str:
    """Says where a command is to be run, after anything that would keep it from writing the lock."""
    directory = posixpath.dirname(policy.relative(f"{command.directory}/{LOCK_NAME}"))
    instruction = f"in {directory or 'the top directory'}, run"
    if command.disabled_by:
        setting = (
            f"copy_terraform_lock_file = false ({storage.path_and_line(command.disabled_by, policy.base)})"
        )
        return f"remove {setting}, which keeps the lock in Terragrunt's cache. Then, {instruction}"
    return instruction


def _add_or(policy: Policy, command: LockCommand, commands: str) -> str:
    """One command does it for the whole repository. The tool's own does it for one root."""
    by_hand = f"{_run_in(policy, command)}: {commands}"
    if command.program == "terraform stacks":
        return by_hand
    return _ADD_OR + by_hand


def without_add(finding: Finding) -> Finding:
    return finding._replace(fix=finding.fix.removeprefix(_ADD_OR))


def _about(rule: str, locked: LockedProvider, span: Span, predicate: str, fix: str, offence: str) -> Finding:
    return Finding(
        rule,
        span,
        subject=str(locked.provider),
        message=f"{locked.provider.short} {locked.version} {predicate}",
        fix=fix,
        offence=f"{locked.version} {offence}",
        blocks=(locked.block,),
        address=locked.provider.address,
    )


class _Platforms:
    """The required platforms of one locked provider, sorted by what the platform record says of them."""

    def __init__(self, locked: LockedProvider, record: PlatformRecord, settings: Settings) -> None:
        self.locked = locked
        self.known = record.get(locked.key, {})
        self.settings = settings
        self.required = settings.platforms
        self.published = self.having("covered", "missing", "unproven")

    def having(self, *states: Coverage) -> list[str]:
        return [name for name in self.required if coverage(self.locked, self.known.get(name)) in states]


def platforms_covered(lock: Lock, record: PlatformRecord, policy: Policy) -> Iterator[Finding]:
    providers = [_Platforms(locked, record, _settings(policy, locked)) for locked in lock.providers]
    is_uniform = all(platforms.published == providers[0].published for platforms in providers)
    for platforms in providers:
        # One provider with no build for a platform would make the command fail for all of them.
        only = "" if is_uniform else str(platforms.locked.provider)
        command = _relock(lock.command, platforms.published, only)
        fix = _add_or(policy, lock.command, command)
        yield from enforced.judged(partial(_gaps, platforms.locked, record, fix), platforms.settings)


def _gaps(locked: LockedProvider, record: PlatformRecord, fix: str, settings: Settings) -> Iterator[Finding]:
    platforms = _Platforms(locked, record, settings)
    yield from _unpublished(platforms)
    yield from _missing_hashes(platforms, fix)


def _unpublished(platforms: _Platforms) -> Iterator[Finding]:
    locked, unpublished = platforms.locked, platforms.having("unpublished")
    if not unpublished:
        return
    if platforms.published:
        setting = f"platforms = {json.dumps(platforms.published)}"
    else:
        setting = 'rules = { lock-platform-unpublished = "off" }'
    override = f'[[override]]\nsources = ["{locked.provider.short}"]\n{setting}'
    fix = f"use a version that has one, or add to .tfward.toml:\n{override}"
    predicate = f"has no build for {', '.join(unpublished)}"
    offence = " ".join(unpublished)
    yield _about("lock-platform-unpublished", locked, locked.version_span, predicate, fix, offence)


def _missing_hashes(platforms: _Platforms, fix: str) -> Iterator[Finding]:
    locked = platforms.locked
    hashes = locked.hashes_of("h1")
    unidentified = hashes - {entry.h1 for entry in platforms.known.values()}
    if unidentified:
        missing, unproven = platforms.having("missing"), platforms.having("unproven")
    else:
        missing, unproven = platforms.having("missing", "unproven"), []

    gaps = []
    if missing:
        gaps.append(f"has no h1: hash for {', '.join(missing)}")
    if len(unidentified) < len(unproven):
        noun = "unidentified h1: hash" if platforms.known else "h1: hash"
        if len(unidentified) > 1:
            noun += "es"
        gaps.append(f"has {len(unidentified)} {noun} for {len(unproven)} platforms ({', '.join(unproven)})")

    offence = " ".join([*sorted(platforms.required), *sorted(hashes)])
    if gaps:
        predicate = ", and ".join(gaps)
        if not locked.hashes_of("zh"):
            predicate += ". With no zh: either, it was probably written from a cache or mirror"
        yield _about("lock-platform-missing", locked, locked.hashes_span, predicate, fix, offence)
    elif unproven:
        predicate = f"has enough h1: hashes, but only the count was checked for {', '.join(unproven)}"
        yield _about("lock-unproven", locked, locked.hashes_span, predicate, _PROVE, offence)


def up_to_date(lock: Lock, requirements: list[Requirement], policy: Policy) -> Iterator[Finding]:
    for requirement in unmet(lock, requirements, requirements):
        yield _outdated(lock, requirement, policy)


def surplus(lock: Lock, requirements: list[Requirement]) -> Iterator[Finding]:
    """The entries that nothing needs. The caller has made sure that it knows every requirement."""
    needed = {requirement.provider.short for requirement in requirements}
    for locked in lock.providers:
        if locked.provider.short not in needed:
            predicate = (
                "is locked, but the configuration no longer needs it, so `init -lockfile=readonly` fails"
            )
            fix = "once no state has resources of this provider, delete this block"
            yield _about("lock-surplus", locked, locked.block, predicate, fix, "")


def fits_unit(
    lock: Lock, added: list[Requirement], requirements: list[Requirement], unit: Unlocked, policy: Policy
) -> Iterator[Finding]:
    """For a unit that runs on its source's lock. Other units may share that, so the fix gives it its own."""
    for requirement in unmet(lock, added, requirements):
        if not lock.entry_for(requirement.provider):
            continue  # the unit then gets `lock-missing`
        finding = _outdated(lock, requirement, policy)
        if provider_clauses(requirement.constraint) is not None:
            platforms = policy.settings(unit.marker.path, requirement.provider.address).platforms
            commands = (
                f"{_upgrade_and_relock(unit.command, platforms)} && {_git_add(unit.command, unit.lock_path)}"
            )
            finding = finding._replace(fix=_add_or(policy, unit.command, commands))
        message = f"this unit runs on {policy.relative(lock.document.path)}, where {finding.message}"
        yield finding._replace(span=unit.marker, blocks=(unit.marker,), message=message)


def unmet(lock: Lock, judged: list[Requirement], requirements: list[Requirement]) -> Iterator[Requirement]:
    """For each provider, the first of the judged requirements that the lock does not meet."""
    reported = set()
    for requirement in judged:
        name = requirement.provider.short
        if name not in reported and not _meets(lock, requirement, requirements):
            reported.add(name)
            yield requirement


def _meets(lock: Lock, requirement: Requirement, requirements: list[Requirement]) -> bool:
    locked = lock.entry_for(requirement.provider)
    clauses = provider_clauses(requirement.constraint)
    version = locked and parse_version(locked.version)
    if clauses is None or not version:
        return False
    if version.prerelease:  # any one module may name a pre-release for all of them
        named = Clause("=", version)
        for other in requirements:
            is_same_provider = other.provider.short == requirement.provider.short
            if is_same_provider and named in (provider_clauses(other.constraint) or ()):
                return provider_clauses_admit((*clauses, named), version)
    return provider_clauses_admit(clauses, version)


def _outdated(lock: Lock, requirement: Requirement, policy: Policy) -> Finding:
    provider, constraint, path = requirement.provider, requirement.constraint, lock.document.path
    origin = storage.path_and_line(requirement.span, policy.base)
    platforms = policy.settings(path, provider.address).platforms
    locked = lock.entry_for(provider)
    if locked is None:
        subject = str(provider.for_tool(lock.tool))
        message = f"the lock has no entry for {provider.short}, which {origin} needs"
        fix = _add_or(policy, lock.command, _relock(lock.command, platforms))
        return Finding("lock-outdated", Span(lock.document), subject, message, fix, address=provider.address)
    if provider_clauses(constraint) is None:
        predicate = f"cannot be checked: {quote(constraint)} in {origin} is not a provider constraint"
        fix = 'write it like "~> 1.2"'
        return _about("lock-outdated", locked, locked.version_span, predicate, fix, constraint)
    predicate = f"is locked, but {origin} needs {quote(constraint) if constraint else 'a release'}"
    fix = _add_or(policy, lock.command, _upgrade_and_relock(lock.command, platforms))
    return _about("lock-outdated", locked, locked.version_span, predicate, fix, "".join(constraint.split()))


def invalid(refusal: Unreadable, command: LockCommand, policy: Policy) -> Finding:
    if command.program == "terraform" and REGISTRY_OF["tofu"] in refusal.span.document.text:
        command = command._replace(program="tofu")
    relock = _relock(command._replace(has_modules=True), policy.settings(refusal.span.path).platforms)
    message = f"Terraform would refuse this lock: {refusal.cause}"
    fix = f"{refusal.fix or 'correct it'}, or delete it and, {_run_in(policy, command)}: {relock}"
    return Finding("lock-invalid", refusal.span, LOCK_NAME, message, fix)


def not_in_git(roots: list[Unlocked], ignored: set[str], policy: Policy) -> Iterator[Finding]:
    """One finding for each root with no lock, and one for all those whose lock git would ignore."""
    for root in roots:
        if root.lock_path not in ignored:
            yield _missing(root, policy)
    if ignored:
        first = min(ignored)
        yield _ignored(next(root for root in roots if root.lock_path == first), len(ignored), policy)


def _missing(root: Unlocked, policy: Policy) -> Finding:
    subject, offence, command = "this root module", "", root.command
    if command.program == "terragrunt stack":  # A nested stack's block generates a unit for each copy.
        offence = policy.relative(posixpath.dirname(root.lock_path))
        subject = f"the unit {offence}"
    if os.path.lexists(root.lock_path):
        message = f"{subject} needs providers, but its lock is not in git"
        fix = f"{_run_in(policy, command._replace(disabled_by=None))}: {_git_add(command, root.lock_path)}"
    else:
        message = f"{subject} needs providers, but has no lock"
        fix = _create(root, policy)
    return Finding("lock-missing", root.marker, LOCK_NAME, message, fix, offence, blocks=(root.marker,))


def _create(root: Unlocked, policy: Policy) -> str:
    relock = _relock(root.command._replace(has_modules=True), policy.settings(root.marker.path).platforms)
    return _add_or(policy, root.command, f"{relock} && {_git_add(root.command, root.lock_path)}")


def _ignored(first: Unlocked, roots: int, policy: Policy) -> Finding:
    where = "this root module" if roots == 1 else f"{roots} root modules"
    message = f"git ignores {LOCK_NAME}, so the providers of {where} are not pinned"
    command = f"git check-ignore -v {LOCK_NAME}"
    fix = f"remove the pattern that `{command}` shows in this directory, and commit the locks"
    if first.command.program == "terragrunt stack":
        fix = _create(first, policy)
    return Finding("lock-ignored", first.marker, LOCK_NAME, message, fix)
