"""What a command wants a call to say."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.urls import with_parameters
from tfward.model import Document, ModuleCall, Piece, Span
from tfward.text.edits import Edit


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
