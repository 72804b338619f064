"""Chooses the version for a module from a registry."""

from collections.abc import Iterable

from tfward.addresses import versions
from tfward.addresses.versions import Version
from tfward.commands.pin.selection import FloatsOnPurpose, Job, Pin, only_installed
from tfward.model import ModuleCall, Refusal
from tfward.packages import signers
from tfward.remote import newest_release
from tfward.remote.modules import ModuleLookup
from tfward.remote.release_dates import ReleaseDates
from tfward.remote.releases import Offer
from tfward.remote.signatures import NotSigned
from tfward.repository.trees import FileTree
from tfward.text.redaction import quote

_WITHOUT_A_DATE = '. Use --to, or set min-age = "0d" for this source in an [[override]]'


class Upgrades:
    def __init__(self, bump: str, lookup: ModuleLookup, tree: FileTree) -> None:
        self._bump = bump
        self._lookup = lookup
        self._tree = tree
        self._dates = ReleaseDates(lookup)
        self.notes: set[str] = set()  # why a release was passed over

    def newest(self, job: Job, current: Version, offer: Offer) -> str:
        """Empty if there is none."""
        history, min_age = self._dates.of_module(job.source, job.tool), job.settings.min_age
        while True:
            choice = newest_release.newest_allowed(
                offer, current, self._bump, job.bans, min_age, history, _WITHOUT_A_DATE
            )
            reason = self._why_unsigned(job, choice.name, offer) if choice.name else ""
            if not reason:
                break
            self._note(job, [f"{choice.name} is passed over: {reason}"])
            offer = offer._replace(
                versions={name: found for name, found in offer.versions.items() if name != choice.name}
            )
        self._note(job, choice.notes + newest_release.held_by_bump(offer, current, self._bump, job.bans))
        return choice.name

    def _why_unsigned(self, job: Job, name: str, offer: Offer) -> str:
        if not job.settings.signers or job.settings.severity("unsigned-release") == "off":
            return ""
        try:
            keys = signers.keys_in(job.settings.signers, self._tree)
            self._lookup.signer_of(job.source, offer.commits.get(name, ""), name, keys)
        except NotSigned as refusal:
            return str(refusal)
        return ""

    def first_old_enough(self, job: Job, names: list[str]) -> str:
        if not job.settings.min_age:
            return next(iter(names), "")
        history = self._dates.of_module(job.source, job.tool)
        choice = newest_release.first_old_enough(names, job.settings.min_age, history, _WITHOUT_A_DATE)
        self._note(job, choice.notes)
        return choice.name

    def _note(self, job: Job, notes: Iterable[str]) -> None:
        self.notes.update(f"{job.source.address} {note}" for note in notes)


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
