"""Finds and reads a project's policy, the shared policies over it, and their records."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from tfward.addresses.repositories import Repositories
from tfward.model import Document, Failure, PlatformRecord, Unreadable
from tfward.policy import configuration
from tfward.policy.catalogue import REVIEW_RULES
from tfward.policy.configuration import Configuration
from tfward.policy.settings import Policy, PolicyOrigin
from tfward.repository import module_lock, policy_copy, records, reviews, vendor_record
from tfward.repository.filenames import CONFIG_NAME, RECORDS_DIRECTORY
from tfward.repository.module_lock import ModuleLock
from tfward.repository.snapshots import Snapshot
from tfward.repository.trees import DISK, FileTree
from tfward.system import storage
from tfward.text.redaction import quote


class RecordSource(NamedTuple):
    directory: str
    tree: FileTree
    enforced: frozenset[str]


class SharedRecords:
    """The repository's own entry wins over a shared one, unless that could weaken an enforced rule."""

    def __init__(self, sources: Sequence[RecordSource] = ()) -> None:
        # The first is the imposed one, or that of the git root. It is merged last, so its entries stand.
        self.sources = sources[::-1]

    def paths(self, name: str) -> list[str]:
        return [f"{source.directory}/{name}" for source in self.sources]

    def platforms_with(self, own: PlatformRecord) -> PlatformRecord:
        merged = dict(own)
        for directory, tree, enforced in self.sources:
            for key, shared in records.load_platforms(f"{directory}/{records.PLATFORMS}", tree).items():
                if "lock-platform-missing" in enforced:
                    merged[key] = merged.get(key, {}) | shared
                else:
                    merged[key] = shared | merged.get(key, {})
        return merged

    @cached_property
    def _locks(self) -> dict[str, ModuleLock]:
        """By directory, for the policies that have one."""
        locks = {}
        for directory, tree, _ in reversed(self.sources):
            path = f"{directory}/{records.MODULE_LOCK}"
            if (saved := tree.read(path)) is not None:
                locks[directory] = module_lock.parse(path, saved)
        return locks

    @cached_property
    def module_locks(self) -> list[tuple[ModuleLock, bool]]:
        """Each with whether its policy insists on its contents."""
        return [
            (self._locks[directory], "content-changed" in enforced)
            for directory, _, enforced in reversed(self.sources)
            if directory in self._locks
        ]

    @cached_property
    def reviews(self) -> list[tuple[reviews.Acceptances | None, ModuleLock]]:
        """Each policy's, with the lock beside them."""
        return [
            (reviews.load(f"{directory}/{records.REVIEWS}", tree), self._locks.get(directory, ModuleLock()))
            for directory, tree, _ in self.sources
        ]


class Records:
    def __init__(self, directory: str, tree: FileTree, shared: SharedRecords) -> None:
        self.shared = shared
        self._directory = directory
        self._tree = tree

    def path(self, name: str) -> str:
        return f"{self._directory}/{name}"

    def document(self, name: str) -> Document:
        return storage.decode(self.path(name), self._tree.read(self.path(name)) or b"")

    @cached_property
    def baseline(self) -> list[records.BaselineEntry]:
        return records.load_baseline(self.path(records.BASELINE), self._tree)

    @cached_property
    def platforms(self) -> PlatformRecord:
        return self.shared.platforms_with(records.load_platforms(self.path(records.PLATFORMS), self._tree))

    @cached_property
    def module_lock(self) -> ModuleLock | None:
        return module_lock.load(self.path(records.MODULE_LOCK), self._tree)

    def repositories(self, newer: ModuleLock | None = None) -> Repositories:
        """From all the module locks. One that cannot be read is reported elsewhere."""
        locks = [newer]
        with suppress(Unreadable):
            locks += [lock for lock, _ in self.shared.module_locks]
            locks.append(self.module_lock)
        recorded = [item for lock in locks if lock for item in lock.repositories.items()]
        return Repositories(dict.fromkeys((identity.address, place) for identity, place in recorded))

    @cached_property
    def reviews(self) -> reviews.Acceptances | None:
        return reviews.load(self.path(records.REVIEWS), self._tree)

    @property
    def has_baselined_reviews(self) -> bool:
        return any(entry.rule in REVIEW_RULES for entry in self.baseline)

    @cached_property
    def migration_advice(self) -> str:
        """Empty unless there are records that `tfward lock` has yet to take over."""
        sources = [RecordSource(self._directory, self._tree, frozenset())]
        if self._tree.read(self.path(records.MODULE_LOCK)) is None:
            sources += self.shared.sources
        for directory, tree, _ in sources:
            lock = tree.read(f"{directory}/{records.MODULE_LOCK}") or b""
            is_old = records.AUDIT_ONLY.search(lock) or records.PARTIAL_ENTRY.search(lock)
            if is_old or tree.read(f"{directory}/{records.OLD_PACKAGES}") is not None:
                cause = "what `audit --accept` recorded guards nothing until it is in the module lock"
                return f"{cause}. Run `tfward lock`, which keeps every review, and commit .tfward/"
        return ""

    def require_migrated(self) -> None:
        if self.migration_advice:
            raise Failure(self.migration_advice)

    @cached_property
    def copies(self) -> vendor_record.Copies:
        return vendor_record.load(self.path(records.VENDOR), self._tree)

    def require_readable(self) -> None:
        """Raises Unreadable for a damaged record, whether or not this run would have needed it."""
        _ = (
            self.baseline,
            self.platforms,
            self.copies,
            self.module_lock,
            self.reviews,
            self.shared.module_locks,
            self.shared.reviews,
        )


