"""Gives each call the release that it is locked to, and else the newest that fits and is allowed."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.modules import is_archive
from tfward.locking.cooldown import LockedBefore, is_old_enough
from tfward.locking.fetching import as_locked, download
from tfward.locking.graphs import Request
from tfward.model import Failure, Identity, ModuleSource
from tfward.packages import cache
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of, is_range
from tfward.remote.modules import Commit, ModuleLookup
from tfward.remote.parallel import Once
from tfward.remote.release_dates import ReleaseDates
from tfward.repository.module_lock import Entry, ModuleLock
from tfward.terraform.project import Project
from tfward.text.redaction import quote


class Flags(NamedTuple):
    """Those of `tfward lock`."""

    upgrade: bool = False  # Ranges and branches are resolved again.
    refresh: bool = False  # Everything comes from its source, and not from the cache.
    accept_changed: bool = False


class Sources:
    def __init__(
        self,
        project: Project,
        accepted: Accepted,
        flags: Flags,
        preferred: Collection[Identity] = (),
        at_base: ModuleLock | None = None,
    ) -> None:
        self.project = project
        self.accepted = accepted
        self.flags = flags
        self.lookup = ModuleLookup(project, uses_cache=not flags.refresh)
        self.dates = ReleaseDates(self.lookup)
        self.locked_before = LockedBefore(Accepted(project, at_base) if at_base else accepted, preferred)
        self.notes: set[str] = set()
        self._preferred = preferred
        self._once = Once()

    def identify(self, node: Node, source: ModuleSource) -> Identity | None:
        is_free = self.flags.upgrade and node.call and is_range(node.call)
        return None if is_free else self.accepted.identity_for(node, source)

    def package_for(self, request: Request) -> Package:
        identity = request.identity or identity_of(
            request.public, self._newest_fitting(request), request.tool
        )
        return self._once(identity, lambda: self._package(identity, request))

    def _newest_fitting(self, request: Request) -> str:
        address = identity_of(request.public, "", request.tool).address
        preferred = [pin for other, pin in self._preferred if other == address and not self.flags.upgrade]
        version = versions.newest_module_version(request.constraint, preferred, request.tool)
        version = version or self._newest_allowed(address, request)
        if not version:
            raise Failure(f"{address} has no version that fits {quote(request.constraint or '')}")
        return version

    def _newest_allowed(self, address: str, request: Request) -> str | None:
        """If none that fits is allowed, it is the newest, which then gets the finding."""
        listed = versions.selectable(self.lookup.listed(request.source, request.tool))
        newest = version = self.lookup.chosen_version(request.source, request.constraint, request.tool)
        notes = []
        while version and (reason := self._why_held_back(Identity(address, version), request)):
            notes.append(f"{address} {version} is held back: {reason}")
            held = versions.parse_version(version)
            older = [name for name, other in listed.items() if held and other.order < held.order]
            version = versions.newest_module_version(request.constraint, older, request.tool)
        self.notes.update(notes[:1] if version else ())
        return version or newest

    def _why_held_back(self, release: Identity, request: Request) -> str:
        for ban in self.project.policy.defaults.bans_on(request.public.address):
            if ban.covers(versions.parse_version(release.pin)):
                return f"it is denied: {ban.reason}"
        if request.min_age and release not in self.locked_before.pins:
            date = self.dates.of_module(request.source, request.tool).date(release.pin)
            if not is_old_enough(date, request.min_age):
                return "it is not known to be as old as min-age"
        return ""

    def _package(self, identity: Identity, request: Request) -> Package:
        entry, flags = self.accepted.entry(identity), self.flags
        if entry and not flags.upgrade:
            self._note_moved_branch(identity, request.source, entry)
        contents = cache.with_hash(entry.hash) if entry and not flags.refresh else None
        if entry and contents and self._is_current(identity, request.source, entry):
            return as_locked(identity, request, entry, contents)
        is_branch = self.lookup.follows_a_branch(request.source)
        at = Commit(entry.commit) if entry and is_branch and not flags.upgrade else Commit()
        package = download(identity, request, entry, self.lookup, at)
        may_differ = flags.accept_changed or (flags.upgrade and is_branch)
        self.lookup.require_unchanged(package, request.source, self.accepted, only_enforced=may_differ)
        return package

    def _note_moved_branch(self, identity: Identity, source: ModuleSource, entry: Entry) -> None:
        with suppress(Failure):
            if (
                self.lookup.follows_a_branch(source)
                and self.lookup.remote(source).resolve(source) != entry.commit
            ):
                self.notes.add(
                    f"{identity} has moved on from the locked commit. `tfward lock --upgrade` follows"
                )

    def _is_current(self, identity: Identity, source: ModuleSource, entry: Entry) -> bool:
        """A list of refs is cheap, so a tag is compared on every run."""
        if self.accepted.is_overruled(identity):
            return False
        if not (entry.commit or entry.modes) and (source.kind in ("registry", "http") or is_archive(source)):
            return False  # Only the archive has its modes.
        if source.kind != "git" or identity.pin == entry.commit:
            return True
        try:
            stays = self.lookup.follows_a_branch(source) and not self.flags.upgrade
            return stays or self.lookup.remote(source).resolve(source) == entry.commit
        except Failure as failure:
            if self.flags.upgrade:
                raise
            self.notes.add(f"{identity} was not compared with its source: {failure}")
            return True
