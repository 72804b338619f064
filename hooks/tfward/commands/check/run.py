"""Runs the offline rules on the files that a project selects."""

import os
from collections.abc import Iterator
from functools import cached_property

from tfward.addresses.providers import BUILT_IN
from tfward.commands.check import processes
from tfward.commands.check.dependants import affected_locks
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import Finding, Lock, ModuleCall, PlatformRecord, Span, Unreadable
from tfward.policy import catalogue
from tfward.policy.catalogue import OFFLINE_RULES
from tfward.repository import records
from tfward.repository.filenames import kind_of
from tfward.rules import allowed_sources, lock_platforms
from tfward.rules.calls import judge_call
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project
from tfward.terraform.reader import Reader

LOCK_RULES = catalogue.rules_of(catalogue.LOCK_PLATFORMS)
CALL_RULES = catalogue.rules_of(*catalogue.FILE_HOOKS) - LOCK_RULES
_PROVIDER_RULES = frozenset({"provider-not-allowed", "lookalike-source"})


class _Tally:
    """What a pass over some directories found, and what it leaves to be settled at the end."""

    def __init__(self, reader: Reader) -> None:
        self.findings: list[Finding] = []
        self.module_calls = 0
        self.unlocked_roots: dict[str, tuple[Span, str]] = {}
        self.children: set[str] = set()
        self.annotated_calls: list[ModuleCall] = []
        self.seen, self.problems, self.annotated = reader.seen, reader.problems, reader.annotated

    def add(self, other: "_Tally") -> None:
        self.findings += other.findings
        self.module_calls += other.module_calls
        self.unlocked_roots |= other.unlocked_roots
        self.children |= other.children
        self.annotated_calls += other.annotated_calls
        self.seen |= other.seen
        self.problems |= other.problems
        self.annotated |= other.annotated


