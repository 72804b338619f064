"""What the repository has accepted: its module lock, and those of its shared policies."""

import re
from collections.abc import Iterator
from functools import cached_property

from tfward.addresses import versions
from tfward.model import PUBLIC_REGISTRIES, REGISTRY_OF, Fault, Identity, ModuleCall, ModuleSource, Tool
from tfward.packages.contents import describe_differences
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of, is_range, range_of
from tfward.repository.module_lock import Entry, ModuleLock, split_key
from tfward.terraform.project import Project
from tfward.text.redaction import HIDDEN

LOCK_FIX = "run `tfward lock`, and commit .tfward/modules.lock"
TAKE_IT = "run `tfward lock --accept --accept-changed`"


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


def review_name(subdir: str, name: str) -> str:
    """What a review calls a block that runs something."""
    return name if subdir == "." else f"{subdir}: {name}"


def provider_review_name(provider: str) -> str:
    return f"provider {provider}"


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
        self.base = project.policy.base
        self.lock = lock or project.records.module_lock or ModuleLock()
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
    def _reviews_by_hash(self) -> dict[str, set[str]]:
        reviews: dict[str, set[str]] = {}
        for _, entry in self.all_entries:
            reviews.setdefault(entry.hash, set()).update(entry.reviewed)
        return reviews

    def reviews(self, identity: Identity) -> set[str]:
        """What has been reviewed of a package's content, under any pin."""
        entry = self.entry(identity)
        return set(self._reviews_by_hash[entry.hash]) if entry else set()

    def shared_reviews(self, content_hash: str) -> set[str]:
        entries = (entry for lock, _ in self._shared for entry in lock.entries.values())
        return {name for entry in entries if entry.hash == content_hash for name in entry.reviewed}

    @cached_property
    def _reviews_by_module(self) -> dict[str, dict[str, set[str]]]:
        """What was reviewed in any release of each module, with the digests that each command had then."""
        by_module: dict[str, dict[str, set[str]]] = {}
        for identity, entry in self.all_entries:
            found = by_module.setdefault(_without_versions(identity.address), {})
            reviewed = self._reviews_by_hash[entry.hash]
            for name in reviewed:
                found.setdefault(_without_versions(name), set())
            for name, digest in run_digests(entry):
                if name in reviewed:
                    found[_without_versions(name)].add(digest)
        return by_module

    def inherited_reviews(self, identity: Identity, entry: Entry, providers: set[str]) -> set[str]:
        """The commands and providers of an entry that are the same as ones that were reviewed."""
        earlier = self._reviews_by_module.get(_without_versions(identity.address), {})
        found = {
            name for name, digest in run_digests(entry) if digest in earlier.get(_without_versions(name), ())
        }
        found |= earlier.keys() & set(map(provider_review_name, providers))
        return found | self._reviews_by_hash.get(entry.hash, set())

    def was_reviewed_before(self, identity: Identity, name: str) -> bool:
        return _without_versions(name) in self._reviews_by_module.get(_without_versions(identity.address), {})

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
