"""Finds where a bracket, string, heredoc or value ends, without understanding what is inside.

Repeated groups are bounded and atomic. That keeps the regex engine's memory flat on huge files, and
avoids possessive groups, which Python before 3.11.5 gets wrong.
"""

import re
from collections.abc import Iterator

from tfward import limits
from tfward.model import Document, Span, Unreadable

# ASCII letters, digits, "_", "-" and everything beyond ASCII. As a negation it compiles far faster.
NAME = r"[^\x00-,./:-@\[-^`{-\x7f]++"
SPACE = r"[ \t]*+(?>(?:/\*(?s:.*?)\*/[ \t]*+){0,99})"
GAP = r"(?>(?:[ \t\n]++|\r\n|#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/){0,99})"
_TEXT = r'[^"\\\n$%]++|\\.|\$\$\{|%%\{|\$(?!\$?\{)|%(?!%?\{)'
SIMPLE_STRING = r'"[^"\\\n$%]*+(?>(?:\$\{[^"{}#/<]*+\}[^"\\\n$%]*+){0,99})"'
_INERT = rf'[^"#/<{{}}\[\]()]++|{SIMPLE_STRING}|#[^\n]*+|//[^\n]*+|/(?![/*])|<(?!<)'
_RUN = rf"(?>(?:{_INERT}){{0,999}})"

_skip_inert = re.compile(rf"(?:{_INERT}|\{{{_RUN}\}}|\[{_RUN}\]|\({_RUN}\)){{0,999}}").match
_skip_text = re.compile(rf"(?:{_TEXT}){{0,999}}").match
_skip_gap = re.compile(GAP).match
_value_token = re.compile(
    r"""[ \t]*+(?:("[^"\\\n$%]*+"|[=!<>]=|[^ \t\r\n"#/<>!=,{}\[\]()]++|/(?![/*])|<(?!<)|[>!]))?"""
).match
# These are compiled on first use, since most runs never need them.
_HEREDOC_START = rf"<<-?({NAME})\r?(?=\n)"
_HEREDOC_EVENT = r"\$\$\{|%%\{|([$%]\{)|\n[^\S\n\x1c-\x1f]*+(" + NAME + r")"
_INTERPOLATION = r"\$\$\{|%%\{|([$%]\{)"
_LINE_END = r"[^\S\n\x1c-\x1f]*+(?:\n|\Z)"
_COMMENT_OR_TEXT = r'(#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/)|"|<<'
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_OPENERS = ("{", "[", "(", '"', "<<")


def _end(match: re.Match[str] | None) -> int:
    assert match, "these patterns also match nothing"
    return match.end()


def unexpected(document: Document, position: int, expected: str) -> Unreadable:
    """Names the likely cause of a syntax error. It never quotes a word, which could be a secret."""
    rest = document.text[position : position + 7]
    if rest in ("<<<<<<<", "=======", ">>>>>>>", "|||||||"):
        return Unreadable(document, position, "it has a merge conflict marker", "finish the merge")
    if rest.startswith("\r") and not rest.startswith("\r\n"):
        return Unreadable(
            document, position, "a line ends in a lone CR", "save it with LF or CRLF line endings"
        )
    if rest.startswith("/*"):
        return Unreadable(document, position, "a /* comment is never closed")
    if rest[:1] > "\x7f":
        return Unreadable(document, position, f"expected {expected}, not the character U+{ord(rest[0]):04X}")
    return Unreadable(document, position, f"expected {expected}")


def skip_gap(text: str, position: int) -> int:
    """Passes over spaces, line breaks and comments."""
    while (after := _end(_skip_gap(text, position))) > position:
        position = after
    return position


def skip_nested(document: Document, start: int, depth: int = 0) -> int:
    """The end of the bracket, string or heredoc that opens at `start`."""
    # The innermost brackets are matched by a pattern, not by a call, and count as one more level.
    if depth >= limits.NESTING - 1:
        raise Unreadable(document, start, f"it nests deeper than the limit of {limits.NESTING} levels")
    text = document.text
    opener = text[start]
    if opener == '"':
        return _skip_string(document, start, depth)
    if opener == "<":
        return _skip_heredoc(document, start, depth)
    closer = _CLOSERS[opener]
    position = start + 1
    while True:
        position = _skip_inert(text, position).end()  # type: ignore[union-attr]
        char = text[position : position + 1]
        if char == closer:
            return position + 1
        if text.startswith(_OPENERS, position):
            position = skip_nested(document, position, depth + 1)
        elif text.startswith("/*", position):
            position = _skip_block_comment(document, position)
        elif not char:
            raise Unreadable(document, start, f'this "{opener}" is never closed')
        elif char in "}])":
            line = document.position(position)[0]
            raise Unreadable(
                document, start, f'this "{opener}" is never closed: line {line} has "{char}" instead'
            )


