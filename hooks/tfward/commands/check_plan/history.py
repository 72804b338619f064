"""Tells what changed since a revision: the same trace is made there, and the two are compared."""

import posixpath
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from tfward.commands.check_plan import expressions
from tfward.commands.check_plan.code import Code, module_name
from tfward.commands.check_plan.plans import ResourceAddress, ResourceChange, calls_of
from tfward.commands.check_plan.steps import StepKey, TraceStep, ValueTrace
from tfward.commands.check_plan.trace import ValueSources, trace
from tfward.commands.check_plan.values import Selector
from tfward.commands.check_plan.variables import RootVariables
from tfward.model import Failure, ModuleCall
from tfward.repository import revisions
from tfward.repository.filenames import kind_of
from tfward.repository.root import git_root
from tfward.review.call_sites import commit_of
from tfward.system import git, storage
from tfward.terraform.data_files import is_data_file
from tfward.terraform.directories import Workspace


class Upgrade(NamedTuple):
    name: str
    old: ModuleCall | None  # None if the module was local
    new: ModuleCall


class Difference(NamedTuple):
    steps: list[TraceStep]  # the user's own that changed
    upgrades: list[Upgrade]
    unknown: list[str]  # what feeds the value and cannot be compared


class CodeHistory:
    def __init__(self, present: ValueSources, revision: str) -> None:
        self.revision = revision
        directory = present.code.directory
        root = git_root(directory)
        if root is None:
            raise Failure(f"--base needs a git repository, and {directory} is in none")
        commit = commit_of(root, revision)
        self._root = root
        wanted = _is_read_by_units if present.code.unit else _is_traced
        self._tree = revisions.read(git.run, root, commit, root, wanted)
        self._tree.root = root
        self._is_comparable = cache(self._is_in_git)
        code = Code(present.code.plan, directory, Workspace(self._tree), present.code)
        self._past = ValueSources(code, RootVariables(code, present.variables), present.upstream)

    def compare(self, change: ResourceChange, attribute: Selector | None, now: ValueTrace) -> Difference:
        before = self._trace_before(change, attribute)
        unknown = [*now.outside]
        if before.gaps and before.gaps != now.gaps:
            unknown.append(f"the old code ({before.gaps[0]})")
        changed = []
        for identity, step in now.steps.items():
            if not step.is_own:
                continue
            if not self._is_comparable(step.span.path):
                unknown.append(f"{storage.relative(step.span.path, self._root)} (not in git)")
            elif _has_changed(identity, step, before):
                changed.append(step)
        if not changed and now.steps.keys() != before.steps.keys():
            unknown.append("code that was arranged differently")
        return Difference(changed, self._upgrades(change, now), unknown)

    def _is_in_git(self, path: str) -> bool:
        """A file that is ignored, in a submodule or outside the repository has no past here."""
        if self._tree.exists(path):
            return True
        if git_root(posixpath.dirname(path)) != self._root:
            return False
        return not git.run(self._root, "check-ignore", "--", path, accept=(0, 1))

    def _trace_before(self, change: ResourceChange, attribute: Selector | None) -> ValueTrace:
        before = trace(self._past, change, change.instance, attribute)
        if change.previous is None or (before.steps and change.action == "replace"):
            return before
        before = trace(self._past, change, change.previous, attribute)
        before.steps = {
            _moved(identity, change.previous, change.instance): step
            for identity, step in before.steps.items()
        }
        return before

    def _upgrades(self, change: ResourceChange, now: ValueTrace) -> list[Upgrade]:
        upgrades = []
        for calls, new in now.packages.items():
            for old_calls in (calls, _before_move(calls, change)):
                with suppress(Failure):  # a call that is new shows as a gap in the old trace
                    old = self._past.code.module(old_calls).package
                    if old is None or old.call.pin != new.pin:
                        upgrades.append(
                            Upgrade(module_name(calls) or "the unit's module", old and old.call, new)
                        )
                    break
        return upgrades


def _is_traced(path: str) -> bool:
    name = posixpath.basename(path)
    return kind_of(name) in ("config", "terragrunt") or name.endswith((".tfvars", ".tfvars.json"))


def _is_read_by_units(path: str) -> bool:
    return _is_traced(path) or is_data_file(path)


def _has_changed(identity: StepKey, step: TraceStep, before: ValueTrace) -> bool:
    if identity in before.steps:
        return _code(step) != _code(before.steps[identity])
    # Any other step is new only because one before it changed.
    return step.parent is None and bool(before.steps) and not before.gaps


def _code(step: TraceStep) -> tuple[str, list[str]]:
    return step.kind, [expressions.code_of(part.span) for part in step.parts]


def _moved(identity: StepKey, old: ResourceAddress, new: ResourceAddress) -> StepKey:
    """What a step of the old trace is called after a `moved` block."""
    module, block = identity.module, identity.block
    if (module, block) == (old.module, old.resource):
        return identity._replace(module=new.module, block=new.resource)
    depth = len(module)
    if len(old.module) != len(new.module) or module != old.module[:depth]:
        return identity
    if depth < len(old.module) and block == module_name(calls_of(old.module)[depth : depth + 1]):
        block = module_name(calls_of(new.module)[depth : depth + 1])
    return identity._replace(module=new.module[:depth], block=block)


def _before_move(calls: tuple[str, ...], change: ResourceChange) -> tuple[str, ...]:
    if change.previous and calls == calls_of(change.instance.module)[: len(calls)]:
        return calls_of(change.previous.module)[: len(calls)]
    return calls
