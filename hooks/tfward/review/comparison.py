"""Runs every comparison on two releases."""

from collections.abc import Collection, Iterator

from tfward.addresses import refs, versions
from tfward.addresses.versions import Version
from tfward.model import Failure, Span, Unreadable
from tfward.review import (
    arguments,
    changelog,
    file_changes,
    interface,
    nested,
    requirements,
    resources,
    submodules,
    supply_chain,
)
from tfward.review.release import Release
from tfward.review.resources import Migration
from tfward.review.results import Change, Review, bump_for
from tfward.review.state_layout import StateLayout
from tfward.system import storage


class Comparison:
    def __init__(
        self,
        old: Release,
        new: Release,
        *,
        judge: nested.Judge | None = None,
        apart: Collection[str] = (),
        with_submodules: bool = False,
    ) -> None:
        """Raises Failure if a release cannot be read.

        `with_submodules` adds those that the module does not call, less the directories that are `apart`.
        """
        self.old = old
        self.new = new
        self.missing_subdir: str | None = None  # set if the new release has no module where the old one had
        self.changes: list[Change] = []
        self.migrations: dict[str, Migration] = {}  # by the directory of the module or submodule
        self._named_resources: set[Span | None] = set()
        self._nested = nested.NestedModules(judge)
        try:
            self._compare()
            if with_submodules and self.missing_subdir is None:
                self.changes += self._submodule_changes(apart)
        except Unreadable as problem:
            place = storage.path_and_line(problem.span, new.root)
            raise Failure(
                f"{old.name} and {new.name} cannot be compared: {place}: {problem.cause}"
            ) from problem
        old.require_readable()
        self.new.require_readable()
        self.changes = sorted(dict.fromkeys(self.changes), key=lambda change: (change.rank, change.subject))

    def _compare(self) -> None:
        old = self.old
        if old.has_configuration and not self.new.has_configuration:
            self.missing_subdir = self.new.subdir
            successor = submodules.successor_of(old, self.new)
            self.changes.append(_submodule_removed(self.new.subdir or ".", successor, is_certain=True))
            if successor is None:
                return
            self.new = successor
        new = self.new
        self.changes += self._supply_chain(old, new)
        self.changes += supply_chain.new_providers(old, new)
        if old.name or old.has_configuration:  # A new call has no earlier interface.
            self.changes += self._module_changes(old, new, is_public=True)

    def _supply_chain(self, old: Release, new: Release) -> Iterator[Change]:
        yield from supply_chain.changes(old, new, file_changes.statuses(old, new))
        changes, upgrades = self._nested.compare(old, new)
        yield from changes
        for upgrade in upgrades:
            for change in self._supply_chain(upgrade.old, upgrade.new):
                yield change.within(upgrade.name)._replace(span=upgrade.call.block)

    def _module_changes(self, old: Release, new: Release, *, is_public: bool) -> Iterator[Change]:
        yield from interface.changes(old.module, new.module)
        yield from requirements.changes(old, new)
        if not is_public:
            # Its resources were followed as part of the module that calls it.
            return
        migration = resources.migrate(StateLayout(old), StateLayout(new))
        # A wrapper loses what the module that it calls loses, and that is one change.
        reported = {loss.entry.block.header for other in self.migrations.values() for loss in other.losses}
        self.migrations[new.top] = migration
        yield from resources.dropped_moves(migration.old, migration.new)
        yield from (loss.change for loss in migration.losses if loss.entry.block.header not in reported)
        for change in arguments.changes(migration):
            if change.span not in self._named_resources:
                self._named_resources.add(change.span)
                yield change

    def _submodule_changes(self, apart: Collection[str]) -> Iterator[Change]:
        before = submodules.find(self.old, apart)
        for name, (old, is_public) in before.items():
            new = self.new.submodule(f"{self.new.top}/{name}")
            if not new.has_configuration:
                successor = submodules.successor_of(old, new)
                yield _submodule_removed(name, successor, is_certain=is_public)
                if successor is None:
                    continue
                new = successor
            changes = [
                *self._module_changes(old, new, is_public=is_public),
                *supply_chain.new_providers(old, new),
            ]
            # The module's callers do not load this directory, so a broken file does not end the review.
            if problem := old.problem() or new.problem():
                self.migrations.pop(new.top, None)
                yield Change("not-compared", name, detail=problem)
                continue
            for change in changes:
                yield change.within(name)._replace(is_certain=change.is_certain and is_public)
        existing = set(submodules.directories(self.old))
        for name, submodule in submodules.find(self.new, apart).items():
            if submodule.is_public and name not in existing:
                yield Change("added", name, "a submodule")

    def review(self, source: str = "", known: Collection[Change] = ()) -> Review:
        """The changes with the files, the changelog and the version bump. `known` adds to the changes."""
        changes = sorted([*known, *self.changes], key=lambda change: change.rank)
        since, until = _version_of(self.old), _version_of(self.new)
        changed_files = file_changes.changed(self.old, self.new) if self.old.name else []
        return Review(
            source,
            self.old.name,
            self.new.name,
            changes,
            bump=_bump_made(since, until),
            needed_bump=bump_for(changes, since),
            files=changed_files,
            changelog=changelog.between(self.new, changed_files, since, until),
        )


def _submodule_removed(name: str, successor: Release | None, *, is_certain: bool) -> Change:
    if successor is None:
        return Change("submodule-removed", name, is_certain=is_certain)
    return Change("submodule-removed", name, "likely renamed", successor.subdir, is_certain=is_certain)


def _version_of(release: Release) -> Version | None:
    tag = refs.parse_release(release.name)
    return tag.version if tag else None


def _bump_made(since: Version | None, until: Version | None) -> str:
    if not since or not until or since.order == until.order:
        return ""
    if until.order < since.order:
        return "downgrade"
    return versions.bump_between(since, until)
