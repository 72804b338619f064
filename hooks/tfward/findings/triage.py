"""Turns raw findings into a report: severity, suppressions, fingerprints, baseline and order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from tfward import storage
from tfward.findings.report import Report
from tfward.findings.suppressions import Suppression, Suppressions
from tfward.model import Finding, Span, Unreadable
from tfward.policy.catalogue import RULES
from tfward.redaction import redact
from tfward.repository import records
from tfward.terraform.project import Project


def unreadable(problem: Unreadable) -> Finding:
    fix = problem.fix or "mend the syntax; `terraform fmt` shows the same place"
    name = problem.span.path.rpartition("/")[2]
    return Finding("unreadable", problem.span, name, f"this file cannot be checked: {problem.cause}", fix)


class Triage:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._baseline_path = project.record_path(records.BASELINE)
        self.suppressions = Suppressions(project.workspace.reader.annotated)
        self.matched_suppressions: set[Suppression] = set()
        self.matched_fingerprints: set[str] = set()
        self.suppressed = 0

    @cached_property
    def baseline(self) -> list[records.BaselineEntry]:
        return records.load_baseline(self._baseline_path)

    def standing(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings that no setting or comment excuses, in order and with fingerprints."""
        policy = self._project.policy
        ordered = sorted(
            dict.fromkeys(findings), key=lambda found: (found.span.path, found.span.start, found.rule)
        )
        occurrences: Counter[tuple[str, ...]] = Counter()
        kept = []
        for finding in ordered:
            path = finding.span.path
            comments = [] if RULES[finding.rule].fatal else self.suppressions.for_finding(finding)
            self.matched_suppressions.update(comments)
            severity = policy.settings(path, finding.address).severity(finding.rule)
            if severity == "off" or policy.excludes(path):
                continue
            severity = finding.severity or severity  # a rule can lower one of its findings to a warning
            if any(comment.has_reason for comment in comments):
                self.suppressed += 1
                continue
            fix = finding.fix + " (the ignore comment counts only with a reason after it)" * bool(comments)
            # There is one lock-ignored for a run, at whichever root comes first.
            identity = (
                finding.rule,
                "" if finding.rule == "lock-ignored" else policy.relative(path),
                finding.subject,
                finding.offence,
            )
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

    def report(self, findings: Iterable[Finding], *, files: int = 0, module_calls: int = 0) -> Report:
        problems = map(unreadable, self._project.workspace.reader.problems.values())
        standing = self.standing([*findings, *problems])
        excused = {entry.fingerprint for entry in self.baseline} if standing else set()
        new = []
        for finding in standing:
            if excused and finding.fingerprint in excused and not RULES[finding.rule].fatal:
                self.matched_fingerprints.add(finding.fingerprint)
            else:
                new.append(finding)
        return Report(new, files, module_calls, len(standing) - len(new), self.suppressed)

    def unused_baseline(self) -> Iterator[Finding]:
        unused = [entry for entry in self.baseline if entry.fingerprint not in self.matched_fingerprints]
        if not unused:
            return
        document = storage.read_document(self._baseline_path)
        offsets, position = {}, 0
        for piece in document.text.split('"'):
            offsets[piece] = position
            position += len(piece) + 1
        for entry in unused:
            start = offsets.get(entry.fingerprint, 0)
            message = (
                f"{entry.rule} for {entry.subject} in {entry.path} is in the baseline, but was not found"
            )
            fix = "delete the entry, or run `tfward check --update-baseline`"
            span = Span(document, start, start + len(entry.fingerprint))
            yield Finding("unused-baseline", span, entry.subject, message, fix, entry.fingerprint)
