"""Works out the values that are fixed before `init`: literals, templates, and references to those."""

import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from tfward import limits
from tfward.hcl import native_syntax, strings
from tfward.hcl.scanner import skip_nested
from tfward.model import Span, Value

if TYPE_CHECKING:
    from tfward.hcl.grammar import Syntax

# Members are worked out on demand, so a dynamic one does not spoil its neighbours.
# A result is None, a bool, a str (numbers too), a list of Lazy or a dict of Lazy.
Lazy = Callable[[], object]

_plain = re.compile(r'"([ !#&-\[\]-~]*+)"').fullmatch
_NUMBER = r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?(?:[eE][+-]?[0-9]{1,2})?"
_KEYWORDS = {"null": None, "true": True, "false": False}


class Dynamic(Exception):
    """The value depends on something that the files do not fix."""


class Scope(NamedTuple):
    names: Mapping[str, Lazy]
    functions: Mapping[str, Callable[[list[str]], object]] = {}


def plain_string(value: Span) -> str | None:
    match = _plain(value.document.text, value.start, value.end)
    return match[1] if match else None


def as_native(value: Span) -> Span:
    """The native code that a JSON string holds, such as a type. Any other value stays as it is."""
    if not value.document.is_json or not value.text.startswith('"'):
        return value
    from tfward.hcl.json_syntax import Template

    inner = Template(value)
    return Span(inner, 0, len(inner.text))


def elements(value: Span) -> list[Span] | None:
    """The items of a list that is written out; None for anything else."""
    if value.document.is_json:
        from tfward.hcl.json_syntax import children

        return list(children(value)) if value.document.text[value.start] == "[" else None
    return (
        [item for _, item in native_syntax.items(value)] if native_syntax.is_collection(value, "[") else None
    )


def entries(value: Span) -> dict[str, Span] | None:
    """The members of an object that is written out with fixed keys; None for anything else."""
    if value.document.is_json:
        from tfward.hcl.json_syntax import members

        is_object = value.document.text[value.start] == "{"
        return {key: member.value for key, member in members(value)} if is_object else None
    if not native_syntax.is_collection(value, "{"):
        return None
    found = dict(native_syntax.items(value))
    return None if None in found else {key.text.strip('"'): member for key, member in found.items() if key}


def read_value(value: Span, scope: Scope | None = None) -> Value:
    """An argument that should be a string. With no scope, a JSON string is text and not a template."""
    if (text := plain_string(value)) is not None:
        return Value(value, "known", text)
    try:
        result = _evaluate(value, scope)
    except (Dynamic, RecursionError):
        return Value(value, "dynamic", indirect=True)
    indirect = any(root in value.text for root in ("local", "var", "include"))
    if isinstance(result, str):
        return Value(value, "known", result, indirect)
    return Value(value, "null" if result is None else "not-a-string", indirect=indirect)


def text_of(value: Span | None) -> str:
    """A constant string, or nothing if the argument is absent or anything else."""
    return read_value(value).text if value else ""


def read_strings(value: Span) -> list[Value] | None:
    """An argument that should be a constant list of strings; None if it is not one."""
    if (items := elements(value)) is not None:
        values = [read_value(item) for item in items]
        return values if all(item.state == "known" for item in values) else None
    try:
        result = _evaluate(value, None)
        texts = [item() for item in result] if isinstance(result, list) else [None]
    except (Dynamic, RecursionError):
        return None
    values = [Value(value, "known", text) for text in texts if isinstance(text, str)]
    return values if len(values) == len(texts) else None


def pieces(value: Span, scope: Scope) -> list[str | Span]:
    """A template with all that can be worked out filled in, and the rest left as spans."""
    filled: list[str | Span] = []
    for part in _template(value) or [value]:
        known = read_value(part, scope) if isinstance(part, Span) else None
        filled.append(known.text if known and known.state == "known" else part)
    return filled


def lazy(value: Span, scope: Scope | None) -> Lazy:
    """Evaluates once, on first use. A value that refers to itself is dynamic."""
    results: list[object] = []
    started = False

    def force() -> object:
        nonlocal started
        if not started:
            started = True
            results.append(_evaluate(value, scope))
        if not results:
            raise Dynamic
        return results[0]

    return force


