"""Runs the offline rules on the files in a scope."""

import posixpath
from collections.abc import Iterator
from functools import cached_property

from tfward.checking import impact, unused
from tfward.checking.impact import CheckScope
from tfward.checking.inspection import Inspection, Tally
from tfward.findings.renames import Renames, is_gone
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import Document, Finding
from tfward.policy.catalogue import OFFLINE_RULES
from tfward.repository.filenames import MODULE_KINDS, STACK_NAME, kind_of
from tfward.repository.records import BaselineEntry
from tfward.repository.vendor_record import Copy
from tfward.rules import lock_platforms
from tfward.system import processes, storage
from tfward.terraform.project import Project, Selection
from tfward.terraform.roots import UnitRoot
from tfward.terraform.walks import reachable

_LOCK_INPUTS = MODULE_KINDS | {"lock", "stack"}


class Check:
    def __init__(
        self, project: Project, rules: frozenset[str] = OFFLINE_RULES, scope: impact.CheckScope | None = None
    ) -> None:
        project.records.require_readable()
        self.project = project
        self.rules = rules - (OFFLINE_RULES - project.offline_rules)
        with processes.work_limit():
            self._scope = scope or impact.of_named_paths(project)
        self._reader = project.workspace.reader
        self._tally = Tally(self._reader)

    @cached_property
    def findings(self) -> list[Finding]:
        """Before settings, comments and the baseline are applied."""
        with processes.work_limit():
            findings = [*self._inspected(), *self._changed_copies(), *self._enforced_in_hidden_code()]
        findings += unused.expired_suppressions(self._annotated_in_scope())
        return [finding for finding in findings if finding.rule in self.rules]

    def _inspected(self) -> list[Finding]:
        project = self.project
        if self._scope.is_whole:
            project.tree.prepare_for_workers()
        paths = sorted({*self._scope.selection, *self._scope.callers, *self._units})
        for tally in processes.in_shares(self._inspect, paths):
            self._tally.add(tally)
        unlocked = self._tally.unlocked
        ignored = project.tree.ignored(unlocked)
        return [
            *self._tally.findings,
            *lock_platforms.not_in_git([*unlocked.values()], ignored, project.policy),
        ]

    def _judged(self, known_renames: Renames | None = None) -> tuple[Triage, Report]:
        findings, triage = self.findings, Triage(self.project, known_renames)
        report = triage.report(findings, files=self._files_read(), module_calls=self._tally.module_calls)
        return triage, report

    @cached_property
    def _judged_alone(self) -> tuple[Triage, Report]:
        """With only those renames that show within the scope."""
        return self._judged()

    def depends_on_renames(self) -> bool:
        """Whether only a check of everything can tell what the baseline covers here."""
        if self._scope.is_whole or not self.project.records.baseline:
            return False
        triage, _ = self._judged_alone
        return bool(triage.renames.followed or triage.renames.copies)

    def _renames_everywhere(self) -> Renames:
        afresh = self.project.at(self.project.tree)
        scope = impact.everything(afresh)._replace(copies=self._scope.copies)
        return Check(afresh, self.rules, scope).triage().renames

    def triage(self) -> Triage:
        """It knows which baseline entries are needed, also by a file that has moved out of the scope."""
        renames = None
        if not self._scope.is_whole and any(
            is_gone(self.project, entry) for entry in self.project.records.baseline
        ):
            renames = self._renames_everywhere()
        triage, _ = self._judged(renames)
        return triage

    def report(self) -> Report:
        triage, report = self._judged_alone
        if self.depends_on_renames():
            triage, report = self._judged(self._renames_everywhere())
        if not self._scope.is_whole or self.rules != self.project.offline_rules or self._reader.problems:
            return report
        from tfward.checking import unused

        leftovers = [
            *unused.suppressions(self.project, triage, self._tally.annotated_calls),
            *unused.baseline_entries(self.project, triage),
        ]
        own = [found for found in leftovers if not self.project.records.copies.holder(found.span.path)]
        return report._replace(findings=report.findings + triage.standing(own))

    def baseline_entries(self) -> list[BaselineEntry]:
        from tfward.checking import baseline

        project = self.project
        return baseline.updated(project, self.rules, self.findings, self.triage(), project.records.baseline)

    def _annotated_in_scope(self) -> dict[str, Document]:
        annotated = self._reader.annotated
        return {path: document for path, document in annotated.items() if self._scope.selects(path)}

    def _files_read(self) -> int:
        return sum(map(self._scope.selects, self._reader.seen.union(self._reader.problems)))

    @cached_property
    def _units(self) -> dict[str, list[UnitRoot]]:
        """Those to check, by directory. A template is one unit for each copy that a stack makes of it."""
        inventory, scope = self.project.inventory, self._scope
        reading = set(inventory.units_reading(scope.selection))
        found: dict[str, list[UnitRoot]] = {}
        for root in inventory.units:
            is_in_scope = root in reading or root.path in scope.callers
            if is_in_scope and not self.project.policy.is_exempt(root.unit.path):
                found.setdefault(root.path, []).append(root)
        return found

    def _inspect(self, paths: list[str]) -> Tally:
        inspection = Inspection(self.project, self.rules)
        seen_before = set(self._reader.seen)
        for path in paths:
            directory = self.project.workspace.directory(path)
            names = self._scope.selection.get(path, set())
            inspection.files(directory, names)
            for unit in self._units.get(path, []):
                inspection.unit(unit)
            is_lock_affected = path in self._scope.callers or not _LOCK_INPUTS.isdisjoint(map(kind_of, names))
            if is_lock_affected and (root := self.project.inventory.root_in(directory)):
                inspection.root(root)
            if STACK_NAME in names:
                inspection.stack(path)
        inspection.tally.seen = self._reader.seen - seen_before  # a process takes many shares
        return inspection.tally

    def _changed_copies(self) -> Iterator[Finding]:
        copies = [copy for copy in self.project.records.copies if copy.path in self._scope.copies]
        if copies and "vendored-changed" in self.rules:
            from tfward.vendoring import changes

            with self._reader:
                yield from changes.findings(self.project, copies)

    def _enforced_in_hidden_code(self) -> list[Finding]:
        """No place in the repository, and no entry in `vendor.json`, lifts a rule that a policy enforces."""
        enforced = self.project.policy.enforced
        if not enforced:
            return []

        project, selection = _runnable_code(self.project, self._scope)
        if not selection:
            return []
        findings = Check(project, self.rules, impact.CheckScope(selection))._inspected()
        return [finding for finding in findings if finding.rule in enforced]


