"""What one run changes in the module lock. `lock` and `audit --accept` write it the same way."""

import os
from collections.abc import Iterable

from tfward.model import Identity
from tfward.packages import behaviour
from tfward.packages.accepted import Accepted, provider_review_name, review_name, reviews_in
from tfward.packages.graph import Node
from tfward.packages.recording import Recorder
from tfward.repository import module_lock, records, write_lock
from tfward.repository.module_lock import ModuleLock
from tfward.terraform.project import Project
from tfward.vendoring.reviews import Reviews


class LockUpdate:
    def __init__(
        self, project: Project, accepted: Accepted, recorder: Recorder, nodes: Iterable[Node]
    ) -> None:
        """Each entry gets the reviews that already hold for it."""
        self._project = project
        self._accepted = accepted
        self.entries, self._ranges = dict(recorder.entries), recorder.ranges
        self.is_audit_only = True
        self.is_accepting = False
        self._kept: set[Identity] | None = None  # set if all else is pruned
        self._drops_format_1 = False
        self.items: dict[Identity, set[str]] = {identity: set() for identity in self.entries}  # to review
        providers: dict[Identity, set[str]] = {identity: set() for identity in self.entries}
        for node in nodes:
            if node.is_loaded and node.package and node.package.identity in self.entries:
                identity = node.package.identity
                providers[identity].update(behaviour.remote_providers(node))
                runs = behaviour.runs_in_use(node)
                self.items[identity].update(review_name(node.subdir, run.name) for run in runs)
        known = Reviews(project, accepted)
        for identity, entry in self.entries.items():
            self.items[identity].update(map(provider_review_name, providers[identity]))
            package = recorder.packages[identity]
            reviews = accepted.inherited_reviews(identity, entry, providers[identity])
            record = known.record(package)
            if record and not accepted.since_record(record, package):
                reviews |= reviews_in(record)
            elif package.copy and known.is_recorded(package) and not known.changes(package):
                reviews |= known.names(package)
            self.entries[identity] = entry.with_reviews(reviews - accepted.shared_reviews(entry.hash))

    def accept(self) -> None:
        self.is_accepting = True
        for identity, entry in self.entries.items():
            names = self.items[identity] - self._accepted.shared_reviews(entry.hash)
            self.entries[identity] = entry.with_reviews(names)

    def prune(self, keeping: set[Identity] | None) -> None:
        self._kept = keeping or set()
        self._drops_format_1 = keeping is None

    def applied_to(self, current: ModuleLock) -> ModuleLock:
        """Another run may have changed the file since this one read it, and what that one added stays."""
        before = self._accepted.lock
        entries, ranges = dict(current.entries), dict(current.ranges)
        if self._kept is not None:
            addresses = {identity.address for identity in self._kept}
            for identity, entry in before.entries.items():
                if identity not in self._kept and current.entries.get(identity) == entry:
                    del entries[identity]
            for identity in before.ranges:
                if identity.address not in addresses:
                    ranges.pop(identity, None)
        for identity, entry in self.entries.items():
            earlier = entries.get(identity)
            is_same = earlier and (earlier.hash == entry.hash or earlier.unseen)
            entries[identity] = entry.over(earlier) if earlier and is_same else entry
            if self._kept is None and earlier and earlier.commit == entry.commit and not entry.signer:
                entries[identity] = entries[identity]._replace(
                    signer=earlier.signer
                )  # Another root may need it.
        return ModuleLock(entries, {**ranges, **self._ranges}, self.is_audit_only and current.is_audit_only)

    def save(self) -> bool:
        path = self._project.record_path(records.MODULE_LOCK)
        with write_lock.held(path):
            lock = self.applied_to(module_lock.load_both_sides(path))
            is_saved = module_lock.save(path, lock)
            self._drop_migrated_records(lock)
        self._project.records.module_lock = lock
        return is_saved

    def _drop_migrated_records(self, lock: ModuleLock) -> None:
        path = self._project.record_path(records.PACKAGES)
        if not os.path.lexists(path):
            return
        left = {key: record for key, record in records.load_packages(path).items() if key not in lock.entries}
        if left and not self._drops_format_1:
            records.save_packages(path, left)
        else:
            os.unlink(path)
