"""What the repository has accepted: its module lock, those of shared policies, and records of format 1."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from tfward.addresses import versions
from tfward.model import PUBLIC_REGISTRIES, REGISTRY_OF, Identity, ModuleCall, ModuleSource, Refusal, Tool
from tfward.packages.contents import describe_differences
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of, is_range, range_of
from tfward.repository.filenames import is_replaced_by_every_unit
from tfward.repository.module_lock import Entry, ModuleLock, split_key
from tfward.repository.records import PackageRecord
from tfward.system import storage
from tfward.terraform.project import Project

LOCK_FIX = "run `tfward lock`, and commit .tfward/modules.lock"
_TAKE_IT = "run `tfward lock --accept --accept-changed`"


class ContentChanged(Refusal):
    def __init__(self, package: Package, changes: str, accepted_commit: str) -> None:
        self.predicate = f"has other content than was accepted for {package.identity}: {changes}"
        self.fix = f"ask its publisher why. Once you have reviewed it, {_TAKE_IT}"
        if package.commit and accepted_commit not in ("", package.commit):
            commits = f"{accepted_commit} {package.commit}"
            self.fix = f"in a clone of it, `git fetch origin {commits} && git diff {commits}` shows how. "
            if package.source.kind == "git":
                self.fix += f"To go back, pin ?ref={accepted_commit}. "
            self.fix += f"To take it, {_TAKE_IT}"
        super().__init__(f"content-changed: it {self.predicate}. Fix: {self.fix}")


def review_name(subdir: str, name: str) -> str:
    """What a review calls a block that runs something."""
    return name if subdir == "." else f"{subdir}: {name}"


def provider_review_name(provider: str) -> str:
    return f"provider {provider}"


def reviews_in(record: PackageRecord) -> set[str]:
    return {*record.constructs, *map(provider_review_name, record.providers)}


def run_digests(entry: Entry) -> Iterator[tuple[str, str]]:
    for key, module in entry.modules.items():
        for run in module.runs:
            yield review_name(split_key(key)[0], run.name), run.digest


def _without_versions(text: str) -> str:
    """An archive has its release in its name, and often in that of its top directory."""
    return re.sub(r"\d+(?:\.\d+)+", "", text)


class Accepted:
    def __init__(self, project: Project, lock: ModuleLock | None = None) -> None:
        """`lock` stands in for the repository's own."""
        self._project = project
        self.base = project.policy.base
        self.lock = lock or project.records.module_lock
        self._shared = project.records.shared.module_locks

    @property
    def is_empty(self) -> bool:
        has_entries = self.lock.entries or any(lock.entries for lock, _ in self._shared)
        return not (has_entries or self._project.records.packages)

    def entry(self, identity: Identity) -> Entry | None:
        locks = self.lock, *(lock for lock, _ in self._shared)
        return next((lock.entries[identity] for lock in locks if identity in lock.entries), None)

    def record(self, identity: Identity) -> PackageRecord | None:
        """The format-1 record, which counts until the repository's lock has an entry."""
        return None if identity in self.lock.entries else self._project.records.packages.get(identity)

    def under_either_registry(self, identity: Identity) -> Identity:
        """A root may give no sign of its tool until `init` has run, and each has its own registry."""
        _, _, name = identity.address.partition("/")
        spellings = identity, *(identity._replace(address=f"{host}/{name}") for host in PUBLIC_REGISTRIES)
        is_locked = self.lock.entries.__contains__
        return identity if self.lock.is_audit_only else next(filter(is_locked, spellings), identity)

    def has(self, identity: Identity) -> bool:
        return bool(self.entry(identity) or self.record(identity))

    def enforced(self, identity: Identity) -> list[Entry]:
        return [lock.entries[identity] for lock, binds in self._shared if binds and identity in lock.entries]

    def is_overruled(self, identity: Identity) -> bool:
        entry = self.entry(identity)
        return any(
            entry and not other.unseen and other.hash != entry.hash for other in self.enforced(identity)
        )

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
            pin = parent.resolution(node.parent.subdir, call.name, written) if parent else ""
        version = versions.parse_version(pin)
        if version is None or not versions.module_clauses_admit(clauses, version):
            return None
        return identity_of(source, pin, tool)

    def identity_to_install(self, node: Node, source: ModuleSource) -> Identity | None:
        """As `identity_for`, for a run that `lock` did not foresee: with the other tool, or on a checkout."""
        assert node.call
        for tool in (node.tool, *REGISTRY_OF):
            identity = self.identity_for(node, source, tool)
            if identity is None and is_range(node.call):
                identity = self._resolved_elsewhere(node.call, source, tool)
            if identity and self.entry(identity):
                return identity
        return self.identity_for(node, source)

    def _resolved_elsewhere(self, call: ModuleCall, source: ModuleSource, tool: Tool) -> Identity | None:
        """What the same range came to in a package."""
        modules = (module for _, entry in self._all_entries for module in entry.modules.values())
        wanted = source.written, call.constraint or ""
        pins = [c.resolved for module in modules for c in module.calls if (c.source, c.version) == wanted]
        version = versions.newest_module_version(call.constraint, list(filter(None, pins)), tool)
        return identity_of(source, version, tool) if version else None

    def pins_of(self, address: str) -> list[str]:
        return [identity.pin for identity, _ in self._all_entries if identity.address == address]

    def recorded_versions(self, address: str) -> list[str]:
        return [pin for other, pin in self._project.records.packages if other == address]

    @cached_property
    def _all_entries(self) -> list[tuple[Identity, Entry]]:
        locks = self.lock, *(lock for lock, _ in self._shared)
        return [item for lock in locks for item in lock.entries.items()]

    @cached_property
    def _reviews_by_hash(self) -> dict[str, set[str]]:
        reviews: dict[str, set[str]] = {}
        for _, entry in self._all_entries:
            reviews.setdefault(entry.hash, set()).update(entry.reviewed)
        return reviews

    def reviews(self, identity: Identity) -> set[str]:
        """What has been reviewed of a package's content, under any pin."""
        entry, record = self.entry(identity), self.record(identity)
        found = set(self._reviews_by_hash[entry.hash]) if entry else set()
        return found | reviews_in(record) if record else found

    def shared_reviews(self, content_hash: str) -> set[str]:
        entries = (entry for lock, _ in self._shared for entry in lock.entries.values())
        return {name for entry in entries if entry.hash == content_hash for name in entry.reviewed}

    def earlier_reviews(self, identity: Identity) -> dict[str, set[str]]:
        """What was reviewed in any release of a module, with the digests that each command had then."""
        found: dict[str, set[str]] = {}
        for other, entry in self._all_entries:
            if _without_versions(other.address) != _without_versions(identity.address):
                continue
            reviewed = self._reviews_by_hash[entry.hash]
            for name in reviewed:
                found.setdefault(_without_versions(name), set())
            for name, digest in run_digests(entry):
                if name in reviewed:
                    found[_without_versions(name)].add(digest)
        return found

    def inherited_reviews(self, identity: Identity, entry: Entry, providers: set[str]) -> set[str]:
        """The commands and providers of an entry that are the same as ones that were reviewed."""
        earlier = self.earlier_reviews(identity)
        found = {
            name for name, digest in run_digests(entry) if digest in earlier.get(_without_versions(name), ())
        }
        found |= earlier.keys() & set(map(provider_review_name, providers))
        return found | self._reviews_by_hash.get(entry.hash, set())

    def was_reviewed_before(self, identity: Identity, name: str) -> bool:
        return _without_versions(name) in self.earlier_reviews(identity)

    def changes(self, package: Package, *, only_enforced: bool = False) -> str:
        """How a package differs from what was accepted for its pin. Empty if it does not, or nothing was."""
        identity = package.identity
        entries = self.enforced(identity)
        records = self._project.records.shared.enforced_packages(identity)
        if not only_enforced and (record := self.record(identity)):
            records.append(record)
        elif not only_enforced and (entry := self.entry(identity)):
            entries.append(entry)
        found = [_since_entry(entry, package) for entry in entries]
        found += [self.since_record(record, package) for record in records]
        return next(filter(None, found), "")

    def require_unchanged(self, package: Package, *, only_enforced: bool = False) -> None:
        if changes := self.changes(package, only_enforced=only_enforced):
            entry = self.entry(package.identity)
            raise ContentChanged(package, changes, entry.commit if entry else "")

    def since_record(self, record: PackageRecord, package: Package) -> str:
        contents = package.contents
        found = dict(contents.format_1_digests)
        if added := found.keys() - record.files.keys():
            for name in self._replaced_by_units(package, added):
                del found[name]
        return describe_differences(contents.expected(record.files), found)

    def _replaced_by_units(self, package: Package, names: set[str]) -> set[str]:
        """Those of the files that a record lacks if it was made in the cache of a Terragrunt unit."""
        replaced: set[str] = set()
        identities = {package.identity, identity_of(package.source, package.release, "tofu")}
        if package.contents.is_in_unit:
            replaced.update(filter(is_replaced_by_every_unit, names))
        elif not package.contents.is_on_disk:
            for root in self._project.inventory.units:
                for call in root.unit.calls:
                    if call.parsed and identity_of(call.parsed, call.constraint or "", "tofu") in identities:
                        place = storage.relative(package.directory(call.parsed.subdir), package.contents.root)
                        replaced.update(posixpath.normpath(f"{place}/{name}") for name in root.own_names)
                        replaced.update(filter(is_replaced_by_every_unit, names))
        return replaced & names


def _since_entry(entry: Entry, package: Package) -> str:
    contents = package.contents
    has_moved = bool(entry.commit and package.commit) and entry.commit != package.commit
    # A file that a unit replaced cannot be hashed, so there the commit has to vouch for it.
    is_vouched_for = not (has_moved and (contents.replaced_names or entry.unseen))
    if contents.has_hash(entry) and is_vouched_for:
        now_seen = contents.digests.keys() & entry.unseen if contents.is_on_disk else set()
        return describe_differences({}, dict.fromkeys(now_seen, ""))
    from tfward.packages import cache

    parts = [f"it was commit {entry.commit} and is {package.commit}"] if has_moved else []
    if locked := cache.with_hash(entry.hash):
        parts.append(describe_differences(contents.expected(locked.digests), contents.digests))
    elif unknown := sorted(contents.replaced_names - entry.replaced.keys() - set(entry.unseen)):
        parts.append(f"the unit replaces {unknown[0]}, for which `tfward lock` must first record a digest")
    elif not has_moved:
        parts.append(f"its hash was {entry.hash[:19]} and is {contents.hash[:19]}")
    return ", with ".join(filter(None, parts))
