"""What every format shows of an entry, and in which order."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tfward import storage
from tfward.commands.check_plan import wording
from tfward.commands.check_plan.causes import Candidate
from tfward.commands.check_plan.gate import Entry, Outcome
from tfward.console.terminal import counted
from tfward.model import Span

_MOST_CANDIDATES = 5


class Detail(NamedTuple):
    label: str
    text: str


class Nested(NamedTuple):
    depth: int  # how many replacements it follows from, among those shown
    entry: Entry


def nested(entries: list[Entry]) -> Iterator[Nested]:
    """Each replacement, then those that follow from it."""
    followers: dict[str, list[Entry]] = {entry.finding.offence: [] for entry in entries}
    tops = []
    for entry in entries:
        if entry.cause.follows and entry.cause.follows.subject in followers:
            followers[entry.cause.follows.subject].append(entry)
        else:
            tops.append(entry)
    # Files that are not the plan's can make a cycle, which no top leads to. Its entries are shown last.
    pending = [Nested(0, entry) for entry in reversed([*tops, *entries])]
    while pending:
        depth, entry = current = pending.pop()
        below = followers.pop(entry.finding.offence, None)
        if below is not None:
            yield current
            pending += [Nested(depth + 1, follower) for follower in reversed(below)]


@lru_cache(maxsize=4096)
def place(span: Span, start: str) -> str:
    return storage.path_and_line(span, start)


def details(entry: Entry, start: str) -> list[Detail]:
    cause = entry.cause
    found = []
    if cause.follows:
        found.append(Detail("follows from", cause.follows.address))
    for candidate in cause.candidates[:1]:
        first, *rest = route(candidate, start)
        found += [Detail("set by", first), *(Detail("from", step) for step in rest)]
    others = cause.candidates[1:]
    for candidate in others[: _MOST_CANDIDATES - 1]:
        found.append(
            Detail("or from", f"{wording.step_name(candidate.blamed)} ({place(candidate.span, start)})")
        )
    if hidden := others[_MOST_CANDIDATES - 1 :]:
        found.append(Detail("or from", counted(len(hidden), "more definition")))
    found += [Detail("cause", verdict) for verdict in cause.verdicts]
    if cause.gaps:
        found.append(Detail("cannot be traced", wording.listed(cause.gaps)))
    return found


def route(candidate: Candidate, start: str) -> list[str]:
    return [f"{name} ({place(span, start)})" for name, span in named_spans(candidate)]


def named_spans(candidate: Candidate) -> Iterator[tuple[str, Span]]:
    for step in candidate.route:
        if step is candidate.blamed:
            yield wording.step_name(step), candidate.span
        else:
            yield wording.step_name(step), step.span


def summary(outcome: Outcome) -> str:
    report = outcome.report
    found = [
        counted(total, severity) for severity in ("error", "warning") if (total := report.total(severity))
    ]
    line = ", ".join(found) or "No findings"
    if outcome.allowed:
        line += f" ({len(outcome.allowed):,} allowed)"
    return f"{line}. {wording.totals(outcome.plan)}."
