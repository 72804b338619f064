"""The comment beside a commit that says which release it is: `?ref=<sha>" # v1.2.3`."""

import re
from collections.abc import Iterable

from tfward.addresses.refs import is_tag
from tfward.model import ModuleCall, Span

_HCL_SUFFIXES = (".tf", ".tofu", ".tfvars", ".hcl")
# What can follow a value on its line: the brace of a one-line block, or YAML's comma, then a comment.
_TAIL = re.compile(
    r"(?P<brace>(?:[ \t]*[,}]){0,9})[ \t]*(?:(?:#|//)[ \t]*(?P<word>[\w./@+-]*\w)?|(?=\r?\n|\Z))"
)


def tail(value: Span) -> re.Match[str] | None:
    """None where no comment can follow the value."""
    if value.document.is_json:
        return None
    return _TAIL.match(value.document.text, value.end)


def names_a_tag(word: str, tag_patterns: Iterable[str]) -> bool:
    """Whether a comment that starts with this word is read as a version comment."""
    return is_tag(word, tag_patterns) or bool(re.fullmatch(r"v[0-9.]+", word))


def ref_holder(call: ModuleCall) -> Span | None:
    """The HCL string that the ref ends in, such as a local's value."""
    assert call.source
    ref = re.search(r"[?&]ref=[^&]+", call.source.text)
    if not ref or not call.source.indirect:
        return None
    last = call.source.literal_at(ref.end() - 1, ref.end())
    if last and last.path.endswith(_HCL_SUFFIXES) and last.document.text.startswith('"', last.end):
        return last._replace(end=last.end + 1)
    return None


def version_comment(call: ModuleCall, tag_patterns: Iterable[str]) -> Span | None:
    """It stands after the source, or after the string that holds the ref."""
    assert call.source
    for value in filter(None, (call.source.span, ref_holder(call))):
        found = tail(value)
        if found and found["word"] and names_a_tag(found["word"], tag_patterns):
            return Span(value.document, *found.span("word"))
    return None


def is_prose(comment: Span) -> bool:
    """Whether the version opens a sentence, as in `# v2.0.0 breaks us`."""
    return bool(re.compile(r"[ \t]+\w").match(comment.document.text, comment.end))
