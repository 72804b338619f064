"""The comment beside a commit that says which release it is: `?ref=<sha>" # v1.2.3`."""

import re
from collections.abc import Iterable

from tfward.addresses.refs import is_tag
from tfward.model import ModuleCall, Span

# What can follow a value on its line: the brace of a one-line block, then a comment.
_TAIL = re.compile(r"(?P<brace>(?:[ \t]*\})?)[ \t]*(?:(?:#|//)[ \t]*(?P<word>[\w./@+-]*\w)?|(?=\r?\n|\Z))")


def tail(value: Span) -> re.Match[str] | None:
    """None where no comment can follow the value."""
    if value.document.is_json:
        return None
    return _TAIL.match(value.document.text, value.end)


def version_comment(call: ModuleCall, tag_patterns: Iterable[str]) -> Span | None:
    assert call.source
    found = tail(call.source.span)
    if not found or not found["word"]:
        return None
    if is_tag(found["word"], tag_patterns) or re.fullmatch(r"v[0-9.]+", found["word"]):
        return Span(call.source.span.document, *found.span("word"))
    return None


def is_prose(comment: Span) -> bool:
    """Whether the version opens a sentence, as in `# v2.0.0 breaks us`."""
    return bool(re.compile(r"[ \t]+\w").match(comment.document.text, comment.end))
