"""A hook's verdict: the findings in the files that it was given, and the new ones in unchanged files."""

import os

from tfward.checking import impact
from tfward.checking.run import Check
from tfward.commands.check.rule_choice import RuleChoice
from tfward.findings.report import Report
from tfward.model import Finding, Unreadable
from tfward.repository.commit import Commit
from tfward.repository.snapshots import Snapshot
from tfward.system import processes
from tfward.terraform.project import Project


def judge(project: Project, commit: Commit, choice: RuleChoice) -> Report:
    given = _given_files(project, commit)
    parents = [_as_before(project, commit, parent) for parent in commit.parents]
    # What is the same as in the first parent has that parent's findings, which are old.
    try:
        with processes.work_limit():
            scope = impact.of_commit(project, next(iter(parents), None), given)
    except processes.TooMuchWork:  # the parent may be to blame, and this commit may be the fix
        project = project.at(project.tree)
        scope = impact.everything(project)
    check = Check(project, choice.in_force(project), scope)
    if check.depends_on_renames():  # which of several files an entry covers can change far from the commit
        scope = impact.everything(project)._replace(copies=scope.copies)
        check = Check(project, choice.in_force(project), scope)
    report = check.report()

    # A changed file that is not given belongs to another batch, or the user's filter leaves it out.
    elsewhere = [found for found in report.findings if given.isdisjoint(_paths_of(found))]
    new = [found for found in elsewhere if commit.changed.isdisjoint(_paths_of(found))]
    for parent in parents:
        new = _not_in(parent, choice, scope, new)
    # The same error can have come from another directory before, as an unreadable child does from any caller.
    for parent in parents:
        if not scope.is_whole and any(found.severity == "error" for found in new):
            new = _not_in(parent, choice, impact.CheckScope({}, is_whole=True), new)

    dropped = set(elsewhere) - set(new)
    kept = [found for found in report.findings if found not in dropped]
    return report._replace(findings=kept)


def _paths_of(finding: Finding) -> list[str]:
    """A Terragrunt source and the pin that it reads can be in two files."""
    return [span.path for span in (finding.span, finding.edit) if span]


def _given_files(project: Project, commit: Commit) -> set[str]:
    given = project.named()
    if commit.is_automatic_merge:  # pre-commit also passes the files that only the other side changed
        given &= commit.changed
    # pre-commit cannot pass a file that is not on disk, as in a push of another branch.
    return given | {path for path in commit.changed if not os.path.lexists(path)}


def _as_before(project: Project, commit: Commit, parent: Snapshot) -> Project:
    """The project in a parent. A policy or record that is unreadable there is taken as repaired."""
    repaired: set[str] = set()
    while True:
        try:
            before = project.at(parent)
            before.records.require_readable()
            return before
        except Unreadable as problem:
            # A shared policy's copy is several files, which fit only together and with their `extends`.
            paths = ({problem.span.path} - repaired) or (project.policy_files - repaired)
            if not paths:
                raise
            repaired |= paths
            for path in paths:
                parent = parent.with_file_from(commit.tree, path)


def _not_in(
    parent: Project, choice: RuleChoice, scope: impact.CheckScope, findings: list[Finding]
) -> list[Finding]:
    if not findings:
        return []
    try:
        report = Check(parent, choice.in_force(parent), scope.carried_to(parent)).report()
    except processes.TooMuchWork:  # a parent with no verdict has no finding that counts as old
        return findings
    old = {(found.identity, found.severity) for found in report.findings}
    return [found for found in findings if (found.identity, found.severity) not in old]
