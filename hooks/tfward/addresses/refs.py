"""Tells commits, release tags and branches apart by their shape."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from tfward.addresses.versions import Version, parse_version
from tfward.model import ModuleSource

_HEX = "0123456789abcdefABCDEF"
_DATE = r"20[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])[0-9]{0,6}"
_RELEASE = r"((?:[\w.@/-]*?[/@_-])??[vV]?)([0-9]++\.[0-9]++\.[0-9]++(?:[-+][0-9A-Za-z.+-]++)?)"
_DOTTED = r"((?:[\w.@/-]*?[/@_-])??[vV]?)([0-9]++(?:\.[0-9]++)++(?:[-+][0-9A-Za-z.+-]++)?)"
# After a component it needs its "v", or a branch such as "issue-12" would be one.
_ONE_NUMBER = r"((?:[\w.@/-]*?[/@_-])??[vV]|)([0-9]++)"
_BRANCH_PREFIX = (
    r"(?:releases?|rel|hotfix(?:es)?|features?|feat|bugfix|fix|bug|develop|dev|wip|main|master|stable|support"
    r"|maint(?:enance)?|branch|backport|bump|upgrade|update|chore|revert|dependabot|renovate)[/_-]"
    r"|(?:origin|upstream|refs|heads|remotes|pull|users?|test|tmp|docs|ci|patch|refactor)/"
)


class ReleaseTag(NamedTuple):
    prefix: str  # the component and any "v"
    version: Version


def is_full_commit(ref: str) -> bool:
    return len(ref) in (40, 64) and not ref.strip(_HEX)


def is_short_commit(ref: str) -> bool:
    """A date such as 20240115 is hexadecimal too, but is far more likely to be a tag."""
    return 7 <= len(ref) < 40 and not ref.strip(_HEX) and not re.fullmatch(_DATE, ref)


def tag_name(ref: str) -> str:
    """A ref without the `refs/tags/` or `tags/` that marks it as a tag."""
    if ref.startswith(("refs/tags/", "tags/")):
        return ref.partition("tags/")[2]
    return ref


@lru_cache(maxsize=4096)
def parse_release(name: str) -> ReleaseTag | None:
    # Most tags have no component, and need none of the patterns.
    bare = name.removeprefix("v")
    numbers = bare.split(".")
    if len(numbers) == 3 and name.isascii() and all(n.isdigit() and len(n) <= 18 for n in numbers):
        return ReleaseTag(name.removesuffix(bare), Version(tuple(map(int, numbers))))
    if "." not in name:
        return None
    return _parse_tag(name, _RELEASE)


def parse_numbered(name: str) -> ReleaseTag | None:
    """Reads a tag of any count of numbers, such as v1.2. Only three make a name look fixed: see `is_tag`."""
    if is_short_commit(name):
        return None
    return parse_release(name) or _parse_tag(name, _DOTTED) or _parse_tag(name, _ONE_NUMBER)


def _parse_tag(name: str, shape: str) -> ReleaseTag | None:
    if len(name) >= 256 or re.match(_BRANCH_PREFIX, name, re.I):
        return None
    match = re.fullmatch(shape, name)
    if not match:
        return None
    prefix, number = match.groups()
    if version := parse_version(number):
        return ReleaseTag(prefix, version)
    return None


def release_line(current: ReleaseTag, tags: Iterable[str]) -> dict[str, Version]:
    """The tags that can be ordered against the current one, which are those with the same prefix.

    A tag of one or two numbers is often an alias that moves. If it is shorter than the current one, it counts
    only where it has two numbers and is newer than every full version.
    """
    line = {}
    for name in tags:
        found = parse_numbered(name)
        if found and found.prefix == current.prefix:
            line[name] = found.version
    full = [version.order for version in line.values() if len(version.numbers) >= 3]
    newest_full = max(full, default=current.version.order)
    length = min(len(current.version.numbers), 3)
    return {
        name: version
        for name, version in line.items()
        if len(version.numbers) >= length or (len(version.numbers) == 2 and version.order > newest_full)
    }


def is_tag(ref: str, patterns: Iterable[str] = ()) -> bool:
    if tag_name(ref) not in (ref, "") or parse_release(ref):
        return True
    return bool(ref) and any(fnmatchcase(ref, pattern) for pattern in patterns)


def component(prefix: str) -> str:
    """The part of a tag that names a component: "modules/vpc" in "modules/vpc/v1.2.3"."""
    return re.sub("[/@_-]?[vV]?$", "", prefix)


def is_own_tag(tag: str, source: ModuleSource) -> bool:
    """Whether a tag can be a release of this module, in a repository that may hold several components."""
    return is_own_release(parse_release(tag), source)


def is_own_release(release: ReleaseTag | None, source: ModuleSource) -> bool:
    if release is None or source.address is None:
        return False
    name = component(release.prefix).rpartition("/")[2]
    repository = "".join(source.address.segments[-1:])
    return name in ("", *source.subdir.split("/")) or f"-{repository}".endswith(f"-{name}")


def versions_in_name(path: str) -> list[str]:
    """The version numbers in the path of an archive."""
    return re.findall(r"(?<![0-9])[0-9]{1,18}+\.[0-9]{1,18}+\.[0-9]{1,18}+", path)


def release_among(tags: Iterable[str], source: ModuleSource, preferred: str = "") -> str:
    """The module's own best release among some tags, or nothing. `preferred` wins if it is one of them."""
    ranks = {}
    for name in tags:
        if name == preferred:
            return name
        release = parse_release(name)
        if release and is_own_release(release, source):
            # A module in a subdirectory goes by its component's tags, and one at the top by the plain ones.
            is_own_style = bool(component(release.prefix)) == bool(source.subdir)
            ranks[name] = is_own_style, not release.version.prerelease, release.version.order, name
    return max(ranks, key=ranks.__getitem__, default="")
