"""Works out what the baseline should hold after a check."""

import posixpath

from tfward.findings.triage import Triage
from tfward.model import Finding
from tfward.repository.records import BaselineEntry
from tfward.terraform.project import Project


def updated(
    project: Project, rules: frozenset[str], findings: list[Finding], old: list[BaselineEntry]
) -> list[BaselineEntry]:
    """Today's findings, and the old entries that this run did not check."""
    entries = [
        BaselineEntry(project.policy.relative(found.span.path), found.rule, found.subject, found.fingerprint)
        for found in Triage(project).standing(findings)
    ]
    unreadable_directories = set(map(posixpath.dirname, project.workspace.reader.problems))
    for entry in old:
        path = posixpath.normpath(f"{project.policy.base}/{entry.path}")
        was_checked = entry.rule in rules and project.covers(path)
        if not was_checked or posixpath.dirname(path) in unreadable_directories:
            entries.append(entry)
    return entries
