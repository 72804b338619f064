"""Refuse a plan that replaces or destroys something, and name the line that causes it."""

import gc
import os
from argparse import ArgumentParser, Namespace

from tfward.commands import common
from tfward.commands.check_plan import layout, plans
from tfward.commands.check_plan.code import Code
from tfward.commands.check_plan.gate import Allowances, Entry, PlanVerdict, judge
from tfward.commands.check_plan.history import CodeHistory
from tfward.commands.check_plan.trace import ValueSources
from tfward.commands.check_plan.upstream import UpstreamChanges
from tfward.commands.check_plan.variables import RootVariables
from tfward.console.terminal import complain, show
from tfward.installed import cache_layout
from tfward.model import Failure, Finding
from tfward.repository.filenames import UNIT_NAMES, kind_of
from tfward.repository.trees import DISK
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.project import Project
from tfward.text.redaction import redact

_FORMATS = ("text", "markdown", "json", "sarif", "github", "gitlab")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "plan", metavar="PLAN.json", help="what `show -json PLANFILE` printed; - for standard input"
    )
    parser.add_argument(
        "directory",
        nargs="?",
        metavar="DIR",
        help="where `plan` ran (default: this directory, or else the plan's)",
    )
    parser.add_argument("--base", metavar="REV", help="tell what changed since this revision")
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="ADDRESS",
        help="accept the change of a resource; repeatable",
    )
    parser.add_argument("--expect-no-changes", action="store_true", help="fail on any change")
    parser.add_argument("--format", choices=_FORMATS, default="text", help="how to print findings")
    parser.add_argument(
        "--config", metavar="FILE", help="the configuration file (default: the nearest .tfward.toml)"
    )


def run(options: Namespace) -> int:
    # A large plan is a million objects that live to the end, so looking for cycles only costs time.
    gc.disable()
    try:
        return _check(options)
    finally:
        gc.enable()


def _check(options: Namespace) -> int:
    plan = plans.read(options.plan)
    directory = _root_directory(options)
    project = Project([directory], from_disk=True, config=options.config)
    # The trace has a workspace of its own, so that a file which it cannot read does not become a finding,
    # and an ignore comment in one that it reads does not count.
    code = Code(plan, directory, Workspace(DISK))
    sources = ValueSources(code, RootVariables(code), UpstreamChanges(plan.changes))
    history = None
    if options.base:
        history = CodeHistory(sources, options.base)
    outcome = judge(
        project, sources, history, Allowances(options.allow), expects_none=options.expect_no_changes
    )
    if options.format == "text":
        show(layout.as_text(outcome, project.cwd))
    elif options.format == "markdown":
        show(layout.as_markdown(outcome, project.root))
    else:
        _publish(outcome, project, options.format)
    return outcome.report.exit_code


def _root_directory(options: Namespace) -> str:
    if options.directory and not os.path.isdir(options.directory):
        raise Failure(f"{options.directory} is not a directory. Name one plan, then where `plan` ran.")
    directory = options.directory or os.curdir
    beside_plan = os.path.dirname(options.plan) or os.curdir
    if not options.directory and not _is_root(directory) and _is_root(beside_plan):
        directory = beside_plan
    return cache_layout.unit_directory(storage.absolute(directory))


def _is_root(directory: str) -> bool:
    return any(kind_of(name) == "config" or name in UNIT_NAMES for name in DISK.names(directory))


def _publish(outcome: PlanVerdict, project: Project, output_format: str) -> None:
    start = project.root
    if output_format == "json":
        start = project.cwd
    findings = [_in_one_line(entry, start) for _, entry in layout.nested(outcome.entries)]
    common.publish(outcome.report._replace(findings=findings), project, output_format)
    for notice in outcome.notices:
        complain(notice)


def _in_one_line(entry: Entry, start: str) -> Finding:
    details = [f"{label}: {detail}" for label, detail in layout.details(entry, start)]
    return entry.finding._replace(message=redact("; ".join([entry.finding.message, *details])))
