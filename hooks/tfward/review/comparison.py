"""Runs every comparison on two releases."""

from collections.abc import Collection, Iterator

from tfward.addresses import refs, versions
from tfward.addresses.versions import Version
from tfward.model import Failure, Unreadable
from tfward.review import (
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
    ) -> None:
        """Raises Failure if a release cannot be read. `apart` names directories with their own releases."""
        self.old = old
        self.new = new
        self.changes: list[Change] = []
        self.migrations: dict[str, Migration] = {}  # by the directory of the module or submodule
        self._nested = nested.NestedModules(judge)
        try:
            self._compare(apart)
        except Unreadable as problem:
            place = storage.path_and_line(problem.span, new.root)
            raise Failure(
                f"{old.name} and {new.name} cannot be compared: {place}: {problem.cause}"
            ) from problem
        old.require_readable()
        new.require_readable()
        self.changes = sorted(dict.fromkeys(self.changes), key=lambda change: (change.rank, change.subject))

    def _compare(self, apart: Collection[str]) -> None:
        old, new = self.old, self.new
        if old.has_configuration and not new.has_configuration:
            self.changes.append(Change("submodule-removed", new.subdir or ".", is_certain=True))
            return
        self.changes += self._supply_chain(old, new)
        self.changes += supply_chain.new_providers(old, new)
        self.changes += self._module_changes(old, new, is_public=True)
        self.changes += self._submodule_changes(apart)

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

    def _submodule_changes(self, apart: Collection[str]) -> Iterator[Change]:
        before = submodules.find(self.old, apart)
        for name, (old, is_public) in before.items():
            new = self.new.submodule(f"{self.new.top}/{name}")
            if not new.has_configuration:
                yield Change("submodule-removed", name, is_certain=is_public)
                continue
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
        changed_files = file_changes.changed(self.old, self.new)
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


def _version_of(release: Release) -> Version | None:
    tag = refs.parse_release(release.name)
    return tag.version if tag else None


def _bump_made(since: Version | None, until: Version | None) -> str:
    if not since or not until or since.order == until.order:
        return ""
    if until.order < since.order:
        return "downgrade"
    return versions.bump_between(since, until)
