"""Rewrites a regular expression in Go's syntax, RE2, as one that means the same to the `regex` library.

Flags are resolved here, piece by piece, since the two differ in how far a flag reaches. Syntax that is not
listed here makes the value unknown.
"""

import re
from functools import lru_cache

import regex  # type: ignore[import-untyped]

from tfward.hcl.values import Dynamic

_ESCAPE = r"\\(?:[dDwWsSafnrtv]|x[0-9a-fA-F]{2}|[ -/:-@\[-`{-~])"
_NAMED_CLASS = r"\[:(?:alnum|alpha|ascii|blank|cntrl|x?digit|graph|lower|print|punct|space|upper|word):\]"
_CLASS_MEMBER = rf"{_NAMED_CLASS}|{_ESCAPE}|(?!\[:)[^\\\]]"
_TOKEN = re.compile(
    r"(?P<flags>\(\?(?P<on>[imsU]*)(?:-(?P<off>[imsU]+))?[:)])"
    r"|(?P<open>\(\?P?<[A-Za-z_]\w*>|\((?!\?))"
    r"|(?P<close>\))"
    r"|(?P<repeat>(?P<count>[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})(?P<lazy>\?)?)"
    r"|(?P<assertion>[|^$]|\\[AzbB])"
    rf"|(?P<set>\[(?P<negation>\^?+)(?P<members>(?>\]?)(?>(?:{_CLASS_MEMBER})*))\])"
    rf"|(?P<character>{_ESCAPE}|[^\\\[(])",
    re.ASCII,
)
_ASSERTIONS = {"^": r"\A", "$": r"\Z", r"\z": r"\Z"}
_ASSERTIONS_BY_LINE = _ASSERTIONS | {"^": r"(?<![^\n])", "$": r"(?![^\n])"}
_ASCII = "".join(map(chr, range(128)))
# Go's \s leaves the vertical tab out. Each ends in a range, so that a dash after it stays a dash.
_RANGES = {r"\s": r" \t\n\f-\r", r"\S": r"\x00-\x08\x0b\x0e-\x1f!-\U0010ffff"}


@lru_cache(maxsize=256)
def translate(pattern: str, *, is_text_ascii: bool) -> str:
    """Raises Dynamic for a pattern that the library cannot be trusted to match as Go does."""
    parts: list[str] = []
    flags: set[str] = set()
    groups: list[tuple[int, set[str]]] = []  # where each open group starts, and the flags outside it
    repeatable = ""
    position = 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        if token is None:
            raise _unsupported()
        position = token.end()
        previous, repeatable = repeatable, ""
        if token["open"]:
            groups.append((len(parts), flags))
            parts.append(token[0])
        elif token["flags"]:
            if token[0].endswith(":"):
                groups.append((len(parts), flags))
                parts.append("(?:")
            flags = flags.union(token["on"]).difference(token["off"] or "")
        elif token["close"]:
            if not groups:
                raise _unsupported()
            start, flags = groups.pop()
            repeatable = "".join(parts[start:]) + ")"
            parts[start:] = [repeatable]
        elif token["repeat"]:
            parts.append(_repeat(token, previous, flags))
        elif token["assertion"]:
            assertions = _ASSERTIONS_BY_LINE if "m" in flags else _ASSERTIONS
            parts.append(assertions.get(token[0], token[0]))
        else:
            if "i" in flags and not (is_text_ascii and pattern.isascii()):  # Go folds all of Unicode
                raise _unsupported()
            repeatable = _one_character(token, flags)
            parts.append(repeatable)
    return "".join(parts)


def _repeat(token: re.Match[str], repeated: str, flags: set[str]) -> str:
    if not repeated:
        raise _unsupported()
    # The two leave a loop at different points once a round of it matches nothing.
    if token["count"] != "?" and repeated.endswith(")") and regex.match(repeated, ""):
        raise _unsupported()
    is_lazy = bool(token["lazy"]) != ("U" in flags)
    return token["count"] + ("?" if is_lazy else "")


def _one_character(token: re.Match[str], flags: set[str]) -> str:
    if token[0] == ".":
        return "(?s:.)" if "s" in flags else "."
    if token["set"]:
        members = re.findall(rf"{_CLASS_MEMBER}|\]", token["members"])
    elif token[0].startswith("\\"):
        members = [token[0]]
    else:
        members = [re.escape(token[0])]
    listed = "".join(_RANGES.get(member, member) for member in members)
    negation = token["negation"] or ""
    if "i" not in flags:
        return f"[{negation}{listed}]"
    # The library does not fold a named class reliably, so both cases are spelled out.
    matched = "".join(regex.findall(f"[{negation}{listed}]", _ASCII, regex.ASCII))
    if negation:
        matched = "".join(character for character in _ASCII if character not in matched)
    if not matched:
        raise _unsupported()
    return f"[{negation}{re.escape(matched + matched.swapcase())}]"


def _unsupported() -> Dynamic:
    return Dynamic("it has a regular expression that the tool may read differently")
