"""Finds the locks that a commit, or a range of commits, deletes while they are still needed."""

import posixpath
import shlex
from collections.abc import Iterator

from tfward import storage
from tfward.model import LOCK_NAME, Document, Failure, Finding, Span
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
from tfward.rules import lock_kept
from tfward.terraform.project import Project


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
