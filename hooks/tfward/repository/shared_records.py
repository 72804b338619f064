"""The platform records and reviewed fingerprints that shared policies carry."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from tfward.model import PlatformRecord
from tfward.repository import module_lock, records
from tfward.repository.module_lock import ModuleLock
from tfward.repository.records import PackageRecord, PackageRecords
from tfward.repository.trees import FileTree


class RecordSource(NamedTuple):
    directory: str
    tree: FileTree
    enforced: frozenset[str]


class SharedRecords:
    """The repository's own entry wins over a shared one, unless that could weaken an enforced rule."""

    def __init__(self, sources: Sequence[RecordSource] = ()) -> None:
        # The first is the imposed one, or that of the git root. It is merged last, so its entries stand.
        self._sources = sources[::-1]

    def paths(self, name: str) -> list[str]:
        return [f"{source.directory}/{name}" for source in self._sources]

    def platforms_with(self, own: PlatformRecord) -> PlatformRecord:
        merged = dict(own)
        for directory, tree, enforced in self._sources:
            for key, shared in records.load_platforms(f"{directory}/{records.PLATFORMS}", tree).items():
                if "lock-platform-missing" in enforced:
                    merged[key] = merged.get(key, {}) | shared
                else:
                    merged[key] = shared | merged.get(key, {})
        return merged

    def packages_with(self, own: PackageRecords) -> PackageRecords:
        merged = dict(own)
        for directory, tree, enforced in self._sources:
            for key, shared in records.load_packages(f"{directory}/{records.PACKAGES}", tree).items():
                local = merged.get(key)
                if local and local.files == shared.files:
                    merged[key] = _both_reviews(local, shared)
                elif local is None or "content-changed" in enforced:
                    merged[key] = shared
        return merged

    def enforced_packages(self, key: tuple[str, str]) -> list[PackageRecord]:
        """The format-1 records on which a shared policy insists."""
        return [found[key] for found in self._enforced_packages if key in found]

    @cached_property
    def _enforced_packages(self) -> list[PackageRecords]:
        return [
            records.load_packages(f"{directory}/{records.PACKAGES}", tree)
            for directory, tree, enforced in self._sources
            if "content-changed" in enforced
        ]

    @cached_property
    def module_locks(self) -> list[tuple[ModuleLock, bool]]:
        """Each with whether its policy insists on its contents."""
        return [
            (module_lock.load(f"{directory}/{records.MODULE_LOCK}", tree), "content-changed" in enforced)
            for directory, tree, enforced in reversed(self._sources)
        ]


def _both_reviews(first: PackageRecord, second: PackageRecord) -> PackageRecord:
    return first._replace(
        constructs=tuple(sorted({*first.constructs, *second.constructs})),
        providers=tuple(sorted({*first.providers, *second.providers})),
    )
