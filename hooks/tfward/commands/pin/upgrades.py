"""Finds the newest release that `--upgrade` may move to, given the version bump, `min-age` and the bans."""

from collections.abc import Iterable, Mapping

from tfward.commands.pin.jobs import Job
from tfward.remote import newest_release
from tfward.remote.release_dates import ReleaseDates
from tfward.versions import BUMPS, Version

_WITHOUT_A_DATE = '. Use --to, or set min-age = "0d" for this source in an [[override]]'


class Upgrades:
    def __init__(self, bump: str, dates: ReleaseDates) -> None:
        self._bump = bump
        self._dates = dates
        self.notes: set[str] = set()  # why a release was passed over

    def newest(
        self, job: Job, current: Version, offered: Mapping[str, Version], commits: Mapping[str, str]
    ) -> str:
        """Empty if there is none."""
        newer = newest_release.candidates(offered, current, self._bump)
        allowed, notes = newest_release.not_denied(newer, job.bans, offered, commits)
        self._note(job, notes)
        self._note_larger_bump(job, current, offered, commits)
        return self.first_old_enough(job, allowed)

    def _note_larger_bump(
        self, job: Job, current: Version, offered: Mapping[str, Version], commits: Mapping[str, str]
    ) -> None:
        """Names the newest release that the bump alone holds back, and the smallest bump that takes it."""
        within = {bump: newest_release.candidates(offered, current, bump) for bump in reversed(BUMPS)}
        beyond = [name for name in within["major"] if name not in within[self._bump]]
        allowed, _ = newest_release.not_denied(beyond, job.bans, offered, commits)
        if allowed:
            needed = next(bump for bump, names in within.items() if allowed[0] in names)
            self._note(job, [f"{allowed[0]} is held back: it needs --upgrade {needed}"])

    def first_old_enough(self, job: Job, names: list[str]) -> str:
        if not job.settings.min_age:
            return next(iter(names), "")
        history = self._dates.of_module(job.source, job.tool)
        choice = newest_release.first_old_enough(names, job.settings.min_age, history, _WITHOUT_A_DATE)
        self._note(job, choice.notes)
        return choice.name

    def _note(self, job: Job, notes: Iterable[str]) -> None:
        self.notes.update(f"{job.source.address} {note}" for note in notes)
