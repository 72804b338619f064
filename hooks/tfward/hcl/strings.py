"""Decodes string literals and splits templates. python-hcl2 leaves escapes undecoded."""

import re
from typing import TYPE_CHECKING

from tfward.hcl.scanner import skip_nested
from tfward.model import Span, Unreadable

if TYPE_CHECKING:
    from tfward.hcl.nodes import Text

_ESCAPE = r"\\(?:u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))|\$\$\{|%%\{"
_TEMPLATE_ESCAPE = r"\$\$\{|%%\{"
_TEMPLATE_MARK = r"\$\$\{|%%\{|([$%])\{"
_SINGLE = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


def unescape(literal: Span) -> str:
    """The text that a stretch of a quoted string stands for."""

    def decode(escape: re.Match[str]) -> str:
        if not escape[0].startswith("\\"):
            return escape[0][1:]
        if escape[3] in _SINGLE:
            return _SINGLE[escape[3]]
        code = int(escape[1] or escape[2] or "-1", 16)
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


def split_template(content: Span, *, quoted: bool) -> list[str | Span]:
    """Literal text and the insides of `${ }`, in order. A `%{ }` directive keeps its delimiters."""
    document = content.document
    text = document.text
    parts: list[str | Span] = []
    start = position = content.start
    trim_left = False
    while True:
        mark = re.compile(_TEMPLATE_MARK).search(text, position, content.end)
        if mark and not mark[1]:
            position = mark.end()
            continue
        stretch = Span(document, start, mark.start() if mark else content.end)
        literal = unescape(stretch) if quoted else stretch.text.replace("$${", "${").replace("%%{", "%{")
        literal = literal.lstrip() if trim_left else literal
        if not mark:
            return [part for part in (*parts, literal) if part != ""]
        start = position = skip_nested(document, mark.end() - 1)
        trim_right, trim_left = text[mark.end()] == "~", text[position - 2] == "~"
        parts.append(literal.rstrip() if trim_right else literal)
        if mark[1] == "$":
            parts.append(Span(document, mark.end() + trim_right, position - 1 - trim_left))
        else:
            parts.append(Span(document, mark.start(), position))
