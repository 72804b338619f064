"""Chooses the newest release that `min-age` and the bans allow."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.versions import Version
from tfward.console.terminal import counted
from tfward.policy.settings import Ban
from tfward.remote.release_dates import History
from tfward.remote.releases import Offer


class ChosenRelease(NamedTuple):
    name: str  # empty if no release is old enough
    notes: list[str]  # what `min-age` did, or could not do


def candidates(offered: Mapping[str, Version], current: Version | None, bump: str = "major") -> list[str]:
    """The releases after the current one and within the version bump, newest first. No pre-release is one."""
    names = [name for name, version in offered.items() if not version.prerelease]
    if current:
        fixed = versions.BUMPS.index(bump)
        if bump == "minor" and current.padded[0] == 0:  # Before 1.0.0, the minor is the breaking step.
            fixed += 1
        names = [
            name
            for name in names
            if offered[name].order > current.order and offered[name].padded[:fixed] == current.padded[:fixed]
        ]
    return sorted(names, key=lambda name: (offered[name].order, name), reverse=True)


def not_denied(names: Iterable[str], bans: Sequence[Ban], offer: Offer) -> tuple[list[str], list[str]]:
    """The names that are left, and a note for each ban that holds back a newer one."""
    allowed: list[str] = []
    notes: dict[Ban, str] = {}
    for name in names:
        covering = [ban for ban in bans if ban.covers(offer.versions[name], offer.commits.get(name, ""))]
        if not covering:
            allowed.append(name)
        elif not allowed:
            notes.setdefault(covering[0], f"{name} is denied: {covering[0].reason}")
    return allowed, list(notes.values())


def newest_allowed(
    offer: Offer,
    current: Version | None,
    bump: str,
    bans: Sequence[Ban],
    min_age: timedelta | None,
    history: History,
    advice: str = "",
) -> ChosenRelease:
    """The newest release after the current one that the version bump, the bans and `min-age` allow."""
    allowed, denials = not_denied(candidates(offer.versions, current, bump), bans, offer)
    choice = first_old_enough(allowed, min_age, history, advice)
    return ChosenRelease(choice.name, denials + choice.notes)


def held_by_bump(offer: Offer, current: Version | None, bump: str, bans: Sequence[Ban]) -> list[str]:
    """Names the newest release that the bump alone holds back, and the smallest bump that takes it."""
    within = {size: candidates(offer.versions, current, size) for size in reversed(versions.BUMPS)}
    allowed, _ = not_denied([name for name in within["major"] if name not in within[bump]], bans, offer)
    if not allowed:
        return []
    needed = next(size for size, names in within.items() if allowed[0] in names)
    return [f"{allowed[0]} is held back: it needs --upgrade {needed}"]


def first_old_enough(
    names: Iterable[str], min_age: timedelta | None, history: History, advice: str = ""
) -> ChosenRelease:
    """`advice` ends the note about a release with no date."""
    if not min_age:
        return ChosenRelease(next(iter(names), ""), [])
    chosen, notes, undated = "", [], []
    for name in names:
        age = age_of(name, history)
        if age is None:
            undated.append(name)
        elif age < min_age:
            notes.append(
                f"{name} is held back: it is {in_words(age)} old, and min-age is {in_words(min_age)}"
            )
        else:
            chosen = name
            break
    if undated:
        notes.append(f"{undated[0]} is held back: its source gives no date to check min-age by{advice}")
    if chosen and history.is_set_by_author:
        notes.append(f"{chosen} meets min-age only by a date that its author can set")
    return ChosenRelease(chosen, notes)


def age_of(name: str, history: History) -> timedelta | None:
    if date := history.date(name):
        return datetime.now(UTC) - date
    return None


def in_words(age: timedelta) -> str:
    hours = max(0, age // timedelta(hours=1))
    if hours < 48:
        return counted(hours, "hour")
    return counted(age.days, "day")
