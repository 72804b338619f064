"""Finds the newest release that `--upgrade` may move to, given the version bump and `min-age`."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from tfward import versions
from tfward.commands.pin.jobs import Job
from tfward.console.terminal import counted
from tfward.remote.release_dates import ReleaseDates
from tfward.versions import Version


class Upgrades:
    def __init__(self, bump: str, dates: ReleaseDates) -> None:
        self._fixed_parts = versions.BUMPS.index(bump)
        self._dates = dates
        self.notes: set[str] = set()  # what `min-age` did, or could not do

    def newest(self, job: Job, current: Version, offered: Mapping[str, Version]) -> str | None:
        fixed = self._fixed_parts
        newer = [
            name
            for name, version in offered.items()
            if version.order > current.order
            and not version.prerelease
            and version.padded[:fixed] == current.padded[:fixed]
        ]
        newer.sort(key=lambda name: (offered[name].order, name), reverse=True)
        return self.first_old_enough(job, newer)

    def first_old_enough(self, job: Job, names: Iterable[str]) -> str | None:
        min_age = job.settings.min_age
        if not min_age:
            return next(iter(names), None)
        history = self._dates.of_module(job.source, job.tool)
        undated, chosen = [], None
        for name in names:
            date = history.date(name)
            if date is None:
                undated.append(name)
            elif (age := datetime.now(UTC) - date) < min_age:
                self._note(
                    job, f"{name} is held back: it is {_span(age)} old, and min-age is {_span(min_age)}"
                )
            else:
                chosen = name
                break
        if undated:
            advice = 'Use --to, or set min-age = "0d" for this source in an [[override]]'
            self._note(
                job, f"{undated[0]} is held back: its source gives no date to check min-age by. {advice}"
            )
        if chosen and history.is_set_by_author:
            self._note(job, f"{chosen} meets min-age only by a date that its author can set")
        return chosen

    def _note(self, job: Job, text: str) -> None:
        self.notes.add(f"{job.source.address} {text}")


def _span(age: timedelta) -> str:
    hours = max(0, age // timedelta(hours=1))
    if hours < 48:
        return counted(hours, "hour")
    return counted(age.days, "day")
