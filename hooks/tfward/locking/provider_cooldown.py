"""`min-age` for providers: which version `lock --add` takes, and which entries `lock --base` refuses."""

import posixpath
from collections.abc import Iterator
from datetime import timedelta

from tfward.checking.locked_tree import LockedTrees
from tfward.locking.cooldown import RULE, Cooldown, is_old_enough
from tfward.locking.lookup import Installer, PlatformLookup, installer_of
from tfward.model import LOCK_NAME, Finding, Lock, LockedProvider, Provider, Requirement, Span
from tfward.remote.parallel import Once
from tfward.system import storage
from tfward.terraform.project import Project


class ProviderCooldown:
    def __init__(self, project: Project, lookup: PlatformLookup, earlier: Project) -> None:
        """A version that any lock of `earlier` has stays, however young it is."""
        self._project = project
        self._lookup = lookup
        self._earlier = earlier
        self._once = Once()
        self._cooldown = Cooldown(project)

    def min_age(self, lock: Lock, provider: Provider, needs: list[Requirement]) -> timedelta | None:
        return self._cooldown.min_age(self._blank(lock, provider, "", needs))

    def _earlier_versions(self) -> set[tuple[str, str]]:
        earlier = self._earlier.at(self._earlier.tree)  # A worker thread must not share a workspace.
        paths = [path for path, names in earlier.everything().items() if LOCK_NAME in names]
        locks = (earlier.workspace.directory(path).lock for path in paths)
        entries = [locked for lock in locks if isinstance(lock, Lock) for locked in lock.providers]
        return {(locked.provider.short, locked.version) for locked in entries}

    def allows(
        self, provider: Provider, installer: Installer, version: str, min_age: timedelta | None
    ) -> bool:
        if not min_age or (provider.short, version) in self._once("versions", self._earlier_versions):
            return True
        return is_old_enough(self._lookup.date(provider, installer, version), min_age)

    def judge(self, lock: Lock, provider: Provider, version: str, needs: list[Requirement]) -> list[Finding]:
        installer = installer_of(lock, provider)
        if self.allows(provider, installer, version, self.min_age(lock, provider, needs)):
            return []
        blank = self._blank(lock, provider, version, needs)
        return self._cooldown.judge(blank, self._lookup.date(provider, installer, version))

    def judge_entry(self, lock: Lock, locked: LockedProvider) -> list[Finding]:
        """One that a person or a bot has written."""
        if not self.min_age(lock, locked.provider, []):
            return []
        needs = [need for need in self._needs_of(lock) if need.provider.short == locked.provider.short]
        return self.judge(lock, locked.provider, locked.version, needs)

    def _needs_of(self, lock: Lock) -> Iterator[Requirement]:
        trees = LockedTrees(self._project)
        for root in self._project.inventory.runners({posixpath.dirname(lock.document.path): {LOCK_NAME}}):
            yield from root.requirements()
            if nodes := trees.of_root(root):
                yield from trees.requirements(nodes)[0]

    def _blank(self, lock: Lock, provider: Provider, version: str, needs: list[Requirement]) -> Finding:
        """It stands at the lock, for the root's settings. A comment counts at any requirement."""
        locked = lock.entry_for(provider)
        span = locked.block if locked else Span(lock.document)
        blocks = (*(place for need in needs for place in (need.span, need.block)), span)
        message, place = (
            f"{provider.short} {version} is new here",
            storage.path_and_line(blocks[0], self._project.cwd),
        )
        return Finding(RULE, span, str(provider), message, place, version, blocks, provider.address)
