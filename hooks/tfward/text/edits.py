"""Changes stretches of a file, and leaves every other byte alone."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from tfward.model import Document


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply(document: Document, edits: Iterable[Edit]) -> Document:
    """Insertions at one offset keep their order."""
    parts, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        parts += [document.text[position : edit.start], edit.text]
        position = max(position, edit.end)
    return Document(document.path, "".join(parts) + document.text[position:])


def overlap(edits: Iterable[Edit]) -> bool:
    for earlier, later in pairwise(sorted(edits)):
        if later.start < earlier.end or (later.start, later.end) == (earlier.start, earlier.end):
            return True
    return False
