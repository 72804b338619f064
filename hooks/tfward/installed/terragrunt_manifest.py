"""Reads `.terragrunt-module-manifest`, Terragrunt's list of what it copied into one directory."""

import os
import re
from collections.abc import Iterator

from tfward.system import storage

NAME = ".terragrunt-module-manifest"


def copied_names(directory: str) -> set[str]:
    """The names of the files and directories. There are none where Terragrunt copied nothing."""
    path = f"{directory}/{NAME}"
    if not os.path.isfile(path):
        return set()
    names = {re.split(r"[/\\]", copied)[-1] for copied in _paths(storage.read_bytes(path))}
    return {name for name in names if name not in ("", ".", "..") and "\0" not in name}


def _paths(stream: bytes) -> Iterator[str]:
    """The file is in Go's gob format: messages that each hold a type id, and then numbered fields."""
    start = 0
    while start < len(stream):
        length, start = _number(stream, start)
        message = stream[start : start + length]
        start += length
        type_id, at = _number(message, 0)
        field, at = _number(message, at)
        is_value = type_id % 2 == 0  # an odd id stands for a negative one, which defines a type
        if is_value and field == 1:
            size, at = _number(message, at)
            yield os.fsdecode(message[at : at + size])


def _number(data: bytes, start: int) -> tuple[int, int]:
    """An unsigned number and its end. A first byte above 127 is the negated count of the bytes after it."""
    first = int.from_bytes(data[start : start + 1])
    if first < 128:
        return first, start + 1
    end = start + 1 + (256 - first)
    return int.from_bytes(data[start + 1 : end]), end
