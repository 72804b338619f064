"""The half of `tfward lock` that is about modules: what it shows, and its verdict."""

from collections.abc import Iterator

from tfward.checking import tree
from tfward.checking.locked_tree import unlockable, unlockable_calls
from tfward.console import pages
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.locking.resolving import Resolved
from tfward.model import Document, Finding, Identity, Span
from tfward.packages.accepted import LOCK_FIX, Accepted
from tfward.repository import records
from tfward.repository.module_lock import Entry, ModuleLock
from tfward.terraform.project import Project


class ModuleReport:
    def __init__(self, project: Project, before: ModuleLock, resolved: Resolved, *, verifies: bool) -> None:
        graphs, self._earlier = resolved.graphs, Accepted(project, before)
        accepted = self._earlier if verifies else Accepted(project, resolved.lock)
        rules = tree.CodeRules(project.policy, lambda found: accepted.reviews(found.identity))
        findings = list(graphs.findings)
        self._subjects: dict[object, tuple[Identity, str]] = {}
        for nodes in graphs.by_owner.values():
            findings += tree.of_nested_calls(nodes, project.policy)
            for finding, package, name in rules.findings(nodes):
                entry = accepted.entry(package.identity)
                if name and not (entry and entry.hash == package.contents.hash):
                    continue  # Only what is locked can be reviewed.
                findings.append(finding)
                if name:
                    self._subjects[tree.place_of(finding)] = package.identity, name
        findings += [unlockable(call, project.policy) for call in unlockable_calls(project)]
        if verifies:
            findings += _differences(project, before, resolved.lock)
        calls = sum(node.call is not None for node in graphs.nodes)
        report = Triage(project).report(findings, module_calls=calls)
        self.unreviewed: dict[tuple[Identity, str], Finding] = {}
        others = []
        for finding in report.findings:
            if subject := self._subjects.get(tree.place_of(finding)):
                self.unreviewed.setdefault(subject, finding)
            else:
                others.append(finding)
        failures = len(graphs.failures)
        self.report = report._replace(findings=[*others, *self.unreviewed.values()], failures=failures)

    def without_reviews(self, report: Report) -> list[Finding]:
        """The findings that `review` does not show."""
        return [finding for finding in report.findings if tree.place_of(finding) not in self._subjects]

    def review(self) -> str:
        """What each package runs or brings that nobody has reviewed."""
        items: dict[Identity, list[pages.Line]] = {}
        for (identity, name), finding in sorted(self.unreviewed.items(), key=lambda item: item[0]):
            state = "changed" if self._earlier.was_reviewed_before(identity, name) else "new"
            items.setdefault(identity, []).append([f"{state}, {finding.rule}: {finding.message}"])
        return pages.as_text(
            pages.Section(f"{identity} needs a review", lines) for identity, lines in items.items()
        )


def changes(before: ModuleLock, after: ModuleLock, *, is_accepting: bool = False) -> Iterator[str]:
    for identity in sorted({*before.entries, *after.entries}):
        old, new = before.entries.get(identity), after.entries.get(identity)
        if new is None:
            yield f"Removed {identity}"
        elif old is None or old.hash != new.hash:
            yield f"Locked {identity}"
        if new and is_accepting:
            known = old.reviewed if old and old.hash == new.hash else ()
            yield from (f"Accepted {name} in {identity}" for name in new.reviewed if name not in known)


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
            yield found._replace(fix=LOCK_FIX.replace("tfward lock", "tfward lock --refresh"))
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
