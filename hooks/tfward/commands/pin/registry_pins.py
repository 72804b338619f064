"""Chooses the version for a module from a registry."""

from collections.abc import Iterable

from tfward.addresses import versions
from tfward.addresses.versions import Version
from tfward.commands.pin.jobs import FloatsOnPurpose, Job, Pin, only_installed
from tfward.commands.pin.upgrades import Upgrades
from tfward.model import ModuleCall, Refusal
from tfward.remote import newest_release
from tfward.remote.modules import ModuleLookup
from tfward.text.redaction import quote


def exact_version(call: ModuleCall) -> Version | None:
    """The one version that the call accepts, or None if it floats."""
    return versions.only_candidate(versions.module_clauses(call.constraint or "") or ())


def fixed_or_upgraded(job: Job, lookup: ModuleLookup, upgrades: Upgrades | None) -> Pin | None:
    _refuse_misplaced_version(job)
    chosen, current = None, exact_version(job.call)
    if "floating-version" in job.rules:
        chosen = _version_in_use(job, lookup, upgrades)
        current = versions.parse_version(chosen)
    if upgrades and current:
        chosen = upgrades.newest(job, current, lookup.offer(job.source, job.tool)) or chosen
    if not chosen:
        return None
    refuse_downgrade(job, chosen)
    return Pin(version=chosen)


def _version_in_use(job: Job, lookup: ModuleLookup, upgrades: Upgrades | None) -> str:
    """The installed version, or else the one that `init` would install."""
    constraint = job.call.constraint

    def fitting(names: Iterable[str]) -> list[str]:
        return [name for name in names if versions.newest_module_version(constraint, [name], job.tool)]

    if installed := only_installed(fitting(job.installed)):
        return installed
    offer = lookup.offer(job.source, job.tool)
    offered = offer.versions
    newest_first = sorted(fitting(offered), key=lambda name: offered[name].order, reverse=True)
    if not newest_first:
        raise Refusal(f"the registry has no version that fits {quote(constraint or '')}")
    allowed, notes = newest_release.not_denied(newest_first, job.bans, offer)
    if not allowed:
        raise Refusal(notes[0])
    if not upgrades:
        return allowed[0]
    if old_enough := upgrades.first_old_enough(job, allowed):
        return old_enough
    raise Refusal("no version that fits it is known to meet min-age")


def published(job: Job, lookup: ModuleLookup, name: str) -> Version:
    """The registry's version of that name."""
    wanted = versions.parse_version(name)
    if wanted and str(wanted) in lookup.offer(job.source, job.tool).versions:
        return wanted
    raise Refusal(f"the registry has no version {quote(name)}")


def moved_to(job: Job, version: Version) -> Pin | None:
    _refuse_misplaced_version(job)
    current = exact_version(job.call)
    if current is None and not job.rules:
        raise FloatsOnPurpose("its version floats on purpose")
    if current and str(current) == str(version):
        return None
    newer = _newer_than(str(version), [*job.installed, str(current or "")])
    return Pin(version=str(version), downgrades=newer)


def refuse_downgrade(job: Job, chosen: str) -> None:
    if installed := _newer_than(chosen, job.installed):
        raise Refusal(
            f"{chosen} would be a downgrade from the installed {installed}. "
            f"If you mean that, use --to {chosen}"
        )


def _newer_than(name: str, others: Iterable[str]) -> str:
    """The newest of the others, if it is newer than the named version."""
    parsed = filter(None, map(versions.parse_version, (name, *others)))
    own, *rest = parsed
    newest = max(rest, key=lambda version: version.order, default=own)
    if newest.order > own.order:
        return str(newest)
    return ""


def _refuse_misplaced_version(job: Job) -> None:
    if "version-on-non-registry" in job.rules:
        raise Refusal("tfr:// takes its version in the address")
