"""Values that are worked out once, on first use, and that remember what they drew on.

A value that never asks for the current context is shared by all contexts. That is how the locals of a
file that a thousand Terragrunt units include are worked out once, unless they depend on the unit.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple

from tfward.hcl.branching import attempt
from tfward.hcl.values import Dynamic, Lazy, Runaway, String, concatenate
from tfward.model import Piece, Span
from tfward.system import processes

_MOST_STEPS = 500_000
# A longer chain of values is resumed from its far end, so that it never fills Python's stack.
_DEEPEST = 12


class Trace:
    """What an evaluation drew on."""

    __slots__ = ("assumption", "files", "uses_context", "uses_environment", "uses_names")

    def __init__(self) -> None:
        self.files: frozenset[str] = frozenset()
        self.assumption = ""  # set if it took a default that the environment can override
        self.uses_context = False
        self.uses_environment = False
        self.uses_names = False

    def add(self, other: Trace) -> None:
        if not other.files <= self.files:
            self.files |= other.files
        self.assumption = self.assumption or other.assumption
        self.uses_context |= other.uses_context
        self.uses_environment |= other.uses_environment
        self.uses_names |= other.uses_names


class Outcome(NamedTuple):
    value: object  # a Dynamic if there is none
    trace: Trace


class Context:
    """What values are being worked out for, with the results that hold only for it."""

    def __init__(self, subject: object) -> None:
        self.subject = subject
        self.outcomes: dict[Deferred, Outcome] = {}


class _Task(NamedTuple):
    deferred: Deferred
    context: Context


class _State(threading.local):
    def __init__(self) -> None:
        self.trace = Trace()
        self.context = Context(None)
        self.unfinished: set[_Task] = set()
        self.depth = 0
        self.steps = 0
        self.round = 0


class _TooDeep(BaseException):
    def __init__(self) -> None:
        self.interrupted: list[_Task] = []  # the innermost first


_state = _State()


def note_file(path: str) -> None:
    if path not in _state.trace.files:
        _state.trace.files |= {path}


def note_name() -> None:
    _state.trace.uses_names = True


def note_assumption(reason: str) -> None:
    _state.trace.assumption = _state.trace.assumption or reason


def current_subject() -> object:
    _state.trace.uses_context = True
    return _state.context.subject


def spend(steps: int = 1) -> None:
    _state.steps += steps
    if _state.steps > _MOST_STEPS and _state.depth:
        raise Runaway(f"it takes more than the limit of {_MOST_STEPS:,} steps to work out")


def spend_all() -> None:
    """Counts work that was stopped by a clock as a whole evaluation's."""
    _state.steps = max(_state.steps, _MOST_STEPS)


@contextmanager
def within(context: Context) -> Iterator[None]:
    outer, _state.context = _state.context, context
    try:
        yield
    finally:
        _state.context = outer


def traced(work: Lazy) -> Outcome:
    """A part of the current evaluation, with what that part alone drew on."""
    outer, inner = _state.trace, Trace()
    _state.trace = inner
    try:
        return Outcome(work(), inner)
    finally:
        _state.trace = outer
        outer.add(inner)


def without_assumptions(work: Lazy) -> object:
    """A value that decides between others. It is unknown if the environment can change it."""
    value, trace = traced(work)
    if trace.assumption:
        raise Dynamic(trace.assumption)
    return value


def from_environment(text: str) -> String:
    """The value of an environment variable. It is a secret, as is all text that is computed from it."""
    _state.trace.uses_environment = True
    return String((Piece(text, is_secret=True),))


def with_secrecy(outcome: Outcome) -> object:
    """A value in which each computed piece of text says whether it may draw on the environment."""
    value, trace = outcome
    if isinstance(value, str | Decimal):
        value = concatenate([value])
    if not isinstance(value, String):
        return value
    pieces = []
    for piece in value.pieces:
        if piece.span is None and piece.is_secret is None:
            piece = piece._replace(is_secret=trace.uses_environment)
        pieces.append(piece)
    return value._replace(pieces=tuple(pieces))


def for_its_type(work: Lazy) -> object:
    """A value of which only the type counts, or a Dynamic. The environment cannot change a type."""
    assumption = _state.trace.assumption
    try:
        return attempt(work)
    finally:
        _state.trace.assumption = assumption


class Deferred:
    __slots__ = ("_round", "_shared", "_work", "code", "key")

    def __init__(
        self, work: Lazy, key: Span | None = None, code: Span | None = None, *, is_kept: bool = False
    ) -> None:
        """`is_kept` says that its owner stores it, and does not make it anew each time it is asked for."""
        self.key = key  # the name that it is set under
        self.code = code  # the expression that it evaluates
        self._work = work
        self._shared: Outcome | None = None
        self._round = -1 if is_kept else _state.round

    def __call__(self) -> object:
        value, trace = self.outcome()
        if _state.depth:
            _state.trace.add(trace)
        if isinstance(value, Dynamic):
            raise value.with_traceback(None)
        return value

    def outcome(self) -> Outcome:
        task = _Task(self, _state.context)
        if finished := self._shared or task.context.outcomes.get(self):
            return finished
        if not _state.depth:
            return _finish(task)
        if task in _state.unfinished:
            # The way into the cycle may be open in this context only.
            _state.trace.uses_context |= task.context.subject is not None
            raise Runaway("it is defined in terms of itself")
        if _state.depth >= _DEEPEST and self._outlives_a_restart:
            interruption = _TooDeep()
            interruption.interrupted.append(task)
            raise interruption
        return self._run(task)

    @property
    def _outlives_a_restart(self) -> bool:
        return self._round < _state.round

    def _run(self, task: _Task) -> Outcome:
        outer, trace = _state.trace, Trace()
        _state.trace = trace
        _state.depth += 1
        _state.unfinished.add(task)
        try:
            value = self._work()
        except Dynamic as problem:
            value = problem.with_traceback(None)
        except RecursionError:
            value = Runaway("it nests too deeply")
        except _TooDeep as interruption:
            if self._outlives_a_restart:
                interruption.interrupted.append(task)
            raise
        finally:
            _state.trace = outer
            _state.depth -= 1
            _state.unfinished.discard(task)
        outcome = Outcome(value, trace)
        if trace.uses_context:
            task.context.outcomes[self] = outcome
        else:
            self._shared = outcome
        return outcome


# The collections inside one expression, by their node. They are kept from one context to the next.
Kept = dict[object, Deferred]


def _finish(first: _Task) -> Outcome:
    """Runs a task. Whenever it gets too deep, the tasks on the way are finished first, innermost first."""
    _state.steps = 0
    pending = [first]
    try:
        while True:
            task = pending.pop()
            _state.round += 1
            try:
                with within(task.context):
                    outcome = task.deferred._run(task)
            except _TooDeep as interruption:
                pending += reversed(interruption.interrupted)
                _state.unfinished.update(interruption.interrupted)
                continue
            if not pending:
                processes.meter.charge(min(_state.steps, _MOST_STEPS), outcome.trace.files)
                return outcome
    finally:
        _state.unfinished.clear()
