"""A finding that many Terragrunt units share is reported once, at the line to edit.

This comes after suppressions and the baseline, which go by each `source` that has the finding.
"""

import posixpath
from collections.abc import Hashable

from tfward.console.terminal import first_few
from tfward.findings.report import Report
from tfward.model import Finding
from tfward.policy.settings import Policy

_UNITS_NAMED = 5


def merged(report: Report, policy: Policy) -> Report:
    groups: dict[Hashable, list[Finding]] = {}
    for index, finding in enumerate(report.findings):
        key: Hashable = index
        if finding.edit:
            key = finding.rule, finding.severity, finding.edit.path, finding.edit.start
        groups.setdefault(key, []).append(finding)
    return report._replace(findings=[_as_one(group, policy) for group in groups.values()])


def _as_one(group: list[Finding], policy: Policy) -> Finding:
    finding = group[0]
    units = {unit for member in group for unit in member.units or [member.span.path]}
    if finding.edit:
        finding = finding._replace(span=finding.edit, members=tuple(group))
    if units <= {finding.span.path} or not any(member.units for member in group):
        return finding._replace(units=())
    names = sorted({posixpath.dirname(policy.relative(unit)) or "." for unit in units})
    listed = first_few(names, _UNITS_NAMED)
    noun = "unit" if len(names) == 1 else f"{len(names):,} units:"
    return finding._replace(message=f"{finding.message} (in {noun} {listed})", units=tuple(sorted(units)))
