"""Does a lock exist, fit the configuration, and cover the required platforms?"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from tfward import storage
from tfward.model import (
    LOCK_NAME,
    Finding,
    Lock,
    LockedProvider,
    PlatformEntry,
    PlatformRecord,
    Requirement,
    Span,
    Unreadable,
)
from tfward.policy.settings import Policy
from tfward.redaction import quote
from tfward.versions import Clause, parse_version, provider_clauses, provider_clauses_admit

Coverage = Literal["covered", "missing", "unpublished", "unproven"]

PROVE = (
    "run `tfward lock` and commit .tfward/platforms.json (with only the hooks: add the id tfward-lock, "
    "then `pre-commit run --hook-stage manual tfward-lock`)"
)


def coverage(locked: LockedProvider, label: PlatformEntry | None) -> Coverage:
    if label is None:
        return "unproven"
    if label.evidence == "unpublished":
        return "unpublished"
    return "covered" if label.h1 in locked.hashes else "missing"


def required_platforms(policy: Policy, locked: LockedProvider) -> tuple[str, ...]:
    return policy.settings(locked.block.path, locked.provider.address).platforms


def lock_command(command: str, platforms: Iterable[str]) -> str:
    program = "terragrunt run --" if command == "terragrunt" else command
    return " ".join([program, "providers lock", *(f"-platform={platform}" for platform in platforms)])


def _run_in(policy: Policy, path: str) -> str:
    """Names the directory of a file, where a command is to be run."""
    directory = policy.relative(path).rpartition("/")[0]
    return f"in {directory}, run" if directory else "in the top directory, run"


def _about(rule: str, locked: LockedProvider, span: Span, predicate: str, fix: str, offence: str) -> Finding:
    provider = locked.provider
    message = f"{provider.short} {locked.version} {predicate}"
    return Finding(
        rule,
        span,
        str(provider),
        message,
        fix,
        f"{locked.version} {offence}",
        (locked.block,),
        provider.address,
    )


def platforms_covered(lock: Lock, labels: PlatformRecord, policy: Policy) -> Iterator[Finding]:
    states = [_states(locked, labels, policy) for locked in lock.providers]
    lockable = [[platform for platform, state in found.items() if state != "unpublished"] for found in states]
    # One provider with no build for a platform would make the command fail for all of them.
    is_uniform = all(platforms == lockable[0] for platforms in lockable)
    for locked, found, platforms in zip(lock.providers, states, lockable, strict=True):
        command = lock_command(lock.command, platforms) + ("" if is_uniform else f" {locked.provider}")
        known = labels.get(locked.key, {})
        yield from _platform_findings(
            locked, found, known, f"{_run_in(policy, lock.document.path)}: {command}"
        )


def _states(locked: LockedProvider, labels: PlatformRecord, policy: Policy) -> dict[str, Coverage]:
    known = labels.get(locked.key, {})
    return {
        platform: coverage(locked, known.get(platform)) for platform in required_platforms(policy, locked)
    }


def _platform_findings(
    locked: LockedProvider, states: dict[str, Coverage], known: Mapping[str, PlatformEntry], relock: str
) -> Iterator[Finding]:
    def having(wanted: Coverage) -> list[str]:
        return [platform for platform, state in states.items() if state == wanted]

    h1 = locked.hashes_of("h1")
    offence = " ".join([*sorted(states), *sorted(h1)])
    if unpublished := having("unpublished"):
        rest = ", ".join(f'"{platform}"' for platform in states if platform not in unpublished)
        setting = f"platforms = [{rest}]" if rest else 'rules = { lock-platform-unpublished = "off" }'
        override = f'[[override]]\nsources = ["{locked.provider.short}"]\n{setting}'
        fix = f"use a version that has one, or add to .tfward.toml:\n{override}"
        predicate = f"has no build for {', '.join(unpublished)}"
        yield _about(
            "lock-platform-unpublished", locked, locked.version_span, predicate, fix, " ".join(unpublished)
        )
    missing, unproven = having("missing"), having("unproven")
    spare = h1 - {label.h1 for label in known.values()}
    if not spare:
        missing, unproven = [platform for platform in states if platform in missing + unproven], []
    lacks = [f"has no h1: hash for {', '.join(missing)}"] if missing else []
    if len(spare) < len(unproven):
        count = f"{len(spare)} {'unlabelled ' * bool(known)}h1: hash{'es' * (len(spare) > 1)}"
        lacks.append(f"has {count} for {len(unproven)} platforms ({', '.join(unproven)})")
    if lacks:
        cause = (
            ""
            if locked.hashes_of("zh")
            else ". With no zh: either, it was probably written from a cache or mirror"
        )
        yield _about(
            "lock-platform-missing", locked, locked.hashes_span, ", and ".join(lacks) + cause, relock, offence
        )
    elif unproven:
        predicate = f"has enough h1: hashes, but only the count was checked for {', '.join(unproven)}"
        yield _about("lock-unproven", locked, locked.hashes_span, predicate, PROVE, offence)


def up_to_date(lock: Lock, requirements: list[Requirement], policy: Policy) -> Iterator[Finding]:
    path = lock.document.path
    reported = set()
    for provider, constraint, span, _ in requirements:
        if provider.short in reported:
            continue
        locked = lock.entry_for(provider)
        clauses, version = provider_clauses(constraint), parse_version(locked.version if locked else "")
        if clauses is not None and version:
            if version.prerelease:  # any one module may name it for all of them
                rivals = (
                    other.constraint for other in requirements if other.provider.short == provider.short
                )
                named = Clause("=", version)
                clauses += (named,) * any(named in (provider_clauses(rival) or ()) for rival in rivals)
            if provider_clauses_admit(clauses, version):
                continue
        reported.add(provider.short)
        origin = storage.path_and_line(span, policy.base)
        relock = lock_command(lock.command, policy.settings(path, provider.address).platforms)
        if locked is None:
            address = str(provider.for_tool(lock.tool))
            message = f"the lock has no entry for {provider.short}, which {origin} needs"
            fix = f"{_run_in(policy, path)}: {lock.command} init && {relock}"
            yield Finding(
                "lock-outdated", Span(lock.document), address, message, fix, address=provider.address
            )
        elif clauses is None:
            predicate = f"cannot be checked: {quote(constraint)} in {origin} is not a provider constraint"
            yield _about(
                "lock-outdated", locked, locked.version_span, predicate, 'write it like "~> 1.2"', constraint
            )
        else:
            predicate = f"is locked, but {origin} needs {quote(constraint) if constraint else 'a release'}"
            fix = f"{_run_in(policy, path)}: {lock.command} init -upgrade && {relock}"
            yield _about(
                "lock-outdated", locked, locked.version_span, predicate, fix, "".join(constraint.split())
            )


def invalid(refusal: Unreadable, command: str, policy: Policy) -> Finding:
    path = refusal.span.path
    relock = lock_command(command, policy.settings(path).platforms)
    fix = f"{refusal.fix or 'mend it'}, or delete it and, {_run_in(policy, path)}: {relock}"
    return Finding(
        "lock-invalid", refusal.span, LOCK_NAME, f"Terraform would refuse this lock: {refusal.cause}", fix
    )


def missing(backend: Span, command: str, is_on_disk: bool, policy: Policy) -> Finding:
    relock = lock_command(command, policy.settings(backend.path).platforms)
    steps = f"git add {LOCK_NAME}" if is_on_disk else f"{command} get && {relock} && git add {LOCK_NAME}"
    message = (
        f"this root module needs providers, but {'its lock is not in git' if is_on_disk else 'has no lock'}"
    )
    return Finding("lock-missing", backend, LOCK_NAME, message, f"{_run_in(policy, backend.path)}: {steps}")


def ignored(backend: Span, roots: int) -> Finding:
    where = "this root module" if roots == 1 else f"{roots} root modules"
    message = f"git ignores {LOCK_NAME}, so the providers of {where} are not pinned"
    fix = f"remove the pattern that `git check-ignore -v {LOCK_NAME}` shows, and commit the locks"
    return Finding("lock-ignored", backend, LOCK_NAME, message, fix)
