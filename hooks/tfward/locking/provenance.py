"""Accounts for every hash in the locks of one provider version.

Terraform installs any package that matches any hash in the lock, so one extra hash admits another program.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from tfward.locking.lookup import PlatformLookup, ProviderSources
from tfward.locking.provider_hashes import Build, Builds, with_scheme
from tfward.model import Failure, Provider
from tfward.remote.registry import Claims, ProviderPackage

# An extra h1: is most often for one of these, so they are downloaded before the others.
_COMMON_PLATFORMS = ("linux_amd64", "darwin_arm64", "darwin_amd64", "windows_amd64", "linux_arm64")
_ZIP_NAME = re.compile(r"_([a-z0-9]+_[a-z0-9]+)\.zip$")


class LockedVersion(NamedTuple):
    provider: Provider
    version: str
    hashes: frozenset[str]  # of every lock that has this version
    platforms: tuple[str, ...]  # the required ones


class Account(NamedTuple):
    foreign: frozenset[str] = frozenset()
    unproven: frozenset[str] = frozenset()
    why_unproven: str = ""
    failure: Failure | None = None
    why_unsigned: str = ""


def account_for(locked: LockedVersion, sources: ProviderSources, lookup: PlatformLookup) -> Account:
    """Mirrors may explain every hash. If they do not, the registry judges all of them, theirs included."""
    mirrors = _MirrorSearch(locked, sources, lookup.builds)
    unexplained = mirrors.unexplained()
    if not unexplained:
        return Account()
    if not sources.may_ask_registry:
        return Account(
            unproven=unexplained, why_unproven="only mirrors may be asked, and they need not hold every build"
        )
    try:
        return _RegistrySearch(locked, sources, lookup).account()
    except Failure as failure:
        if not mirrors.hold_the_version:
            raise
        reason = f"a mirror need not hold every build, and the registry could not be asked ({failure})"
        return Account(unproven=unexplained, why_unproven=reason)


def _in_order(platforms: Iterable[str], required: tuple[str, ...]) -> list[str]:
    return sorted(
        set(platforms), key=lambda name: (name not in required, name not in _COMMON_PLATFORMS, name)
    )


def _claimed(claims: Claims) -> set[str]:
    return {value for values in claims.values() for value in values}


class _MirrorSearch:
    def __init__(self, locked: LockedVersion, sources: ProviderSources, builds: Builds) -> None:
        self._required = locked.platforms
        self._hashes = locked.hashes
        self._claimed: set[str] = set()
        self._readers: dict[str, list[Callable[[], Build]]] = {}
        for directory in sources.directories:
            self._claimed |= _claimed(directory.claims())
            for platform, paths in directory.packages().items():
                self._readers.setdefault(platform, []).extend(partial(builds.on_disk, path) for path in paths)
        for mirror in sources.network_mirrors:
            packages = sources.registries.mirrored_packages(mirror, locked.provider, locked.version)
            for platform, package in packages.items():
                self._claimed.update(package.claims.get(platform, ()))
                self._readers.setdefault(platform, []).append(partial(builds.downloaded, package))
        self.hold_the_version = bool(self._claimed or self._readers)
        self._is_last_resort = not sources.may_ask_registry

    def unexplained(self) -> frozenset[str]:
        left = self._hashes - self._claimed
        for platform in _in_order(self._readers, self._required):
            if not self._is_worth_reading(platform, left):
                break
            for read in self._readers[platform]:
                left -= set(read())
        return left

    def _is_worth_reading(self, platform: str, left: frozenset[str]) -> bool:
        if platform in self._required or self._is_last_resort:
            return bool(left)
        # One small file from the registry explains every zh:, so those are worth no download from here.
        return bool(with_scheme(left, "h1"))


class _RegistrySearch:
    def __init__(self, locked: LockedVersion, sources: ProviderSources, lookup: PlatformLookup) -> None:
        self._lookup = lookup
        self._locked = locked
        self._registries = sources.registries
        self._builds = lookup.builds
        self._left = locked.hashes
        self._examined: set[str] = set()  # the zh: of each build whose h1: hashes were computed
        self._failures: list[Failure] = []

    def account(self) -> Account:
        first = next(self._packages(), None)
        if first is None:
            return Account(unproven=self._left, why_unproven="its registry lists no build of it")
        self._left -= with_scheme(_claimed(first.claims), "h1")
        checksums = self._lookup.checksums(first, self._locked.provider, self._registries)
        if first.checksums_url:
            unproven = self._search_checksums(checksums.by_name)
            reason = "its registry does not serve every build that its SHA256SUMS names"
        else:
            unproven = self._search_listed_platforms()
            reason = "its registry gives no SHA256SUMS, which would list every build"
        if unproven and self._failures:
            return Account(self._left - unproven, failure=self._failures[0], why_unsigned=checksums.problem)
        return Account(self._left - unproven, unproven, reason, why_unsigned=checksums.problem)

    def _search_checksums(self, checksums: dict[str, str]) -> frozenset[str]:
        """Returns the hashes that may belong to a build which could not be examined."""
        self._left -= set(checksums.values())
        zips = {name: zh for name, zh in checksums.items() if name.endswith(".zip")}
        for zh in zips.values():
            if build := self._builds.known(zh):
                self._explain(build)
        unseen = [name for name, zh in zips.items() if zh not in self._examined]
        platforms = [found[1] for name in unseen if (found := _ZIP_NAME.search(name))]
        if len(platforms) < len(unseen) and with_scheme(self._left, "h1"):
            platforms += self._listed_platforms()
        for platform in _in_order(platforms, self._locked.platforms):
            if not with_scheme(self._left, "h1"):
                break
            self._examine(platform, allowed=set(checksums.values()))
        if zips and self._examined.issuperset(zips.values()):
            return frozenset()
        return with_scheme(self._left, "h1")

    def _search_listed_platforms(self) -> frozenset[str]:
        for package in self._packages():
            self._left -= {package.zh}
            if not self._left:
                break
            if with_scheme(self._left, "h1"):
                self._explain(self._builds.downloaded(package))
        return self._left

    def _examine(self, platform: str, allowed: set[str]) -> None:
        """One build that fails does not stop the search, since the hash may be another one's."""
        try:
            package = self._registries.provider_package(self._locked.provider, self._locked.version, platform)
            if package and package.zh in allowed:
                self._explain(self._builds.downloaded(package))
        except Failure as failure:
            self._failures.append(failure)

    def _explain(self, build: Build) -> None:
        self._examined.add(build.zh)
        self._left -= set(build)

    def _listed_platforms(self) -> list[str]:
        return self._registries.provider_platforms(self._locked.provider, self._locked.version)

    def _platforms(self) -> Iterator[str]:
        yield from self._locked.platforms
        yield from _in_order(set(self._listed_platforms()) - set(self._locked.platforms), ())

    def _packages(self) -> Iterator[ProviderPackage]:
        for platform in self._platforms():
            if package := self._registries.provider_package(
                self._locked.provider, self._locked.version, platform
            ):
                yield package
