"""Turns raw findings into a report: severity, suppressions, fingerprints, baseline and order."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from tfward.findings import renames
from tfward.findings.report import Report
from tfward.findings.suppressions import Suppression, Suppressions
from tfward.model import Finding, Unreadable
from tfward.policy.catalogue import REVIEW_RULES, RULES, strictest
from tfward.policy.settings import Settings
from tfward.repository.filenames import CONFIG_NAME
from tfward.repository.records import REVIEWS
from tfward.system import clock
from tfward.terraform.project import Project
from tfward.text.redaction import redact

_NO_COMMENT_COUNTS = "the ignore comment does not count against an enforced rule"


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
    return list(map(_as_one, alike.values()))


def _as_one(alike: list[Finding]) -> Finding:
    """What a shared policy enforces for one unit stands, whatever exception another unit has."""
    finding = max(alike, key=lambda found: found.enforced_by != ())
    return finding._replace(units=tuple(sorted({unit for found in alike for unit in found.units})))


class Triage:
    def __init__(self, project: Project, known_renames: renames.Renames | None = None) -> None:
        """`known_renames` are those of the whole project, for a run that sees only part of it."""
        self._project = project
        self._known_renames = known_renames
        self.renames = renames.Renames({}, {})
        self.suppressions = Suppressions(project.workspace.reader.annotated)
        self.matched_suppressions: set[Suppression] = set()
        self.matched_fingerprints: set[str] = set()
        self.suppressed = 0

    def standing(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings that no setting or comment suppresses, in order and with fingerprints."""
        occurrences: Counter[tuple[str, ...]] = Counter()
        kept = []
        for raw in sorted(_distinct(findings), key=lambda found: (_position(found), found.units)):
            comments = self._comments_on(raw)
            finding = self._under_settings(raw)
            if finding is None:
                continue
            if any(not _why_void(comment, finding) for comment in comments):
                self.suppressed += 1
                continue
            identity = self._identity(finding)
            occurrences[identity] += 1
            kept.append(_worded(finding, comments)._replace(identity=(*identity, str(occurrences[identity]))))
        return kept

    def _under_settings(self, finding: Finding) -> Finding | None:
        """With its severity and the policies that enforce it. None if it is switched off or excluded."""
        policy, path = self._project.policy, finding.span.path
        # Of the units that share a finding, the one with the strictest settings decides.
        settings = [policy.settings(path, finding.address, unit) for unit in finding.units or [""]]
        severity = strictest([chosen.severity(finding.rule) for chosen in settings])
        enforced_by = _enforcers(finding, settings)
        if RULES[finding.rule].fatal:  # the file could hold what an enforced rule refuses
            is_excluded = policy.is_exempt(path)
        else:
            is_excluded = policy.excludes(path) and not enforced_by
        if severity == "off" or is_excluded:
            return None
        if RULES[finding.rule].fatal and policy.excludes(path):
            fix = f"{finding.fix}. Only the shared policy can exclude a file from the rules that it enforces"
            finding = finding._replace(fix=fix)
        is_about_providers = "`tfward lock --add`" in finding.fix and finding.rule != "not-recorded"
        if is_about_providers and not self._project.needs_module_lock:  # which that command would start
            finding = finding._replace(fix=finding.fix.replace("lock --add`", "lock --add --providers`"))
        # A rule can lower one of its findings to a warning.
        return finding._replace(severity=finding.severity or severity, enforced_by=enforced_by)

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
        new = [finding for finding in standing if not self.is_baselined(finding)]
        new = self._after_renames(new)
        return Report(new, files, module_calls, len(standing) - len(new), self.suppressed)

    def report_with_baselined(self, findings: list[Finding], *, files: int) -> Report:
        """What the baseline covers is shown too, as warnings. It is for a command that set out to fix it."""
        report = self.report(findings, files=files)
        new = {finding.fingerprint for finding in report.findings}
        covered = [
            finding._replace(severity="warning", message=f"{finding.message} (in the baseline)")
            for finding in self.standing(findings)
            if finding.fingerprint not in new
        ]
        return report._replace(findings=sorted(report.findings + covered, key=_position), baselined=0)

    @cached_property
    def _baselined_fingerprints(self) -> set[str]:
        return {entry.fingerprint for entry in self._project.records.baseline}

    def is_baselined(self, finding: Finding) -> bool:
        if not self._baselined_fingerprints or not self._can_be_covered(finding):
            return False
        matched = self._baselined_fingerprints.intersection(fingerprints_of(finding))
        self.matched_fingerprints |= matched
        return bool(matched)

    def has_error(self, findings: Iterable[Finding]) -> bool:
        """Whether one of them stands, after the policy, comments and the baseline."""
        standing = self.standing(findings)
        return any(found.severity == "error" and not self.is_baselined(found) for found in standing)

    def _can_be_covered(self, finding: Finding) -> bool:
        """An entry that stands in for a review counts until `lock` has turned it into one."""
        if finding.rule in REVIEW_RULES and self._project.tree.exists(self._project.record_path(REVIEWS)):
            return False
        return can_be_baselined(finding)

    def _after_renames(self, findings: list[Finding]) -> list[Finding]:
        """Without those that the baseline has under an earlier path."""
        if self._known_renames:
            self.renames = self._known_renames
        elif findings:
            entries = self._project.records.baseline
            unused = [entry for entry in entries if entry.fingerprint not in self.matched_fingerprints]
            self.renames = renames.find(self._project, unused, filter(self._can_be_covered, findings))
        if not self.renames.followed:
            return findings
        new = []
        for finding in findings:
            if entry := self.renames.followed.get(finding.fingerprint):
                self.matched_fingerprints.add(entry.fingerprint)
            elif other := self.renames.copies.get(finding.fingerprint):
                note = f"the baseline has it for a file that was moved, and covers only the one in {other}"
                new.append(finding._replace(fix=f"{finding.fix} ({note})"))
            else:
                new.append(finding)
        return new


