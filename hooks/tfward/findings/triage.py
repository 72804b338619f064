"""Turns raw findings into a report: severity, suppressions, fingerprints, baseline and order."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from tfward.findings.report import Report
from tfward.findings.suppressions import Suppression, Suppressions
from tfward.model import Finding, Unreadable
from tfward.policy.catalogue import RULES
from tfward.redaction import redact
from tfward.terraform.project import Project


def unreadable(problem: Unreadable) -> Finding:
    fix = problem.fix or "correct the syntax at this line"
    name = posixpath.basename(problem.span.path)
    return Finding("unreadable", problem.span, name, f"this file cannot be checked: {problem.cause}", fix)


def _position(finding: Finding) -> tuple[str, tuple[int, int], str]:
    return finding.span.path, finding.span.document.position(finding.span.start), finding.rule


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """A file can be read more than once, and for many units, so findings are compared by what they say."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        edit = finding.edit and (finding.edit.path, finding.edit.start)
        key = *_position(finding), finding.subject, finding.offence, finding.message, edit
        alike.setdefault(key, []).append(finding)
    return [
        group[0]._replace(units=tuple(sorted({unit for finding in group for unit in finding.units})))
        for group in alike.values()
    ]


class Triage:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.suppressions = Suppressions(project.workspace.reader.annotated)
        self.matched_suppressions: set[Suppression] = set()
        self.matched_fingerprints: set[str] = set()
        self.suppressed = 0

    def standing(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings that no setting or comment suppresses, in order and with fingerprints."""
        policy = self._project.policy
        occurrences: Counter[tuple[str, ...]] = Counter()
        kept = []
        for finding in sorted(_distinct(findings), key=lambda found: (_position(found), found.units)):
            comments = self._comments_on(finding)
            severity = self._severity(finding)
            if severity == "off" or policy.excludes(finding.span.path):
                continue
            severity = finding.severity or severity  # a rule can lower one of its findings to a warning
            if any(comment.reason for comment in comments):
                self.suppressed += 1
                continue
            fix = finding.fix
            if comments:
                fix += " (the ignore comment counts only with a reason after it)"
            identity = self._identity(finding)
            occurrences[identity] += 1
            kept.append(
                finding._replace(
                    subject=redact(finding.subject),
                    message=redact(finding.message),
                    fix=redact(fix),
                    severity=severity,
                    identity=(*identity, str(occurrences[identity])),
                )
            )
        return kept

    def _severity(self, finding: Finding) -> str:
        """Of the units that share a finding, the one with the strictest settings decides."""
        policy, path = self._project.policy, finding.span.path
        chosen = {
            policy.settings(path, finding.address, unit).severity(finding.rule)
            for unit in finding.units or [""]
        }
        return next(severity for severity in ("error", "warning", "off") if severity in chosen)

    def _comments_on(self, finding: Finding) -> list[Suppression]:
        if RULES[finding.rule].fatal:
            return []
        comments = self.suppressions.for_finding(finding)
        self.matched_suppressions.update(comments)
        return comments

    def _identity(self, finding: Finding) -> tuple[str, ...]:
        path = self._project.policy.relative(finding.span.path)
        if finding.rule == "lock-ignored":  # there is one for a run, at whichever root comes first
            path = ""
        return finding.rule, path, finding.subject, finding.offence

    def report(self, findings: Iterable[Finding], *, files: int = 0, module_calls: int = 0) -> Report:
        problems = map(unreadable, self._project.workspace.reader.problems.values())
        standing = self.standing([*findings, *problems])
        new = [finding for finding in standing if not self._is_baselined(finding)]
        return Report(new, files, module_calls, len(standing) - len(new), self.suppressed)

    @cached_property
    def _baselined_fingerprints(self) -> set[str]:
        return {entry.fingerprint for entry in self._project.records.baseline}

    def _is_baselined(self, finding: Finding) -> bool:
        if RULES[finding.rule].fatal or finding.fingerprint not in self._baselined_fingerprints:
            return False
        self.matched_fingerprints.add(finding.fingerprint)
        return True
