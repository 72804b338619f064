"""Refuse a commit that deletes a lock while its directory still has configuration."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from tfward.checking.removed_locks import removed_locks
from tfward.commands import common
from tfward.findings.report import Report
from tfward.model import Failure


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", help=SUPPRESS)  # a deleted file is never among them
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    project = common.open_project(options, [], as_hook=True)
    project.records.require_readable()
    if project.commit is None:
        raise Failure("tfward-lock-kept reads the staged changes, so it must run in a git repository")
    report = Report([])
    if findings := list(removed_locks(project, project.commit)):
        from tfward.findings.triage import Triage  # which loads the HCL reader

        report = Triage(project).report(findings)
    return common.publish(report, project, options.format, as_hook=True)
