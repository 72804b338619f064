"""Splits a quoted string, a heredoc or a template file into literal text, interpolations and directives."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from tfward.hcl import nodes, strings
from tfward.hcl.scanner import NAME, skip_nested
from tfward.model import Span

Parse = Callable[[Span], nodes.Node]

_mark = re.compile(r"\$\$\{|%%\{|(?P<opener>[$%])\{|(?P<newline>\n)").search
_directive = re.compile(
    rf"\s*(?:(?P<keyword>if|else|endif|endfor)\b"
    rf"|for\s+(?:(?P<key>{NAME})\s*,\s*)?(?P<value>{NAME})\s+in\b)"
).match


class _Code(NamedTuple):
    whole: Span
    inner: Span
    is_directive: bool
    strips_before: bool
    strips_after: bool


_Line = list[nodes.Text]  # literal text, up to a line break or to code
_Token = _Line | _Code


class _Unbalanced(Exception):
    pass


def of_literal(literal: Span, parse: Parse) -> nodes.Node:
    """A quoted string or a heredoc, with its delimiters."""
    document, start, end = literal
    text = document.text
    if text[start] == '"':
        return _assemble(_tokens(Span(document, start + 1, end - 1), is_quoted=True), parse)
    content = Span(document, text.index("\n", start) + 1, text.rindex("\n", start, end) + 1)
    tokens = _tokens(content, is_quoted=False)
    if text.startswith("<<-", start):
        _remove_indentation(tokens)
    return _assemble(tokens, parse)


def of_content(content: Span, parse: Parse) -> nodes.Node:
    """A template with no delimiters: a file, or the text of a JSON string."""
    return _assemble(_tokens(content, is_quoted=False), parse)


def _tokens(content: Span, *, is_quoted: bool) -> list[_Token]:
    document, start, end = content
    text = document.text
    tokens: list[_Token] = []
    position = start
    while start < end:
        mark = _mark(text, position, end)
        if mark and not mark.lastgroup:
            position = mark.end()
            continue
        literal_end = end
        if mark:
            literal_end = mark.end() if mark["newline"] else mark.start()
        if literal_end > start:
            tokens.append(strings.decoded(Span(document, start, literal_end), is_quoted=is_quoted))
        position = literal_end
        if mark and mark["opener"]:
            position = skip_nested(document, mark.end() - 1)
            tokens.append(_code(Span(document, mark.start(), position)))
        start = position
    _apply_strip_markers(tokens)
    return tokens


def _code(whole: Span) -> _Code:
    document, start, end = whole
    strips_before = document.text[start + 2] == "~"
    strips_after = document.text[end - 2] == "~"
    inner = Span(document, start + 2 + int(strips_before), end - 1 - int(strips_after))
    return _Code(whole, inner, document.text[start] == "%", strips_before, strips_after)


def _apply_strip_markers(tokens: list[_Token]) -> None:
    for before, after in pairwise(tokens):
        if isinstance(before, list) and isinstance(after, _Code) and after.strips_before:
            _strip_end(before)
        if isinstance(after, list) and isinstance(before, _Code) and before.strips_after:
            _drop_start(after, _indentation(after))


def _text_of(line: _Line) -> str:
    return "".join(piece.value for piece in line)


def _indentation(line: _Line) -> int:
    text = _text_of(line)
    return len(text) - len(text.lstrip())


def _drop_start(line: _Line, count: int) -> None:
    while line and count >= len(line[0].value):
        count -= len(line.pop(0).value)
    if line and count:
        value, start, end = line[0]
        line[0] = nodes.Text(value[count:], start + count, end)


def _strip_end(line: _Line) -> None:
    while line and line[-1].value.isspace():
        line.pop()
    if line:
        value, start, end = line[-1]
        kept = value.rstrip()
        line[-1] = nodes.Text(kept, start, end - len(value) + len(kept))


def _remove_indentation(tokens: list[_Token]) -> None:
    lines = []
    starts_line = True
    for token in tokens:
        if isinstance(token, _Code):
            if starts_line:
                return
            continue
        text = _text_of(token)
        is_blank = text.isspace() and text.endswith("\n")
        if starts_line and not is_blank:
            lines.append(token)
        starts_line = text.endswith("\n")
    shared = min(map(_indentation, lines), default=0)
    for line in lines:
        _drop_start(line, shared)


def _assemble(tokens: list[_Token], parse: Parse) -> nodes.Node:
    try:
        template, _ = _until(iter(tokens), ("",), parse)
    except _Unbalanced:
        return nodes.Unparsed()
    is_lone = len(tokens) == 1 and isinstance(tokens[0], _Code) and not tokens[0].is_directive
    return template._replace(keeps_type=is_lone)


def _until(tokens: Iterator[_Token], closers: tuple[str, ...], parse: Parse) -> tuple[nodes.Template, str]:
    """The parts up to one of the closing keywords, and that keyword. The end of the text counts as ""."""
    parts: list[nodes.Text | nodes.Interpolation] = []
    closer = ""
    for token in tokens:
        if isinstance(token, list):
            parts += token
            continue
        if token.is_directive:
            head = _directive(token.inner.document.text, token.inner.start, token.inner.end)
            if head is None:
                raise _Unbalanced
            if head["keyword"] in ("else", "endif", "endfor"):
                closer = head["keyword"]
                break
            expression = _control(head, token.inner._replace(start=head.end()), tokens, parse)
        else:
            expression = parse(token.inner)
        parts.append(nodes.Interpolation(expression, token.whole.start, token.whole.end))
    if closer not in closers:
        raise _Unbalanced
    return nodes.Template(tuple(parts)), closer


def _control(head: re.Match[str], subject: Span, tokens: Iterator[_Token], parse: Parse) -> nodes.Node:
    if head["value"]:
        body, _ = _until(tokens, ("endfor",), parse)
        return nodes.Repetition(nodes.For(head["key"], head["value"], parse(subject), body))
    if_true, closer = _until(tokens, ("else", "endif"), parse)
    if_false = nodes.Template(())
    if closer == "else":
        if_false, _ = _until(tokens, ("endif",), parse)
    return nodes.Conditional(parse(subject), if_true, if_false, subject.text.strip())
