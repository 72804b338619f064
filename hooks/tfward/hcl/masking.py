"""Rewrites an expression into a form that python-hcl2 accepts, with every offset unchanged.

python-hcl2 rejects comments and line breaks in many places where HCL allows them, as well as accented
names and `${~`, and it does not look inside heredocs. So those are masked, and templates are split apart.
"""

import re

from tfward.hcl.scanner import skip_gap, skip_nested
from tfward.model import Span

_token = re.compile(r'(?P<comment>#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/|!!)|"|<<|[\w-]++|[^ \t\r]').search
_for = re.compile(r"for\b(?!\s*[=:-])").match
_non_ascii = re.compile(r"[^\x00-\x7f]").sub


def masked(expression: Span) -> str:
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
