"""Calls functions, including the few that decide for themselves how to evaluate their arguments."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Protocol

from tfward.hcl import nodes
from tfward.hcl.branching import across, attempt, one_of, settle
from tfward.hcl.values import (
    Choice,
    Dynamic,
    Function,
    Invalid,
    Option,
    Scope,
    String,
    as_list,
    as_map,
    as_text,
    require_known,
)

# These can give at least part of a result when an argument is unknown.
_TAKE_UNKNOWN_ARGUMENTS = ("format", "coalesce")


class Evaluating(Protocol):
    """What a function call needs of the evaluator."""

    @property
    def scope(self) -> Scope: ...

    @property
    def is_guarded(self) -> bool: ...

    def guarded(self) -> Evaluating: ...

    def value(self, node: nodes.Node) -> object: ...

    def attempt(self, node: nodes.Node) -> object: ...

    def key(self, collection: object, key: nodes.Node) -> object: ...


def call(evaluator: Evaluating, node: nodes.Call) -> object:
    name = node.name.removeprefix("core::")
    if not node.expands_last:
        if name == "try" and node.arguments:
            return _try(evaluator.guarded(), node.arguments)
        if name == "can" and len(node.arguments) == 1:
            return across([evaluator.guarded().attempt(node.arguments[0])], _can)
        if name == "lookup" and len(node.arguments) in (2, 3):
            return _lookup(evaluator, *node.arguments)
    function = evaluator.scope.function(name)
    if function is None:
        raise Dynamic(f"it calls {name}(), which is not worked out in this kind of file")
    arguments = [evaluator.attempt(argument) for argument in node.arguments]
    if node.expands_last:
        arguments += [attempt(item) for item in as_list(arguments.pop())]
    if len(arguments) not in _argument_counts(function):
        raise Invalid(f"it gives {name}() the wrong number of arguments")
    return across(arguments, partial(_apply, name, function))


def _apply(name: str, function: Function, arguments: list[object]) -> object:
    for argument in arguments:
        if isinstance(argument, Invalid):
            raise argument
    if name not in _TAKE_UNKNOWN_ARGUMENTS:
        arguments = [settle(argument) for argument in arguments]
    return function(*arguments)


def _argument_counts(function: Function) -> range:
    if inspect.ismethod(function):
        counts = _parameter_counts(function.__func__)
        return range(counts.start - 1, counts.stop - 1)
    return _parameter_counts(function)


@lru_cache(maxsize=256)
def _parameter_counts(function: Function) -> range:
    least = most = 0
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            return range(least, 1 << 30)
        most += 1
        if parameter.default is parameter.empty:
            least += 1
    return range(least, most + 1)


def error_in(value: object) -> Invalid | None:
    """The error that the tool would have met on the way to a value."""
    if isinstance(value, String):
        value = value.problem
    return value if isinstance(value, Invalid) else None


def _try(evaluator: Evaluating, arguments: Sequence[nodes.Node]) -> object:
    first, *others = arguments
    if not others:
        return evaluator.value(first)

    def recover(values: list[object]) -> object:
        (value,) = values
        if error_in(value):
            return _try(evaluator, others)
        if isinstance(value, Dynamic):
            fallback = attempt(partial(_try, evaluator, others))
            return one_of([Option(value), Option(fallback)], value)
        return value

    return across([evaluator.attempt(first)], recover)


def _can(values: list[object]) -> bool:
    (value,) = values
    if error_in(value):
        return False
    require_known(value)
    return True


def _lookup(evaluator: Evaluating, table: nodes.Node, key: nodes.Node, *default: nodes.Node) -> object:
    def take(arguments: list[object]) -> object:
        members, name = as_map(arguments[0]), as_text(arguments[1])
        fallback = [evaluator.attempt(node) for node in default if evaluator.is_guarded]
        if fallback and (error := error_in(fallback[0])):
            raise error
        if name in members:
            return members[name]()
        if not default:
            raise Invalid("it looks up a key that is not set")
        return evaluator.value(default[0])

    members = evaluator.value(table)
    chosen = evaluator.key(members, key)
    found = across([members, chosen], take)
    if default and isinstance(chosen, Choice) and chosen.is_guess:
        return one_of([Option(found), Option(evaluator.attempt(default[0]))], chosen.problem)
    return found
