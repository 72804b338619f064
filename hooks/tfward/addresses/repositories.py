"""A module in a registry and the repository that it comes from are one module."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from tfward.addresses.modules import split_subdir
from tfward.addresses.patterns import parse_pattern
from tfward.model import PUBLIC_REGISTRIES, Address

_GITHUB = "github.com"


class Repositories:
    def __init__(self, recorded: Iterable[tuple[str, str]] = ()) -> None:
        """Each registry address, with its repository and any `//subdirectory`."""
        self._others: dict[object, list[tuple[Address, str]]] = {}
        for name, place in recorded:
            repository_name, subdir = split_subdir(place)
            module, repository = parse_pattern(name), parse_pattern(repository_name)
            self._others.setdefault(_key(module), []).append((repository, "."))
            self._others.setdefault(_key(repository), []).append((module, posixpath.normpath(subdir)))

    def addresses_of(self, address: Address, subdir: str) -> Iterator[Address]:
        """The rest of a repository is no part of a module in one of its subdirectories."""
        yield address
        yield from _by_public_name(address)
        for other, top in self._others.get(_key(address), ()):
            if top == "." or f"{posixpath.normpath(subdir)}/".startswith(f"{top}/"):
                yield other


def _key(address: Address) -> object:
    host = "" if address.host in PUBLIC_REGISTRIES else address.host
    return host, posixpath.normpath("/".join(address.segments)).lower()


def _by_public_name(address: Address) -> Iterator[Address]:
    """Both public registries publish a module only from a GitHub repository with a name of this form."""
    path = "/".join(address.segments).lower()
    if address.host in PUBLIC_REGISTRIES and len(address.segments) == 3:
        owner, name, system = address.segments
        yield Address(_GITHUB, (owner, f"terraform-{system}-{name}"))
    elif address.host == _GITHUB and (named := re.fullmatch("([^/]+)/terraform-([^/-]+)-([^/]+)", path)):
        yield from (Address(host, (named[1], named[3], named[2])) for host in PUBLIC_REGISTRIES)
