"""What the hooks cannot see of locks: a remote module's need of one, and one that git does not have."""

import os
from collections.abc import Iterator

from tfward.installed.tree import InstalledTree
from tfward.model import Finding, Lock, Span
from tfward.policy.settings import Policy
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.rules import lock_platforms
from tfward.rules.denied import denied_provider
from tfward.terraform.project import Project


def missing(trees: list[InstalledTree], project: Project) -> Iterator[Finding]:
    by_repository: dict[str | None, list[tuple[InstalledTree, Span]]] = {}
    for tree in trees:
        marker = tree.root.marker
        if marker and _needs_lock(tree):
            by_repository.setdefault(git_root(tree.path), []).append((tree, marker))
    ignored_markers = []
    for top, roots in by_repository.items():
        files = _files_of(top, project)
        untracked = [
            (tree, marker) for tree, marker in roots if not any(map(files.is_tracked, tree.root.lock_paths))
        ]
        ignored = files.ignored(tree.root.directory.lock_path for tree, _ in untracked)
        for tree, marker in untracked:
            path = tree.root.directory.lock_path
            if path in ignored:
                ignored_markers.append(marker)
            else:
                yield lock_platforms.missing(marker, tree.program, os.path.lexists(path), project.policy)
    if ignored_markers:
        yield lock_platforms.ignored(ignored_markers[0], len(ignored_markers))


def denied(tree: InstalledTree, policy: Policy) -> Iterator[Finding]:
    if not policy.defaults.bans or not isinstance(tree.root.lock, Lock):
        return
    for locked in tree.root.lock.providers:
        settings = policy.settings(locked.block.path, locked.provider.address, tree.unit_file)
        yield from denied_provider(locked.provider, locked.version, locked.block, locked.block, settings)


def _needs_lock(tree: InstalledTree) -> bool:
    # A root that a tool put there is not the user's to commit to, and git must not run in it.
    if not SKIPPED_DIRECTORIES.isdisjoint(tree.path.split("/")):
        return False
    return any(node.remote_providers for node in tree.nodes)


def _files_of(top: str | None, project: Project) -> FileTree:
    if top is None:
        return DISK
    return WorkingTree(Index(top, is_own=top == git_root(project.cwd)))
