"""What the repository has accepted: its module lock and its reviews, and those of its shared policies."""

import re
from functools import cached_property

from tfward.addresses import versions
from tfward.model import PUBLIC_REGISTRIES, REGISTRY_OF, Fault, Identity, ModuleCall, ModuleSource, Tool
from tfward.packages.contents import describe_differences
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of, is_range, range_of
from tfward.packages.reviewed import Reviews, in_lock, named_runs
from tfward.repository.module_lock import Entry, ModuleLock
from tfward.repository.reviews import Acceptances
from tfward.terraform.project import Project
from tfward.text.redaction import HIDDEN

LOCK_FIX = "run `tfward lock --add`, and commit what it writes"
TAKE_IT = "run `tfward lock --accept-changed`"


class ContentChanged(Fault):
    def __init__(
        self, package: Package, changes: str, old_commit: str = "", *, is_gone: bool = False
    ) -> None:
        """It `is_gone` if the old commit is on no branch or tag any more, so that no clone has it."""
        fix = f"ask its publisher why. Once you have reviewed it, {TAKE_IT}"
        if package.copy:
            fix = f"undo that in the copy, or review it and {TAKE_IT}"
        elif is_gone:
            fix = "the locked commit is on no branch or tag now. Where the cache still has it, "
            fix += "`tfward mirror DIR` saves it for `tfward install --from DIR`. "
            fix += f"To take the new one, {TAKE_IT}"
        elif old_commit:
            commits = f"{old_commit} {package.commit}"
            fix = f"in a clone of it, `git fetch origin {commits} && git diff {commits}` shows how. "
            if package.source.kind == "git":
                fix += f"To go back, pin ?ref={old_commit}. "
            fix += f"To take it, {TAKE_IT}"
        cause = f"has other content than was accepted for {package.identity}: {changes}"
        super().__init__("content-changed", cause, fix, package.contents.hash)

    def __str__(self) -> str:
        return f"content-changed: it {self.cause}. Fix: {self.fix}"