def _skip_block_comment(document: Document, start: int) -> int:
    end = document.text.find("*/", start + 2)
    if end < 0:
        raise unexpected(document, start, "*/")
    return end + 2


def _skip_string(document: Document, start: int, depth: int) -> int:
    text = document.text
    position = start + 1
    while True:
        after = _end(_skip_text(text, position))
        if text.startswith('"', after):
            return after + 1
        if text.startswith(("${", "%{"), after):
            after = skip_nested(document, after + 1, depth + 1)
        elif after == position:
            raise Unreadable(document, start, "this string is not closed on its line")
        position = after


def _skip_heredoc(document: Document, start: int, depth: int) -> int:
    text = document.text
    opening = re.compile(_HEREDOC_START).match(text, start)
    if not opening:
        raise unexpected(document, start, 'a marker and a line break after "<<"')
    position = opening.end()
    next_event = re.compile(_HEREDOC_EVENT).search
    while event := next_event(text, position):
        position = event.end()
        if event[1]:
            position = skip_nested(document, position - 1, depth + 1)
        elif event[2] == opening[1] and re.compile(_LINE_END).match(text, position):
            return position
    raise Unreadable(document, start, "this heredoc is never closed")


def skip_value(document: Document, start: int, *, multiline: bool = False) -> int:
    """The end of the expression at `start`, short of any space or comment after it."""
    text = document.text
    position = end = start
    while True:
        token = _value_token(text, position)
        position = _end(token)
        if token and token[1]:
            end = position
        elif text.startswith(_OPENERS, position):
            end = position = skip_nested(document, position, 1)
        elif text.startswith("/*", position):
            position = _skip_block_comment(document, position)
        elif multiline and (after := skip_gap(text, position)) > position:
            position = after
        elif end == start:
            raise unexpected(document, position, "a value")
        else:
            return end


def block_end(header: Span) -> int:
    return skip_nested(header.document, skip_gap(header.document.text, header.end))


def comments(document: Document) -> Iterator[Span]:
    """The comments of a file in the native syntax. Text in a string or heredoc is not one."""
    text = document.text
    position = 0
    while found := re.compile(_COMMENT_OR_TEXT).search(text, position):
        if found[1]:
            position = found.end()
            comment = found[1].removesuffix("\r")
            yield Span(document, found.start(), found.start() + len(comment))
        else:
            position = skip_nested(document, found.start())


def texts_and_interpolations(code: Span) -> Iterator[tuple[Span, bool]]:
    """Each comment, string, heredoc and interpolation, before those inside it. The flag is set for text."""
    document, position, end = code
    while found := re.compile(_COMMENT_OR_TEXT).search(document.text, position, end):
        if found[1]:
            position = found.end()
            yield Span(document, found.start(), position), True
            continue
        position = skip_nested(document, found.start())
        yield Span(document, found.start(), position), True
        inside = found.start()
        while opening := re.compile(_INTERPOLATION).search(document.text, inside, position):
            inside = opening.end()
            if opening[1]:
                inside = skip_nested(document, opening.end() - 1)
                interpolation = Span(document, opening.end(), inside)
                yield interpolation, False
                yield from texts_and_interpolations(interpolation)


def normalized(span: Span) -> str:
    """Code without what formatting changes: comments, spacing, commas and line endings."""
    document, position, end = span
    parts = []
    while True:
        found = re.compile(_COMMENT_OR_TEXT).search(document.text, position, end)
        code = document.text[position : found.start() if found else end]
        parts += re.findall(r"[\w.-]+|[^\s,]", code)
        if not found:
            return " ".join(parts)
        is_comment = bool(found[1])
        if is_comment:
            position = found.end()
        else:
            position = _end_of_text(document, found.start())
            parts.append(document.text[found.start() : position].replace("\r\n", "\n"))


def _end_of_text(document: Document, start: int) -> int:
    if document.is_json:
        from json import JSONDecoder

        return JSONDecoder().raw_decode(document.text, start)[1]
    return skip_nested(document, start)
