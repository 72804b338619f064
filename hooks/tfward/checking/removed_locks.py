"""`lock-removed`: a commit deletes a lock while its directory still has configuration."""

import posixpath
import shlex
from collections.abc import Iterator
from contextlib import suppress

from tfward.model import LOCK_NAME, Document, Finding, Span, Unreadable
from tfward.repository import module_lock, records
from tfward.repository.commit import Commit
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
from tfward.system import storage
from tfward.terraform.project import Project

_PROVIDER_LOCK = (
    "this lock is deleted while its directory still has configuration, which unpins every provider"
)
_MODULE_LOCK = "the module lock is deleted or switched off, which drops every module's hash and review"


def removed_locks(project: Project, commit: Commit) -> Iterator[Finding]:
    for path in sorted(commit.changed):
        directory, name = posixpath.split(path)
        if path == project.record_path(records.MODULE_LOCK) and _ends_module_lock(project, commit):
            yield _removed(project, commit, path, _MODULE_LOCK)
        if name != LOCK_NAME or commit.tree.is_tracked(path) or project.is_skipped(path):
            continue
        if any(map(_is_configuration, commit.tree.names(directory))) or project.inventory.generates(
            directory
        ):
            yield _removed(project, commit, path, _PROVIDER_LOCK)


def _ends_module_lock(project: Project, commit: Commit) -> bool:
    path = project.record_path(records.MODULE_LOCK)
    if not commit.tree.is_tracked(path):
        return any(_is_configuration(posixpath.basename(file)) for file in project.own_files)
    with suppress(Unreadable):
        return project.records.module_lock is None and any(module_lock.load(path, p) for p in commit.parents)
    return False


def _is_configuration(name: str) -> bool:
    return kind_of(name) == "config" or name in TERRAGRUNT_NAMES


def _removed(project: Project, commit: Commit, path: str, message: str) -> Finding:
    lock = Document(path)
    restore = shlex.join(
        ["git", "checkout", commit.parents[0].name, "--", storage.relative(path, project.cwd)]
    )
    return Finding("lock-removed", Span(lock), lock.name, message, f"keep it: {restore}")