def fingerprints_of(finding: Finding) -> list[str]:
    """Its own, and any that release 0.1.0 gave the same finding."""
    if finding.rule == "invalid-source":  # a source that fails to evaluate was called dynamic
        earlier = finding._replace(identity=("dynamic-source", *finding.identity[1:]))
        return [finding.fingerprint, earlier.fingerprint]
    return [finding.fingerprint]


def can_be_baselined(finding: Finding) -> bool:
    return not RULES[finding.rule].fatal and not finding.enforced_by


def _enforcers(finding: Finding, settings: list[Settings]) -> tuple[str, ...]:
    names = [enforcement.policy for chosen in settings for enforcement in chosen.enforcers(finding.rule)]
    if finding.enforced_by is not None:
        names = [name for name in names if name in finding.enforced_by]
    return tuple(dict.fromkeys(names))


def _why_void(comment: Suppression, finding: Finding) -> str:
    """Empty if the comment suppresses the finding."""
    if finding.enforced_by:
        return _NO_COMMENT_COUNTS
    if comment.until is not None and comment.is_expired(clock.today()):
        return "the ignore comment has expired"
    if not comment.reason:
        return "the ignore comment counts only with a reason after it"
    return ""


def _worded(finding: Finding, comments: list[Suppression]) -> Finding:
    message, fix = finding.message, finding.fix
    if finding.enforced_by:
        message += f" (enforced by {' and '.join(finding.enforced_by)})"
        fix = fix.replace(CONFIG_NAME, "the shared policy")
    if comments:
        fix += f" ({_why_void(comments[0], finding)})"
    elif finding.enforced_by and "tfward: ignore[" in fix:
        fix += f" ({_NO_COMMENT_COUNTS})"
    return finding._replace(subject=redact(finding.subject), message=redact(message), fix=redact(fix))
