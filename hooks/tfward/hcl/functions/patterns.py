"""`replace`, and the functions that take a regular expression."""

import re
import time
from typing import Any

from tfward.hcl.deferred import spend, spend_all
from tfward.hcl.functions.strings import join, split
from tfward.hcl.values import Dynamic, Function, Invalid, Runaway, as_string, as_text, concatenate, known

# The tools match in linear time. Python backtracks, so it needs a limit, which only `regex` offers.
_SECONDS = 2
_GROUP_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))")


def _matches(pattern: str, text: str) -> list[Any]:
    import regex  # type: ignore[import-untyped]

    from tfward.hcl.functions import re2_syntax

    if re.search(r"\{[0-9,]{4,}\}|\}\)*\{", pattern) or pattern.count("){") > 1:
        raise Dynamic("it has a regular expression with large repeat counts")
    found: list[Any] = []
    deadline = time.monotonic() + _SECONDS
    position = 0
    try:
        compiled = regex.compile(re2_syntax.translate(pattern, is_text_ascii=text.isascii()), regex.ASCII)
        while position <= len(text):
            match = compiled.search(text, position, timeout=max(deadline - time.monotonic(), 0))
            if match is None:
                break
            spend()
            is_empty = match.start() == match.end()
            if not (is_empty and found and match.end() == found[-1].end()):
                found.append(match)
            # After an empty match, Go moves on, where `finditer` would try for a longer one.
            position = match.end() + is_empty
    except regex.error:
        raise Dynamic("it has a regular expression that cannot be read") from None
    except TimeoutError:
        spend_all()
        raise Runaway(f"a regular expression in it takes more than {_SECONDS} seconds") from None
    return found


def _captures(match: Any, value: object) -> object:
    def group(key: int | str) -> object:
        if match[key] is None:
            return None
        return as_string(value).slice(*match.span(key))

    if 0 < len(match.re.groupindex) < match.re.groups:
        raise Invalid("a regular expression in it has both named and unnamed groups")
    if match.re.groupindex:
        return {name: known(group(name)) for name in match.re.groupindex}
    if match.re.groups:
        return [known(group(index + 1)) for index in range(match.re.groups)]
    return group(0)


def _regex(pattern: object, value: object) -> object:
    matches = _matches(as_text(pattern), as_text(value))
    if not matches:
        raise Invalid("a regular expression in it does not match")
    return _captures(matches[0], value)


def _regexall(pattern: object, value: object) -> object:
    return [known(_captures(match, value)) for match in _matches(as_text(pattern), as_text(value))]


def _expanded(replacement: str, match: Any) -> list[str]:
    groups = {str(index): match[index] for index in range(match.re.groups + 1)} | match.groupdict()
    parts = []
    position = 0
    for reference in _GROUP_REFERENCE.finditer(replacement):
        name = reference[1] or reference[2]
        parts.append(replacement[position : reference.start()])
        parts.append((groups.get(name) or "") if name else "$")
        position = reference.end()
    spend(len(parts))
    return [*parts, replacement[position:]]


def _replace(value: object, search: object, replacement: object) -> object:
    string, wanted = as_string(value), as_text(search)
    if not wanted:
        return join(replacement, ["", *split("", string), ""])
    if len(wanted) < 2 or not (wanted.startswith("/") and wanted.endswith("/")):
        return join(replacement, list(split(wanted, string)))
    template = as_text(replacement)
    parts: list[object] = []
    position = 0
    for match in _matches(wanted[1:-1], string.text):
        spend(len(string.pieces))
        parts += [string.slice(position, match.start()), *_expanded(template, match)]
        position = match.end()
    return concatenate([*parts, string.slice(position, len(string.text))])


FUNCTIONS: dict[str, Function] = {"regex": _regex, "regexall": _regexall, "replace": _replace}
