"""tfward's own JSON."""

import json
from typing import Any

from tfward.findings.report import Report
from tfward.model import Finding
from tfward.system import storage


def dump(content: object) -> str:
    return json.dumps(content, indent=2)


def fields(finding: Finding, start: str) -> dict[str, Any]:
    document, first, last = finding.span
    (line, column), (end_line, end_column) = document.position(first), document.position(last)
    found: dict[str, Any] = {
        "rule": finding.rule,
        "severity": finding.severity,
        "path": storage.relative(document.path, start),
        "line": line,
        "column": column,
        "end_line": end_line,
        "end_column": end_column,
        "subject": finding.subject,
        "message": finding.message,
        "fix": finding.fix,
        "fingerprint": finding.fingerprint,
    }
    if finding.enforced_by:
        found["enforced_by"] = list(finding.enforced_by)
    if finding.units:
        found["units"] = [storage.relative(unit, start) for unit in finding.units]
    if finding.members:
        found["sources"] = [
            {
                "path": storage.relative(it.span.path, start),
                "line": it.span.line,
                "fingerprint": it.fingerprint,
            }
            for it in finding.members
        ]
    return found


def render(report: Report, start: str) -> str:
    summary = {
        "files": report.files,
        "module_calls": report.module_calls,
        "errors": report.total("error"),
        "warnings": report.total("warning"),
        "baselined": report.baselined,
        "suppressed": report.suppressed,
    }
    return dump(
        {"format": 1, "findings": [fields(finding, start) for finding in report.findings], "summary": summary}
    )
