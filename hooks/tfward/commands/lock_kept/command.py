"""Refuse a commit that deletes a lock while its directory still has configuration."""

import posixpath
import shlex
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.commands import common
from tfward.findings.report import Report
from tfward.model import LOCK_NAME, Document, Failure, Finding, Span
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
from tfward.rules import lock_kept
from tfward.system import storage
from tfward.terraform.project import Project


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", help=SUPPRESS)  # a deleted file is never among them
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    project = common.open_project(options, [], as_hook=True)
    project.records.require_readable()
    report = Report([])
    if findings := list(removed_locks(project)):
        from tfward.findings.triage import Triage  # which loads the HCL reader

        report = Triage(project).report(findings)
    return common.publish(report, project, options.format, as_hook=True)


def removed_locks(project: Project) -> Iterator[Finding]:
    commit = project.commit
    if commit is None:
        raise Failure("tfward-lock-kept reads the staged changes, so it must run in a git repository")
    for path in sorted(commit.changed):
        directory, name = posixpath.split(path)
        if name != LOCK_NAME or commit.tree.is_tracked(path) or project.is_skipped(path):
            continue
        if any(map(_is_configuration, commit.tree.names(directory))) or project.inventory.generates(
            directory
        ):
            restore = ["git", "checkout", commit.parents[0].name, "--", storage.relative(path, project.cwd)]
            yield lock_kept.removed(Span(Document(path)), shlex.join(restore))


def _is_configuration(name: str) -> bool:
    return kind_of(name) == "config" or name in TERRAGRUNT_NAMES
