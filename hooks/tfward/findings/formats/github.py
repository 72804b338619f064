"""GitHub Actions annotations."""

from tfward.console.terminal import printable
from tfward.findings.formats.json_report import fields
from tfward.findings.formats.text import summary
from tfward.findings.report import Report
from tfward.model import Finding


def render(report: Report, start: str) -> str:
    # GitHub shows only the first few annotations, so errors go first.
    findings = sorted(report.findings, key=lambda finding: finding.severity != "error")
    return "\n".join([*(_annotation(finding, start) for finding in findings), summary(report)])


def _annotation(finding: Finding, start: str) -> str:
    found = fields(finding, start)
    properties = {"file": found["path"], "line": found["line"]}
    if found["line"] == found["end_line"]:
        properties |= {"endLine": found["line"], "col": found["column"], "endColumn": found["end_column"]}
    properties["title"] = finding.rule
    listed = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{finding.severity} {listed}::{_escape(finding.message)}%0Afix: {_escape(finding.fix)}"


def _escape(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