def _evaluate(value: Span, scope: Scope | None) -> object:
    if (members := entries(value)) is not None:
        return {key: lazy(member, scope) for key, member in members.items()}
    if (items := elements(value)) is not None:
        return [lazy(item, scope) for item in items]
    if value.end - value.start > limits.VALUE_CHARS:
        raise Dynamic
    text = value.text.strip()
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if re.fullmatch(_NUMBER, text):
        from decimal import Decimal

        return format(Decimal(text).normalize(), "f")
    if value.document.is_json and scope is None:
        from json import loads

        return loads(text)
    if (parts := _template(value)) is not None:
        return _join(parts, scope)
    if re.fullmatch(r"[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+){1,9}", text):  # a dotted name needs no parser
        names: object = scope.names if scope else {}
        return reduce(_member, text.split("."), names)
    if scope and text.partition("(")[0] in scope.functions:  # nor does a lone call, as in most includes
        name, arguments = native_syntax.function_call(value)
        if name in scope.functions and name != text:
            return _call(scope.functions[name], [_evaluate(argument, scope) for argument in arguments])
    from tfward.hcl import grammar

    tree = grammar.parse_expression(value.text)
    if tree is None:
        raise Dynamic
    return _evaluate_node(tree, value, scope or Scope({}))


def _template(value: Span) -> list[str | Span] | None:
    document = value.document
    text = value.text
    if document.is_json:
        return strings.split_template(as_native(value), quoted=False) if text.startswith('"') else None
    if not text.startswith(('"', "<<")) or skip_nested(document, value.start) != value.end:
        return None
    if text.startswith('"'):
        return strings.split_template(Span(document, value.start + 1, value.end - 1), quoted=True)
    lines = text[text.index("\n") + 1 : text.rindex("\n") + 1]
    start = value.start + text.index("\n") + 1
    indent = len(lines) - len(lines.lstrip(" \t")) if text.startswith("<<-") else 0
    return strings.split_template(Span(document, start + indent, start + len(lines)), quoted=False)


def _join(parts: list[str | Span], scope: Scope | None) -> object:
    results = [part if isinstance(part, str) else _evaluate(part, scope) for part in parts]
    if len(results) == 1:
        return results[0]
    texts = [result for result in results if isinstance(result, str)]
    if len(texts) < len(results) or sum(map(len, texts)) > limits.VALUE_CHARS:
        raise Dynamic
    return "".join(texts)


def _evaluate_node(node: "Syntax", expression: Span, scope: Scope) -> object:
    from tfward.hcl.grammar import PREFIX, branches

    def span_of(part: "Syntax") -> Span:
        offset = expression.start - len(PREFIX)
        return Span(expression.document, offset + part.meta.start_pos, offset + part.meta.end_pos)

    def evaluate(part: "Syntax") -> object:
        return _evaluate_node(part, expression, scope)

    inner = branches(node)
    match node.data:
        case "expr_term" | "braces_index":
            return evaluate(inner[0])
        case "string" | "tuple" | "object" | "int_lit" | "float_lit" | "literal_value":
            literal = span_of(node)
            if literal.text != expression.text:
                return _evaluate(literal, scope)
        case "identifier":
            return _member(scope.names, span_of(node).text)
        case "get_attr" | "short_index":
            return str((inner[0] if inner else node).children[-1])
        case "get_attr_expr_term" | "index_expr_term":
            return _member(evaluate(inner[0]), evaluate(inner[1]))
        case "function_call" if function := scope.functions.get(span_of(inner[0]).text):
            return _call(
                function, [evaluate(argument) for listed in inner[1:] for argument in branches(listed)]
            )
    raise Dynamic


def _call(function: Callable[[list[str]], object], arguments: list[object]) -> object:
    if not all(isinstance(argument, str) for argument in arguments):
        raise Dynamic
    return function(list(map(str, arguments)))


def _member(collection: object, key: object) -> object:
    if isinstance(collection, list):
        collection = {str(index): item for index, item in enumerate(collection)}
    if isinstance(collection, Mapping) and isinstance(key, str) and key in collection:
        return collection[key]()
    raise Dynamic
