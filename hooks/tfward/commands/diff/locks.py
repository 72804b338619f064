"""What a branch changes in the locks and the reviews, which no pin need show."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tfward.checking.code_rules import CodeRules
from tfward.checking.locked_tree import LockedTrees
from tfward.checking.tree import anchor_of
from tfward.console.pages import Code, Line, Part, Section, Title, codes
from tfward.console.terminal import counted
from tfward.locking.fetching import LockedGraphs
from tfward.locking.pending import PackageReview, Pending
from tfward.locking.review_page import ReviewPage
from tfward.model import LOCK_NAME, Lock, Unreadable
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.repository import records
from tfward.repository.module_lock import Entry, ModuleLock
from tfward.repository.reviews import Acceptance
from tfward.repository.snapshots import Snapshot
from tfward.review.results import Review
from tfward.terraform.directories import Workspace
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


class Move(NamedTuple):
    name: str
    old: str  # empty if it is new
    new: str  # empty if it is gone


class LockChanges:
    def __init__(self, project: Project, base: Snapshot, changed: set[str]) -> None:
        self._project = project
        self._trees = LockedTrees(project)
        self._base = Accepted(project, ModuleLock(), {})
        with suppress(Unreadable):  # Then all that is locked now is new.
            earlier = Accepted(project.at(base))
            _ = earlier.reviews
            self._base = earlier
        self._graphs = self._trees.of_chosen_roots() if project.has_locked_trees else {}
        self.providers = _moved_providers(project, base, changed)
        self.modules = list(self._moved_modules())
        self.failures: list[str] = []
        self._pages: list[Part] = []
        self.accepted = [found for found in self._trees.accepted.reviews.all if self._is_new(found)]
        if self.accepted or project.record_path(records.MODULE_LOCK) in changed:
            self._show_code()

    def _moved_modules(self) -> Iterator[Move]:
        """A new pin in the user's own call has a review of its own."""
        old, new = self._base.lock.entries, self._trees.accepted.lock.entries
        nodes = [node for graph in self._graphs.values() for node in graph if node.is_loaded]
        gone: dict[str, list[str]] = {}
        for address, pin in sorted(old.keys() - new.keys()):
            gone.setdefault(address, []).append(pin)
        moves = set()
        for node in nodes:
            if not (node.package and node.starts_package and node.package.identity in new):
                continue
            identity = node.package.identity
            if identity in old and _content(old[identity]) != _content(new[identity]):
                moves.add(Move(str(identity), _content(old[identity]), _content(new[identity])))
            elif self._was_otherwise(node):
                earlier = gone.get(identity.address) or self._base.pins_of(identity.address)
                was = ", ".join(pin for pin in earlier if pin != identity.pin)
                moves.add(Move(identity.address, was, identity.pin))
        yield from sorted(moves)

    def _was_otherwise(self, node: Node) -> bool:
        """Whether a nested call, or a range, has come to another release than at the base."""
        assert node.package
        assert node.call
        if node.within and node.package.identity not in self._base.lock.entries:
            return True
        earlier = self._base.identity_for(node, node.package.source)
        return earlier is not None and earlier != node.package.identity

    def _is_new(self, found: Acceptance) -> bool:
        reviews = self._base.reviews
        is_known = [
            reviews.has_code(found.address, name, digest) or reviews.has_content(found.hash, name)
            for name, digest in found.runs.items()
        ]
        return not (all(is_known) and reviews.providers.issuperset(found.providers))

    def _show_code(self) -> None:
        """Only the roots with something that the base had not accepted are fetched."""
        project = self._project
        as_at_base = self._trees.accepted.with_reviews_of(self._base)
        graphs, rules = LockedGraphs(project), CodeRules(project, as_at_base)
        owners = [
            owner
            for owner, nodes in self._graphs.items()
            if project.records.copies or any(found.name for found in rules.findings(nodes))
        ]
        graphs.add(
            [one for one in owners if isinstance(one, Root)], [one for one in owners if isinstance(one, str)]
        )
        self.failures += graphs.failures
        self.failures += [found.message for found in graphs.findings if found.rule == "content-changed"]
        now = Pending(project, graphs.by_owner.values(), graphs.accepted)
        for review in Pending(project, graphs.by_owner.values(), as_at_base).awaiting:
            is_pending = now.packages[review.package.identity].is_pending
            verdict = ["needs a review: run ", Code("tfward review")] if is_pending else self._who(review)
            self._pages += ReviewPage(review, self._base.reviews, graphs.lookup, project.cwd).parts(verdict)

    def _who(self, review: PackageReview) -> Line:
        same = [found for found in self.accepted if found.hash == review.package.contents.hash]
        return ["accepted: ", *_by(same[0])] if same else ["accepted: on this branch"]

    def is_accepted(self, review: Review) -> bool:
        """Whether all that the calls of a new release run is locked and reviewed."""
        callers = {(span.path, span.start) for span in review.callers}
        locked = set()
        for nodes in self._graphs.values():
            own = [node for node in nodes if node.anchor and _start(node) in callers]
            findings = self._trees.code_rules.findings(own)
            if any(node.failure for node in own) or any(
                found.finding.rule == "code-execution" for found in findings
            ):
                return False
            locked |= {_start(node) for node in own if node.package}
        return bool(callers) and locked == callers

    def page(self) -> list[Part]:
        sections: list[Part] = []
        for heading, moves in (("Nested or moved modules", self.modules), ("Providers", self.providers)):
            if moves:
                sections.append(Section(f"{heading} ({len(moves)})", list(map(_line, moves))))
        if self.accepted:
            items = [
                [Code(str(found.identity)), ", ", *_by(found), ": ", *codes([*found.runs, *found.providers])]
                for found in self.accepted
            ]
            sections.append(Section(f"Accepted on this branch ({len(items)})", items, may_fold=False))
        if not sections:
            return self._pages
        modules = counted(len(self.modules), "nested or moved module")
        moved = f"{modules}, {counted(len(self.providers), 'provider')}"
        title = Title("The locks", [[f"changed: {moved} and {counted(len(self.accepted), 'review')}"]])
        return [title, *sections, *self._pages]

    def fields(self) -> dict[str, Any]:
        return {
            "modules": [move._asdict() for move in self.modules],
            "providers": [move._asdict() for move in self.providers],
            "accepted": [found._asdict() for found in self.accepted],
        }


