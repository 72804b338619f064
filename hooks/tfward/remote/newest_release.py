"""Chooses the newest release that `min-age` and the bans allow."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tfward import versions
from tfward.console.terminal import counted
from tfward.policy.bans import Ban
from tfward.remote.release_dates import History
from tfward.versions import Version


class Choice(NamedTuple):
    name: str  # empty if no release is old enough
    notes: list[str]  # what `min-age` did, or could not do


def candidates(offered: Mapping[str, Version], current: Version | None, bump: str = "major") -> list[str]:
    """The releases after the current one and within the version bump, newest first. No pre-release is one."""
    names = [name for name, version in offered.items() if not version.prerelease]
    if current:
        fixed = versions.BUMPS.index(bump)
        names = [
            name
            for name in names
            if offered[name].order > current.order and offered[name].padded[:fixed] == current.padded[:fixed]
        ]
    return sorted(names, key=lambda name: (offered[name].order, name), reverse=True)


def not_denied(
    names: Iterable[str], bans: Sequence[Ban], offered: Mapping[str, Version], commits: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """The names that are left, and a note for each ban that holds back a newer one."""
    allowed: list[str] = []
    notes: dict[Ban, str] = {}
    for name in names:
        covering = [ban for ban in bans if ban.covers(offered[name], commits.get(name, ""))]
        if not covering:
            allowed.append(name)
        elif not allowed:
            notes.setdefault(covering[0], f"{name} is denied: {covering[0].reason}")
    return allowed, list(notes.values())


def first_old_enough(
    names: Iterable[str], min_age: timedelta | None, history: History, advice: str = ""
) -> Choice:
    """`advice` ends the note about a release with no date."""
    if not min_age:
        return Choice(next(iter(names), ""), [])
    chosen, notes, undated = "", [], []
    for name in names:
        age = age_of(name, history)
        if age is None:
            undated.append(name)
        elif age < min_age:
            notes.append(f"{name} is held back: it is {_span(age)} old, and min-age is {_span(min_age)}")
        else:
            chosen = name
            break
    if undated:
        notes.append(f"{undated[0]} is held back: its source gives no date to check min-age by{advice}")
    if chosen and history.is_set_by_author:
        notes.append(f"{chosen} meets min-age only by a date that its author can set")
    return Choice(chosen, notes)


def age_of(name: str, history: History) -> timedelta | None:
    if date := history.date(name):
        return datetime.now(UTC) - date
    return None


def _span(age: timedelta) -> str:
    hours = max(0, age // timedelta(hours=1))
    if hours < 48:
        return counted(hours, "hour")
    return counted(age.days, "day")
