"""GitLab's Code Quality report."""

from tfward.console.terminal import printable
from tfward.findings.formats.json_report import dump
from tfward.findings.report import Report
from tfward.system import storage

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(report: Report, start: str) -> str:
    return dump(
        [
            {
                "description": printable(f"{finding.message}. Fix: {finding.fix}".replace("\n", " ")),
                "check_name": finding.rule,
                "fingerprint": finding.fingerprint,
                "severity": _SEVERITIES[finding.severity],
                "location": {
                    "path": storage.relative(finding.span.path, start),
                    "lines": {"begin": finding.span.line},
                },
            }
            for finding in report.findings
        ]
    )
