"""Adds and removes a call's `version` argument.

In HCL and in YAML's block style an argument has a line of its own. In JSON and in YAML's flow style,
commas separate the members of an object.
"""

import re

from tfward.addresses.version_comments import tail
from tfward.model import Span
from tfward.terraform.rewriting.changes import CannotRewrite
from tfward.text.edits import Edit

_LOOKBACK = 400  # A minified file is one line, which must not be searched once for each call.
_SOURCE_KEY = r"""(?P<quote>["']?)source["']?[ \t]*(?P<sign>[=:])\s*\Z"""
_VERSION_KEY = r"""(?P<key>["']?version["']?)[ \t]*[=:][ \t]*\Z"""


def _before(value: Span, pattern: str) -> re.Match[str] | None:
    """Matches the text that ends where the value starts."""
    return re.compile(pattern).search(value.document.text, max(0, value.start - _LOOKBACK), value.start)


def _after(value: Span, pattern: str) -> re.Match[str] | None:
    return re.compile(pattern).match(value.document.text, value.end)


def _key_on_own_line(value: Span, key: str) -> re.Match[str] | None:
    return _before(value, rf"(?m)^(?P<indent>[ \t]*){key}")


def _shares_a_line(argument: str) -> CannotRewrite:
    return CannotRewrite(f"its {argument} shares a line with other text, so put that on a line of its own")


def add_line(source: Span, version: str) -> Edit:
    document = source.document
    key, rest = _key_on_own_line(source, _SOURCE_KEY), tail(source)
    if key and rest and not rest["brace"] and not source.text.endswith("\n"):
        sign = {"=": " =", ":": ":"}[key["sign"]]
        end = document.line_around(source.end).end
        return Edit(end, end, f'{document.newline}{key["indent"]}version{sign} "{version}"')
    opening, closing = _before(source, r"\{[ \t]*source[ \t]*=[ \t]*\Z"), _after(source, r"[ \t]*\}")
    if not (opening and closing):
        raise _shares_a_line("source")
    # A one-line block cannot hold two arguments.
    line = document.line_around(source.start).text
    indent = line.removesuffix(line.lstrip())
    lines = ["{", f"  source  = {source.text}", f'  version = "{version}"', "}"]
    return Edit(opening.start(), closing.end(), (document.newline + indent).join(lines))


def add_member(source: Span, version: str) -> Edit:
    quote, gap = '"', " "
    if key := _before(source, _SOURCE_KEY):
        quote = key["quote"]
    if key := _key_on_own_line(source, _SOURCE_KEY):
        gap = source.document.newline + key["indent"]
    return Edit(source.end, source.end, f',{gap}{quote}version{quote}: "{version}"')


def remove_line(version: Span) -> Edit:
    document = version.document
    key, rest = _key_on_own_line(version, _VERSION_KEY), tail(version)
    if not key or not rest or "}" in rest["brace"]:
        raise _shares_a_line("version")
    line_end = document.line_around(version.end).end
    if comment := document.text[rest.end("brace") : line_end].lstrip():
        return Edit(key.start("key"), line_end - len(comment), "")
    return Edit(document.line_around(key.start() - 1).end, line_end, "")


def remove_member(version: Span) -> list[Edit]:
    key = _before(version, _VERSION_KEY.replace(r"[ \t]", r"\s"))
    if not key:
        raise _shares_a_line("version")
    member = Span(version.document, key.start(), version.end)
    if comma := _after(member, r"\s*,\s*"):
        return [Edit(member.start, comma.end(), "")]
    comma = _before(member, r",(?P<gap>\s*)\Z")
    if not comma:  # A YAML comment is in between. The comma before it can stay.
        return [Edit(member.start, member.end, "")]
    start = comma.start("gap")
    if "\n" in comma["gap"] and not _after(member, r"[ \t]*\r?\n"):
        start = member.start  # The brace stays on its line, since the line above may get a comment.
    return [Edit(comma.start(), comma.start("gap"), ""), Edit(start, member.end, "")]
