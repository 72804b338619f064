"""`lock --add`: writes the entries that a root's provider lock lacks, as `providers lock` would."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import NamedTuple

from tfward.addresses import versions
from tfward.checking import tree
from tfward.findings.triage import Triage
from tfward.locking import platforms
from tfward.locking.lookup import Installer, PlatformLookup, Question, installer_of
from tfward.locking.provider_cooldown import ProviderCooldown
from tfward.locking.provider_hashes import with_scheme
from tfward.locking.signed_checksums import Unsigned
from tfward.model import (
    Document,
    Failure,
    Finding,
    Lock,
    LockedProvider,
    Provider,
    Refusal,
    Requirement,
    Span,
)
from tfward.packages.graph import Node
from tfward.remote import newest_release, parallel, releases
from tfward.repository.trees import DISK
from tfward.rules import lock_platforms
from tfward.rules.lock_platforms import Unlocked
from tfward.system import storage
from tfward.terraform import lockfile
from tfward.terraform.directories import Workspace
from tfward.terraform.lockfile import NewEntry
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.text.redaction import quote


class _Wanted(NamedTuple):
    """One provider of one lock. Many roots want the same."""

    provider: Provider
    installer: Installer
    constraints: str
    platforms: tuple[str, ...]
    version: str = ""  # set if the locked one stays
    hashes: frozenset[str] = frozenset()
    min_age: timedelta | None = None


class _RootLock(NamedTuple):
    path: str
    lock: Lock
    exists: bool
    wanted: dict[_Wanted, list[Requirement]]
    marker: Span | None


class _Draft(NamedTuple):
    found: _RootLock
    entries: list[NewEntry]
    document: Document


class _NoFit(Refusal):
    pass


class EntryWriter:
    def __init__(self, project: Project, lookup: PlatformLookup, cooldown: ProviderCooldown) -> None:
        self._cooldown = cooldown
        self._project = project
        self._lookup = lookup
        self._triage = Triage(project)
        self._disk = Workspace(DISK)  # A lock that git ignores is still one that must not be lost.
        self._once = parallel.Once()
        self.written: dict[str, list[str]] = {}  # what changed, by the path of the lock
        self.failures: dict[str, str] = {}  # by the path of a lock that is left as it was
        self.refusals: dict[str, str] = {}  # the same, where a finding gives the verdict
        self.findings: list[Finding] = []
        self.taken_for_modules: list[str] = []  # directories that need providers, and that nothing calls
        self.major_moves: dict[str, list[str]] = {}  # the paths of the locks, by the move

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
        drafts = list(filter(None, (self._draft(found, entries) for found in locks.values())))
        kept = {key for draft in drafts for key in draft.found.wanted if key.version}
        unanswered = dict(parallel.each(self._require_answers, kept))
        for draft in drafts:
            failed = [key for key in draft.found.wanted if unanswered.get(key)]
            if failed:
                self.failures[draft.found.path] = f"{failed[0].provider.short}: {unanswered[failed[0]]}"
            else:
                self._save(draft)

    def _lock_of(self, root: Root, nodes: list[Node]) -> _RootLock | None:
        project, path = self._project, root.lock_directory.lock_path
        existing = self._disk.directory(root.lock_directory.path).lock
        is_named = root.path in project.named_directories
        if isinstance(existing, Failure) or not all(node.is_loaded for node in nodes):
            return None  # Each has its own finding.
        if not (existing or is_named or project.inventory.expects_lock(root)):
            if not project.inventory.is_root(root) and any(node.directory.providers for node in nodes):
                self.taken_for_modules.append(root.path)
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
        wanted = {self._wanted(lock, path, provider, own): own for provider, own in by_provider.items()}
        return _RootLock(path, lock, existing is not None, wanted, root.marker)

    def _wanted(self, lock: Lock, path: str, provider: Provider, needs: list[Requirement]) -> _Wanted:
        clauses: list[versions.Clause] = []
        for need in needs:
            own = versions.provider_clauses(need.constraint)
            if own is None:
                place = storage.path_and_line(need.span, self._project.cwd)
                raise Failure(f"the version of {provider.short} in {place} is not a provider constraint")
            clauses += own
        platforms = self._project.policy.settings(path, provider.address).platforms
        wanted = _Wanted(
            provider, installer_of(lock, provider), versions.normalized_constraint(clauses), platforms
        )
        locked = lock.entry_for(provider)
        if locked and not any(lock_platforms.unmet(lock, needs, needs)):
            return wanted._replace(version=locked.version, hashes=frozenset(locked.hashes))
        return wanted._replace(min_age=self._cooldown.min_age(lock, provider, needs))

    def _entry(self, wanted: _Wanted) -> NewEntry:
        version, hashes = wanted.version or self._newest(wanted), wanted.hashes
        if not wanted.version:
            hashes = self._hashes(wanted, version)
        elif not with_scheme(hashes, "zh"):  # A `zh:` vouches for other platforms' zips.
            hashes |= self._for_other_platforms(wanted)
        return NewEntry(wanted.provider, version, wanted.constraints, hashes)

    def _newest(self, wanted: _Wanted) -> str:
        clauses = versions.provider_clauses(wanted.constraints) or ()
        bans = self._project.policy.defaults.bans_on(wanted.provider.address)
        denials = []
        for offered in self._lookup.offers(wanted.provider, wanted.installer):
            offer = releases.offer_of(offered)
            fitting = [
                name
                for name, found in offer.versions.items()
                if versions.provider_clauses_admit(clauses, found)
            ]
            fitting.sort(key=lambda name: offer.versions[name].order, reverse=True)
            allowed, notes = newest_release.not_denied(fitting, bans, offer)
            for version in allowed:
                if self._cooldown.allows(wanted.provider, wanted.installer, version, wanted.min_age):
                    return version
            if allowed:  # It gets the finding.
                return allowed[0]
            denials += notes
        raise _NoFit("".join(f". {note}" for note in denials[:1]))

    def _hashes(self, wanted: _Wanted, version: str) -> frozenset[str]:
        key = wanted.provider, wanted.installer, version, wanted.platforms
        return self._once(key, lambda: self._lookup.hashes(*key))

    def _for_other_platforms(self, wanted: _Wanted) -> frozenset[str]:
        """A lock that a mirror wrote. Its source must have a build that the lock already names."""
        release = wanted.provider, wanted.installer, wanted.version
        is_mirrored = self._lookup.is_mirrored(*release)
        known = self._project.records.platforms.get((str(wanted.provider), wanted.version), {})
        is_covered = all(name in known and known[name].h1 in wanted.hashes for name in wanted.platforms)
        if is_mirrored and is_covered:
            return frozenset()
        hashes = self._hashes(wanted, wanted.version)
        if is_mirrored and with_scheme(hashes, "h1") <= wanted.hashes:
            return frozenset()
        is_tied = not wanted.hashes or not hashes.isdisjoint(wanted.hashes)
        if not is_tied and all(map(wanted.hashes.isdisjoint, self._lookup.every_build(*release))):
            raise Failure("its source has no build with a hash that the lock has")
        return hashes

    def _require_answers(self, wanted: _Wanted) -> None:
        """Asks now what will be asked about a version that stays, so that no lock is left half done."""
        known = self._project.records.platforms.get((str(wanted.provider), wanted.version), {})
        for platform in wanted.platforms if with_scheme(wanted.hashes, "zh") else ():
            locks = frozenset([wanted.hashes])
            question = Question(wanted.provider, wanted.version, platform, wanted.installer, locks)
            entry = self._lookup.entry(question, known.get(platform))
            if entry.h1 and entry.h1 not in wanted.hashes:
                self._lookup.entry_to_add(question)

    def _draft(self, found: _RootLock, entries: dict[_Wanted, NewEntry | Failure]) -> _Draft | None:
        """None if the lock stays as it is."""
        ready = []
        for wanted, needs in found.wanted.items():
            entry, locked = entries[wanted], found.lock.entry_for(wanted.provider)
            if isinstance(entry, Unsigned):
                block = locked.block if locked else needs[0].block
                self.findings.append(platforms.unsigned(wanted.provider, block, entry))
            elif isinstance(entry, _NoFit):
                self._refuse(found, needs, entry)
                return None
            elif isinstance(entry, Failure):
                self.failures[found.path] = f"{wanted.provider.short}: {entry}"
                return None
            elif wanted.min_age and self._is_too_new(found, entry, needs):
                return None
            else:
                ready.append(entry)
        document = lockfile.with_entries(found.lock, ready)
        return _Draft(found, ready, document) if document.text != found.lock.document.text else None

    def _is_too_new(self, found: _RootLock, entry: NewEntry, needs: list[Requirement]) -> bool:
        findings = self._cooldown.judge(found.lock, entry.provider, entry.version, needs)
        self.findings += findings
        if self._triage.has_error(findings):
            self.refusals[found.path] = f"no release of {entry.provider.short} that fits meets min-age"
        return found.path in self.refusals

    def _refuse(self, found: _RootLock, needs: list[Requirement], refusal: _NoFit) -> None:
        """The finding is the hook's own, so that the baseline and comments cover it as they do there."""
        project = self._project
        places = {need.constraint: storage.path_and_line(need.span, project.cwd) for need in reversed(needs)}
        asked = [f"{quote(text)} ({place})" for text, place in sorted(places.items()) if text]
        cause = (
            f"no release of {needs[0].provider.short} fits {' and '.join(asked) or 'any version'}{refusal}"
        )
        findings: Iterable[Finding] = ()
        if found.exists:
            findings = lock_platforms.up_to_date(found.lock, needs, project.policy)
        elif found.marker:
            unlocked = Unlocked(found.marker, found.path, found.lock.command)
            findings = lock_platforms.not_in_git([unlocked], set(), project.policy)
        findings = [
            finding._replace(fix="change the constraints so that a release fits") for finding in findings
        ]
        self.findings += findings
        (self.refusals if findings else self.failures)[found.path] = cause

    def _save(self, draft: _Draft) -> None:
        found, changes = draft.found, []
        if found.exists:
            storage.save_edited(found.lock.document, draft.document)
        else:
            storage.write(found.path, draft.document.text)
        for entry in draft.entries:
            locked = found.lock.entry_for(entry.provider)
            changes += _described(entry, locked)
            if locked and locked.version.partition(".")[0] != entry.version.partition(".")[0]:
                self.major_moves.setdefault(changes[-1], []).append(found.path)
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
