"""A plan's report as text and as a pull request's comment, and what every format shows of an entry."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tfward.commands.check_plan import wording
from tfward.commands.check_plan.causes import Candidate
from tfward.commands.check_plan.gate import Entry, PlanVerdict
from tfward.console.pages import COMMENT_CHARACTERS, code_span
from tfward.console.terminal import counted, printable
from tfward.findings.formats.text import headline
from tfward.model import Span
from tfward.system import storage

_MOST_CANDIDATES = 5

_DEEPEST_INDENT = 4

# The instances of one resource share most of their lines.
_printable = lru_cache(maxsize=4096)(printable)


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


def summary(outcome: PlanVerdict) -> str:
    report = outcome.report
    found = [
        counted(total, severity) for severity in ("error", "warning") if (total := report.total(severity))
    ]
    line = ", ".join(found) or "No findings"
    if outcome.allowed:
        line += f" ({len(outcome.allowed):,} allowed)"
    return f"{line}. {wording.totals(outcome.plan)}."


def as_text(outcome: PlanVerdict, start: str) -> str:
    lines = []
    for depth, entry in nested(outcome.entries):
        indent = "    " * min(depth, _DEEPEST_INDENT)
        lines += [indent + line for line in _text_lines(entry, start)]
    lines += [printable(f"allowed: {change.subject} ({change.action})") for change in outcome.allowed]
    lines += map(printable, outcome.notices)
    return "\n".join([*lines, summary(outcome)])


def _text_lines(entry: Entry, start: str) -> list[str]:
    finding = entry.finding
    causes = [_printable(f"  {label}: {text}") for label, text in details(entry, start)]
    return [
        headline(finding, start),
        *causes,
        f"  fix: {printable(_fix(entry))}",
        *(printable(f"       {line}") for line in entry.moved_block),
    ]


def as_markdown(outcome: PlanVerdict, start: str) -> str:
    items = [f"- {code_span(notice)}" for notice in outcome.notices]
    for depth, entry in nested(outcome.entries):
        indent = "  " * min(depth, _DEEPEST_INDENT)
        items.append("\n".join(indent + line for line in _markdown_lines(entry, start)))
    items += [f"- allowed ({change.action}): {code_span(change.subject)}" for change in outcome.allowed]
    return "\n".join(["### tfward check-plan", "", summary(outcome), "", *_fitting(items)]).rstrip()


def _markdown_lines(entry: Entry, start: str) -> list[str]:
    finding = entry.finding
    where = code_span(place(finding.span, start))
    return [
        f"- **{finding.severity}** {finding.rule} at {where}: {code_span(finding.message)}",
        *(f"  - {label}: {code_span(text)}" for label, text in details(entry, start)),
        f"  - fix: {code_span(_fix(entry))}",
        *(f"    - {code_span(line)}" for line in entry.moved_block),
    ]


def _fitting(items: list[str]) -> list[str]:
    size = 0
    for count, item in enumerate(items):
        size += len(item) + 1
        if size > COMMENT_CHARACTERS:
            return [*items[:count], "", f"{len(items) - count:,} more are left out. `--format text` has all."]
    return items


def _fix(entry: Entry) -> str:
    """Without the block. In any other fix, a line break came from the plan."""
    return entry.finding.fix.removesuffix("".join(f"\n{line}" for line in entry.moved_block))
