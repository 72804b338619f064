"""Tells commits, release tags and branches apart by their shape."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from tfward.versions import Version, parse_version

_RELEASE = re.compile(r"((?:[\w.@/-]*?[/@_-])??v?)([0-9]++\.[0-9]++\.[0-9]++(?:[-+][0-9A-Za-z.+-]++)?)", re.I)
_BRANCH_PREFIX = re.compile(
    r"(?:releases?|rel|hotfix(?:es)?|features?|feat|bugfix|fix|bug|develop|dev|wip|main|master|stable|support"
    r"|maint(?:enance)?|branch|backport|bump|upgrade|update|chore|revert|dependabot|renovate)[/_-]"
    r"|(?:origin|upstream|refs|heads|remotes|pull|users?|test|tmp|docs|ci|patch|refactor)/",
    re.I,
)


class Release(NamedTuple):
    prefix: str  # the component and any "v"
    version: Version


def is_full_commit(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref))


def is_short_commit(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{7,39}", ref))


def tag_name(ref: str) -> str:
    """A ref without the `refs/tags/` or `tags/` that marks it as a tag."""
    return re.sub("^(?:refs/)?tags/", "", ref)


@lru_cache(maxsize=4096)
def parse_release(name: str) -> Release | None:
    match = _RELEASE.fullmatch(name) if len(name) < 256 and not _BRANCH_PREFIX.match(name) else None
    version = parse_version(match[2]) if match else None
    return Release(match[1], version) if match and version else None


def is_tag(ref: str, patterns: Iterable[str] = ()) -> bool:
    if tag_name(ref) not in (ref, "") or parse_release(ref):
        return True
    return bool(ref) and any(fnmatchcase(ref, pattern) for pattern in patterns)
