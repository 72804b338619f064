"""GitLab's Code Quality report."""

from tfward import storage
from tfward.report import Report
from tfward.reports.json_report import dump
from tfward.reports.terminal import printable


def render(report: Report, start: str) -> str:
    return dump(
        [
            {
                "description": printable(f"{finding.message}. Fix: {finding.fix}".replace("\n", " ")),
                "check_name": finding.rule,
                "fingerprint": finding.fingerprint,
                "severity": "major" if finding.severity == "error" else "minor",
                "location": {
                    "path": storage.relative(finding.span.path, start),
                    "lines": {"begin": finding.span.line},
                },
            }
            for finding in report.findings
        ]
    )
