"""Pins or verifies the calls that a run selects."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from tfward.addresses import refs, versions
from tfward.addresses.version_comments import version_comment
from tfward.commands.pin.goals import Goal
from tfward.commands.pin.registry_pins import exact_version
from tfward.commands.pin.selection import FloatsOnPurpose, Job, Pin, PinSelection
from tfward.console.progress import Progress
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.installed.manifest import InUse
from tfward.model import Failure, Finding, ModuleCall, Refusal
from tfward.packages.accepted import ContentChanged
from tfward.policy import catalogue
from tfward.policy.catalogue import RULES
from tfward.remote import parallel
from tfward.remote.git_remotes import Remote
from tfward.remote.http import NotFound
from tfward.remote.modules import ModuleLookup
from tfward.rules.calls import judge_call
from tfward.rules.denied import version_of
from tfward.rules.wording import finding, ref_syntax
from tfward.system import storage
from tfward.terraform import rewriting
from tfward.terraform.project import Project
from tfward.text.redaction import quote

_PIN_RULES = catalogue.rules_of(catalogue.NO_GIT_VERSION, catalogue.PINNED_MODULES)
_Result = TypeVar("_Result")


class PinOutcome(NamedTuple):
    files: list[rewriting.RewrittenFile]
    pins: dict[ModuleCall, Pin]
    left: dict[ModuleCall, str]  # with the reason
    has_errors: bool  # a hook still refuses a call that is left, or it was to be moved


class _Chosen(NamedTuple):
    pin: Pin
    change: rewriting.CallEdit


class PinRun:
    def __init__(self, project: Project, selection: PinSelection, lookup: ModuleLookup) -> None:
        self._project = project
        self._selection = selection
        self._lookup = lookup
        self._jobs = selection.jobs
        self.failures: set[str] = set()

    @cached_property
    def _in_use(self) -> InUse:
        return InUse(self._project)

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
        with Progress("Sources") as progress:
            for done, (group, results) in enumerate(finished, 1):
                progress.advance(done, len(groups))
                assert not isinstance(results, Failure), "each job's failure is its own result"
                for job, result in zip(group, results, strict=True):
                    if isinstance(result, Failure) and not isinstance(result, Refusal):
                        self.failures.add(str(result))
                    yield job, result

    def verify(self) -> Report:
        findings: list[Finding] = []
        for _, result in self._each(list(self._jobs.values()), lambda job: _verify_pin(job, self._lookup)):
            if not isinstance(result, Failure):
                findings += result
        report = Triage(self._project).report(findings, module_calls=len(self._jobs))
        return report._replace(failures=len(self.failures))

    def pin(self, goal: Goal) -> PinOutcome:
        triage = Triage(self._project)
        jobs, left, must_change = [], {}, set()
        for call in self._selection.calls:
            judged = judge_call(call, self._project.policy)
            findings = triage.standing(finding for finding in judged if finding.rule in _PIN_RULES)
            if not findings and self._project.policy.excludes(call.block.path):
                continue  # it is selected only for the rules that a shared policy enforces
            if reason := self._obstacle(call, findings, goal):
                left[call] = reason
            elif call in self._jobs and (findings or goal.moves_good_pins):
                rules = frozenset(finding.rule for finding in findings)
                jobs.append(self._jobs[call]._replace(rules=rules, installed=self._in_use.of(call)))
            if goal.must_be_met or any(finding.severity == "error" for finding in findings):
                must_change.add(call)
        pins, changes = {}, {}
        for job, result in self._each(jobs, lambda job: self._choose(job, goal)):
            if isinstance(result, _Chosen):
                pins[job.call], changes[job.call] = result
            elif isinstance(result, Refusal):
                left[job.call] = str(result)
            elif result:
                left[job.call] = "its source could not be reached"
            if isinstance(result, ContentChanged):
                must_change.add(job.call)
            if isinstance(result, FloatsOnPurpose):
                must_change.discard(job.call)
        rewritten = rewriting.rewrite(self._project, changes)
        left |= rewritten.left
        return PinOutcome(rewritten.files, pins, left, has_errors=not must_change.isdisjoint(left))

    def _obstacle(self, call: ModuleCall, findings: list[Finding], goal: Goal) -> str:
        for found in findings:
            if not RULES[found.rule].is_fixed_by_pin or call not in self._jobs:
                return f"{found.rule}: {found.fix}"
        is_local = call.parsed and call.parsed.is_local
        if goal.must_be_met and call not in self._jobs and not is_local:
            return "only a module from a known registry or git repository can be moved"
        return ""

    def _choose(self, job: Job, goal: Goal) -> _Chosen | None:
        pin = goal.choose(job, self._lookup)
        if pin is None:
            return None
        _refuse_denied(job, pin, self._lookup)
        _require_as_accepted(job, pin, self._lookup)
        if other := self._selection.shared.get(job.call):
            raise Refusal(
                f"{storage.relative(other, self._project.cwd)} has the same pin, and was not chosen"
            )
        return _Chosen(pin, pin.as_change(job.call))


def _refuse_denied(job: Job, pin: Pin, lookup: ModuleLookup) -> None:
    if not job.bans:
        return
    names, commit = [pin.version or pin.ref], ""
    if job.source.kind == "git":
        tags = lookup.remote(job.source).tags
        commit = tags.get(refs.tag_name(pin.ref), pin.ref).lower()
        if refs.is_full_commit(pin.ref):
            names += [tag for tag in tags if tags[tag] == commit and refs.is_own_tag(tag, job.source)]
    for ban in job.bans:
        if any(ban.covers(version_of(name), commit) for name in names):
            raise Refusal(f"{pin} is denied: {ban.reason}")


def _require_as_accepted(job: Job, pin: Pin, lookup: ModuleLookup) -> None:
    """A commit stands in for each tag on it, so writing it must not hide that one of those has moved."""
    source = job.source
    if source.kind == "registry":
        lookup.require_as_accepted(source, pin.version, job.tool)
        return
    names = [pin.ref]
    if refs.is_full_commit(pin.ref) and lookup.has_acceptances:
        if job.installed and not pin.comment:  # It keeps the commit that the old ref once gave.
            names.append(source.ref)
        names += [tag for tag, commit in lookup.remote(source).tags.items() if commit == pin.ref.lower()]
    for name in names:
        lookup.require_as_accepted(source._replace(query=(("ref", name),)), None, job.tool)


def _verify_pin(job: Job, lookup: ModuleLookup) -> list[Finding]:
    if job.source.kind == "git":
        findings = list(_git(job, lookup.remote(job.source)))
    else:
        findings = list(_registry(job, lookup))
    try:
        if not any(found.rule == "pin-not-found" for found in findings):
            lookup.require_as_accepted(job.source, job.call.constraint, job.tool)
    except ContentChanged as changed:
        findings.append(finding("content-changed", job.call, job.call.source, changed.cause, changed.fix))
    return findings


def _registry(job: Job, lookup: ModuleLookup) -> Iterator[Finding]:
    call, source, constraint = job.call, job.source, job.call.constraint
    try:
        listed = lookup.listed(source, job.tool)
    except NotFound:
        yield finding("pin-not-found", call, call.source, "is not in its registry", "correct the address")
        return
    chosen = lookup.chosen_version(source, constraint, job.tool)
    named = exact_version(call)
    if not chosen:
        problem = "which its registry does not offer"
    elif chosen not in listed and not lookup.serves(source, job.tool, chosen):
        problem = f"which `init` downloads as {chosen}, a name that its registry does not answer to"
    elif named and named.build and str(named) != chosen:
        problem = f'but `init` ignores what follows "+", and installs {chosen}'
    else:
        return
    fix = "name a version that can be installed" if chosen else "name a version that exists"
    if newest := versions.newest_module_version(None, lookup.versions(source, job.tool)):
        fix += f"; the newest is {newest}"
    predicate = f"asks for {quote(constraint or 'any release')}, {problem}"
    yield finding("pin-not-found", call, call.pinned_by or call.source, predicate, fix)


def _git(job: Job, remote: Remote) -> Iterator[Finding]:
    call, ref = job.call, job.source.ref

    def about(rule: str, predicate: str, fix: str) -> Finding:
        return finding(rule, call, call.source, predicate, fix)

    is_commit = refs.is_full_commit(ref)
    looks_fixed = is_commit or refs.is_short_commit(ref) or refs.is_tag(ref, job.settings.tag_patterns)
    if ref in remote.branches and ref in remote.tags:
        as_tag, as_commit = ref_syntax(call, f"refs/tags/{ref}"), ref_syntax(call, remote.tags[ref])
        fix = f"write {as_tag} with no depth=, or the tag's commit: {as_commit}"
        yield about("ambiguous-ref", f"uses {quote(ref)}, which is both a tag and a branch", fix)
    elif ref in remote.branches and looks_fixed:
        fix = "use a real tag"
        if not is_commit:
            fix += f", or the branch's commit: {ref_syntax(call, remote.branches[ref])}"
        yield about("ref-is-branch", f"uses {quote(ref)}, which looks fixed but is a branch", fix)
    elif not remote.resolve(job.source._replace(query=(("ref", re.split("[~^]", ref)[0]),))):
        yield about(
            "pin-not-found",
            f"uses {quote(ref or 'HEAD')}, which its repository does not have",
            "correct the ref",
        )
    elif is_commit and (comment := version_comment(call, job.settings.tag_patterns)):
        target = remote.tags.get(remote.tag_called(comment.text))
        if target != remote.resolve(job.source):
            truth = "there is no such tag"
            if target:
                truth = f"that tag is at {target}"
            predicate = f"says in a comment that {ref} is {quote(comment.text)}, but {truth}"
            yield about(
                "comment-mismatch",
                predicate,
                "correct the commit or the comment, or find out who moved the tag",
            )
