"""Works out the module lock that a project's roots need, from the lock that it has."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees, chosen_roots, excluded_roots
from tfward.console.terminal import counted
from tfward.locking.base import Base
from tfward.locking.graphs import Graphs
from tfward.locking.repositories import repositories_of
from tfward.locking.resolving_graphs import CoolingGraphs, GraphsOverBase
from tfward.locking.sources import Flags, Sources
from tfward.model import Failure, Identity
from tfward.packages import signers
from tfward.packages.accepted import Accepted, ContentChanged
from tfward.packages.graph import Node
from tfward.packages.locked import is_from_lock
from tfward.packages.recording import Recorder
from tfward.remote.signatures import NotSigned
from tfward.repository.module_lock import Entry, ModuleLock, split_key
from tfward.repository.vendor_record import Copy
from tfward.terraform.project import Project
from tfward.terraform.roots import Root
from tfward.vendoring import changes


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
    base: Base | None = None,
) -> Resolved:
    """A range takes a `preferred` release if one fits. `new_copies` count as `vendor` recorded them."""
    accepted = Accepted(project, before)
    sources = Sources(project, accepted, flags, preferred, base.lock if base else None)
    unchanged, settled = base.unchanged(project, before) if base else (set(), set())
    graphs = GraphsOverBase(sources, settled) if base else CoolingGraphs(sources)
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
    kept = before
    if is_whole:
        called = {package.identity for _, package in graphs.packages}
        kept = _still_needed(project, before, called & unchanged)
    lock = _merged(kept, entries, graphs)
    believed = ModuleLock() if flags.refresh else before
    repositories = {**lock.repositories, **repositories_of(graphs, sources, base.lock if base else believed)}
    lock = lock._replace(ranges={**lock.ranges, **recorder.ranges}, repositories=repositories)
    notes = [f"note: {note}" for note in sorted(sources.notes)]
    if base and lock != before and not flags.refresh:  # A new release can use other parts of an old package.
        again = resolve(project, lock, flags, base=base)
        return again._replace(notes=list(dict.fromkeys(notes + again.notes)))
    fetched = {package.identity for _, package in graphs.packages if not is_from_lock(package)}
    if left_out := settled - fetched:
        notes.append(f"note: left out {counted(len(left_out), 'package')} that the base had locked")
    return Resolved(lock, graphs, notes)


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


def _still_needed(project: Project, before: ModuleLock, unchanged: set[Identity]) -> ModuleLock:
    """With what excluded roots use, which are locked only when they are named."""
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
        {
            identity: entry
            for identity, entry in before.entries.items()
            if identity in used or identity in unchanged
        },
        {identity: version for identity, version in before.ranges.items() if identity.address in addresses},
        {identity: place for identity, place in before.repositories.items() if identity in used},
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
