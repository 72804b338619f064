"""Learns which `h1:` is one platform's, from the cheapest source that can say."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from tfward.locking import signed_checksums
from tfward.locking.provider_hashes import Build, Builds
from tfward.locking.signed_checksums import Checksums
from tfward.model import PUBLIC_REGISTRIES, REGISTRY_OF, Failure, Lock, PlatformEntry, Provider, Tool
from tfward.remote import provider_sources
from tfward.remote.cli_config import Method, holds
from tfward.remote.http import Client
from tfward.remote.modules import ModuleLookup
from tfward.remote.parallel import Once
from tfward.remote.provider_sources import names_in
from tfward.remote.registry import Claims, ProviderPackage, Registries, claims_in
from tfward.remote.release_dates import ReleaseDates
from tfward.remote.replies import NotFound, fault, host_of
from tfward.repository import records
from tfward.system import storage
from tfward.terraform.project import Project


class DirectoryMirror(NamedTuple):
    directory: str  # the provider's own, inside the mirror
    name: str
    version: str

    def packages(self) -> dict[str, list[str]]:
        """The zip and the unpacked directory of each platform, as far as they are there."""
        packages: dict[str, list[str]] = {}
        prefix = f"terraform-provider-{self.name}_{self.version}_"
        for name in names_in(self.directory):
            path = os.path.join(self.directory, name)
            if name.startswith(prefix) and name.endswith(".zip") and os.path.isfile(path):
                packages[name.removeprefix(prefix).removesuffix(".zip")] = [path]
        for platform in names_in(os.path.join(self.directory, self.version)):
            path = os.path.join(self.directory, self.version, platform)
            if any(name.startswith("terraform-provider-") for name in names_in(path)):
                packages.setdefault(platform, []).append(path)
        return packages

    def claims(self) -> Claims:
        index = os.path.join(self.directory, f"{self.version}.json")
        if not os.path.isfile(index):
            return {}
        try:
            return claims_in(json.loads(storage.read_bytes(index))["archives"])
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise Failure(f"{index} is not a mirror's list of archives") from error


class ProviderSources(NamedTuple):
    registries: Registries
    directories: list[DirectoryMirror]
    network_mirrors: list[str]
    may_ask_registry: bool


class Installer(NamedTuple):
    """How one root gets one provider. Most roots have the same."""

    tool: Tool
    plugins: str = ""  # the root's `terraform.d/plugins`, if the provider is there


def installer_of(lock: Lock, provider: Provider) -> Installer:
    plugins = f"{posixpath.dirname(lock.document.path)}/terraform.d/plugins"
    return Installer(lock.tool, plugins if holds(plugins, provider) else "")


class Question(NamedTuple):
    provider: Provider
    version: str
    platform: str
    installer: Installer
    locks: frozenset[frozenset[str]]  # the hashes of each lock that has this version
    needs_zip: bool = False  # only a hash that was computed from a zip will do

    @property
    def key(self) -> tuple[str, str]:
        return str(self.provider), self.version

    @property
    def hashes(self) -> frozenset[str]:
        return frozenset().union(*self.locks)

    def knows_zip(self, zh: str) -> bool:
        return zh in self.hashes or not any(value.startswith("zh:") for value in self.hashes)

    def takes(self, entry: PlatformEntry) -> bool:
        if self.needs_zip:
            return entry.evidence == "computed" and entry.zh in self.hashes
        # A mirror may repack a provider, which changes its zh: but not its h1:.
        is_repacked = entry.evidence == "computed" and entry.h1 in self.hashes
        return not entry.zh or self.knows_zip(entry.zh) or is_repacked

    def can_reuse(self, entry: PlatformEntry) -> bool:
        """Whether an entry from an earlier run still answers the question."""
        if entry.evidence == "claimed" and not all(entry.h1 in hashes for hashes in self.locks):
            return False
        # Without a zh:, only the lock's own h1: ties an entry to this package and not another of that name.
        is_tied = entry.evidence == "unpublished" or bool(entry.zh) or entry.h1 in self.hashes
        return is_tied and self.takes(entry)

    def claim(self, claims: Claims) -> Iterator[PlatformEntry]:
        """A listed `h1:`, unless a lock may hold the same build's `h1:` in its other form.

        Servers count a zip's directory entries in the hash, and `providers lock` does not.
        """
        listed = sorted(claims.get(self.platform, ()), key=lambda value: value not in self.hashes)
        h1 = next((value for value in listed if value.startswith("h1:")), "")
        zh = next((value for value in listed if value.startswith("zh:")), "")
        others = {
            value for platform, values in claims.items() if platform != self.platform for value in values
        }
        if h1 and all(h1 in hashes or _has_only(hashes, others) for hashes in self.locks):
            yield PlatformEntry("claimed", h1, zh)


def _has_only(hashes: frozenset[str], others: set[str]) -> bool:
    """Whether a lock has `h1:` hashes, and all of them are listed for other platforms."""
    h1 = {value for value in hashes if value.startswith("h1:")}
    return bool(h1) and h1 <= others


class PlatformLookup:
    def __init__(self, project: Project, client: Client, mirrors: list[Method], *, refresh: bool) -> None:
        self.builds = Builds(client, refresh=refresh)
        self._project = project
        self._client = client
        self._mirrors = mirrors
        self._refresh = refresh
        self._once = Once()
        self._dates = ReleaseDates(ModuleLookup(project))
        self._learned: dict[str, PlatformEntry] = {}

    def registries(self, tool: Tool) -> Registries:
        return self._once(tool, lambda: Registries(self._client, tool, self._project))

    def _configured(self, provider: Provider, installer: Installer) -> list[Method]:
        return self.registries(installer.tool).config.methods_for(provider, installer.plugins)

    def sources_of(self, provider: Provider, version: str, installer: Installer) -> ProviderSources:
        found = provider_sources.of(provider, [*self._mirrors, *self._configured(provider, installer)])
        directories = [DirectoryMirror(path, provider.name, version) for path in found.directories]
        # Unlike `init`, `providers lock` asks the registry even where no `direct` block is written.
        may_ask = not found.is_direct_excluded
        return ProviderSources(self.registries(installer.tool), directories, found.network_mirrors, may_ask)

    def sources_to_judge_by(self, provider: Provider, version: str, installer: Installer) -> ProviderSources:
        """A pull request can add a program to a root, so that cannot vouch for a published release."""
        if installer.plugins and self._is_published(provider, version, installer.tool):
            installer = Installer(installer.tool)
        return self.sources_of(provider, version, installer)

    def _is_published(self, provider: Provider, version: str, tool: Tool) -> bool:
        registries = self.registries(tool)
        if registries.config.methods:  # Those replace the root's directory.
            return False
        # A public registry must answer. The host of an in-house provider is often only a name.
        with suppress(NotFound if provider.host in PUBLIC_REGISTRIES else Failure):
            return version in registries.provider_versions(provider.address)
        return False

    def checksums(self, package: ProviderPackage, provider: Provider, registries: Registries) -> Checksums:
        key = package.checksums_url, package.signature_url, package.keys, provider, registries.tool
        return self._once(key, lambda: signed_checksums.of(package, provider, registries, registries.tool))

    def offers(self, provider: Provider, installer: Installer) -> Iterator[list[str]]:
        """The versions in the mirrors that flags name, and then those in the configured sources."""
        registries = self.registries(installer.tool)
        yield provider_sources.mirrored_versions(
            provider, provider_sources.of(provider, self._mirrors), registries
        )
        found = provider_sources.of(provider, self._configured(provider, installer))
        yield self._once(
            (provider, installer), lambda: provider_sources.offered_versions(provider, found, registries)
        )

    def date(self, provider: Provider, installer: Installer, version: str) -> datetime | None:
        """Only a registry has one."""
        if not self.sources_of(provider, version, installer).may_ask_registry:
            return None
        return self._dates.of_provider(provider, installer.tool).date(version)

    def is_direct(self, provider: Provider, installer: Installer) -> bool:
        return provider_sources.of(provider, self._configured(provider, installer)).is_direct

    def is_mirrored(self, provider: Provider, installer: Installer, version: str) -> bool:
        is_direct = self.is_direct(provider, installer)
        return not is_direct or any(self._mirror_readers(provider, installer, version))

    def every_build(self, provider: Provider, installer: Installer, version: str) -> Iterator[Build]:
        for readers in self._mirror_readers(provider, installer, version):
            yield from (read() for read in readers.values())
        if not self.is_mirrored(provider, installer, version):
            registries = self.registries(installer.tool)
            for platform in registries.provider_platforms(provider, version):
                if package := registries.provider_package(provider, version, platform):
                    yield self.builds.downloaded(package)

    def _mirror_readers(
        self, provider: Provider, installer: Installer, version: str
    ) -> Iterator[dict[str, Callable[[], Build]]]:
        """For each mirror, what gives the build of each platform that it has."""
        found = self.sources_of(provider, version, installer)
        for directory in found.directories:
            yield {
                name: partial(self.builds.on_disk, paths[0]) for name, paths in directory.packages().items()
            }
        for mirror in found.network_mirrors:
            packages = found.registries.mirrored_packages(mirror, provider, version)
            yield {
                name: partial(self._from_network_mirror, package, name) for name, package in packages.items()
            }

    def _from_network_mirror(self, package: ProviderPackage, platform: str) -> Build:
        build, claimed = self.builds.downloaded(package), package.claims.get(platform)
        if claimed and set(claimed).isdisjoint(build):
            raise fault(package.url, "the download has none of the hashes that the mirror lists for it")
        return build

    def hashes(
        self, provider: Provider, installer: Installer, version: str, platforms: tuple[str, ...]
    ) -> frozenset[str]:
        """What `providers lock` writes: each `h1:`, and from a registry every signed `zh:` too."""
        missing = list(platforms)
        for readers in self._mirror_readers(provider, installer, version):
            if readers.keys() >= set(platforms):
                return frozenset(readers[platform]().h1 for platform in platforms)
            missing = [platform for platform in missing if platform not in readers] or missing
        registries = self.registries(installer.tool)
        if not self.is_direct(provider, installer):
            raise Failure(
                f"no mirror has {version} for {', '.join(missing)}, and the CLI configuration lets no "
                "registry be asked. To do without it, list your platforms with --platform or in .tfward.toml"
            )
        hashes: set[str] = set()
        for platform in platforms:
            package = registries.provider_package(provider, version, platform)
            if package is None:
                raise Failure(f"{provider.host} has no build of {version} for {platform}")
            checksums = self.checksums(package, provider, registries)
            checksums.require_vouched(package)
            package.require_usable(provider, version)
            signed = set(checksums.by_name.values())
            published = _published_hashes(provider, package, signed)
            h1 = published.values() if platform in published else [self.builds.downloaded(package).h1]
            hashes |= {*h1, *signed}
        return frozenset(hashes)

    def entry_to_add(self, question: Question) -> PlatformEntry:
        """Anyone who can open a pull request can edit the committed record, so it is no evidence here."""
        provider, version, platform, installer = question[:4]
        if provider.host == REGISTRY_OF["tofu"] and not self.is_mirrored(provider, installer, version):
            package = self.registries(installer.tool).provider_package(provider, version, platform)
            if package and platform in _published_hashes(provider, package, question.hashes):
                for claimed in question.claim(package.claims):
                    return claimed
        return self.entry(question._replace(needs_zip=True))

    def require_signed(
        self, provider: Provider, version: str, installer: Installer, platforms: Iterable[str]
    ) -> None:
        """Raises Unsigned. A mirror has no signatures, so this is for what only the registry can supply."""
        found = self.sources_of(provider, version, installer)
        if not found.may_ask_registry:
            return
        mirrored = {
            platform for readers in self._mirror_readers(provider, installer, version) for platform in readers
        }
        for platform in platforms:
            if platform not in mirrored and (
                package := found.registries.provider_package(provider, version, platform)
            ):
                self.checksums(package, provider, found.registries).require_vouched(package)

    def entry(self, question: Question, committed: PlatformEntry | None = None) -> PlatformEntry:
        cache_file = storage.cache_path(
            "labels", quote("/".join((*question.key, question.platform))) + ".json"
        )
        learned = self._learned.get(cache_file)
        if learned and question.takes(learned):
            return learned
        cached = self._cached(cache_file, question)
        # What this machine computed corrects the committed record. A mere claim does not displace it.
        earlier = [committed, cached]
        if cached and cached.evidence == "computed":
            earlier = [cached, committed]
        for entry in earlier:
            if entry and question.can_reuse(entry):
                return entry
        entry = next(filter(question.takes, self._answers(question)), None)
        if entry is None:
            raise Failure(
                "no mirror has the package that the lock names, and direct installation is excluded"
            )
        if entry.evidence != "unpublished":  # A build can be added later.
            self._learned[cache_file] = entry
            with suppress(Failure):
                records.save_platforms(cache_file, {question.key: {question.platform: entry}})
        return entry

    def _cached(self, cache_file: str, question: Question) -> PlatformEntry | None:
        if not self._refresh:
            with suppress(Failure, KeyError):
                return records.load_platforms(cache_file)[question.key][question.platform]
        return None

    def _answers(self, question: Question) -> Iterator[PlatformEntry]:
        found = self.sources_of(question.provider, question.version, question.installer)
        for directory in found.directories:
            yield from self._from_directory(directory, question)
        for mirror in found.network_mirrors:
            packages = found.registries.mirrored_packages(mirror, question.provider, question.version)
            if package := packages.get(question.platform):
                yield from question.claim(package.claims)
                yield _checked(self.builds.downloaded(package).entry, question, host_of(package.url))
        if found.may_ask_registry:
            yield from self._from_registry(found.registries, question)

    def _from_directory(self, mirror: DirectoryMirror, question: Question) -> Iterator[PlatformEntry]:
        for path in mirror.packages().get(question.platform, ()):
            yield _checked(self.builds.on_disk(path).entry, question, path)
        yield from question.claim(mirror.claims())

    def _from_registry(self, registries: Registries, question: Question) -> Iterator[PlatformEntry]:
        def own_package() -> ProviderPackage | None:
            return registries.provider_package(question.provider, question.version, question.platform)

        # OpenTofu's registry lists every platform in the answer for any one of them.
        # If that one hangs, the others must be asked before its timeout marks the host as stalled.
        with suppress(Failure, TimeoutError):
            if first := self._once(question.key, own_package, self._client.seconds / 2):
                yield from question.claim(first.claims)
        package = own_package()
        if package is None:
            yield PlatformEntry("unpublished")
            return
        if not question.knows_zip(package.zh):
            cause = (
                "its checksum for the package is not among the lock's zh: hashes, so one of them was changed"
            )
            raise Failure(f"{question.provider.host}: {cause}")
        yield from question.claim(package.claims)
        yield self.builds.downloaded(package).entry


def _published_hashes(provider: Provider, package: ProviderPackage, zips: Collection[str]) -> dict[str, str]:
    """The `h1:` of each of those zips, by platform. OpenTofu 1.12 takes its own registry's word for them."""
    published = {}
    for platform, listed in package.claims.items() if provider.host == REGISTRY_OF["tofu"] else ():
        h1 = [value for value in listed if re.fullmatch("h1:[A-Za-z0-9+/]{43}=", value)]
        if h1 and any(value in zips for value in listed if value.startswith("zh:")):
            published[platform] = h1[0]
    return published


def _checked(entry: PlatformEntry, question: Question, origin: str) -> PlatformEntry:
    if not question._replace(needs_zip=False).takes(entry):
        raise Failure(f"{origin}: the package matches no checksum in the lock")
    return entry
