"""Gives the value of an argument. The parser is loaded only for one that is not a plain string."""

from collections.abc import Iterable
from decimal import Decimal
from functools import partial

from tfward import limits
from tfward.hcl import literals
from tfward.hcl.branching import are_compatible, options_of
from tfward.hcl.deferred import Deferred, Kept, Outcome, Trace, note_file, with_secrecy
from tfward.hcl.structure import Attribute
from tfward.hcl.values import (
    Answers,
    Choice,
    Dynamic,
    Invalid,
    Lazy,
    Scope,
    String,
    as_list,
    as_string,
    is_text,
    written,
)
from tfward.model import Piece, Span, Value


def lazy(value: Span, scope: Scope | None, key: Span | None = None) -> Lazy:
    """Evaluates once, on first use. With no scope, a JSON string is text and not a template."""
    return Deferred(partial(evaluate, value, scope, {}), key, value, is_kept=True)


def lazy_members(attributes: Iterable[tuple[str, Attribute]], scope: Scope | None) -> dict[str, Lazy]:
    return {name: lazy(attribute.value, scope, attribute.name) for name, attribute in attributes}


def evaluate(value: Span, scope: Scope | None, kept: Kept | None = None) -> object:
    """Raises Dynamic if there is no value. Call it only from inside a Deferred, which sets the limits."""
    note_file(value.path)
    if literals.plain_string(value) is not None:
        return written(Span(value.document, value.start + 1, value.end - 1))
    if (members := literals.members(value)) is not None:
        return lazy_members(members.items(), scope)
    if (items := literals.elements(value)) is not None:
        return [lazy(item, scope) for item in items]
    if value.document.is_json:
        return _json_scalar(value, scope)
    from tfward.hcl import evaluator

    return evaluator.evaluate(value, scope or Scope({}), kept)


def _json_scalar(value: Span, scope: Scope | None) -> object:
    from tfward.hcl import json_syntax

    if not value.text.startswith('"'):
        return json_syntax.constant(value.text)
    content = json_syntax.content_of(value)
    if scope is None:
        return written(content)
    from tfward.hcl import evaluator

    return evaluator.evaluate(content, scope, is_template=True)


def read_value(value: Span, scope: Scope | None = None) -> Value:
    """An argument that should be a string. One with several branches counts as dynamic."""
    if plain := plain_value(value):
        return plain
    result, trace = Deferred(partial(evaluate, value, scope)).outcome()
    if isinstance(result, Choice):
        result = result.problem
    return _as_value(value, result, trace)


def read_branches(*arguments: tuple[Span | None, Scope]) -> list[tuple[Value | None, ...]]:
    """Each combination of values that the arguments can have together. An absent argument gives None."""
    combinations: list[tuple[tuple[Value | None, ...], Answers]] = [((), frozenset())]
    for span, scope in arguments:
        branches = _branches(span, scope)
        combinations = [
            ((*values, value), answers | needed)
            for values, answers in combinations
            for value, needed in branches
            if are_compatible(answers, needed)
        ]
    distinct: dict[object, tuple[Value | None, ...]] = {}
    for values, _ in combinations:
        distinct.setdefault(tuple(map(_identity, values)), values)
    return list(distinct.values())


def _identity(value: Value | None) -> object:
    return value and (value.state, *(piece.text for piece in value.pieces))


def _branches(span: Span | None, scope: Scope) -> list[tuple[Value | None, Answers]]:
    if span is None:
        return [(None, frozenset())]
    if plain := plain_value(span):
        return [(plain, frozenset())]
    result, trace = Deferred(partial(evaluate, span, scope)).outcome()
    if not isinstance(result, Choice):
        return [(_as_value(span, result, trace), frozenset())]
    return [
        (_as_value(span, option.value, trace)._replace(is_branch=True, indirect=True), option.answers)
        for option in options_of(result)
    ]


def plain_value(span: Span | None) -> Value | None:
    """None unless the argument is there and is a plain string."""
    if span is None or (text := literals.plain_string(span)) is None:
        return None
    piece = Piece(text, Span(span.document, span.start + 1, span.end - 1))
    return Value(span, "known", text, files=frozenset((span.path,)), pieces=(piece,))


def _as_value(span: Span, result: object, trace: Trace) -> Value:
    unknown = Value(span, "dynamic", indirect=True, files=trace.files)
    if isinstance(result, Dynamic):
        return unknown._replace(reason=result.reason, is_invalid=_always_fails(result, trace))
    if isinstance(result, String) and result.problem:
        is_invalid = _always_fails(result.problem, trace)
        return unknown._replace(reason=result.problem.reason, pieces=result.pieces, is_invalid=is_invalid)
    is_indirect = trace.uses_names or trace.uses_context or bool(trace.assumption) or len(trace.files) > 1
    found = Value(span, "known", indirect=is_indirect, files=trace.files)
    if result is None:
        return found._replace(state="null")
    if not is_text(result) and not isinstance(result, Decimal):
        return found._replace(state="not-a-string")
    try:
        string = as_string(result)
    except Dynamic as problem:
        return unknown._replace(reason=problem.reason)
    if len(string.text) > limits.VALUE_CHARS:
        return unknown._replace(reason=f"it is longer than the limit of {limits.VALUE_CHARS:,} characters")
    if trace.uses_environment:
        string = as_string(with_secrecy(Outcome(string, trace)))
    return found._replace(text=string.text, pieces=string.pieces)


def _always_fails(problem: Dynamic, trace: Trace) -> bool:
    return isinstance(problem, Invalid) and not trace.assumption


def text_of(value: Span | None) -> str:
    """A constant string, or nothing if the argument is absent or anything else."""
    if value is None:
        return ""
    return literals.plain_string(value) or read_value(value).text


def read_strings(value: Span) -> list[Value] | None:
    """An argument that should be a constant list of strings; None if it is not one."""
    if (items := literals.elements(value)) is not None:
        values = [read_value(item) for item in items]
    else:
        try:
            values = [_as_value(value, *Deferred(item).outcome()) for item in as_list(lazy(value, None)())]
        except Dynamic:
            return None
    if all(item.state == "known" for item in values):
        return values
    return None
