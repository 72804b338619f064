"""Finds the comments in a YAML file, which PyYAML drops."""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from tfward.model import Document, Span


def find(document: Document) -> Iterator[Span]:
    """A "#" inside a scalar is text."""
    position = 0
    for start, end in [*_scalars(document), (len(document.text), len(document.text))]:
        for found in re.compile(r"(?<![^\s\ufeff])#[^\r\n]*+").finditer(document.text, position, start):
            yield Span(document, *found.span())
        position = end


def _scalars(document: Document) -> Iterator[tuple[int, int]]:
    text = re.sub("[\udc80-\udcff]", "\ufffd", document.text)
    with suppress(yaml.YAMLError):  # what follows a template is searched as plain text
        for token in yaml.scan(text, Loader=yaml.SafeLoader):
            if isinstance(token, yaml.ScalarToken):
                yield token.start_mark.index, token.end_mark.index
