"""`lock --add`: writes the entries that a root's provider lock lacks, as `providers lock` would."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tfward.addresses import versions
from tfward.checking import tree
from tfward.locking import platforms
from tfward.locking.lookup import PlatformLookup
from tfward.locking.signed_checksums import Unsigned
from tfward.model import Document, Failure, Finding, Lock, LockedProvider, Provider, Requirement, Tool
from tfward.packages.graph import Node
from tfward.remote import parallel
from tfward.repository.trees import DISK
from tfward.rules import lock_platforms
from tfward.system import storage
from tfward.terraform import lockfile
from tfward.terraform.directories import Workspace
from tfward.terraform.lockfile import NewEntry
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot


class _Wanted(NamedTuple):
    """One provider of one lock. Many roots want the same."""

    provider: Provider
    tool: Tool
    constraints: str
    platforms: tuple[str, ...]
    version: str = ""  # set if the locked one stays
    hashes: frozenset[str] = frozenset()


class _RootLock(NamedTuple):
    path: str
    lock: Lock
    exists: bool
    wanted: dict[_Wanted, Requirement]


class EntryWriter:
    def __init__(self, project: Project, lookup: PlatformLookup) -> None:
        self._project = project
        self._lookup = lookup
        self._disk = Workspace(DISK)  # A lock that git ignores is still one that must not be lost.
        self._once = parallel.Once()
        self.written: dict[str, list[str]] = {}  # what changed, by the path of the lock
        self.failures: dict[str, str] = {}  # by the path of a lock that is left as it was
        self.findings: list[Finding] = []

    def write(self, graphs: Iterable[tuple[Root, list[Node]]], progress: Callable[[int, int], None]) -> None:
        locks: dict[str, _RootLock] = {}
        for root, nodes in graphs:
            try:
                if found := self._lock_of(root, nodes):
                    locks.setdefault(found.path, found)
            except Failure as failure:
                self.failures[root.lock_directory.lock_path] = str(failure)
        wanted = {key for found in locks.values() for key in found.wanted}
        entries = {}
        for key, entry in parallel.each(self._entry, wanted):
            entries[key] = entry
            progress(len(entries), len(wanted))
        for found in locks.values():
            self._save(found, entries)

    def _lock_of(self, root: Root, nodes: list[Node]) -> _RootLock | None:
        project, path = self._project, root.lock_directory.lock_path
        existing = self._disk.directory(root.lock_directory.path).lock
        is_named = root.path in project.named_directories
        if isinstance(existing, Failure) or not (
            existing or is_named or project.inventory.expects_lock(root)
        ):
            return None  # An invalid lock has its own finding.
        if not all(node.is_loaded for node in nodes):
            return None
        own = [(node, need) for node in nodes for need in node.directory.views[node.tool].requirements()]
        needs = [
            *(need for node, need in own if not node.is_remote(need.span)),
            *tree.remote_requirements(nodes),
        ]
        tool = existing.tool if existing else project.inventory.tool_of(root)
        lock = existing or Lock(Document(path, lockfile.header(tool)), (), tool, root.lock_command(tool))
        if existing is None and isinstance(root, UnitRoot) and root.source_locks:
            lock = root.source_locks[0]  # Terragrunt starts from it.
            if not any(lock_platforms.unmet(lock, needs, needs)):
                return None
        if _has_unknown_code(root):
            if any(lock_platforms.unmet(lock, needs, needs)):
                raise Failure(
                    "an include or a generated file cannot be worked out. Use Terragrunt's `providers lock`"
                )
            return None
        by_provider: dict[Provider, list[Requirement]] = {}
        for need in needs:
            by_provider.setdefault(need.provider.for_tool(lock.tool), []).append(need)
        wanted = {self._wanted(lock, path, provider, own): own[0] for provider, own in by_provider.items()}
        return _RootLock(path, lock, existing is not None, wanted)

    def _wanted(self, lock: Lock, path: str, provider: Provider, needs: list[Requirement]) -> _Wanted:
        clauses: list[versions.Clause] = []
        for need in needs:
            own = versions.provider_clauses(need.constraint)
            if own is None:
                place = storage.path_and_line(need.span, self._project.cwd)
                raise Failure(f"the version of {provider.short} in {place} is not a provider constraint")
            clauses += own
        platforms = self._project.policy.settings(path, provider.address).platforms
        wanted = _Wanted(provider, lock.tool, versions.normalized_constraint(clauses), platforms)
        locked = lock.entry_for(provider)
        if locked and not any(lock_platforms.unmet(lock, needs, needs)):
            return wanted._replace(version=locked.version, hashes=frozenset(locked.hashes))
        return wanted

    def _entry(self, wanted: _Wanted) -> NewEntry:
        version, hashes = wanted.version or self._newest(wanted), wanted.hashes
        if not wanted.version:
            hashes = self._hashes(wanted, version)
        elif not any(
            value.startswith("zh:") for value in hashes
        ):  # A `zh:` vouches for other platforms' zips.
            hashes |= self._for_other_platforms(wanted)
        return NewEntry(wanted.provider, version, wanted.constraints, hashes)

    def _newest(self, wanted: _Wanted) -> str:
        provider = wanted.provider
        offered = self._once(
            (provider, wanted.tool), lambda: self._lookup.offered_versions(provider, wanted.tool)
        )
        clauses = versions.provider_clauses(wanted.constraints) or ()
        bans = self._project.policy.defaults.bans_on(provider.address)
        fitting = [
            version
            for version in filter(None, map(versions.parse_version, offered))
            if versions.provider_clauses_admit(clauses, version)
            and not any(ban.covers(version) for ban in bans)
        ]
        if not fitting:
            raise Failure(f'no release that the policy allows fits "{wanted.constraints}"')
        return str(max(fitting, key=lambda version: version.order))

    def _hashes(self, wanted: _Wanted, version: str) -> frozenset[str]:
        key = wanted.provider, wanted.tool, version, wanted.platforms
        return self._once(key, lambda: self._lookup.hashes(*key))

    def _for_other_platforms(self, wanted: _Wanted) -> frozenset[str]:
        """A lock that a mirror wrote. Its source must have a build that the lock already names."""
        known = self._project.records.platforms.get((str(wanted.provider), wanted.version), {})
        if all(platform in known and known[platform].h1 in wanted.hashes for platform in wanted.platforms):
            return frozenset()
        hashes = self._hashes(wanted, wanted.version)
        if {value for value in hashes if value.startswith("h1:")} <= wanted.hashes:
            return frozenset()
        if wanted.hashes and hashes.isdisjoint(wanted.hashes):
            others = self._lookup.mirrored_builds(wanted.provider, wanted.tool, wanted.version)
            if all(wanted.hashes.isdisjoint(build) for build in others):
                raise Failure("its source has no build with a hash that the lock has")
        return hashes

    def _save(self, found: _RootLock, entries: dict[_Wanted, NewEntry | Failure]) -> None:
        ready, changes = [], []
        for wanted, need in found.wanted.items():
            entry, locked = entries[wanted], found.lock.entry_for(wanted.provider)
            if isinstance(entry, Unsigned):
                self.findings.append(
                    platforms.unsigned(wanted.provider, locked.block if locked else need.block, entry)
                )
            elif isinstance(entry, Failure):
                self.failures[found.path] = f"{wanted.provider.short}: {entry}"
                return
            else:
                ready.append(entry)
                changes += _described(entry, locked)
        before = found.lock.document
        after = lockfile.with_entries(found.lock, ready)
        if after.text != before.text:
            if found.exists:
                storage.save_edited(before, after)
            else:
                storage.write(found.path, after.text)
            self.written[found.path] = sorted(changes) or ["constraints"]


def _described(entry: NewEntry, locked: LockedProvider | None) -> list[str]:
    name = entry.provider.short
    if locked is None:
        return [f"{name} {entry.version}"]
    if locked.version != entry.version:
        return [f"{name} {locked.version} -> {entry.version}"]
    return [f"hashes of {name}"] if entry.hashes != locked.hashes.keys() else []


def _has_unknown_code(root: Root) -> bool:
    """Such a file could give a provider another source."""
    if not isinstance(root, UnitRoot):
        return False
    return bool(root.unit.unresolved_includes) or any(found.body is None for found in root.generated_code)
