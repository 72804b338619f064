"""Picks from the traces of a change what its reader needs: the likely lines, and what changed."""

from dataclasses import dataclass, field

from tfward.commands.check_plan import expressions, values, wording
from tfward.commands.check_plan.history import CodeHistory, Difference
from tfward.commands.check_plan.plans import ResourceChange
from tfward.commands.check_plan.steps import TraceStep, ValueTrace
from tfward.commands.check_plan.trace import ValueSources, trace
from tfward.commands.check_plan.values import Selector
from tfward.model import Failure, Span

_TRACED_DELETIONS = frozenset(
    f"delete_because_{reason}"
    for reason in (
        "no_resource_config",
        "wrong_repetition",
        "count_index",
        "each_key",
        "no_module",
        "enabled_false",
    )
)


@dataclass(slots=True)
class Candidate:
    """A definition that may be the cause, and the steps that lead to it from the resource."""

    route: list[TraceStep]
    blamed: TraceStep
    span: Span  # the part of the blamed step that holds the planned value, if that can be told


@dataclass(slots=True)
class Cause:
    span: Span
    candidates: list[Candidate] = field(default_factory=list)  # the likeliest first
    follows: ResourceChange | None = None
    verdicts: list[str] = field(default_factory=list)  # what --base tells
    gaps: list[str] = field(default_factory=list)


def explain(change: ResourceChange, sources: ValueSources, history: CodeHistory | None) -> Cause:
    cause = Cause(nearest_own_block(change, sources))
    upgraded = None
    for attribute in _questions(change):
        found = trace(sources, change, change.instance, attribute)
        if found.follows:
            cause.follows = cause.follows or found.follows
            continue
        cause.gaps += found.gaps
        difference = None
        if history and found.steps:
            difference = history.compare(change, attribute, found)
            cause.verdicts.append(wording.verdict(difference, history.revision, is_partial=bool(found.gaps)))
            upgraded = upgraded or _pin_to_blame(difference)
        cause.candidates += _candidates(change, attribute, found, difference)
    _tidy(cause)
    if upgraded:
        cause.span = upgraded
    elif cause.candidates and cause.candidates[0].blamed.is_own:
        cause.span = cause.candidates[0].span
    return cause


def _questions(change: ResourceChange) -> list[Selector | None]:
    """What to trace: attributes, or None for what the plan's reason points at."""
    if change.action == "replace" and change.reason == "replace_by_triggers":
        return [None]
    if change.action == "replace" and change.reason not in ("replace_because_tainted", "replace_by_request"):
        return list(dict.fromkeys(filter(None, map(values.selector_of, change.replace_paths))))
    if change.action == "destroy" and change.reason in _TRACED_DELETIONS and not change.deposed:
        return [None]
    return []


def _tidy(cause: Cause) -> None:
    if cause.follows:  # the provider's own attributes become unknown along with the one that follows
        cause.candidates = [found for found in cause.candidates if found.route[0].kind != "unset"]
    distinct: dict[tuple[Span, str], Candidate] = {}
    for candidate in sorted(cause.candidates, key=lambda found: not found.blamed.is_own):
        distinct.setdefault((candidate.span, candidate.blamed.name), candidate)
    cause.candidates = list(distinct.values())
    cause.verdicts = list(dict.fromkeys(cause.verdicts))
    cause.gaps = list(dict.fromkeys(cause.gaps))


def _pin_to_blame(difference: Difference) -> Span | None:
    if difference.steps or not difference.upgrades:
        return None
    call = difference.upgrades[0].new
    if pin := call.pinned_by or call.source:
        return pin.span
    return call.block


def _candidates(
    change: ResourceChange, attribute: Selector | None, found: ValueTrace, difference: Difference | None
) -> list[Candidate]:
    planned = set()
    if attribute is not None:
        planned = values.new_strings(change, attribute)
    if difference and difference.steps:
        return [_candidate(step, planned) for step in difference.steps]
    steps = [step for step in found.steps.values() if step.parent or step.kind != "block"]
    if difference and difference.upgrades and not difference.unknown:
        # The user's values are the same, so what is left is the package's side of each route.
        steps = [step for step in steps if not step.is_own and (step.parent is None or step.is_end)]
    holders = [step for step in steps if _holder(step, planned)]
    ends = [step for step in steps if step.is_end] or steps
    candidates = [_candidate(step, planned) for step in (*holders, *ends)]
    likely = [candidate for candidate in candidates if _is_set_by_user(candidate.blamed)]
    if likely:
        return sorted(likely, key=lambda candidate: candidate.blamed not in holders)
    return candidates


def _candidate(end: TraceStep, planned: set[str]) -> Candidate:
    route = end.route()
    blamed = next((step for step in reversed(route) if step.is_own), end)
    return Candidate(route, blamed, _holder(blamed, planned) or blamed.span)


def _holder(step: TraceStep, planned: set[str]) -> Span | None:
    """The one constant in a step that is a value which the plan brings in."""
    spans = [
        span
        for part in step.parts
        for text in planned
        for span in expressions.literals(part.span).get(text, ())
    ]
    if len(spans) == 1:
        return spans[0]
    return None


def _is_set_by_user(step: TraceStep) -> bool:
    """Leaves out the many inputs of a module that are at their defaults."""
    if step.kind == "default":
        return step.context.owner == "caller"
    return step.is_own and step.kind != "unset"


def nearest_own_block(change: ResourceChange, sources: ValueSources) -> Span:
    """The resource's block if the user wrote it, or else the user's call that leads to it."""
    span = sources.code.start
    calls: tuple[str, ...] = ()
    wanted = [("module", name) for name, _ in change.instance.module]
    try:
        for kind, name in (*wanted, ("resource", change.instance.resource)):
            code = sources.code.module(calls)
            blocks = code.find(kind, name)
            if blocks is None or code.owner == "package":
                break
            span, calls = blocks[0].header, (*calls, name)
    except Failure:
        return span  # the trace says why
    return span
