"""Run the offline rules on files or directories."""

import os
from argparse import ArgumentParser, Namespace
from typing import NamedTuple

from tfward.checking import impact
from tfward.checking.removed_locks import removed_locks
from tfward.checking.run import Check
from tfward.commands import common
from tfward.console.terminal import complain, counted
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import Failure, Finding, Unreadable
from tfward.policy import catalogue
from tfward.repository import records
from tfward.repository.commit import Commit
from tfward.repository.snapshots import Snapshot
from tfward.system import processes, storage
from tfward.terraform.project import Project


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "files or directories")
    parser.add_argument(
        "--select", action="append", metavar="RULE", help="only these rules or hook ids, comma-separated"
    )
    change = parser.add_mutually_exclusive_group()
    change.add_argument(
        "--update-baseline", action="store_true", help="record today's findings, so that only new ones fail"
    )
    change.add_argument(
        "--prune-baseline", action="store_true", help="drop the entries that cover nothing, and add none"
    )
    parser.add_argument(
        "--extends", metavar="PATH", help="impose this shared policy, whatever the repository's own says"
    )
    parser.add_argument(
        "--hook",
        action="store_true",
        help="judge a commit: report on the named files, and on what the commit breaks elsewhere",
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace, rules: frozenset[str] = catalogue.OFFLINE_RULES) -> int:
    choice = _choose(rules, options.select)
    changes_baseline = options.update_baseline or options.prune_baseline
    if changes_baseline and options.hook:
        flag = "--prune-baseline" if options.prune_baseline else "--update-baseline"
        raise Failure(f"a hook sees only some of the files. Run `tfward check {flag}` instead.")
    if options.extends == "":  # as from a variable that the pipeline did not set
        raise Failure("--extends needs the path of a shared policy")
    try:
        project = common.open_project(options, options.paths, as_hook=options.hook, extends=options.extends)
        project.records.require_readable()
    except Unreadable as problem:
        common.publish_unreadable(problem, options.format)
        raise
    if advice := project.records.migration_advice:
        complain(f"warning: {advice}")
    if project.commit:
        report = _judge(project, project.commit, choice)
        if rules == catalogue.OFFLINE_RULES and not options.select and not _is_skipped(catalogue.LOCK_KEPT):
            report = _with_removed_locks(report, project, project.commit)
        if report.total("error"):
            _name_untracked_records(project)
    else:
        check = Check(project, choice.in_force(project))
        if changes_baseline:
            _change_baseline(check, prune=options.prune_baseline)
            check = Check(project.at(project.tree), check.rules)
        report = check.report()
    return common.publish(report, project, options.format, as_hook=options.hook)


def _is_skipped(hook: str) -> bool:
    """pre-commit's variable is how a lock is deleted on purpose."""
    return hook in map(str.strip, os.environ.get("SKIP", "").split(","))


def _with_removed_locks(report: Report, project: Project, commit: Commit) -> Report:
    """The hook then has no need of `tfward-lock-kept`."""
    findings = Triage(project).standing(removed_locks(project, commit))
    return report._replace(findings=report.findings + findings)


def _name_untracked_records(project: Project) -> None:
    """The findings would otherwise advise the command that has just written one."""
    for path in map(project.record_path, records.ALL):
        if os.path.exists(path) and not project.tree.is_tracked(path):
            complain(f"note: this commit lacks {storage.relative(path, project.cwd)}. Add it to git.")


def _change_baseline(check: Check, *, prune: bool) -> None:
    from tfward.checking import baseline  # which a hook does not need

    project = check.project
    path = project.record_path(records.BASELINE)
    name = storage.relative(path, project.cwd)
    if prune and not project.records.baseline:
        complain(f"{name} has no entry to drop")
        return
    triage, size_before = check.triage(), len(project.records.baseline)
    change = baseline.pruned if prune else baseline.updated
    records.update_baseline(path, lambda saved: change(project, check.rules, check.findings, triage, saved))
    size = len(records.load_baseline(path))
    message = f"{name} now holds {counted(size, 'finding')}"
    if prune:
        message += f", {size_before - size:,} fewer"
    complain(message)


class RuleChoice(NamedTuple):
    available: frozenset[str]
    selected: frozenset[str]

    def in_force(self, project: Project) -> frozenset[str]:
        """It can differ between a commit and its parent, which each have their own policy."""
        return self.selected | (self.available & project.policy.enforced)


def _choose(available: frozenset[str], select: list[str] | None) -> RuleChoice:
    if not select:
        return RuleChoice(available, available)
    selected = available & _selected_rules(select)
    if not selected:
        raise Failure("--select names none of this hook's rules, so nothing would be checked")
    return RuleChoice(available, selected)


def _selected_rules(options: list[str]) -> set[str]:
    names = ",".join(options).split(",")
    return {rule for name in names for rule in _rules_named(name.strip())}


def _rules_named(name: str) -> frozenset[str]:
    if name in catalogue.FILE_HOOKS:
        return catalogue.rules_of(name)
    if name not in catalogue.RULES:
        raise catalogue.unknown("rule", name, [*catalogue.OFFLINE_RULES, *catalogue.FILE_HOOKS])
    if name not in catalogue.rules_of(*catalogue.FILE_HOOKS):
        raise Failure(f"{name} cannot be selected. It is reported by: {catalogue.RULES[name].owner}")
    return frozenset({name})


def _judge(project: Project, commit: Commit, choice: RuleChoice) -> Report:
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
