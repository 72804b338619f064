"""What the hooks cannot see of locks: a remote module's need of one, and one that git does not have."""

from collections.abc import Iterator

from tfward.commands.installed_roots import Installation, InstalledRoots
from tfward.installed.loader import InstalledLoader
from tfward.model import LOCK_NAME, Finding, Lock, Span
from tfward.packages import behaviour
from tfward.policy.settings import Policy
from tfward.repository.filenames import is_written_by_a_tool
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.rules import lock_platforms
from tfward.rules.denied import denied_provider
from tfward.rules.lock_platforms import Unlocked
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


def missing(roots: InstalledRoots) -> Iterator[Finding]:
    project = roots.project
    by_repository: dict[str | None, list[tuple[InstalledLoader, Span]]] = {}
    for installation in roots.installations:
        root = installation.loader.root
        if root.marker and _needs_lock(installation) and roots.inventory.expects_lock(root):
            by_repository.setdefault(git_root(root.runs_in), []).append((installation.loader, root.marker))
    unlocked: list[Unlocked] = []
    ignored: set[str] = set()
    for top, loaders in by_repository.items():
        files = _files_of(top, project)
        untracked = [
            Unlocked(marker, loader.root.lock_directory.lock_path, loader.root.lock_command(loader.tool))
            for loader, marker in loaders
            if not any(map(files.is_tracked, loader.root.lock_paths))
        ]
        ignored |= files.ignored(root.lock_path for root in untracked)
        unlocked += untracked
    yield from lock_platforms.not_in_git(unlocked, ignored, project.policy)


def denied(root: Root, policy: Policy) -> Iterator[Finding]:
    if not policy.defaults.bans or not isinstance(root.lock, Lock):
        return
    for locked in root.lock.providers:
        settings = policy.settings(locked.block.path, locked.provider.address, root.unit_file)
        yield from denied_provider(locked.provider, locked.version, locked.block, locked.block, settings)


def _needs_lock(installation: Installation) -> bool:
    # A root that a tool put there is not the user's to commit to, and git must not run in it.
    if is_written_by_a_tool(f"{installation.loader.root.runs_in}/{LOCK_NAME}"):
        return False
    return any(map(behaviour.remote_providers, installation.modules))


def _files_of(top: str | None, project: Project) -> FileTree:
    if top is None:
        return DISK
    return WorkingTree(Index(top, is_own=top == git_root(project.cwd)))
