"""What a trace is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tfward.commands.check_plan.code import ModuleCode, Owner
from tfward.commands.check_plan.expressions import Part
from tfward.commands.check_plan.plans import ModulePath, ResourceChange
from tfward.commands.check_plan.values import Selector
from tfward.model import ModuleCall, Span

# written, default: the span is a value. unset: it is the block that lacks one. outside: no file holds the
# value. block: it is the header of a block that exists. absent: it is where a block would be.
Kind = Literal["written", "default", "unset", "outside", "block", "absent"]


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
