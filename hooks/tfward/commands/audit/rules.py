"""Is what `init` installed the code that was named and accepted, and has it a provider lock?"""

import re
from collections.abc import Iterator
from functools import partial

from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.addresses.secrets import public_source, without_secrets
from tfward.checking import tree
from tfward.checking.tree import about
from tfward.commands.installed_roots import Installation, InstalledRoots
from tfward.installed.cache_contents import Cache
from tfward.installed.downloads import Download
from tfward.installed.loader import InstalledLoader
from tfward.model import LOCK_NAME, Finding, Lock, Span
from tfward.packages import behaviour
from tfward.packages.accepted import LOCK_FIX, Accepted, ContentChanged
from tfward.packages.contents import content_hash
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.policy.settings import Policy
from tfward.repository.filenames import is_written_by_a_tool
from tfward.repository.index import LINK, Index
from tfward.repository.root import git_root
from tfward.repository.trees import DISK, FileTree, WorkingTree
from tfward.rules import lock_platforms
from tfward.rules.calls import judge_call
from tfward.rules.denied import denied_provider
from tfward.rules.lock_platforms import Unlocked
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.text.redaction import quote
from tfward.vendoring import changes


def at_pinned_commit(node: Node, package: Package, reinstall: str) -> Iterator[Finding]:
    ref = package.source.ref if package.source.kind == "git" else ""
    is_pinned = (is_full_commit(ref) or is_short_commit(ref)) and package.commit
    if is_pinned and isinstance(package.contents, Download) and not package.contents.is_at(ref):
        predicate = f"is pinned to {ref}, but {package.commit} is checked out"
        fix = f"{reinstall}. If it stays, a branch or tag in that repository is named like the commit"
        yield about("commit-mismatch", node, predicate, fix, package.commit)


def within_fingerprint(node: Node, package: Package) -> Iterator[Finding]:
    """A registry's archive could bring a `.git` of its own making, which no fingerprint covers."""
    if not isinstance(package.contents, Download) or not package.contents.is_checkout:
        return
    metadata, directory = package.contents.metadata, node.directory
    name = re.escape(metadata)
    any_path = re.compile(rf"(?i)(?<![\w.-]){name}[/\\]")
    own_path = re.compile(rf"(?i)path\.module\}}(?:/[\w.-]+)*/{name}(?![\w.-])")
    users = [
        execution.name
        for execution in behaviour.executions(node)
        if any(any_path.search(module.definition(execution.whole)) for module in directory.modules)
    ]
    if not users:  # `file()` and its like can feed any resource
        files = {file.name: file.document.text for module in directory.modules for file in module.files}
        users = [file_name for file_name, text in files.items() if own_path.search(text)]
    for user in users:
        predicate = f"uses a file under {metadata} in {user}, where a change would go unseen"
        yield about("escapes-package", node, predicate, "use a release that does not", user)


def recorded(node: Node, package: Package, accepted: Accepted, reinstall: str) -> Iterator[Finding]:
    name, changed_files = str(package.identity), changes.since_accepted(package, accepted)
    if not changed_files:
        if not changes.is_recorded(package, accepted):
            yield about("not-recorded", node, f"installs {name}, which has no record", LOCK_FIX, name)
    elif isinstance(package.contents, Download) and package.contents.is_orphaned_copy:
        predicate = "is a copy that lacks its dot files, and the download that `init` made it from is gone"
        yield about("stale-install", node, predicate, reinstall, name)
    else:
        changed = ContentChanged(package, changed_files)
        fix = (
            f"a module may have written into its own directory, so reinstall: {reinstall}. If it stays, the "
            "source changed under the same pin, and `tfward lock --refresh` says how"
        )
        yield about(
            changed.rule, node, changed.cause, changed.fix if package.copy else fix, _as_baselined(package)
        )


def _as_baselined(package: Package) -> str:
    """A baseline knows a changed package by a hash that leaves out line endings and run bits."""
    files = ((name, package.contents.file(name)) for name in package.contents.names())
    return content_hash(
        {
            name: ("link:" if file.mode == LINK else "") + storage.digest_of_text(file.content)
            for name, file in files
        }
    )


def remote_templates(root: UnitRoot, accepted: Accepted, policy: Policy) -> Iterator[Finding]:
    for block in root.origin.downloads if root.origin else ():
        for call in block.calls:
            for found in judge_call(call, policy):
                if source := call.parsed:
                    hidden = partial(without_secrets, source=source, public=public_source(call, source))
                    found = found._replace(message=hidden(found.message), fix=hidden(found.fix))
                yield found
        yield from tree.of_generated_template(block, root.tool, accepted)


def doubtful_files(cache: Cache | None) -> Iterator[Finding]:
    if cache is None:
        return
    for file in cache.doubtful:
        message = (
            f"{quote(file.name)} was not checked, though the source may have brought it in this one's place"
        )
        fix = 'always write it, with if_exists = "overwrite"'
        yield Finding("not-checked", file.block, f"generate.{file.name}", message, fix, blocks=(file.block,))


def missing_locks(roots: InstalledRoots) -> Iterator[Finding]:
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


def denied_in_lock(root: Root, policy: Policy) -> Iterator[Finding]:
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
