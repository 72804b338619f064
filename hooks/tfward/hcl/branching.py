"""Carries every branch of an unknown condition through the rest of an expression."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tfward.hcl.values import Choice, Dynamic, Lazy, Option, Runaway, concatenate

MOST_BRANCHES = 32
_Answers = frozenset[tuple[object, object]]


def attempt(work: Lazy) -> object:
    """A value, or the Dynamic that says why there is none."""
    try:
        return work()
    except Runaway:
        raise
    except Dynamic as problem:
        return problem


def settle(value: object) -> object:
    """Undoes `attempt`."""
    if isinstance(value, Dynamic):
        raise value
    return value


def options_of(value: object) -> tuple[Option, ...]:
    if isinstance(value, Choice):
        return value.options
    return (Option(value),)


def are_compatible(first: _Answers, second: _Answers) -> bool:
    """Whether no condition has to come out in two ways."""
    both = first | second
    return len(dict(both)) == len(both)


def one_of(options: Iterable[Option], problem: Dynamic) -> object:
    flat = [
        Option(inner.value, outer.answers | inner.answers)
        for outer in options
        for inner in options_of(outer.value)
        if are_compatible(outer.answers, inner.answers)
    ]
    if not flat or len(flat) > MOST_BRANCHES:
        raise _too_many(problem)
    first = flat[0].value
    if all(type(option.value) is type(first) and option.value == first for option in flat):
        return settle(first)
    return Choice(tuple(flat), problem)


def across(values: Sequence[object], work: Callable[[list[object]], object]) -> object:
    """Applies `work` to each combination of branches that can occur together."""
    choices = {index: value for index, value in enumerate(values) if isinstance(value, Choice)}
    if not choices:
        return work(list(values))
    problem = next(iter(choices.values())).problem
    combinations: list[tuple[list[object], _Answers]] = [(list(values), frozenset())]
    for index, choice in choices.items():
        combinations = [
            ([*chosen[:index], option.value, *chosen[index + 1 :]], answers | option.answers)
            for chosen, answers in combinations
            for option in choice.options
            if are_compatible(answers, option.answers)
        ]
        if len(combinations) > MOST_BRANCHES:
            raise _too_many(problem)
    results = [Option(attempt(partial(work, chosen)), answers) for chosen, answers in combinations]
    return one_of(results, problem)


def join_parts(parts: list[object]) -> object:
    """The text of a template, for each branch. With too many branches, the parts that vary are gaps."""
    try:
        return across(parts, concatenate)
    except Runaway:
        raise
    except Dynamic:
        return concatenate(parts)


def _too_many(problem: Dynamic) -> Dynamic:
    return Dynamic(f"{problem.reason}, and has more than {MOST_BRANCHES} branches")
