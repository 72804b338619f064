"""The platform records and reviewed fingerprints that shared policies carry."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tfward.model import PlatformRecord
from tfward.repository import module_lock, records
from tfward.repository.module_lock import ModuleLock
from tfward.repository.trees import FileTree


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
    def module_locks(self) -> list[tuple[ModuleLock, bool]]:
        """Each with whether its policy insists on its contents."""
        locks = []
        for directory, tree, enforced in reversed(self.sources):
            path = f"{directory}/{records.MODULE_LOCK}"
            if (saved := tree.read(path)) is not None:
                locks.append((module_lock.parse(path, saved), "content-changed" in enforced))
        return locks
