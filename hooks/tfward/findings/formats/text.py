"""One clickable line per finding, then its remedy."""

from tfward import storage
from tfward.console.terminal import counted, paint, printable
from tfward.findings.report import Report
from tfward.model import Finding


def render(report: Report, start: str, *, as_hook: bool = False) -> str:
    lines = [line for finding in _condensed(report.findings) for line in _lines(finding, start)]
    # A passing hook says nothing that is not news.
    if not as_hook or report.total("error") or report.baselined:
        lines.append(summary(report))
    return "\n".join(lines)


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


def _lines(finding: Finding, start: str) -> list[str]:
    line, column = finding.span.document.position(finding.span.start)
    place = paint("bold", printable(f"{storage.relative(finding.span.path, start)}:{line}:{column}:"))
    label = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    # Only this rule's remedy has several lines. In any other, a line break came from the user's file.
    first, *more = finding.fix.split("\n") if finding.rule == "lock-platform-unpublished" else [finding.fix]
    remedy = [f"  fix: {printable(first)}", *(f"       {printable(text)}" for text in more)]
    return [f"{place} {label} {printable(finding.message)}", *remedy]


def _condensed(findings: list[Finding]) -> list[Finding]:
    """All `lock-unproven` warnings have the same remedy, so they are shown as one."""

    def is_unproven(finding: Finding) -> bool:
        return finding.rule == "lock-unproven" and finding.severity == "warning"

    unproven = list(filter(is_unproven, findings))
    if len(unproven) < 2:
        return findings
    locks = counted(len({finding.span.path for finding in unproven}), "lock")
    message = f"{len(unproven):,} providers in {locks} have enough h1: hashes, but only the count was checked"
    return [finding for finding in findings if not is_unproven(finding)] + [
        unproven[0]._replace(message=message)
    ]
