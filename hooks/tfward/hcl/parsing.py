"""Parses an expression with python-hcl2, and turns its syntax tree into the nodes that tfward walks.

python-hcl2 rejects comments and line breaks in many places where HCL allows them, as well as accented
names and `${~`, and it does not look inside heredocs. So those are masked, and templates are split apart.
"""

import re
from decimal import Decimal
from functools import lru_cache

from tfward.hcl import nodes, templates
from tfward.hcl.grammar import PREFIX, Syntax, branches, parse_expression
from tfward.hcl.scanner import skip_gap, skip_nested
from tfward.model import Document, Span, Unreadable

_LONGEST = 256 * 1024
_KEYWORDS = {"null": None, "true": True, "false": False}
_POSTFIX = ("get_attr_expr_term", "index_expr_term", "attr_splat_expr_term", "full_splat_expr_term")
_token = re.compile(r'(?P<comment>#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/|!!)|"|<<|[\w-]++|[^ \t\r]').search
_for = re.compile(r"for\b(?!\s*[=:-])").match
_non_ascii = re.compile(r"[^\x00-\x7f]").sub


def parse(code: Span, *, is_template: bool = False) -> nodes.Node:
    """The tree of an expression, or of a template without delimiters. Offsets count from `code.start`."""
    if code.end - code.start > _LONGEST:
        return nodes.Unparsed(f"it is longer than the limit of {_LONGEST:,} characters")
    try:
        return _parse_text(code.text, is_template)
    except Unreadable as error:
        raise Unreadable(code.document, code.start + error.span.start, error.cause, error.fix) from None


@lru_cache(maxsize=4096)
def _parse_text(text: str, is_template: bool) -> nodes.Node:
    whole = Span(Document("", text + "\n"), 0, len(text))
    try:
        if is_template:
            return templates.of_content(whole, _parse)
        return _parse(whole)
    except RecursionError:
        return nodes.Unparsed("it nests too deeply")


def _parse(code: Span) -> nodes.Node:
    tree = parse_expression(_masked(code))
    if tree is None:
        return nodes.Unparsed()
    return _Converter(code).node(tree)


def _has_token(tree: Syntax, token: str) -> bool:
    return any(isinstance(child, str) and child == token for child in tree.children)


class _Converter:
    def __init__(self, code: Span) -> None:
        self._document = code.document
        self._offset = code.start - len(PREFIX)

    def _span(self, tree: Syntax) -> Span:
        return Span(self._document, self._offset + tree.meta.start_pos, self._offset + tree.meta.end_pos)

    def _all(self, trees: list[Syntax]) -> tuple[nodes.Node, ...]:
        return tuple(self.node(tree) for tree in trees)

    def node(self, tree: Syntax) -> nodes.Node:
        while tree.data == "expr_term":
            tree = branches(tree)[0]
        inner = branches(tree)
        match tree.data:
            case "tuple":
                return nodes.Sequence(self._all(inner))
            case "object":
                return nodes.Object(tuple(self._member(member) for member in inner))
            case "function_call":
                return self._call(inner)
            case "conditional":
                condition, if_true, if_false = self._all(inner)
                return nodes.Conditional(condition, if_true, if_false, self._span(inner[0]).text)
            case "unary_op":
                return nodes.Operation(str(tree.children[0]), self._all(inner))
            case "binary_op":
                operator, right = branches(inner[1])
                return nodes.Operation(str(operator.children[0]), self._all([inner[0], right]))
            case "for_tuple_expr" | "for_object_expr":
                return self._loop(tree)
        if tree.data in _POSTFIX:
            return self._traversal(tree)
        return self._leaf(tree)

    def _leaf(self, tree: Syntax) -> nodes.Node:
        span = self._span(tree)
        match tree.data:
            case "string":
                return templates.of_literal(span, _parse)
            case "int_lit" | "float_lit":
                return self._number(span.text)
            case "literal_value":
                return nodes.Constant(_KEYWORDS[span.text])
            case "identifier":
                return nodes.Name(span.text, span.start, span.end)
        return nodes.Unparsed()

    def _number(self, text: str) -> nodes.Node:
        try:
            return nodes.Constant(Decimal(text))
        except ArithmeticError:
            return nodes.Unparsed()

    def _word(self, tree: Syntax) -> nodes.Text:
        span = self._span(tree)
        return nodes.Text(span.text, span.start, span.end)

    def _member(self, member: Syntax) -> nodes.Member:
        key, value = branches(member)
        if self._span(key).text.replace("-", "_").isidentifier():
            name: nodes.Node = self._word(key)
        else:
            name = self.node(branches(key)[0])
        span = self._span(value)
        return nodes.Member(name, self.node(value), span.start, span.end)

    def _call(self, inner: list[Syntax]) -> nodes.Call:
        name = "::".join(self._span(part).text for part in inner if part.data == "identifier")
        if inner[-1].data != "arguments":
            return nodes.Call(name, (), expands_last=False)
        return nodes.Call(name, self._all(branches(inner[-1])), _has_token(inner[-1], "..."))

    def _traversal(self, tree: Syntax) -> nodes.Traversal:
        suffixes = []
        while tree.data in _POSTFIX:
            term, suffix = branches(tree)
            suffixes.append(suffix)
            tree = term if _has_token(term, "(") else branches(term)[0]
        steps = [step for suffix in reversed(suffixes) for step in self._steps(suffix)]
        return nodes.Traversal(self.node(tree), tuple(steps))

    def _steps(self, suffix: Syntax) -> list[nodes.Step]:
        span = self._span(suffix)
        inner = branches(suffix)
        match suffix.data:
            case "get_attr":
                return [nodes.Step(self._word(inner[0]), True, span.end)]
            case "short_index":
                return [nodes.Step(self._number(str(suffix.children[-1])), True, span.end)]
            case "braces_index":
                return [nodes.Step(self.node(inner[0]), False, span.end)]
        marker = str(suffix.children[0])
        splat = nodes.Step(None, marker == ".*", span.start + len(marker))
        return [splat, *(step for part in inner for step in self._steps(part))]

    def _loop(self, tree: Syntax) -> nodes.For:
        intro, *results = branches(tree)
        *variables, collection = branches(intro)
        names = [self._span(variable).text for variable in variables]
        condition = None
        if results[-1].data == "for_cond":
            condition = self.node(branches(results.pop())[0])
        loop = nodes.For(None, names[-1], self.node(collection), self.node(results[-1]), None, condition)
        if len(names) == 2:
            loop = loop._replace(key_name=names[0])
        if len(results) == 2:
            loop = loop._replace(result_key=self.node(results[0]), groups=_has_token(tree, "..."))
        return loop


def _masked(expression: Span) -> str:
    """The expression on one line, without comments, and with each template as a plain string."""
    document, position, end = expression
    text = document.text
    pieces = []
    in_object = [False]  # for each open bracket
    previous = ""
    while found := _token(text, position, end):
        pieces.append(" " * (found.start() - position))
        token = found[0]
        position = found.end()
        if token == "\n" and in_object[-1] and previous not in ("{", ","):
            token = ","
        elif token == "\n" or found["comment"]:
            pieces.append(" " * len(token))
            continue
        elif token in ('"', "<<"):
            position = skip_nested(document, found.start())
            token = '"' + "_" * (position - found.start() - 2) + '"'
        elif token in ("{", "[", "("):
            in_object.append(token == "{" and not _for(text, skip_gap(text, position)))
        elif token in ("}", "]", ")") and len(in_object) > 1:
            in_object.pop()
        pieces.append(_non_ascii("_", token))
        previous = token
    return "".join(pieces)