class Check:
    def __init__(self, project: Project, rules: frozenset[str] = OFFLINE_RULES) -> None:
        self._project = project
        self._policy = project.policy
        self._workspace = project.workspace
        self._rules = rules
        self._tally = _Tally(self._workspace.reader)

    @cached_property
    def _labels(self) -> PlatformRecord:
        return records.load_platforms(self._project.record_path(records.PLATFORMS))

    def _check_directories(self, paths: list[str]) -> _Tally:
        tally = _Tally(self._workspace.reader)
        for path in paths:
            directory, names = self._workspace.directory(path), self._project.selection[path]
            if self._rules & CALL_RULES:
                tally.findings += self._calls(directory, names, tally)
            if self._rules & _PROVIDER_RULES:
                tally.findings += self._providers(directory, names)
            if self._rules & LOCK_RULES and self._can_affect_locks(names):
                tally.findings += self._lock(directory, tally)
        return tally

    def _check_locks(self, paths: list[str]) -> _Tally:
        tally = _Tally(self._workspace.reader)
        for path in paths:
            tally.findings += self._lock(self._workspace.directory(path), tally)
        return tally

    @cached_property
    def findings(self) -> list[Finding]:
        selection, total = self._project.selection, self._tally
        for tally in processes.in_shares(self._check_directories, list(selection)):
            total.add(tally)
        if self._rules & LOCK_RULES:
            checked = {path for path, names in selection.items() if self._can_affect_locks(names)}
            others = sorted(affected_locks(self._project, checked, total.children))
            for tally in processes.in_shares(self._check_locks, others):
                total.add(tally)
            total.findings += self._missing_locks()
        return [finding for finding in total.findings if finding.rule in self._rules]

    def report(self) -> Report:
        triage = Triage(self._project)
        findings, reader = self.findings, self._workspace.reader
        read = reader.seen | reader.problems.keys()
        files = sum(
            f"{path}/{name}" in read for path, names in self._project.selection.items() for name in names
        )
        report = triage.report(findings, files=files, module_calls=self._tally.module_calls)
        if not self._project.is_whole or self._rules != OFFLINE_RULES or reader.problems:
            return report
        leftovers = triage.standing([*self._unused_suppressions(triage), *triage.unused_baseline()])
        return report._replace(findings=report.findings + leftovers)

    def _calls(self, directory: Directory, names: set[str], tally: _Tally) -> Iterator[Finding]:
        for call in directory.calls_affected_by(names):
            if not self._policy.excludes(call.block.path):
                tally.module_calls += 1
                yield from judge_call(call, self._policy)
            if call.block.path in self._workspace.reader.annotated and call.dialect == "module":
                tally.annotated_calls.append(call)

    def _providers(self, directory: Directory, names: set[str]) -> Iterator[Finding]:
        named = []
        if not names.isdisjoint(directory.names("config")):
            declared = (found for module in directory.modules for found in module.declared_providers.values())
            named += [
                (found.provider, found.span, found.block) for found in declared if found.provider != BUILT_IN
            ]
        if not names.isdisjoint(directory.names("lock")):
            if isinstance(directory.lock, Lock):
                named += [
                    (locked.provider, locked.block, locked.block) for locked in directory.lock.providers
                ]
            elif directory.lock and "lock-invalid" not in self._rules:
                self._workspace.reader.problems[directory.lock_path] = directory.lock
        for provider, span, block in named:
            if span.path.rpartition("/")[2] in names:
                yield from allowed_sources.allowed_provider(
                    provider, span, block, self._policy.settings(span.path, provider.address)
                )

    @staticmethod
    def _can_affect_locks(names: set[str]) -> bool:
        return any(kind_of(name) in ("config", "tfvars", "lock", "test") for name in names)

    def _lock(self, directory: Directory, tally: _Tally) -> Iterator[Finding]:
        lock, backend = directory.lock, directory.module.backend
        if isinstance(lock, Unreadable):
            yield lock_platforms.invalid(lock, directory.command, self._policy)
        elif lock:
            yield from lock_platforms.platforms_covered(lock, self._labels, self._policy)
            yield from lock_platforms.up_to_date(
                lock, list(self._workspace.requirements(directory)), self._policy
            )
        if backend is None:
            tally.children.add(directory.path)
        elif not self._project.tree.is_tracked(directory.lock_path) and any(
            self._workspace.requirements(directory)
        ):
            tally.unlocked_roots[directory.lock_path] = backend, directory.command

    def _missing_locks(self) -> Iterator[Finding]:
        roots = {
            path: root for path, root in self._tally.unlocked_roots.items() if not self._policy.excludes(path)
        }
        ignored = self._project.tree.ignored(roots)
        if ignored:
            yield lock_platforms.ignored(roots[min(ignored)][0], len(ignored))
        for path in roots.keys() - ignored:
            yield lock_platforms.missing(*roots[path], os.path.lexists(path), self._policy)

    def _unused_suppressions(self, triage: Triage) -> Iterator[Finding]:
        used = set(triage.matched_suppressions)
        if os.path.lexists(self._project.record_path(records.PACKAGES)):
            # A comment on a module block can excuse a nested call, which only the audit sees.
            for call in self._tally.annotated_calls:
                if call.parsed and not call.parsed.is_local and call.source:
                    used.update(triage.suppressions.around((call.source.span, call.block)))
        for comment in triage.suppressions.all():
            if comment.rule not in catalogue.RULES:
                message = str(catalogue.unknown("rule", comment.rule, list(catalogue.RULES)))
                yield Finding(
                    "unused-suppression", comment.span, comment.rule, message, "correct the rule's name"
                )
            elif comment.rule in OFFLINE_RULES and comment not in used:
                message = f"this comment ignores {comment.rule}, but there is no such finding here"
                fix = "remove it, or move it to the line right above the finding or its block"
                yield Finding("unused-suppression", comment.span, comment.rule, message, fix)

    def baseline_entries(self) -> list[records.BaselineEntry]:
        """Today's findings, and the old entries that this run has no say about."""
        triage = Triage(self._project)
        relative = self._policy.relative
        current = triage.standing(self.findings)
        problems = {problem.rpartition("/")[0] for problem in self._workspace.reader.problems}

        def was_rechecked(entry: records.BaselineEntry) -> bool:
            path = os.path.normpath(f"{self._policy.base}/{entry.path}").replace(os.sep, "/")
            return (
                entry.rule in self._rules
                and self._project.covers(path)
                and path.rpartition("/")[0] not in problems
            )

        fresh = [
            records.BaselineEntry(relative(f.span.path), f.rule, f.subject, f.fingerprint) for f in current
        ]
        return fresh + [entry for entry in triage.baseline if not was_rechecked(entry)]
