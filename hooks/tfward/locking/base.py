"""For `lock --base`: what an earlier revision had locked, and so need not be fetched or verified again."""

import posixpath
from contextlib import suppress
from functools import cached_property

from tfward.checking.locked_tree import LockedTrees
from tfward.model import LOCK_NAME, Failure, Identity, Lock, LockedProvider
from tfward.packages.graph import Node
from tfward.packages.locked import called_path, modules_of
from tfward.repository.module_lock import ModuleLock
from tfward.repository.trees import MemoryTree
from tfward.review.call_sites import base_of
from tfward.rules.lock_platforms import required_platforms
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot

_Uses = dict[Identity, set[object]]


class Base:
    def __init__(self, project: Project, revision: str) -> None:
        self._now = project
        snapshot, self._changed = base_of(project, revision)
        try:
            self.project = project.at(snapshot)
            self.project.records.require_readable()
        except Failure:  # The change may be the repair. Then all that is locked now is new.
            self.project = project.at(MemoryTree({}, {}))
        self.lock = self.project.records.module_lock or ModuleLock()

    def touches(self, root: Root) -> bool:
        return root.runs_in in self._touched

    @cached_property
    def _touched(self) -> set[str]:
        return {root.runs_in for root in self._now.inventory.runners(self._now.select(self._changed))}

    def has_entry(self, project: Project, lock: Lock, locked: LockedProvider) -> bool:
        """Whether a provider's entry, its platforms and their record were the same, and were checked."""
        directory = posixpath.dirname(lock.document.path)
        if LOCK_NAME not in self.project.selection.get(directory, ()):
            return False
        old_lock = self.project.workspace.directory(directory).lock
        old = old_lock.entry_for(locked.provider) if isinstance(old_lock, Lock) else None
        return old is not None and _facts(self.project, old) == _facts(project, locked)

    def unchanged(self, project: Project, lock: ModuleLock) -> tuple[set[Identity], set[Identity]]:
        """The packages that have the same entry and uses, and those of them with no change below them."""
        nodes = _nodes(project, lock)
        same, uses = set(), _uses(nodes)
        for identity, old_uses in self._uses.items():
            entry = lock.entries.get(identity)
            # One that nothing reaches now may be under a release that is yet to be locked.
            if (
                entry
                and entry == self.lock.entries.get(identity)
                and uses.get(identity, old_uses) == old_uses
            ):
                same.add(identity)
        settled = set(same)
        for node in nodes:
            if node.failure or (node.package and node.package.identity not in same):
                settled -= {above.package.identity for above in node.ancestors() if above.package}
        return same, settled

    @cached_property
    def _uses(self) -> _Uses:
        return _uses(_nodes(self.project, self.lock))


def _facts(project: Project, locked: LockedProvider) -> object:
    platforms = required_platforms(project.policy, locked)
    return locked.key, locked.hashes.keys(), platforms, project.records.platforms.get(locked.key)


def _nodes(project: Project, lock: ModuleLock) -> list[Node]:
    with suppress(Failure):
        return [node for nodes in LockedTrees(project, lock).of_chosen_roots().values() for node in nodes]
    return []


def _uses(nodes: list[Node]) -> _Uses:
    """All that an entry is worked out from. A part of one that nothing used has never been verified."""
    uses: _Uses = {}
    for node in nodes:
        if not node.failure and node.package:
            own_names = node.root.own_names if node.is_root and isinstance(node.root, UnitRoot) else ()
            path = called_path(node, node.package.subdir)
            use = path, node.tool, node.is_root, frozenset(own_names), *modules_of(node)
            uses.setdefault(node.package.identity, set()).add(use)
    return uses
