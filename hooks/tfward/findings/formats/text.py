"""One clickable line per finding, then its fix. Many findings with one cause share a fix."""

import os
import posixpath
import re
from collections.abc import Hashable
from typing import NamedTuple

from tfward.console.terminal import counted, paint, printable
from tfward.findings.report import Report
from tfward.model import Finding
from tfward.policy import catalogue
from tfward.policy.catalogue import RULES
from tfward.system import storage

_SMALLEST_GROUP = 5
_IN_DIRECTORY = re.compile(r"\bin ((?:(?!, run:| in ).)+), run:")
_ADD_TO_ALL = (
    "in the top directory, run {command}, with any --platform or --config that this check had. "
    "It completes all of these locks. Commit them and .tfward/platforms.json"
)
_PLACES_SHOWN = 10


class Group(NamedTuple):
    findings: list[Finding]
    fix: str


def _groups(findings: list[Finding]) -> list[Group]:
    """In the order of their first findings. A finding with few like it is a group of its own."""
    findings = _with_one_unproven(findings)
    causes = [_cause(finding) for finding in findings]
    by_cause: dict[Hashable, list[Finding]] = {}
    for cause, finding in zip(causes, findings, strict=True):
        by_cause.setdefault(cause, []).append(finding)
    result = []
    for cause, finding in zip(causes, findings, strict=True):
        members = by_cause[cause]
        if len(members) < _SMALLEST_GROUP:
            result.append(Group([finding], finding.fix))
        elif finding is members[0]:
            result.append(Group(members, _fix_for_all(members)))
    return result


def _cause(finding: Finding) -> Hashable:
    return finding.rule, finding.severity, _shared_fix(finding), _culprit(finding)


def _culprit(finding: Finding) -> Hashable:
    """What must be the same, besides the fix, for one finding to stand for another."""
    owner = catalogue.RULES[finding.rule].owner
    if _lock_add_in(finding):  # one new platform concerns every provider
        return None
    if owner in catalogue.FILE_HOOKS and owner != catalogue.MODULES_LOCKED:
        return finding.address or finding.offence or finding.message
    if owner in (
        catalogue.AUDIT,
        catalogue.MODULES_LOCKED,
    ):  # each command that is to be accepted must be shown
        return finding.address, finding.offence
    return finding.address, finding.offence, finding.message


def _lock_add_in(finding: Finding) -> str:
    found = re.match("run (`tfward lock --add[^`]*`)", finding.fix)
    return found[1] if found and finding.rule != "not-recorded" else ""


def _shared_fix(finding: Finding) -> str:
    """The fix, without what is peculiar to the finding's directory."""
    if command := _lock_add_in(finding):
        return _ADD_TO_ALL.format(command=command)
    named = _IN_DIRECTORY.search(finding.fix)
    if named is None:
        return finding.fix
    if named[1] == "the top directory" or posixpath.dirname(finding.span.path).endswith(f"/{named[1]}"):
        return finding.fix.replace(named[0], "in the directory of each of these files, run:", 1)
    return finding.fix


def _fix_for_all(members: list[Finding]) -> str:
    if len({member.fix for member in members}) == 1:
        return members[0].fix
    return _shared_fix(members[0])


def _with_one_unproven(findings: list[Finding]) -> list[Finding]:
    """`lock-unproven` warnings come on every commit and ask for no edit, so their places are left out."""
    unproven, others = [], []
    for finding in findings:
        if finding.rule == "lock-unproven" and finding.severity == "warning":
            unproven.append(finding)
        else:
            others.append(finding)
    if len(unproven) < 2:
        return findings
    locks = counted(len({finding.span.path for finding in unproven}), "lock")
    message = f"{len(unproven):,} providers in {locks} have enough h1: hashes, but only the count was checked"
    return [*others, unproven[0]._replace(message=message)]


def render(report: Report, start: str, *, as_hook: bool = False) -> str:
    lines = findings(report.findings, start)
    # A passing hook says nothing that is not news.
    if not as_hook or report.total("error") or report.baselined:
        lines.append(summary(report))
    return "\n".join(lines)


def findings(found: list[Finding], start: str) -> list[str]:
    shown = _groups(found)
    lines = [line for group in shown for line in _lines(group, start)]
    if shown and os.environ.get("PRE_COMMIT"):
        from tfward.console import own_path

        lines += map(printable, own_path.advice(group.fix for group in shown))
    return lines


def summary(report: Report) -> str:
    found = [
        counted(report.total(severity), severity)
        for severity in ("error", "warning")
        if report.total(severity)
    ]
    if report.failures:
        found.append(counted(report.failures, "failure"))
    details = []
    if report.module_calls:
        details.append(counted(report.module_calls, "module call"))
    if report.baselined:
        details.append(f"{report.baselined:,} baselined")
    if report.suppressed:
        details.append(f"{report.suppressed:,} suppressed")
    line = ", ".join(found) or "No findings"
    if report.files or not (found or details):
        line += f" in {counted(report.files, 'file')}"
    if details:
        line += f" ({', '.join(details)})"
    return line


def _lines(group: Group, start: str) -> list[str]:
    lines = [headline(finding, start) for finding in group.findings[:_PLACES_SHOWN]]
    total = len(group.findings)
    if total > _PLACES_SHOWN:
        lines.append(
            f"  and {total - _PLACES_SHOWN:,} more with the same cause; --format json lists them all"
        )
    first, more = group.fix, list[str]()
    if RULES[group.findings[0].rule].has_fix_of_lines:
        first, *more = group.fix.split("\n")
    if total > 1:
        first = f"for all {total:,}, {first}"
    lines.append(f"  fix: {printable(first)}")
    return lines + [f"       {printable(text)}" for text in more]


def headline(finding: Finding, start: str) -> str:
    line, column = finding.span.document.position(finding.span.start)
    position = paint("bold", printable(f"{storage.relative(finding.span.path, start)}:{line}:{column}:"))
    heading = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    return f"{position} {heading} {printable(finding.message)}"
