"""Matches paths against patterns in gitignore syntax.

Importing pathspec would add a third to a hook's time, so a list of only names and stars is matched here.
"""

import re
from collections.abc import Sequence

from tfward.policy import PathTest

_ANY_DIRECTORIES = "(?:.+/)?"


def path_test(patterns: Sequence[str]) -> PathTest:
    if all(map(_is_plain, patterns)):
        match = re.compile("|".join(map(_expression, patterns)), re.DOTALL).match
        return lambda path: bool(match(path))
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def _is_plain(pattern: str) -> bool:
    stem = pattern.removesuffix("**" if pattern.endswith("/**") else "").removeprefix("/").removesuffix("/")
    *parents, name = stem.split("/")
    names = [*(parent for parent in parents if parent != "**"), name]
    return all(names) and "**" not in "/".join(names) and set(pattern).isdisjoint("!#?[]\\")


def _expression(pattern: str) -> str:
    start = "" if "/" in pattern[:-1] else _ANY_DIRECTORIES
    body = re.escape(pattern.removeprefix("/").removesuffix("**"))
    body = body.replace(r"\*\*/", _ANY_DIRECTORIES).replace(r"\*", "[^/]*")
    return start + body + ("" if body.endswith("/") else r"(?:/|\Z)")
