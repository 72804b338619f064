"""Decodes string literals. python-hcl2 leaves escapes undecoded."""

import re
from typing import TYPE_CHECKING

from tfward.model import Span, Unreadable

if TYPE_CHECKING:
    from tfward.hcl.nodes import Text

_ESCAPE = r"\\(?:u(?P<short>[0-9a-fA-F]{4})|U(?P<long>[0-9a-fA-F]{8})|(?P<char>.))|\$\$\{|%%\{"
_TEMPLATE_ESCAPE = r"\$\$\{|%%\{"
_SINGLE = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


def unescape(literal: Span) -> str:
    """The text that a stretch of a quoted string stands for."""

    def decode(escape: re.Match[str]) -> str:
        if not escape[0].startswith("\\"):
            return escape[0][1:]
        if escape["char"] in _SINGLE:
            return _SINGLE[escape["char"]]
        code = int(escape["short"] or escape["long"] or "-1", 16)
        if not (0 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF):
            cause = "a string has an invalid backslash escape"
            raise Unreadable(
                literal.document, literal.start + escape.start(), cause, r"write \\ for a backslash"
            )
        return chr(code)

    _require_utf8(literal)
    return re.sub(_ESCAPE, decode, literal.text)


def decoded(literal: Span, *, is_quoted: bool) -> "list[Text]":
    """A stretch of a template, cut at each escape so that the other pieces match the file exactly."""
    from tfward.hcl.nodes import Text

    document, position, end = literal
    if is_quoted:
        _require_utf8(literal)
    pieces = []
    for escape in re.compile(_ESCAPE if is_quoted else _TEMPLATE_ESCAPE).finditer(
        document.text, position, end
    ):
        pieces.append(Text(document.text[position : escape.start()], position, escape.start()))
        pieces.append(Text(unescape(Span(document, *escape.span())), *escape.span()))
        position = escape.end()
    pieces.append(Text(document.text[position:end], position, end))
    return [piece for piece in pieces if piece.value]


def _require_utf8(literal: Span) -> None:
    text = literal.text
    if not text.isascii() and any("\udc80" <= char <= "\udcff" for char in text):
        raise Unreadable(literal.document, literal.start, "a string is not UTF-8", "save the file as UTF-8")
