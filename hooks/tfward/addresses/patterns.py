"""Matches addresses against the patterns of allowlists and overrides, by whole segments."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import codecommit_address, parse_url, path_segments
from tfward.model import PUBLIC_REGISTRIES, Address
from tfward.text.redaction import quote

_CASE_BLIND_HOSTS = (*PUBLIC_REGISTRIES, "github.com", "gitlab.com", "bitbucket.org", "app.terraform.io")
_SCHEME_OF_PORT = {"443": "https", "80": "http", "22": "ssh"}
_REGISTRY_FORMS = {"module": ("namespace", "name", "system"), "provider": ("namespace", "name")}

PatternKind = Literal["module", "provider"]


@lru_cache(maxsize=1024)
def parse_pattern(pattern: str) -> Address:
    """A pattern may be spelled like a source. Without a host it stands for both public registries."""
    if on_disk := re.match(r"(?:\w+::)?file://|(?=/)", pattern):
        return Address("file://", path_segments("", pattern[on_disk.end() :]))
    if "codecommit:" in pattern and (address := codecommit_address(pattern)):
        return address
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


def problem_with(pattern: str, kind: PatternKind) -> str:
    """Why a pattern can never match, and what to write instead. It is empty for a usable pattern."""
    return _syntax_problem(pattern) or _host_problem(pattern, kind) or _path_problem(pattern, kind)


def _syntax_problem(pattern: str) -> str:
    if not pattern.strip():
        return 'it is empty. Write a pattern such as "acme/*"'
    if pattern != pattern.strip() or not pattern.isprintable():
        return "it has white space at an end, or an invisible character. Remove that"
    if pattern.startswith("!"):
        return 'a pattern cannot be negated with "!". List only what it should match'
    if pattern.partition("/")[0] in (".", ".."):
        return "patterns do not apply to local modules. Remove it"
    if "?" in pattern and (query := re.search(r"\?[\w-]+=", pattern)):
        return f"an address has no ref or other parameter. Write {quote(pattern[: query.start()])}"
    if version := _version_suffix(pattern):
        return f"an address has no version. Write {quote(pattern.removesuffix(version))}"
    package, subdir = split_subdir(pattern)
    if subdir:
        return f"an address has no //subdirectory: it names the whole package. Write {quote(package)}"
    if "," in pattern or "* " in pattern or "|" in pattern:
        return "it looks like several patterns. Write each as a string of its own"
    return ""


def _version_suffix(pattern: str) -> str:
    if set(pattern).isdisjoint("@# "):
        return ""
    found = re.search(r"(?:[@#]| ++[~<>=]*+ *+)v?[0-9]++(?:\.[0-9x*]++){0,2}(?:[-+][\w.-]++)?$", pattern)
    # A bare number after a space can be part of a name, as in "Team 2".
    if not found or re.fullmatch(" [0-9]+", found[0]):
        return ""
    return found[0]


def _host_problem(pattern: str, kind: PatternKind) -> str:
    host = parse_pattern(pattern).host
    if host == "file://" and kind == "provider":
        return 'a provider address is no path. Write "namespace/name" or "host/namespace/name"'
    if not host or host == "file://":
        return ""
    if not re.fullmatch(r"[\w.:*?!\[\]-]+", host):
        return (
            f'{quote(host)} is not a host name. Write one such as "git.example.com", with * as the wildcard'
        )
    url = parse_url(f"https://{host}")
    if url and not url.port and url.address.host != host:
        return f"addresses on {quote(host)} are matched under another name. Write {quote(url.address.host)}"
    if url and url.port and f"{_SCHEME_OF_PORT.get(url.port)}://" in pattern:
        return f"an address has no default port. Write its host as {quote(url.host)}"
    return ""


def _path_problem(pattern: str, kind: PatternKind) -> str:
    host, segments = parse_pattern(pattern)
    if ".." in segments:
        return 'an address with ".." never matches. Write the path without it'
    is_registry = kind == "provider" or host in ("", *PUBLIC_REGISTRIES)
    form = _REGISTRY_FORMS[kind]
    if is_registry and len(segments) > len(form):
        shorter = "/".join(filter(None, (host, *segments[: len(form)])))
        return f"a {kind} in a registry is only {'/'.join(form)}, after any host. Write {quote(shorter)}"
    if host == "github.com" and segments[2:3] in (("tree",), ("blob",)):
        return f"it is the address of a web page. Write {quote('/'.join((host, *segments[:2])))}"
    for segment in segments:
        is_impossible = is_registry and not re.fullmatch(r"[\w*?!\[\]-]+", segment)
        if host in _CASE_BLIND_HOSTS and not set(segment).isdisjoint(" @#:^$(){}"):
            is_impossible = True
        if is_impossible:
            return f"no name there can be {quote(segment)}. Write only the name, with * as the wildcard"
    return ""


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
