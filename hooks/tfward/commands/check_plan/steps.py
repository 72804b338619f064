"""What a trace is made of, and its bookkeeping: the steps, and those still to follow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from tfward import hcl
from tfward.commands.check_plan import expressions
from tfward.commands.check_plan.code import Blocks, Code, ModuleCode, Owner
from tfward.commands.check_plan.expressions import Part
from tfward.commands.check_plan.plans import ModulePath, ResourceChange, calls_of
from tfward.commands.check_plan.values import Selector
from tfward.model import Failure, ModuleCall, Span, Unreadable
from tfward.system import storage
from tfward.terraform.modules import argument

# written, default: the span is a value. unset: it is the block that lacks one. outside: no file holds the
# value. block: it is the header of a block that exists. absent: it is where a block would be.
Kind = Literal["written", "default", "unset", "outside", "block", "absent"]
_MOST_STEPS = 5000
_LONGEST_SELECTOR = 32  # a local that selects from itself would lengthen it for ever


class Loop(NamedTuple):
    """What `each`, or the iterator of a dynamic block, goes over."""

    name: str
    collection: Span
    outer: Mapping[str, Loop]


class InstanceContext(NamedTuple):
    """What the names in an expression mean."""

    code: ModuleCode
    module: ModulePath
    owner: Owner
    block: str = ""  # the resource or call that the expression is in
    key: str | None = None  # of that block's instance
    loops: Mapping[str, Loop] = {}
    is_terragrunt: bool = False


class StepKey(NamedTuple):
    """What stays the same for a step in another revision."""

    module: ModulePath
    block: str
    name: str
    selector: Selector


@dataclass(slots=True, eq=False)
class TraceStep:
    """One definition on the way from an attribute back to where its value is written."""

    name: str
    kind: Kind
    span: Span
    context: InstanceContext
    parent: TraceStep | None
    parts: list[Part]  # the code in the span that matters
    is_end: bool = True

    @property
    def is_own(self) -> bool:
        return self.context.owner != "package"

    def route(self) -> list[TraceStep]:
        steps = []
        step: TraceStep | None = self
        while step:
            steps.append(step)
            step = step.parent
        return steps[::-1]


@dataclass(slots=True)
class ValueTrace:
    steps: dict[StepKey, TraceStep] = field(default_factory=dict)
    follows: ResourceChange | None = None  # the replacement that this one follows from
    gaps: list[str] = field(default_factory=list)  # why a part could not be traced
    outside: list[str] = field(default_factory=list)  # inputs that no file holds
    packages: dict[tuple[str, ...], ModuleCall] = field(default_factory=dict)  # by the calls that lead there


@lru_cache(maxsize=1024)
def _top_level(code: ModuleCode, module: ModulePath) -> InstanceContext:
    return InstanceContext(code, module, code.owner)


def _loops(blocks: Blocks) -> Mapping[str, Loop]:
    if collection := argument(blocks, "for_each"):
        return {"each": Loop("for_each", collection, {})}
    return {}


class Walk:
    """It goes breadth first, so each step is reached by its shortest route."""

    def __init__(self, code: Code) -> None:
        self.trace = ValueTrace()
        self._code = code
        self._pending: deque[TraceStep] = deque()

    def __enter__(self) -> None:
        """As a context manager, it notes why a part cannot be traced, and carries on after the block."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Unreadable):
            self.trace.gaps.append(f"{self._place(error.span)} cannot be read: {error.cause}")
        elif isinstance(error, Failure):
            self.trace.gaps.append(str(error))
        elif isinstance(error, RecursionError):
            self.trace.gaps.append("the code nests too deeply")
        return isinstance(error, Failure | RecursionError)

    def context(self, module: ModulePath) -> InstanceContext:
        code = self._code.module(calls_of(module))
        if code.package:
            self.trace.packages[code.package.calls] = code.package.call
        return _top_level(code, module)

    def inside(self, module: ModulePath, name: str, blocks: Blocks, key: str | None) -> InstanceContext:
        """The context within one instance of a resource or call."""
        outer = self.context(module)
        return InstanceContext(outer.code, module, outer.owner, name, key, _loops(blocks))

    def add(
        self,
        parent: TraceStep | None,
        context: InstanceContext,
        name: str,
        kind: Kind,
        span: Span,
        selector: Selector = (),
    ) -> TraceStep:
        selector = selector[:_LONGEST_SELECTOR]
        identity = StepKey(context.module, context.block, name, selector)
        if parent:
            parent.is_end = False
        if identity not in self.trace.steps:
            step = self.trace.steps[identity] = TraceStep(name, kind, span, context, parent, [])
            if kind in ("written", "default"):
                step.span, step.parts = expressions.select(span, selector)
                self._pending.append(step)
        return self.trace.steps[identity]

    def finish(self, follow: Callable[[TraceStep, Selector], None]) -> ValueTrace:
        """Calls `follow` with each reference of each step, until it adds no more steps."""
        while self._pending and len(self.trace.steps) < _MOST_STEPS:
            step = self._pending.popleft()
            for reference in self._references(step):
                with self:
                    follow(step, reference)
        if self._pending:
            self.trace.gaps.append(f"more than {_MOST_STEPS:,} definitions feed it")
        return self.trace

    def _references(self, step: TraceStep) -> list[Selector]:
        found = []
        for part in step.parts:
            if hcl.plain_string(part.span) is not None:
                continue
            self.trace.outside += expressions.outside_functions(part.span)
            with self:
                try:
                    found += expressions.names_used(part, step.context.key)
                except expressions.UnparsedCode:
                    self.trace.gaps.append(f"the expression at {self._place(part.span)} cannot be parsed")
        return found

    def _place(self, span: Span) -> str:
        return storage.path_and_line(span, self._code.directory)
