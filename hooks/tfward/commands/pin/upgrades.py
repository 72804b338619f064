"""Finds the newest release that `--upgrade` may move to, given the version bump, `min-age` and the bans."""

from collections.abc import Iterable

from tfward.addresses.versions import Version
from tfward.commands.pin.jobs import Job
from tfward.packages import signers
from tfward.remote import newest_release
from tfward.remote.modules import ModuleLookup
from tfward.remote.release_dates import ReleaseDates
from tfward.remote.releases import Offer
from tfward.remote.signatures import NotSigned
from tfward.repository.trees import FileTree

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
