"""Works out the module lock that a project's roots need, from the lock that it has."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.modules import is_archive
from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees, chosen_roots, excluded_roots
from tfward.locking.fetching import as_locked, download
from tfward.locking.graphs import Graphs, Request
from tfward.model import Failure, Identity, ModuleSource
from tfward.packages import cache, signers
from tfward.packages.accepted import Accepted, ContentChanged
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of, is_range
from tfward.packages.recording import Recorder
from tfward.remote.modules import Commit, ModuleLookup
from tfward.remote.parallel import Once
from tfward.remote.signatures import NotSigned
from tfward.repository.module_lock import Entry, ModuleLock, split_key
from tfward.repository.vendor_record import Copy
from tfward.terraform.project import Project
from tfward.terraform.roots import Root
from tfward.text.redaction import quote
from tfward.vendoring import changes


class Flags(NamedTuple):
    """Those of `tfward lock`."""

    upgrade: bool = False  # Ranges and branches are resolved again.
    refresh: bool = False  # Everything comes from its source, and not from the cache.
    accept_changed: bool = False


class Resolved(NamedTuple):
    lock: ModuleLock
    graphs: Graphs
    notes: list[str]

    @property
    def complaints(self) -> list[str]:
        return [*self.graphs.failures, *self.notes]


def resolve(
    project: Project,
    before: ModuleLock,
    flags: Flags = Flags(),  # noqa: B008
    *,
    more_roots: Iterable[Root] = (),
    preferred: Collection[Identity] = (),
    new_copies: Collection[Copy] = (),
) -> Resolved:
    """A range takes a `preferred` release if one fits. `new_copies` count as `vendor` recorded them."""
    accepted = Accepted(project, before)
    sources = Sources(project, accepted, flags, preferred)
    graphs = Graphs(project, sources.identify, sources.package_for)
    roots, stacks = chosen_roots(project)
    graphs.add([*roots, *more_roots], stacks)
    recorder = Recorder()
    recorder.add(graphs.nodes)
    entries = {
        identity: entry for identity, entry in recorder.entries.items() if identity not in graphs.unsound
    }
    for node, package in graphs.packages:
        if package.identity in entries and not _is_unchanged_copy(node, graphs, accepted, flags, new_copies):
            del entries[package.identity]
        if package.identity in entries and project.policy.key_files:
            _record_signer(node, entries, graphs, sources)
    is_whole = project.is_whole and not graphs.failed and not project.workspace.reader.problems
    lock = _merged(_still_needed(project, before) if is_whole else before, entries, graphs)
    notes = [
        f"note: {key} was not compared with its source: {why}" for key, why in sorted(sources.skipped.items())
    ]
    return Resolved(lock._replace(ranges={**lock.ranges, **recorder.ranges}), graphs, notes)


class Sources:
    """Gives each call the release that it is locked to, and else the one that `init` would take now."""

    def __init__(
        self, project: Project, accepted: Accepted, flags: Flags, preferred: Collection[Identity]
    ) -> None:
        self.project = project
        self.accepted = accepted
        self.flags = flags
        self.lookup = ModuleLookup(project, uses_cache=not flags.refresh)
        self.skipped: dict[Identity, Failure] = {}  # cached tags whose repositories gave no answer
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
        version = version or self.lookup.chosen_version(request.source, request.constraint, request.tool)
        if not version:
            raise Failure(f"{address} has no version that fits {quote(request.constraint or '')}")
        return version

    def _package(self, identity: Identity, request: Request) -> Package:
        entry, flags = self.accepted.entry(identity), self.flags
        contents = cache.with_hash(entry.hash) if entry and not flags.refresh else None
        if entry and contents and self._is_current(identity, request.source, entry):
            return as_locked(identity, request, entry, contents)
        is_branch = self.lookup.follows_a_branch(request.source)
        at = Commit(entry.commit) if entry and is_branch and not flags.upgrade else Commit()
        package = download(identity, request, entry, self.lookup, at)
        may_differ = flags.accept_changed or (flags.upgrade and is_branch)
        self.lookup.require_unchanged(package, request.source, self.accepted, only_enforced=may_differ)
        return package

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
            self.skipped[identity] = failure
            return True


def _is_unchanged_copy(
    node: Node, graphs: Graphs, accepted: Accepted, flags: Flags, new_copies: Collection[Copy]
) -> bool:
    """Also true of a download, which was compared when it was fetched."""
    package = node.package
    if package is None or package.copy is None:
        return True
    is_as_recorded = package.contents.expected(package.copy.accepted) == package.contents.digests
    is_taken = flags.accept_changed or (package.copy in new_copies and is_as_recorded)
    if changed_files := changes.since_accepted(package, accepted, only_enforced=is_taken):
        graphs.note_failure(node, ContentChanged(package, changed_files))
    return not changed_files


def _record_signer(node: Node, entries: dict[Identity, Entry], graphs: Graphs, sources: Sources) -> None:
    """A release whose signature is refused, or cannot be had, loses its entry."""
    files, package = tree.signers_for(node, sources.project.policy), node.package
    if not (files and package and node.call and node.call.parsed):
        return
    keys, earlier = signers.keys_in(files, sources.project.tree), sources.accepted.entry(package.identity)
    signer = (
        earlier.signer if earlier and earlier.commit == package.commit and not sources.flags.refresh else ""
    )
    try:
        if not signers.is_listed(signer, keys):
            tag = package.release if package.identity.pin == package.commit else package.identity.pin
            signer = sources.lookup.signer_of(node.call.parsed, package.commit, tag, keys)
        entries[package.identity] = entries[package.identity]._replace(signer=signer)
    except NotSigned as refusal:
        finding = tree.unsigned(node, str(refusal), "use a release that one of the policy's signers signed")
        if graphs.report(node, [finding]):
            del entries[package.identity]
    except Failure as failure:
        graphs.note_failure(node, failure)
        del entries[package.identity]


def _still_needed(project: Project, before: ModuleLock) -> ModuleLock:
    """What excluded roots use, which are locked only when they are named."""
    used: set[Identity] = set()
    if project.policy.exclude is not None:
        afresh = project.at(project.tree)  # so that what cannot be read in them is not reported
        trees = LockedTrees(afresh, before)
        for root in excluded_roots(afresh):
            with suppress(Failure):
                used |= {
                    node.package.identity for node in trees.of_root(root) if node.is_loaded and node.package
                }
    addresses = {identity.address for identity in used}
    return ModuleLock(
        {identity: entry for identity, entry in before.entries.items() if identity in used},
        {identity: version for identity, version in before.ranges.items() if identity.address in addresses},
    )


def _merged(kept: ModuleLock, recorded: dict[Identity, Entry], graphs: Graphs) -> ModuleLock:
    entries = dict(kept.entries)
    for identity, subdirs in graphs.unsound.items():
        if earlier := entries.get(identity):
            sound = {
                key: module for key, module in earlier.modules.items() if split_key(key)[0] not in subdirs
            }
            entries[identity] = earlier._replace(modules=sound)
    for identity, entry in recorded.items():
        earlier = entries.get(identity)
        if earlier and earlier.commit == entry.commit:  # Another root may need the signer.
            entry = entry._replace(signer=entry.signer or earlier.signer)
        entries[identity] = entry.over(earlier) if earlier and earlier.hash == entry.hash else entry
    return kept._replace(entries=entries)
