"""One project's records, each read at most once."""

from functools import cached_property

from tfward.model import Document, PlatformRecord
from tfward.repository import module_lock, records, vendor_record
from tfward.repository.module_lock import ModuleLock
from tfward.repository.shared_records import SharedRecords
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
    def packages(self) -> records.PackageRecords:
        return self.shared.packages_with(records.load_packages(self.path(records.PACKAGES), self._tree))

    @cached_property
    def module_lock(self) -> ModuleLock:
        return module_lock.load(self.path(records.MODULE_LOCK), self._tree)

    @cached_property
    def copies(self) -> vendor_record.Copies:
        return vendor_record.load(self.path(records.VENDOR), self._tree)

    def require_readable(self) -> None:
        """Raises Unreadable for a damaged record, whether or not this run would have needed it."""
        _ = (
            self.baseline,
            self.platforms,
            self.packages,
            self.copies,
            self.module_lock,
            self.shared.module_locks,
        )
