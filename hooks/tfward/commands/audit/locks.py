"""Finds the roots that need a lock for a remote module's providers, which the hooks cannot see."""

import os
from collections.abc import Iterator

from tfward.installed.tree import InstalledTree
from tfward.model import Finding, Span
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.rules import lock_platforms
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project

_DOWNLOAD_DIRECTORIES = {".terraform", ".terragrunt-cache"}


def missing(trees: list[InstalledTree], project: Project) -> Iterator[Finding]:
    by_repository: dict[str | None, list[tuple[Directory, Span]]] = {}
    for tree in trees:
        backend = tree.root.module.backend
        if backend and _needs_lock(tree):
            by_repository.setdefault(git_root(tree.root.path), []).append((tree.root, backend))
    ignored_backends = []
    for top, roots in by_repository.items():
        files = _files_of(top, project)
        untracked = [(root, backend) for root, backend in roots if not files.is_tracked(root.lock_path)]
        ignored = files.ignored(root.lock_path for root, _ in untracked)
        for root, backend in untracked:
            if root.lock_path in ignored:
                ignored_backends.append(backend)
            else:
                is_on_disk = os.path.lexists(root.lock_path)
                yield lock_platforms.missing(backend, root.command, is_on_disk, project.policy)
    if ignored_backends:
        yield lock_platforms.ignored(ignored_backends[0], len(ignored_backends))


def _needs_lock(tree: InstalledTree) -> bool:
    # A root that was itself downloaded is not the user's to commit to, and git must not run in it.
    if not _DOWNLOAD_DIRECTORIES.isdisjoint(tree.root.path.split("/")):
        return False
    return any(node.directory.providers for node in tree.nodes if node.install)


def _files_of(top: str | None, project: Project) -> FileTree:
    if top is None:
        return DISK
    return WorkingTree(Index(top, is_own=top == git_root(project.cwd)))
