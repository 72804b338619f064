"""Finds the locks that a commit, or a range of commits, deletes while they are still needed."""

import os
import posixpath
import shlex

from tfward import git, storage
from tfward.model import LOCK_NAME, Document, Failure, Finding, Span
from tfward.repository.filenames import SKIPPED_DIRECTORIES, TERRAGRUNT_NAMES, kind_of
from tfward.rules import lock_kept
from tfward.terraform.project import Project


def removed_locks(project: Project) -> list[Finding]:
    root = project.git_root
    if root is None:
        raise Failure("tfward-lock-kept reads the staged changes, so it must run in a git repository")
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    change = ("--end-of-options", f"{old}...{new}") if old and new else ("--cached",)
    # Without rename detection, a lock that moves away from its configuration counts as deleted.
    listing = git.run(
        root, "diff", "-z", "--name-only", "--no-renames", "--no-relative", "--diff-filter=D", *change, "--"
    )
    deleted = [
        path
        for path in git.names(listing)
        if posixpath.basename(path) == LOCK_NAME and SKIPPED_DIRECTORIES.isdisjoint(path.split("/"))
    ]
    if not deleted:
        return []
    remaining = (
        ("ls-tree", "-r", "-z", "--name-only", "--end-of-options", new) if old and new else ("ls-files", "-z")
    )
    configured = {
        directory
        for directory, name in map(posixpath.split, git.names(git.run(root, *remaining)))
        if kind_of(name) == "config" or name in TERRAGRUNT_NAMES
    }
    revision = old if old and new else "HEAD"
    return [
        lock_kept.removed(
            Span(Document(f"{root}/{path}")),
            shlex.join(["git", "checkout", revision, "--", storage.relative(f"{root}/{path}", project.cwd)]),
        )
        for path in deleted
        if posixpath.dirname(path) in configured
    ]