def _start(node: Node) -> tuple[str, int]:
    block = anchor_of(node).block
    return block.path, block.start


def _content(entry: Entry) -> str:
    return f"commit {entry.commit[:12]}, {entry.hash[:19]}" if entry.commit else entry.hash[:19]


def _by(found: Acceptance) -> Line:
    line = ["by ", Code(found.by)] if found.by else ["by nobody who is named"]
    return [*line, " with the note ", Code(found.note)] if found.note else line


def _line(move: Move) -> Line:
    if move.old and move.new:
        return [Code(move.name), ": ", Code(f"{move.old} -> {move.new}")]
    return [Code(move.name), ": new, " if move.new else ": removed, ", Code(move.old or move.new)]


def _moved_providers(project: Project, base: Snapshot, changed: set[str]) -> list[Move]:
    def versions(workspace: Workspace, path: str) -> dict[str, str]:
        lock = workspace.directory(posixpath.dirname(path)).lock
        providers = lock.providers if isinstance(lock, Lock) else ()
        return {str(locked.provider): locked.version for locked in providers}

    moves, past = set(), Workspace(base)
    for path in changed:
        if (
            posixpath.basename(path) == LOCK_NAME
            and project.covers(path)
            and not project.policy.excludes(path)
        ):
            old, new = versions(past, path), versions(project.workspace, path)
            moves |= {Move(name, old.get(name, ""), new.get(name, "")) for name in {*old, *new}}
    return sorted(move for move in moves if move.old != move.new)
