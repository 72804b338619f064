"""Runs the offline rules on the files in a scope."""

import os
import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tfward.addresses.providers import BUILT_IN
from tfward.commands.check import baseline, impact, processes, unseen, unused
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import Finding, Lock, ModuleCall, Span, Unreadable
from tfward.policy import catalogue
from tfward.policy.catalogue import OFFLINE_RULES
from tfward.repository.filenames import MODULE_KINDS, kind_of
from tfward.repository.records import BaselineEntry
from tfward.rules import allowed_sources, lock_platforms
from tfward.rules.calls import judge_call
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project
from tfward.terraform.reader import Reader

_LOCK_RULES = catalogue.rules_of(catalogue.LOCK_PLATFORMS) - catalogue.rules_of(catalogue.EVERY_HOOK)
_PROVIDER_RULES = frozenset({"provider-not-allowed", "lookalike-source"})
_LOCK_INPUTS = MODULE_KINDS | {"lock"}


class _UnlockedRoot(NamedTuple):
    backend: Span
    command: str


class _Tally:
    """What one process found, and what it leaves to be settled at the end."""

    def __init__(self, reader: Reader) -> None:
        self.findings: list[Finding] = []
        self.module_calls = 0
        self.unlocked_roots: dict[str, _UnlockedRoot] = {}  # by the path that the lock should have
        self.annotated_calls: list[ModuleCall] = []
        self.seen = reader.seen
        self.problems = reader.problems
        self.annotated = reader.annotated

    def add(self, other: "_Tally") -> None:
        self.findings += other.findings
        self.module_calls += other.module_calls
        self.unlocked_roots |= other.unlocked_roots
        self.annotated_calls += other.annotated_calls
        self.seen |= other.seen
        self.problems |= other.problems
        self.annotated |= other.annotated


class Check:
    def __init__(
        self, project: Project, rules: frozenset[str] = OFFLINE_RULES, scope: impact.Scope | None = None
    ) -> None:
        project.records.require_readable()
        self.project = project
        self.rules = rules
        self._scope = scope or impact.of_named_paths(project)
        self._policy = project.policy
        self._workspace = project.workspace
        self._tally = _Tally(self._workspace.reader)

    @cached_property
    def findings(self) -> list[Finding]:
        """Before settings, comments and the baseline are applied."""
        paths = sorted({*self._scope.selection, *self._scope.callers})
        if self._scope.is_whole:
            self.project.tree.prepare_for_workers()
        for tally in processes.in_shares(self._check_directories, paths):
            self._tally.add(tally)
        findings = [*self._tally.findings, *self._missing_locks()]
        return [finding for finding in findings if finding.rule in self.rules]

    def report(self) -> Report:
        triage = Triage(self.project)
        findings = self.findings
        report = triage.report(findings, files=self._files_read(), module_calls=self._tally.module_calls)
        if not self._scope.is_whole or self.rules != OFFLINE_RULES or self._workspace.reader.problems:
            return report
        leftovers = [
            *unused.suppressions(self.project, triage, self._tally.annotated_calls),
            *unused.baseline_entries(self.project, triage),
        ]
        return report._replace(findings=report.findings + triage.standing(leftovers))

    def baseline_entries(self) -> list[BaselineEntry]:
        return baseline.updated(self.project, self.rules, self.findings, self.project.records.baseline)

    def _files_read(self) -> int:
        reader = self._workspace.reader
        selected = {f"{path}/{name}" for path, names in self._scope.selection.items() for name in names}
        return len(selected & {*reader.seen, *reader.problems})

    def _check_directories(self, paths: list[str]) -> _Tally:
        tally = _Tally(self._workspace.reader)
        for path in paths:
            directory = self._workspace.directory(path)
            names = self._scope.selection.get(path, set())
            tally.findings += self._sources(directory, names, tally)
            is_lock_affected = path in self._scope.callers or not _LOCK_INPUTS.isdisjoint(map(kind_of, names))
            if self.rules & _LOCK_RULES and is_lock_affected:
                tally.findings += self._lock(directory, tally)
        return tally

    def _sources(self, directory: Directory, names: set[str], tally: _Tally) -> Iterator[Finding]:
        """The findings about where modules and providers come from."""
        calls = directory.calls_affected_by(names)
        yield from self._calls(calls, tally)
        yield from self._providers(directory, names)
        yield from unseen.links(self._workspace, directory)
        for call in calls:
            for found in unseen.follow(self._workspace, call):
                if isinstance(found, Finding):
                    yield found
                else:
                    yield from self._calls(found.calls, tally)
                    yield from self._providers(found, set(found.names("config")))

    def _calls(self, calls: list[ModuleCall], tally: _Tally) -> Iterator[Finding]:
        for call in calls:
            if not self._policy.excludes(call.block.path):
                tally.module_calls += 1
                yield from judge_call(call, self._policy)
            if call.block.path in self._workspace.reader.annotated and call.dialect == "module":
                tally.annotated_calls.append(call)

    def _providers(self, directory: Directory, names: set[str]) -> Iterator[Finding]:
        if not self.rules & _PROVIDER_RULES:
            return
        mentions = []
        if not names.isdisjoint(directory.names("config")):
            for module in directory.modules:
                mentions += [(it.provider, it.span, it.block) for it in module.declared_providers.values()]
        if not names.isdisjoint(directory.names("lock")):
            if isinstance(directory.lock, Lock):
                mentions += [(it.provider, it.block, it.block) for it in directory.lock.providers]
            elif directory.lock and "lock-invalid" not in self.rules:
                self._workspace.reader.problems[directory.lock_path] = directory.lock
        for provider, span, block in mentions:
            if provider != BUILT_IN and posixpath.basename(span.path) in names:
                settings = self._policy.settings(span.path, provider.address)
                yield from allowed_sources.allowed_provider(provider, span, block, settings)

    def _lock(self, directory: Directory, tally: _Tally) -> Iterator[Finding]:
        lock, backend = directory.lock, directory.module.backend
        if isinstance(lock, Unreadable):
            yield lock_platforms.invalid(lock, directory.command, self._policy)
        elif lock:
            requirements = list(self._workspace.requirements(directory))
            yield from lock_platforms.platforms_covered(lock, self.project.records.platforms, self._policy)
            yield from lock_platforms.up_to_date(lock, requirements, self._policy)
        is_unlocked_root = backend and not self.project.tree.is_tracked(directory.lock_path)
        if backend and is_unlocked_root and any(self._workspace.requirements(directory)):
            tally.unlocked_roots[directory.lock_path] = _UnlockedRoot(backend, directory.command)

    def _missing_locks(self) -> Iterator[Finding]:
        roots = self._tally.unlocked_roots
        paths = {path for path in roots if not self._policy.excludes(path)}
        ignored = self.project.tree.ignored(paths)
        if ignored:
            yield lock_platforms.ignored(roots[min(ignored)].backend, len(ignored))
        for path in paths - ignored:
            root = roots[path]
            yield lock_platforms.missing(root.backend, root.command, os.path.lexists(path), self._policy)
