"""Run the offline rules on files or directories."""

from argparse import ArgumentParser, Namespace

from tfward.checking.run import Check
from tfward.commands import common
from tfward.commands.check import hook, rule_choice
from tfward.console.terminal import complain, counted
from tfward.model import Failure, Unreadable
from tfward.policy import catalogue
from tfward.repository import records
from tfward.system import storage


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
    choice = rule_choice.choose(rules, options.select)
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
        report = hook.judge(project, project.commit, choice)
    else:
        check = Check(project, choice.in_force(project))
        if changes_baseline:
            _change_baseline(check, prune=options.prune_baseline)
            check = Check(project.at(project.tree), check.rules)
        report = check.report()
    return common.publish(report, project, options.format, as_hook=options.hook)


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
