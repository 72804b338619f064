"""Run the offline rules on files or directories."""

from argparse import ArgumentParser, Namespace

from tfward import storage
from tfward.checking import baseline
from tfward.checking.run import Check
from tfward.commands import common
from tfward.commands.check import hook
from tfward.console.terminal import complain, counted
from tfward.model import Failure, Unreadable
from tfward.policy import catalogue
from tfward.repository import records


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "files or directories")
    parser.add_argument(
        "--select", action="append", metavar="RULE", help="only these rules or hook ids, comma-separated"
    )
    parser.add_argument(
        "--update-baseline", action="store_true", help="record today's findings, so that only new ones fail"
    )
    parser.add_argument(
        "--hook",
        action="store_true",
        help="judge a commit: report on the named files, and on what the commit breaks elsewhere",
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace, rules: frozenset[str] = catalogue.OFFLINE_RULES) -> int:
    if options.select:
        rules &= _selected_rules(options.select)
        if not rules:
            raise Failure("--select names none of this hook's rules, so nothing would be checked")
    if options.update_baseline and options.hook:
        raise Failure("a hook sees only some of the files. Run `tfward check --update-baseline` instead.")
    try:
        project = common.open_project(options, options.paths, as_hook=options.hook)
        project.records.require_readable()
    except Unreadable as problem:
        common.publish_unreadable(problem, options.format)
        raise
    if project.commit:
        report = hook.judge(project, project.commit, rules)
    else:
        check = Check(project, rules)
        if options.update_baseline:
            _update_baseline(check)
        report = check.report()
    return common.publish(report, project, options.format, as_hook=options.hook)


def _update_baseline(check: Check) -> None:
    project = check.project
    path, findings = project.record_path(records.BASELINE), check.findings

    def merge(saved: list[records.BaselineEntry]) -> list[records.BaselineEntry]:
        project.records.baseline = sorted(set(baseline.updated(project, check.rules, findings, saved)))
        return project.records.baseline

    records.update_baseline(path, merge)
    size = counted(len(project.records.baseline), "finding")
    complain(f"{storage.relative(path, project.cwd)} now holds {size}")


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
