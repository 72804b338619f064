"""What a command wants a call to say."""

from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.urls import with_parameters
from tfward.edits import Edit
from tfward.model import Document, ModuleCall, Span


class CannotRewrite(Exception):
    """Why a call is left as it is."""


class Change(NamedTuple):
    """Empty fields stay as they are."""

    source: str = ""  # replaces the whole source, whatever it was built from
    parameters: Mapping[str, str | None] = {}  # of the source's query; None removes one
    version: str = ""
    drops_version: bool = False
    comment: str = ""  # goes after the source
    old_comment: Span | None = None  # the words that it replaces

    def source_of(self, call: ModuleCall) -> str:
        """What the call's source must read as afterwards."""
        assert call.source
        source = self.source or call.source.text
        if self.parameters:
            return with_parameters(source, **self.parameters)
        return source


class FileEdit(NamedTuple):
    document: Document
    edit: Edit
    is_followed: bool = False  # it changes a literal that the call draws on


def replace_source(source: str) -> Change:
    """Points a call at a source that takes no `version`, such as a local copy."""
    return Change(source=source, drops_version=True)