class PolicyFiles(NamedTuple):
    config_path: str | None
    policy: Policy
    records: Records
    paths: set[str]  # all that were read or looked for


class _Pending(FileTree):
    """A tree as it will be once some files are written."""

    def __init__(self, tree: FileTree, files: Mapping[str, bytes | None]) -> None:
        self._tree = tree
        self._files = files

    def read(self, path: str) -> bytes | None:
        if path in self._files:
            return self._files[path]
        return self._tree.read(path)


class PolicyReader:
    def __init__(self, tree: FileTree, pending: Mapping[str, bytes | None]) -> None:
        """`pending` holds files that a command is about to write or, with None, to delete."""
        self._tree = tree
        self._pending = pending
        self._paths: set[str] = set()
        self._shared: list[tuple[configuration.Extended, str]] = []  # each with the directory of its records

    def read(
        self, candidates: list[str], top: str, flags: Mapping[str, Any], imposed: str | None
    ) -> PolicyFiles:
        """The first candidate that exists is the policy. Without one, the records lie in `top`."""
        self._paths.update(candidates)
        own, config_path, base = Configuration(Document("")), None, top
        if document := next(filter(None, map(self._document, candidates)), None):
            own = configuration.parse(document)
            config_path, base = document.path, posixpath.dirname(document.path)
        if imposed:
            self._impose(imposed, top)
        if config_path != f"{top}/{CONFIG_NAME}":
            self._extend_as_top_does(top)
        if own.extends:
            self._extend(own)
        extended = [found for found, _ in self._shared]
        policy = configuration.merged_policy(base, own, flags, extended)
        sources = [
            RecordSource(directory, self._tree_with(directory), shared.enforced)
            for (_, directory), shared in zip(self._shared, policy.shared, strict=True)
        ]
        record_set = Records(f"{base}/{RECORDS_DIRECTORY}", self._tree_with(base), SharedRecords(sources))
        return PolicyFiles(
            config_path, policy.with_repositories(record_set.repositories), record_set, self._paths
        )

    def _tree_with(self, path: str) -> FileTree:
        """A policy can lie in a submodule or outside the repository, which no commit holds."""
        tree = self._tree
        if isinstance(tree, Snapshot) and tree.why_elsewhere(tree.resolve(path)):
            tree = DISK
        if self._pending:
            return _Pending(tree, self._pending)
        return tree

    def _document(self, path: str) -> Document | None:
        self._paths.add(path)
        content = self._tree_with(path).read(path)
        if content is None:
            return None
        return storage.decode(path, content)

    def _extend_as_top_does(self, top: str) -> None:
        """`--config`, or a file in a subdirectory, must not be a way out of the shared policy."""
        document = self._document(f"{top}/{CONFIG_NAME}")
        # A file that cannot name a shared policy need not be valid. A key can be written with escapes.
        if document is None or not ("extends" in document.text or "\\" in document.text):
            return
        if (found := configuration.parse(document)).extends:
            self._extend(found)

    def _impose(self, written: str, top: str) -> None:
        if not os.path.exists(written):
            raise Failure(f"--extends {written}: no such file or directory")
        path = self._policy_file(storage.absolute(written))
        if not self._add(PolicyOrigin(written, written, top), path, _records_beside(path)):
            raise Failure(f"--extends {written}: {self._why_missing(path)}")

    def _extend(self, own: Configuration) -> None:
        from tfward.addresses.policies import git_source

        base, span = posixpath.dirname(own.document.path), own.extends_span
        try:
            source = git_source(own.extends)
        except Failure as failure:
            raise Unreadable(own.document, span.start, str(failure), "correct the policy") from failure
        if source:
            self._paths.update(policy_copy.paths(base))
            policy_copy.verify(self._tree_with(base), base, own.extends, span)
            directory = policy_copy.directory(base)
            name = f"{'/'.join(filter(None, [str(source.address), source.subdir]))} {source.ref}"
            self._add(
                PolicyOrigin(name, own.extends, base, span), f"{directory}/{policy_copy.POLICY}", directory
            )
            return
        path = self._policy_file(storage.joined(base, own.extends))
        if not self._add(PolicyOrigin(own.extends, own.extends, base, span), path, _records_beside(path)):
            cause = f"extends names {quote(own.extends)}, but {self._why_missing(path)}"
            fix = "correct the path, or check out the policy there"
            raise Unreadable(own.document, span.start, cause, fix)

    def _policy_file(self, path: str) -> str:
        inner = f"{path}/{CONFIG_NAME}"
        if path.endswith(".toml") and not self._tree_with(inner).exists(inner):
            return path
        return inner

    def _why_missing(self, path: str) -> str:
        if os.path.lexists(path):
            return f"git does not track {posixpath.basename(path)} there"
        return f"there is no {posixpath.basename(path)} there"

    def _add(self, origin: PolicyOrigin, path: str, records_directory: str) -> bool:
        """False if there is no such file."""
        document = self._document(path)
        if document is None:
            return False
        found = configuration.parse_shared(document)
        self._paths.update(f"{records_directory}/{name}" for name in records.SHARED)
        is_known = any(known.configuration.document.path == path for known, _ in self._shared)
        if not is_known:
            self._shared.append((configuration.Extended(origin, found), records_directory))
        return True


def _records_beside(policy_path: str) -> str:
    return f"{posixpath.dirname(policy_path)}/{RECORDS_DIRECTORY}"
