"""Runs every comparison on two releases."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.versions import Version
from tfward.model import Failure, Span, Unreadable
from tfward.packages import definitions, scripts
from tfward.repository.revisions import SUBMODULE
from tfward.review import changelog, interface, nested, requirements, resources, submodules
from tfward.review.release import Release
from tfward.review.resources import Migration
from tfward.review.results import Change, FileChange, Review, bump_for
from tfward.review.state_layout import StateLayout
from tfward.system import storage
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.references import References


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
        self._upgrades: list[nested.NestedUpgrade] = []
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
        self.changes += _new_providers(old, new)
        if old.name or old.has_configuration:  # A new call has no earlier interface.
            self.changes += self._module_changes(old, new, is_public=True)

    def _supply_chain(self, old: Release, new: Release) -> Iterator[Change]:
        yield from _supply_chain_changes(old, new, nested.statuses(old, new))
        changes, upgrades = self._nested.compare(old, new)
        self._upgrades += upgrades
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
        for change in resources.argument_changes(migration):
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
                *_new_providers(old, new),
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

    def other_files(self) -> tuple[FileChange, ...]:
        """What `review` leaves out: all of a new call, and the changes in nested modules."""
        files = [] if self.old.name else nested.changed(self.old, self.new)
        for upgrade in self._upgrades:
            files += nested.changed(upgrade.old, upgrade.new, f"{upgrade.name}/")
        return tuple(files)

    def review(self, source: str = "", known: Collection[Change] = ()) -> Review:
        """The changes with the files, the changelog and the version bump. `known` adds to the changes."""
        changes = sorted([*known, *self.changes], key=lambda change: change.rank)
        since, until = _version_of(self.old), _version_of(self.new)
        changed_files = nested.changed(self.old, self.new) if self.old.name else []
        return Review(
            source,
            self.old.name,
            self.new.name,
            changes,
            bump=_bump_made(since, until),
            needed_bump=bump_for(changes, since),
            files=changed_files,
            changelog=changelog.between(self.new, changed_files, since, until),
            other_files=self.other_files,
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


class _Defined(NamedTuple):
    execution: Execution
    definition: str


def _supply_chain_changes(old: Release, new: Release, statuses: dict[str, str]) -> Iterator[Change]:
    """`statuses` says of each file that differs whether it was added, removed or changed."""
    before, after = _executions(old), _executions(new)
    for name, (found, definition) in after.items():
        effect = f"{found.effect} at {found.phase}"
        if name not in before:
            yield Change("code-execution", name, f"new; {effect}", span=found.header)
        elif before[name].definition != definition:
            yield Change("code-execution", name, f"changed; {effect}", span=found.header, may_be_patch=True)
    commands = [definition for found, definition in after.values() if found.effect == execution.RUNS]
    reachable = scripts.reachable_files(new.package.contents, new.subdir, commands)
    for path, status in statuses.items():
        if path in reachable:
            yield Change("code-execution", path, f"{status}; {reachable[path]}", may_be_patch=True)
        if new.tree.files.get(f"{new.root}/{path}", b"").startswith(SUBMODULE):
            yield Change("nested-module", path, f"{status} git submodule")


def _new_providers(old: Release, new: Release) -> Iterator[Change]:
    def providers(release: Release) -> dict[str, Span]:
        first_mentions: dict[str, Span] = {}
        for part in release.with_nested():
            for module in part.modules:
                for need in module.requirements():
                    first_mentions.setdefault(need.provider.short, need.span)
        return first_mentions

    known = providers(old)
    for name, span in providers(new).items():
        if name not in known:
            yield Change("new-provider", name, span=span)


def _executions(release: Release) -> dict[str, _Defined]:
    """By name. Overrides and several provisioners of one resource share a name, and count as one."""
    found = [(module, one) for module in release.modules for one in execution.find(module)]
    if not found:
        return {}
    references = References(release.workspace, release.modules)
    defined: dict[str, _Defined] = {}
    for module, one in found:
        name = release.qualified(module.path, one.name)
        known = defined.setdefault(name, _Defined(one, ""))
        definition = definitions.normalized(definitions.spans_of(references, module, one))
        if definition not in known.definition:
            defined[name] = known._replace(definition=known.definition + definition)
    return defined
