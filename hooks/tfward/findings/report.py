"""The outcome of a run, which decides the exit code and which every output format renders."""

from typing import NamedTuple

from tfward.model import Finding
from tfward.policy.catalogue import RULES

CLEAN, FOUND_ERRORS, COULD_NOT_CHECK = 0, 1, 2


class Report(NamedTuple):
    findings: list[Finding]
    files: int = 0
    module_calls: int = 0
    baselined: int = 0
    suppressed: int = 0
    failures: int = 0  # lookups that got no answer

    def total(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def joined(self, other: "Report") -> "Report":
        """An unreadable file can be in both."""
        findings = list({finding.identity: finding for finding in (*self.findings, *other.findings)}.values())
        counts = [mine + theirs for mine, theirs in zip(self[1:], other[1:], strict=True)]
        return Report(findings, *counts)

    @property
    def exit_code(self) -> int:
        if self.failures or any(RULES[finding.rule].fatal for finding in self.findings):
            return COULD_NOT_CHECK
        if self.total("error"):
            return FOUND_ERRORS
        return CLEAN
