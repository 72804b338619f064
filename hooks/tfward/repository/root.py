"""Finds the top of a git repository."""

import os
from collections.abc import Iterator

from tfward.system import storage


def upwards(directory: str) -> Iterator[str]:
    """A directory and its parents, as far as the git root."""
    while True:
        yield directory
        parent = storage.parent(directory)
        if parent == directory or os.path.lexists(f"{directory}/.git"):
            return
        directory = parent


def git_root(directory: str) -> str | None:
    *_, top = upwards(directory)
    return top if os.path.lexists(f"{top}/.git") else None


def top_directory() -> str:
    return git_root(storage.absolute(os.curdir)) or os.curdir
