"""Follows a pin into the literal that holds it: a local, a variable, a Terragrunt file or a data file."""

import re
from collections.abc import Iterator
from itertools import accumulate

from tfward.addresses.urls import with_parameters
from tfward.model import Span, Value
from tfward.terraform.rewriting.changes import CallEdit, CannotRewrite, FileEdit
from tfward.terraform.rewriting.values import in_style
from tfward.text.edits import Edit


class _Text:
    """A value's text as the pieces that it was built from, each of which can be replaced."""

    def __init__(self, value: Value) -> None:
        self._texts = [piece.text for piece in value.pieces]
        self._written = list(self._texts)
        self._literals = list(_literals(value))

    def __str__(self) -> str:
        return "".join(self._texts)

    def become(self, wanted: str) -> bool:
        """Changes one literal so that the whole reads as wanted. False if no single literal can do that."""
        # The pin comes last in a source, and an earlier piece is more likely to be shared.
        for index in reversed(range(len(self._texts))):
            before, after = "".join(self._texts[:index]), "".join(self._texts[index + 1 :])
            rest = wanted[len(before) :]
            if self._literals[index] and wanted.startswith(before) and rest.endswith(after):
                self._texts[index] = rest.removesuffix(after)
                return True
        return False

    def edits(self) -> list[FileEdit]:
        return [
            FileEdit(literal.document, Edit(literal.start, literal.end, text), is_followed=True)
            for literal, text, written in zip(self._literals, self._texts, self._written, strict=True)
            if literal and text != written
        ]


def _literals(value: Value) -> Iterator[Span | None]:
    """For each piece, where a file holds exactly its text."""
    starts = accumulate((len(piece.text) for piece in value.pieces), initial=0)
    for piece, start in zip(value.pieces, starts, strict=False):
        if piece.text:
            yield value.literal_at(start, start + len(piece.text))
        else:
            yield None


def _no_literal(wanted: str) -> CannotRewrite:
    return CannotRewrite(f"no single literal can make its pin {wanted}, so change it where it is set")


def source_edits(source: Value, change: CallEdit) -> list[FileEdit]:
    text = _Text(source)
    for name, value in change.parameters.items():
        wanted = with_parameters(str(text), **{name: value})
        if wanted != str(text) and not text.become(wanted):
            raise _no_literal(value or f"lose {name}=")
    return text.edits()


def version_edits(version: Value, chosen: str) -> list[FileEdit]:
    text = _Text(version)
    style = re.match(r"(?:= ?)?v?", version.text)
    if not (style and text.become(in_style(style[0], chosen))):
        raise _no_literal(chosen)
    return text.edits()
