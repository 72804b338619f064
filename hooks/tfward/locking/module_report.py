"""The half of `tfward lock` that is about modules: what it shows, and its verdict."""

from collections.abc import Iterator

from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees, unlockable, unlockable_calls
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.locking.earlier_reviews import Moved
from tfward.locking.pending import Pending
from tfward.locking.resolving import Resolved
from tfward.model import Document, Finding, Identity, Span
from tfward.packages.accepted import LOCK_FIX, Accepted
from tfward.packages.locked import is_from_lock
from tfward.packages.reviewed import named_runs, review_name
from tfward.policy.catalogue import REVIEW_RULES
from tfward.repository import records
from tfward.repository.module_lock import Entry, ModuleLock, split_key
from tfward.terraform.project import Project

_LISTED = 8


class ModuleReport:
    def __init__(self, project: Project, before: ModuleLock, moved: Moved, *, verifies: bool) -> None:
        resolved, graphs = moved.resolved, moved.resolved.graphs
        accepted = Accepted(project, before if verifies else resolved.lock, moved.reviews)
        self.pending = Pending(project, graphs.by_owner.values(), accepted)
        findings = [*graphs.findings, *self.pending.refused_providers]
        trees = LockedTrees(project, before)
        policy = project.policy.with_repositories(lambda: project.records.repositories(resolved.lock))
        for nodes in graphs.by_owner.values():
            findings += tree.of_nested_calls(nodes, policy)
            findings += trees.unsigned(
                [node for node in nodes if node.is_loaded and is_from_lock(node.package)]
            )
        findings += [unlockable(call, project.policy) for call in unlockable_calls(project)]
        if verifies:
            findings += _differences(project, before, _as_before(project, before, resolved))
        uses = project.inventory.uses(project.selection)  # as `check` counts them
        calls = sum(not project.policy.is_exempt(use.call.block.path) for use in uses)
        report = Triage(project).report(findings, module_calls=calls)
        self._report = report._replace(failures=len(graphs.failures))

    @property
    def report(self) -> Report:
        awaiting = self.pending.awaiting
        findings = [
            found for review in awaiting for found in (*review.runs.values(), *review.providers.values())
        ]
        suppressed = self._report.suppressed + self.pending.suppressed
        return self._report._replace(findings=self._report.findings + findings, suppressed=suppressed)

    def accept_what_was_shown(self, before: Accepted) -> list[str]:
        """An earlier run has shown only what it locked."""
        shown = []
        for review in self.pending.awaiting:
            identity = review.package.identity
            old, new = before.entry(identity), self.pending.accepted.entry(identity)
            is_same = old and new and old.hash == new.hash and new.modules.keys() <= old.modules.keys()
            if is_same and old and new and set(named_runs(new)) <= set(named_runs(old)):
                shown.append(review)
        self.pending = self.pending.accept(shown)
        return [f"Accepted {review.package.identity}: {review.summary}" for review in shown]

    def awaiting_lines(self) -> list[str]:
        return [
            f"{review.package.identity} needs a review: {review.summary}" for review in self.pending.awaiting
        ]


def without_reviews(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.rule not in REVIEW_RULES]


def shortened(lines: list[str], what: str) -> list[str]:
    if len(lines) <= _LISTED + 1:
        return lines
    return [*lines[:_LISTED], f"  and {len(lines) - _LISTED:,} more {what}"]


def changes(before: ModuleLock, after: ModuleLock) -> list[str]:
    lines = []
    for identity in sorted({*before.entries, *after.entries}):
        old, new = before.entries.get(identity), after.entries.get(identity)
        if new is None:
            lines.append(f"Removed {identity}")
        elif old is None or old.hash != new.hash:
            lines.append(f"Locked {identity}")
    return shortened(lines, "packages")


def _as_before(project: Project, before: ModuleLock, resolved: Resolved) -> ModuleLock:
    """Without what release 0.3.0 did not record, while the lock is still that release's."""
    entries = dict(resolved.lock.entries)
    if project.tree.exists(project.record_path(records.REVIEWS)):
        return resolved.lock
    earlier = Accepted(project, before)
    for _, package in resolved.graphs.packages if earlier.has_old_reviews else ():
        if entry := entries.get(package.identity):
            modules = {}
            for key, module in entry.modules.items():
                names = {run: review_name(split_key(key)[0], run.name) for run in module.runs}
                runs = [run for run, name in names.items() if not earlier.was_never_asked(package, name)]
                modules[key] = module._replace(runs=tuple(runs))
            entries[package.identity] = entry._replace(modules=modules)
    return resolved.lock._replace(entries=entries)


def _differences(project: Project, committed: ModuleLock, expected: ModuleLock) -> Iterator[Finding]:
    """Where the committed lock is not what the code and the sources give."""
    document = project.records.document(records.MODULE_LOCK)
    for identity in sorted({*committed.entries, *expected.entries}):
        old, new = committed.entries.get(identity), expected.entries.get(identity)
        if old is None:
            yield _difference(document, identity, "is called, but is not in the module lock")
        elif new is None:
            yield _difference(document, identity, "is in the module lock, but nothing calls it")
        elif fields := _other_fields(old, new):
            found = _difference(document, identity, f"is locked with other {fields} than its source gives")
            yield found._replace(fix=LOCK_FIX.replace("--add", "--refresh"))
    for identity in sorted({*committed.ranges, *expected.ranges}):
        if committed.ranges.get(identity) != expected.ranges.get(identity):
            yield _difference(
                document, identity, "is a range that the module lock has otherwise than the code"
            )


def _other_fields(old: Entry, new: Entry) -> str:
    names = [
        name for name in Entry._fields if getattr(old, name) != getattr(new, name) and name != "reviewed"
    ]
    # Release 0.3.0 did not write these.
    names = [
        name for name in names if getattr(old, name) or name not in ("modes", "subdir_hash", "mirror_hash")
    ]
    return " and ".join(f'"{name}"' for name in names)


def _difference(document: Document, identity: Identity, predicate: str) -> Finding:
    start = max(0, document.text.find(f'"{identity}"'))
    span = Span(document, start, start)
    return Finding("not-recorded", span, str(identity), f"{identity} {predicate}", LOCK_FIX, predicate)