class Accepted:
    def __init__(
        self, project: Project, lock: ModuleLock | None = None, own: Acceptances | None = None
    ) -> None:
        """`lock` and `own` stand in for the repository's module lock and reviews."""
        self.base = project.policy.base
        self.lock = lock or project.records.module_lock or ModuleLock()
        self._project = project
        self._own = own
        self._shared = project.records.shared.module_locks
        self._locks = [self.lock, *(shared for shared, _ in self._shared)]

    @cached_property
    def all_entries(self) -> list[tuple[Identity, Entry]]:
        return [item for lock in self._locks for item in lock.entries.items()]

    def entry(self, identity: Identity) -> Entry | None:
        return next((lock.entries[identity] for lock in self._locks if identity in lock.entries), None)

    def as_locked(self, identity: Identity, source: ModuleSource) -> Identity:
        """A run can know what `lock` did not: which tool's registry it is, and what a variable holds."""
        spellings = [identity]
        if source.default_host:
            _, _, name = identity.address.partition("/")
            spellings += [identity._replace(address=f"{host}/{name}") for host in PUBLIC_REGISTRIES]
        if HIDDEN in str(identity):
            pattern = re.escape(str(identity)).replace(re.escape(HIDDEN), r"[^/&]*")
            spellings += [other for other, _ in self.all_entries if re.fullmatch(pattern, str(other))]
        return next(filter(self.entry, spellings), identity)

    def enforced(self, identity: Identity) -> list[Entry]:
        return [lock.entries[identity] for lock, binds in self._shared if binds and identity in lock.entries]

    def is_overruled(self, identity: Identity) -> bool:
        entry = self.entry(identity)
        return any(entry and other.hash != entry.hash for other in self.enforced(identity))

    def identity_for(self, node: Node, source: ModuleSource, tool: Tool | None = None) -> Identity | None:
        """The package that a call is locked to. None for a range that has not been resolved."""
        call, tool = node.call, tool or node.tool
        assert call
        if source.kind != "registry":
            return identity_of(source)
        clauses = versions.module_clauses(call.constraint or "") or ()
        if not is_range(call):
            exact = call.constraint if source.is_tfr else versions.only_candidate(clauses)
            return identity_of(source, str(exact), tool)
        if node.is_called_by_user:
            pin = self.lock.ranges.get(range_of(identity_of(source, "", tool), call), "")
        else:
            assert node.parent
            assert node.within
            parent, written = self.entry(node.within.identity), call.pinned_by.text if call.pinned_by else ""
            pin = parent.resolution(node.parent.locked_subdir, call.name, written) if parent else ""
        version = versions.parse_version(pin)
        if version is None or not versions.module_clauses_admit(clauses, version):
            return None
        return identity_of(source, pin, tool)

    def identity_in_run(self, node: Node, source: ModuleSource) -> Identity | None:
        """As `identity_for`, for a run that `lock` did not foresee: with the other tool, or on a checkout."""
        assert node.call
        for tool in (node.tool, *REGISTRY_OF):
            if identity := self.identity_for(node, source, tool):
                return self.as_locked(identity, source)
        identity = self._resolved_elsewhere(node.call, source, node.tool)
        return identity and self.as_locked(identity, source)

    def _resolved_elsewhere(self, call: ModuleCall, source: ModuleSource, tool: Tool) -> Identity | None:
        """What the same range came to in a package."""
        modules = (module for _, entry in self.all_entries for module in entry.modules.values())
        wanted = source.written, call.constraint or ""
        pins = [c.resolved for module in modules for c in module.calls if (c.source, c.version) == wanted]
        version = versions.newest_module_version(call.constraint, list(filter(None, pins)), tool)
        return identity_of(source, version, tool) if version else None

    def pins_of(self, address: str) -> list[str]:
        return [identity.pin for identity, _ in self.all_entries if identity.address == address]

    @cached_property
    def _records(self) -> list[tuple[Acceptances | None, ModuleLock]]:
        """The reviews that count, each with its lock, which may have some where there is no such file."""
        project = self._project
        if not project.policy.accepts_own_reviews:
            return project.records.shared.reviews
        own = project.records.reviews if self._own is None else self._own
        return [(own, self.lock), *project.records.shared.reviews]

    @property
    def own_reviews(self) -> Acceptances:
        if self._own is not None:
            return self._own
        return self._project.records.reviews or {}

    @cached_property
    def reviews(self) -> Reviews:
        records = (in_lock(lock) if found is None else found for found, lock in self._records)
        return Reviews(acceptance for found in records for acceptance in found.values())

    def with_reviews_of(self, other: "Accepted") -> "Accepted":
        """The same locks, as another commit's reviews would judge them."""
        judged = Accepted(self._project, self.lock)
        judged._records = other._records
        return judged

    @cached_property
    def has_old_reviews(self) -> bool:
        locks = [lock for found, lock in self._records if found is None]
        is_in_lock = any(entry.reviewed for lock in locks for entry in lock.entries.values())
        return is_in_lock or (bool(locks) and self._project.records.has_baselined_reviews)

    def was_never_asked(self, package: Package, name: str) -> bool:
        """Release 0.3.0 did not record what one package passes to another, and its reviews still hold."""
        for found, lock in self._records if self.has_old_reviews else ():
            entry = lock.entries.get(package.identity)
            if found is None and entry and entry.hash == package.contents.hash:
                subdir, _, call = name.rpartition(": ")
                modules = entry.variants_of(subdir or ".").values()
                calls = {locked.run_name for module in modules for locked in module.calls}
                if call in calls and name not in dict(named_runs(entry)):
                    return True
        return False

    @cached_property
    def _addresses_by_hash(self) -> dict[str, set[str]]:
        addresses: dict[str, set[str]] = {}
        for identity, entry in self.all_entries:
            addresses.setdefault(entry.hash, set()).add(identity.address)
        return addresses

    def _covers(self, identity: Identity, content_hash: str, name: str, digest: str) -> bool:
        addresses = {identity.address, *self._addresses_by_hash.get(content_hash, ())}
        is_same_code = any(self.reviews.has_code(address, name, digest) for address in addresses)
        return is_same_code or self.reviews.has_content(content_hash, name)

    def is_reviewed(self, package: Package, name: str, digest: str) -> bool:
        contents, copy = package.contents, package.copy
        if self._covers(package.identity, contents.hash, name, digest) or self.was_never_asked(package, name):
            return True
        if copy and self.reviews.has_content(copy.hash, name):  # a review of the download
            return contents.expected(copy.files) == contents.digests
        return False

    def reviewed_names(self, identity: Identity) -> set[str]:
        """Going by the digests in the lock, for a run that does not have the package whole."""
        entry = self.entry(identity)
        if entry is None:
            return set()
        return {
            name for name, run in named_runs(entry) if self._covers(identity, entry.hash, name, run.digest)
        }

    def changes(self, package: Package, *, only_enforced: bool = False) -> str:
        """How a package differs from what was accepted for its pin. Empty if it does not, or nothing was."""
        entries = self.enforced(package.identity)
        if not only_enforced and (entry := self.entry(package.identity)):
            entries.append(entry)
        return next(filter(None, (_since_entry(entry, package) for entry in entries)), "")


def _since_entry(entry: Entry, package: Package) -> str:
    contents = package.contents
    has_moved = bool(entry.commit and package.commit) and entry.commit != package.commit
    # A file that a unit replaced cannot be hashed, so there the commit has to vouch for it.
    if contents.has_hash(entry) and not (has_moved and contents.replaced_names):
        return ""
    from tfward.packages import cache

    parts = [f"it was commit {entry.commit} and is {package.commit}"] if has_moved else []
    if locked := cache.with_hash(entry.hash):
        parts.append(describe_differences(contents.expected(locked.digests), contents.digests))
    elif unknown := sorted(contents.replaced_names - entry.replaced.keys()):
        parts.append(f"the unit replaces {unknown[0]}, for which `tfward lock` must first record a digest")
    elif not has_moved:
        parts.append(f"its hash was {entry.hash[:19]} and is {contents.hash[:19]}")
    return ", with ".join(filter(None, parts))
