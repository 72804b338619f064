"""One project's records, each read at most once."""

from functools import cached_property

from tfward.model import Document, Failure, PlatformRecord
from tfward.repository import module_lock, records, vendor_record
from tfward.repository.module_lock import ModuleLock
from tfward.repository.shared_records import RecordSource, SharedRecords
from tfward.repository.trees import FileTree
from tfward.system import storage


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
            self.shared.module_locks,
        )
