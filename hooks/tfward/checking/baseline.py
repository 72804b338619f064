"""Works out what the baseline should hold after a check."""

import posixpath

from tfward.findings.renames import is_gone
from tfward.findings.triage import Triage, can_be_baselined
from tfward.model import Finding
from tfward.policy.catalogue import REVIEW_RULES
from tfward.repository.records import BaselineEntry
from tfward.system import storage
from tfward.terraform.project import Project


def updated(
    project: Project, rules: frozenset[str], findings: list[Finding], triage: Triage, old: list[BaselineEntry]
) -> list[BaselineEntry]:
    """Today's findings, and the old entries that this run did not check. `triage` has judged the run."""
    known = {*triage.matched_fingerprints, *triage.renames.followed}
    today = [
        entry
        for entry in _entries(project, findings)
        if entry.rule not in REVIEW_RULES or entry.fingerprint in known
    ]
    moved = {triage.renames.followed.get(entry.fingerprint) for entry in today}
    still_used = set(triage.renames.followed.values()) - moved
    unchecked = [entry for entry in old if not _was_checked(project, rules, entry) or entry in still_used]
    return today + [entry for entry in unchecked if entry not in moved]


def pruned(
    project: Project, rules: frozenset[str], findings: list[Finding], triage: Triage, old: list[BaselineEntry]
) -> list[BaselineEntry]:
    """Without the entries that cover nothing. One that follows a renamed file gets its new path."""
    followed = triage.renames.followed
    moved = {
        followed[entry.fingerprint]: entry
        for entry in _entries(project, findings)
        if entry.fingerprint in followed
    }
    used = triage.matched_fingerprints | {entry.fingerprint for entry in followed.values()}
    kept = [entry for entry in old if entry.fingerprint in used or not _was_checked(project, rules, entry)]
    return [moved.get(entry, entry) for entry in kept]


def _entries(project: Project, findings: list[Finding]) -> list[BaselineEntry]:
    return [
        BaselineEntry(project.policy.relative(found.span.path), found.rule, found.subject, found.fingerprint)
        for found in Triage(project).standing(findings)
        if can_be_baselined(found)
    ]


def _was_checked(project: Project, rules: frozenset[str], entry: BaselineEntry) -> bool:
    path = storage.joined(project.policy.base, entry.path)
    problems = project.workspace.reader.problems
    if problems and is_gone(project, entry):  # it may have been renamed to the unreadable file
        return False
    if posixpath.dirname(path) in map(posixpath.dirname, problems):
        return False
    return entry.rule in rules and project.covers(path)
