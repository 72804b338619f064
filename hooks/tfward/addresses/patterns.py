"""Matches addresses against the patterns of allowlists and overrides, by whole segments."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from tfward.addresses.urls import path_segments
from tfward.model import PUBLIC_REGISTRIES, Address

_CASE_BLIND_HOSTS = (*PUBLIC_REGISTRIES, "github.com", "gitlab.com", "bitbucket.org", "app.terraform.io")


@lru_cache(maxsize=1024)
def parse_pattern(pattern: str) -> Address:
    """A pattern may be spelled like a source. Without a host it stands for both public registries."""
    if pattern.startswith(("file://", "/")):
        return Address("file://", path_segments("", pattern.removeprefix("file://")))
    bare = slashed = pattern
    if ":" in pattern or "@" in pattern:
        bare = re.sub(r"^(?:\w+::)?(?:\w+://)?(?:[^/@]*@)?", "", pattern)
        slashed = re.sub(r"^([^/:]+):(?![0-9]+(?:/|$))", r"\1/", bare)
    host, _, path = slashed.partition("/")
    if pattern == "*" or "." in host or ":" in host or host == "localhost" or "://" in pattern:
        return Address(host.lower(), path_segments(host, path))
    return Address("", path_segments("", bare))


def matches(pattern: Address, address: Address) -> bool:
    """Whether the pattern's segments match the first of the address's. A pattern with no port takes any."""
    if pattern.host:
        hosts = (address.host, re.sub(":[0-9]+$", "", address.host))
        if not any(_fits(host, pattern.host) for host in hosts):
            return False
    elif address.host not in PUBLIC_REGISTRIES:
        return False
    # Git and web servers resolve "..", so the address would not be where it seems to be.
    if len(address.segments) < len(pattern.segments) or ".." in address.segments:
        return False
    pairs = zip(address.segments, pattern.segments, strict=False)
    if address.host in _CASE_BLIND_HOSTS:
        return all(_fits(segment.lower(), wanted.lower()) for segment, wanted in pairs)
    return all(_fits(segment, wanted) for segment, wanted in pairs)


def _fits(name: str, glob: str) -> bool:
    """Most of an allowlist is plain names, for which no expression need be compiled."""
    return glob in (name, "*") or (not {*"*?["}.isdisjoint(glob) and fnmatchcase(name, glob))


@lru_cache(maxsize=8192)
def matches_any(patterns: tuple[str, ...], address: Address) -> bool:
    return any(matches(parse_pattern(pattern), address) for pattern in patterns)


def namespace_pattern(address: Address) -> str:
    """The pattern that allows this address and its neighbours from the same owner."""
    if address.host.startswith("git-codecommit."):  # CodeCommit repositories have no owner.
        return str(address)
    owner = _owner(address)
    if address.host in _CASE_BLIND_HOSTS:
        owner = tuple(segment.lower() for segment in owner)
    if address.host in PUBLIC_REGISTRIES:
        return "/".join((*owner, "*"))
    host = address.host
    if "." not in host and ":" not in host:  # Alone, such a host would be read as a registry namespace.
        host = f"https://{host}"
    return "/".join((host, *owner, "*"))


def _owner(address: Address) -> tuple[str, ...]:
    parents = address.segments[:-1]
    if address.host == "file://":
        return parents
    # Cloud Storage and Bitbucket Server start their paths with words that are the same for all.
    if address.host == "www.googleapis.com":
        return parents[:3]
    if parents[:1] == ("scm",):
        return parents[:2]
    return parents[:1]


def allowed_namespaces(patterns: Iterable[str], address: Address) -> set[str]:
    """The owners that the patterns name on this address's host."""
    return {
        pattern.segments[0].lower()
        for pattern in map(parse_pattern, patterns)
        if pattern.segments and matches(pattern._replace(segments=()), address)
    }
