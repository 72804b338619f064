"""Turns a chosen pin into edits of the file that holds the call."""

import json
import re
from collections.abc import Iterator

from tfward import edits, hcl
from tfward.addresses.refs import is_full_commit
from tfward.addresses.urls import with_parameters
from tfward.commands.pin import layout
from tfward.commands.pin.choice import CannotPin, Job, Pin
from tfward.edits import Edit
from tfward.model import Document, ModuleCall, Span, Value
from tfward.terraform.version_comments import tail

_VERSION_KEY = re.compile(r"""([ \t]*)["']?version["']?[ \t]*[=:][ \t]*""")


def edits_for(job: Job, pin: Pin) -> list[tuple[Document, Edit]]:
    call = job.call
    by_block: dict[Span, list[Edit]] = {}
    for value, edit in _value_edits(job, pin):
        by_block.setdefault(_header_above(call, value), []).append(edit)
    if call.dialect == "kubernetes":
        return [(call.block.document, edit) for changes in by_block.values() for edit in changes]
    return [
        (header.document, edit)
        for header, changes in by_block.items()
        for edit in (changes if header.document.is_json else [_in_block(header, changes)])
    ]


def _header_above(call: ModuleCall, value: Span) -> Span:
    headers = (span for span in (call.block, *call.overrides) if span.document is value.document)
    return max(
        (span for span in headers if span.start <= value.start), key=lambda s: s.start, default=call.block
    )


def _in_block(header: Span, changes: list[Edit]) -> Edit:
    """One edit for the block, which is lined up again if `terraform fmt` had lined it up."""
    document = header.document
    start, end = header.start, document.line_around(hcl.block_end(header)).end
    before = Document(document.path, document.text[start:end])
    after = edits.apply(before, (Edit(first - start, last - start, text) for first, last, text in changes))
    margin = header.start - document.line_around(start).start
    if layout.aligned(before, margin) == before.text:
        return Edit(start, end, layout.aligned(after, margin))
    return Edit(start, end, after.text)


def _value_edits(job: Job, pin: Pin) -> Iterator[tuple[Span, Edit]]:
    call, source, version = job.call, job.call.source, job.call.version
    assert source
    if pin.version and job.source.is_tfr:
        yield source.span, _with_parameters(call, source, version=pin.version)
    elif pin.version and version:
        yield version.span, _replace_version(call, version, pin.version)
    elif pin.version:
        yield source.span, _insert_version(call, source.span, pin.version)
    if pin.ref:
        depth = {"depth": None} if is_full_commit(pin.ref) else {}
        yield source.span, _with_parameters(call, source, ref=pin.ref, **depth)
    if pin.comment and (comment := pin.old_comment):
        yield source.span, Edit(comment.start, comment.end, pin.comment)
    elif pin.comment and (rest := tail(source.span)):
        yield source.span, Edit(rest.end("brace"), rest.end("brace"), f" # {pin.comment}")
    if pin.drops_version and version:
        if call.dialect == "module" and _header_above(call, version.span) != call.block:
            raise CannotPin("its version comes from an override file")
        yield version.span, _remove_version(version.span)


def _with_parameters(call: ModuleCall, source: Value, **changes: str | None) -> Edit:
    _, start, end = source.span
    written = source.span.text
    quote = written[0] if written[0] in "\"'" and written.endswith(written[0]) else ""
    inner = written[len(quote) : len(written) - len(quote)]
    is_literal = bool(quote) or (call.dialect == "kubernetes" and "\n" not in written)
    if is_literal and inner.partition("?")[2] == source.text.partition("?")[2]:
        return Edit(start, end, quote + with_parameters(inner, **changes) + quote)
    if source.indirect or call.dialect == "kubernetes":
        raise CannotPin("its pin is not written out in its source, so change it where it is set")
    text = json.dumps(with_parameters(source.text, **changes), ensure_ascii=False)
    return Edit(start, end, text.replace("${", "$${").replace("%{", "%%{"))


def _replace_version(call: ModuleCall, version: Value, chosen: str) -> Edit:
    _, start, end = version.span
    if version.indirect or (call.dialect == "kubernetes" and re.search(r"^[&!]|\n", version.span.text)):
        raise CannotPin("its version is not written out here, so change it where it is set")
    style = re.fullmatch(r"""(["']?(?:= ?)?v?)[0-9][\w.+-]*(["']?)""", version.span.text)
    if style and (style[2] or call.dialect == "kubernetes"):
        return Edit(start, end, style[1] + chosen + style[2])
    return Edit(start, end, " " * (start == end) + f'"{chosen}"')


def _insert_version(call: ModuleCall, source: Span, chosen: str) -> Edit:
    document = source.document
    line, newline = document.line_around(source.start), document.newline
    before = document.text[line.start : source.start]
    indent = before[: len(before) - len(before.lstrip())]
    is_first_on_line = re.fullmatch(r"""\s*["']?source["']?\s*[=:]\s*""", before)
    if document.is_json:
        gap = newline + indent if is_first_on_line else " "
        return Edit(source.end, source.end, f',{gap}"version": "{chosen}"')
    rest, line_end = tail(source), document.line_around(source.end).end
    if rest and is_first_on_line and not rest["brace"] and not source.text.endswith("\n"):
        sign = ":" if call.dialect == "kubernetes" else " ="
        return Edit(line_end, line_end, f'{newline}{indent}version{sign} "{chosen}"')
    opening = re.search(r"\{\s*source\s*=\s*$", before)
    if not (rest and rest["brace"] and opening):
        raise CannotPin("its source shares a line with other text, so put that on a line of its own")
    # A one-line block cannot hold two arguments.
    lines = ["{", f"  source  = {source.text}", f'  version = "{chosen}"', "}"]
    return Edit(line.start + opening.start(), rest.end("brace"), (newline + indent).join(lines))


def _remove_version(version: Span) -> Edit:
    document, start, end = version
    text, line = document.text, document.line_around(start)
    if document.is_json:
        window = max(0, start - 200)
        if member := re.search(r',\s*"version"\s*:\s*$', text[window:start]):
            return Edit(window + member.start(), end, "")
        if member := re.search(r'"version"\s*:\s*$', text[window:start]):
            comma = re.compile(r"\s*,\s*").match(text, end)
            return Edit(window + member.start(), comma.end() if comma else end, "")
    key, rest = _VERSION_KEY.fullmatch(text, line.start, start), tail(version)
    if not key or not rest or rest["brace"]:
        raise CannotPin("its version shares a line with other text, so put that on a line of its own")
    remainder = text[end : document.line_around(end).end]
    if remainder.strip():  # a comment, which stays
        return Edit(key.end(1), end + len(remainder) - len(remainder.lstrip()), "")
    return Edit(document.line_around(line.start - 1).end, end + len(remainder), "")
