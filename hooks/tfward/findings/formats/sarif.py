"""SARIF 2.1.0, with the fields that GitHub code scanning needs."""

import os
from urllib.parse import quote

from tfward import __version__
from tfward.console.terminal import printable
from tfward.findings.formats.json_report import dump, fields
from tfward.findings.report import Report
from tfward.model import Finding
from tfward.policy import catalogue
from tfward.system import storage

_SECURITY_SEVERITIES = {"error": "7.0", "warning": "3.0"}


def render(report: Report, start: str) -> str:
    rules = [_rule(name) for name in sorted({finding.rule for finding in report.findings})]
    run = {
        "tool": {"driver": {"name": "tfward", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, start) for finding in report.findings],
    }
    return dump(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    )


def _rule(name: str) -> object:
    rule, page = catalogue.RULES[name], catalogue.page(name)
    first_paragraph = page.partition("\n\n")[0]
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(first_paragraph.split())[:1024]},
        "help": {"text": page, "markdown": page},
        "defaultConfiguration": {"level": rule.severity},
        "properties": {
            "tags": ["security"],
            "security-severity": _SECURITY_SEVERITIES[rule.severity],
        },
    }


def _result(finding: Finding, start: str) -> object:
    found = fields(finding, start)
    uri = quote(os.fsencode(storage.relative(storage.absolute(finding.span.path), start)))
    region = {
        "startLine": found["line"],
        "startColumn": found["column"],
        "endLine": found["end_line"],
        "endColumn": found["end_column"],
    }
    # In a SARIF message, [text](target) is a link.
    text = printable(f"{finding.message}. Fix: {finding.fix}".replace("\n", " ")).replace("](", "] (")
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"tfward/v1": finding.fingerprint},
    }