def _runnable_code(project: Project, scope: CheckScope) -> tuple[Project, Selection]:
    """The project with such files as its own, and those of them that are a patch or part of a root."""
    copies = [copy for copy in project.records.copies if copy.path in scope.copies]
    files = [path for copy in copies for path in project.tree.files_under(copy.path)]
    for path in project.tree.tracked_in_tool_directories():
        if scope.is_whole or project.covers(path):
            files.append(path)
    hidden: Selection = {}
    for path in files:
        directory, name = posixpath.split(path)
        if kind_of(name):
            hidden.setdefault(directory, set()).add(name)
    if not hidden:
        return project, {}

    project = project.including(files)
    pending = _entry_points(project, hidden, copies)
    run = reachable(pending, lambda path: project.workspace.all_children(path) if path in hidden else [])
    selection = {path: hidden[path] for path in run if path in hidden}
    for copy in copies:
        for patched in copy.patches:
            directory, name = posixpath.split(f"{copy.path}/{patched}")
            if name in hidden.get(directory, ()):
                selection.setdefault(directory, set()).add(name)
    return project, selection


def _entry_points(project: Project, hidden: Selection, copies: list[Copy]) -> list[str]:
    inventory = project.inventory
    found = [root.path for root in inventory.roots(hidden) if inventory.expects_lock(root)]
    found += inventory.terragrunt_stacks
    for copy in copies:
        directories = [path for path in hidden if storage.is_within(path, copy.path)]
        if not any(inventory.is_called(path, from_outside=copy.path) for path in directories):
            found.append(copy.path)  # Nothing shows that it is a module.
    return found
