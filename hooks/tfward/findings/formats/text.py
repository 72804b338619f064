"""One clickable line per finding, then its fix. Many findings with one cause share a fix."""

import os

from tfward.console.terminal import counted, paint, printable
from tfward.findings.formats.grouping import Group, groups
from tfward.findings.report import Report
from tfward.model import Finding
from tfward.policy.catalogue import RULES
from tfward.system import storage

_PLACES_SHOWN = 10


def render(report: Report, start: str, *, as_hook: bool = False) -> str:
    lines = findings(report.findings, start)
    # A passing hook says nothing that is not news.
    if not as_hook or report.total("error") or report.baselined:
        lines.append(summary(report))
    return "\n".join(lines)


def findings(found: list[Finding], start: str) -> list[str]:
    shown = groups(found)
    lines = [line for group in shown for line in _lines(group, start)]
    if shown and os.environ.get("PRE_COMMIT"):
        from tfward.findings.formats import manual_hooks

        lines += map(printable, manual_hooks.instructions(group.fix for group in shown))
    return lines


def summary(report: Report) -> str:
    found = [
        counted(report.total(severity), severity)
        for severity in ("error", "warning")
        if report.total(severity)
    ]
    if report.failures:
        found.append(counted(report.failures, "failed lookup"))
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
