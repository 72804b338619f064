"""What the hooks cannot see of locks: a remote module's need of one, and one that git does not have."""

from collections.abc import Iterator

from tfward.installed.installations import Installations
from tfward.installed.tree import InstalledTree
from tfward.model import LOCK_NAME, Finding, Lock, Span
from tfward.policy.settings import Policy
from tfward.repository.filenames import is_written_by_a_tool
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.rules import lock_platforms
from tfward.rules.denied import denied_provider
from tfward.rules.lock_platforms import Unlocked
from tfward.terraform.project import Project


def missing(trees: list[InstalledTree], installations: Installations) -> Iterator[Finding]:
    project = installations.project
    by_repository: dict[str | None, list[tuple[InstalledTree, Span]]] = {}
    for tree in trees:
        marker = tree.root.marker
        if marker and _needs_lock(tree) and installations.inventory.expects_lock(tree.root):
            by_repository.setdefault(git_root(tree.path), []).append((tree, marker))
    unlocked: list[Unlocked] = []
    ignored: set[str] = set()
    for top, roots in by_repository.items():
        files = _files_of(top, project)
        untracked = [
            Unlocked(marker, tree.root.lock_directory.lock_path, tree.root.lock_command(tree.usual_tool))
            for tree, marker in roots
            if not any(map(files.is_tracked, tree.root.lock_paths))
        ]
        ignored |= files.ignored(root.lock_path for root in untracked)
        unlocked += untracked
    yield from lock_platforms.not_in_git(unlocked, ignored, project.policy)


def denied(tree: InstalledTree, policy: Policy) -> Iterator[Finding]:
    if not policy.defaults.bans or not isinstance(tree.root.lock, Lock):
        return
    for locked in tree.root.lock.providers:
        settings = policy.settings(locked.block.path, locked.provider.address, tree.unit_file)
        yield from denied_provider(locked.provider, locked.version, locked.block, locked.block, settings)


def _needs_lock(tree: InstalledTree) -> bool:
    # A root that a tool put there is not the user's to commit to, and git must not run in it.
    if is_written_by_a_tool(f"{tree.path}/{LOCK_NAME}"):
        return False
    return any(node.remote_providers for node in tree.nodes)


def _files_of(top: str | None, project: Project) -> FileTree:
    if top is None:
        return DISK
    return WorkingTree(Index(top, is_own=top == git_root(project.cwd)))
