"""Pins or verifies every call that a project selects."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from tfward import edits, storage
from tfward.addresses.patterns import matches_any
from tfward.commands.pin import choice, rewrite
from tfward.commands.pin.choice import CannotPin, Job, Pin
from tfward.commands.pin.verify import verify
from tfward.edits import Edit
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.installed.in_use import InUse
from tfward.model import Document, Failure, Finding, ModuleCall, Tool
from tfward.policy import catalogue
from tfward.remote import parallel
from tfward.remote.modules import ModuleLookup
from tfward.rules.calls import judge_call
from tfward.terraform.project import Project

_PIN_RULES = catalogue.rules_of(catalogue.NO_GIT_VERSION, catalogue.PINNED_MODULES)
_Result = TypeVar("_Result")


class Outcome(NamedTuple):
    call: ModuleCall
    pin: Pin | None
    reason: str = ""  # why it is left
    is_error: bool = False  # a hook still refuses it
    path: str = ""  # of the file that is edited


class PinRun:
    def __init__(
        self, project: Project, sources: Sequence[str], progress: Callable[[int, int], None]
    ) -> None:
        self._project = project
        self._progress = progress
        self._lookup = ModuleLookup()
        self.failures: list[Failure] = []
        self.outcomes: list[Outcome] = []
        self._edits: dict[str, tuple[Document, set[Edit]]] = {}
        self._calls: list[tuple[ModuleCall, Tool]] = []
        for path, names in project.selection.items():
            directory = project.workspace.directory(path)
            for call in directory.calls_affected_by(names):
                address = call.parsed.address if call.parsed else None
                is_wanted = not sources or (address and matches_any(tuple(sources), address))
                if is_wanted and not project.policy.excludes(call.block.path):
                    self._calls.append((call, directory.tool))
        self.is_empty = not self._calls

    @cached_property
    def _in_use(self) -> InUse:
        return InUse(self._project)

    def _job(self, call: ModuleCall, tool: Tool, rules: frozenset[str] = frozenset()) -> Job:
        assert call.parsed
        settings = self._project.policy.settings(call.block.path, call.parsed.address)
        return Job(call, call.parsed, settings, tool, rules, self._in_use.of(call) if rules else frozenset())

    def _each(
        self, jobs: list[Job], work: Callable[[Job], _Result]
    ) -> Iterator[tuple[Job, _Result | Failure]]:
        """Works on several remotes at once."""
        groups: dict[object, list[Job]] = {}
        for job in jobs:
            groups.setdefault(job.source.url or job.source.address, []).append(job)

        finished = parallel.each(
            lambda group: [parallel.attempt(work, job) for job in group], groups.values()
        )
        for done, (group, results) in enumerate(finished, 1):
            self._progress(done, len(groups))
            assert not isinstance(results, Failure), "each job's failure is its own result"
            for job, result in zip(group, results, strict=True):
                if isinstance(result, Failure) and result not in self.failures:
                    self.failures.append(result)
                yield job, result

    def verify(self) -> Report:
        jobs = [self._job(call, tool) for call, tool in self._calls if _can_look_up(call)]
        findings: list[Finding] = []
        for _, result in self._each(jobs, lambda job: verify(job, self._lookup)):
            findings += [] if isinstance(result, Failure) else result
        report = Triage(self._project).report(findings, module_calls=len(jobs))
        return report._replace(failures=len(self.failures))

    def choose(self, step: str | None) -> None:
        triage, jobs, errors = Triage(self._project), [], set()
        for call, tool in self._calls:
            found = triage.standing(f for f in judge_call(call, self._project.policy) if f.rule in _PIN_RULES)
            if any(finding.severity == "error" for finding in found):
                errors.add(call)
            if stuck := [f for f in found if f.rule not in choice.MENDABLE or not _can_look_up(call)]:
                self.outcomes.append(Outcome(call, None, f"{stuck[0].rule}: {stuck[0].fix}", call in errors))
            elif found or (step and _can_look_up(call)):
                jobs.append(self._job(call, tool, frozenset(finding.rule for finding in found)))
        for job, result in self._each(jobs, lambda job: self._edit(job, step)):
            if isinstance(result, str | Failure):
                reason = result if isinstance(result, str) else "its source could not be reached"
                self.outcomes.append(Outcome(job.call, None, reason, job.call in errors))
            elif result:
                self.outcomes.append(Outcome(job.call, result[0], path=result[1][0][0].path))
                for document, edit in result[1]:
                    # Links let one file stand in several directories.
                    self._edits.setdefault(storage.absolute(document.path), (document, set()))[1].add(edit)
        self.outcomes.sort(key=lambda outcome: (outcome.call.block.path, outcome.call.block.start))

    def _edit(self, job: Job, step: str | None) -> tuple[Pin, list[tuple[Document, Edit]]] | str | None:
        try:
            pin = choice.choose(job, self._lookup, step)
            return (pin, rewrite.edits_for(job, pin)) if pin else None
        except CannotPin as reason:
            return str(reason)

    def rewritten(self) -> Iterator[tuple[Document, Document]]:
        for path, (document, changes) in sorted(self._edits.items()):
            if edits.overlap(changes):
                self.failures.append(
                    Failure(f"{path} is left as it is: calls that share it need different pins")
                )
            else:
                yield document, edits.apply(document, changes)

    def line_after_edits(self, call: ModuleCall) -> int:
        document, changes = self._edits.get(storage.absolute(call.block.path), (call.block.document, ()))
        earlier = (edit for edit in changes if edit.end <= call.block.start)
        return call.block.line + sum(
            e.text.count("\n") - document.text.count("\n", e.start, e.end) for e in earlier
        )


def _can_look_up(call: ModuleCall) -> bool:
    source = call.parsed
    is_known = not call.pinned_by or call.pinned_by.state == "known"
    return bool(
        source and source.kind in ("git", "registry") and source.address and not source.problem and is_known
    )
