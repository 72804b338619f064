"""What a command wants a call to say, and the edits of its `source` and `version`."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.urls import with_parameters
from tfward.model import Document, ModuleCall, Piece, Span, Value
from tfward.text.edits import Edit

_STYLED_VERSION = re.compile(r"""(?P<before>["']?(?:= ?)?v?)[0-9][\w.+-]*(?P<quote>["']?)""")


class CannotRewrite(Exception):
    """Why a call is left as it is."""


class CallKey(NamedTuple):
    """Names a call, however often its files are read."""

    path: str
    offset: int
    pin: tuple[str, ...]
    origins: tuple[tuple[str, int], ...]  # Units that share a block can take its pin from different files.

    @classmethod
    def of(cls, call: ModuleCall) -> "CallKey":
        origins = tuple((piece.span.path, piece.span.start) for piece in pieces_of(call) if piece.span)
        return cls(call.block.path, call.block.start, call.pin, origins)


class CallEdit(NamedTuple):
    """Empty fields stay as they are."""

    source: str = ""  # replaces the whole source, whatever it was built from
    parameters: Mapping[str, str | None] = {}  # of the source's query; None removes one
    version: str = ""
    drops_version: bool = False
    comment: str = ""  # goes after the source
    old_comment: Span | None = None  # the words that it replaces
    is_from_repo_root: bool = False  # Terragrunt only: the new source counts from get_repo_root()

    def source_of(self, call: ModuleCall) -> str:
        """What the call's source must read as afterwards."""
        assert call.source
        if self.is_from_repo_root:  # A source that starts with a computed path goes by its code.
            return '"${get_repo_root()}/' + hcl_string(self.source).removeprefix('"')
        source = self.source or call.source.text
        if self.parameters:
            return with_parameters(source, **self.parameters)
        return source


class FileEdit(NamedTuple):
    document: Document
    edit: Edit
    is_followed: bool = False  # it changes a literal that the call draws on


def pieces_of(call: ModuleCall) -> list[Piece]:
    return [piece for value in (call.source, call.version) if value for piece in value.pieces]


def hcl_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def replace_source(source: str) -> CallEdit:
    """Points a call at a source that takes no `version`, such as a local copy."""
    return CallEdit(source=source, drops_version=True)


def source_edit(call: ModuleCall, change: CallEdit, *, in_flow: bool) -> Edit:
    """`in_flow` says that the value stands in a YAML mapping with braces."""
    assert call.source
    span = call.source.span
    if not change.source and (text := _with_new_query(call, call.source, change, in_flow=in_flow)):
        return Edit(span.start, span.end, text)
    if _is_decorated(call, call.source):
        raise CannotRewrite("its source has a YAML anchor, tag or block style, so change it by hand")
    text = change.source_of(call)
    if call.dialect == "kubernetes":
        text = json.dumps(text, ensure_ascii=False)
    elif not change.is_from_repo_root:
        text = hcl_string(text)
    return Edit(span.start, span.end, text)


def must_follow_source(call: ModuleCall, change: CallEdit) -> bool:
    """Whether the query that changes is set somewhere else than in the source's own text."""
    source = call.source
    if not source or not source.indirect or change.source or not change.parameters:
        return False
    return source.is_branch or not _with_new_query(call, source, change, in_flow=False)


def _with_new_query(call: ModuleCall, source: Value, change: CallEdit, *, in_flow: bool) -> str:
    """The source as it is written, with only its query changed. Empty if the query is not written plainly."""
    written = source.span.text
    if written[:1] in ('"', "'") and written.endswith(written[0]):
        quote, inner = written[0], written[1:-1]
    elif call.dialect == "kubernetes" and written == source.text and not in_flow:
        quote, inner = "", written  # Between braces a "?" needs quotes.
    else:
        return ""
    if inner.partition("?")[2] != source.text.partition("?")[2]:
        return ""
    return quote + with_parameters(inner, **change.parameters) + quote


def _is_decorated(call: ModuleCall, value: Value) -> bool:
    return call.dialect == "kubernetes" and value.span.text.startswith(("&", "!", "|", ">"))


def in_style(before: str, version: str) -> str:
    """A version after the "=" or "v" that the old one had. A pre-release installs only by its bare name."""
    if "-" in version.partition("+")[0]:
        before = before.rstrip("= v")
    return before + version


def version_edit(call: ModuleCall, version: Value, chosen: str) -> Edit:
    _, start, end = version.span
    if _is_decorated(call, version):
        raise CannotRewrite("its version has a YAML anchor, tag or block style, so change it by hand")
    style = _STYLED_VERSION.fullmatch(version.span.text)
    if style and (style["quote"] or call.dialect == "kubernetes"):
        return Edit(start, end, in_style(style["before"], chosen) + style["quote"])
    if start == end:  # YAML's "version:" with nothing after it
        return Edit(start, end, f' "{chosen}"')
    return Edit(start, end, f'"{chosen}"')
