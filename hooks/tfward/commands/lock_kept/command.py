"""Refuse a commit that deletes a lock while its directory still has configuration."""

import posixpath
import shlex
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress

from tfward.commands import common
from tfward.findings.report import Report
from tfward.model import LOCK_NAME, Document, Failure, Finding, Span, Unreadable
from tfward.repository import module_lock, records
from tfward.repository.commit import Commit
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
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
        restore = (
            shlex.join(["git", "checkout", commit.parents[0].name, "--", storage.relative(path, project.cwd)])
            if commit.parents
            else ""
        )
        if path == project.record_path(records.MODULE_LOCK) and _ends_module_lock(project, commit):
            yield _module_lock_removed(Span(Document(path)), restore)
        if name != LOCK_NAME or commit.tree.is_tracked(path) or project.is_skipped(path):
            continue
        if any(map(_is_configuration, commit.tree.names(directory))) or project.inventory.generates(
            directory
        ):
            yield _removed(Span(Document(path)), restore)


def _ends_module_lock(project: Project, commit: Commit) -> bool:
    path = project.record_path(records.MODULE_LOCK)
    if not commit.tree.is_tracked(path):
        return any(_is_configuration(posixpath.basename(file)) for file in project.own_files)
    with suppress(Unreadable):
        return project.records.module_lock is None and any(module_lock.load(path, p) for p in commit.parents)
    return False


def _is_configuration(name: str) -> bool:
    return kind_of(name) == "config" or name in TERRAGRUNT_NAMES


def _removed(lock: Span, restore: str) -> Finding:
    message = "this lock is deleted while its directory still has configuration, which unpins every provider"
    return Finding("lock-removed", lock, LOCK_NAME, message, f"keep it: {restore}")


def _module_lock_removed(lock: Span, restore: str) -> Finding:
    message = "the module lock is deleted or switched off, which drops every module's hash and review"
    return Finding("lock-removed", lock, lock.document.name, message, f"keep it: {restore}")
