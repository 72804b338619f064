"""Learns which `h1:` is one platform's, from the cheapest source that can say."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from tfward import limits, storage
from tfward.commands.lock import provider_hashes
from tfward.model import Failure, PlatformEntry, Provider, Tool
from tfward.remote.cli_config import Method
from tfward.remote.http import Client, fault, host_of
from tfward.remote.parallel import Once
from tfward.remote.registry import ProviderPackage, Registries, claims_in
from tfward.repository import records


class Question(NamedTuple):
    provider: Provider
    version: str
    platform: str
    tool: Tool
    hashes: frozenset[str]  # of every lock that has this version
    needs_zip: bool = False  # only a hash that was computed from a zip will do

    @property
    def key(self) -> tuple[str, str]:
        return str(self.provider), self.version

    def knows_zip(self, zh: str) -> bool:
        return zh in self.hashes or not any(value.startswith("zh:") for value in self.hashes)

    def takes(self, entry: PlatformEntry) -> bool:
        if self.needs_zip:
            return entry.evidence == "computed" and entry.zh in self.hashes
        # A mirror may repack a provider, which changes its zh: but not its h1:.
        is_repacked = entry.evidence == "computed" and entry.h1 in self.hashes
        return not entry.zh or self.knows_zip(entry.zh) or is_repacked

    def is_backed(self, entry: PlatformEntry) -> bool:
        """Whether the locks tie an entry to this very package, and not to another with the same name."""
        return entry.h1 in self.hashes or entry.zh in self.hashes

    def claim(self, claims: dict[str, list[str]]) -> Iterator[PlatformEntry]:
        listed = sorted(claims.get(self.platform, ()), key=lambda value: value not in self.hashes)
        h1, zh = (next((value for value in listed if value.startswith(s)), "") for s in ("h1:", "zh:"))
        if h1:
            yield PlatformEntry("claimed", h1, zh)


class PlatformLookup:
    def __init__(self, client: Client, mirrors: Sequence[Method], *, refresh: bool) -> None:
        self._client = client
        self._mirrors = mirrors
        self._refresh = refresh
        self._once = Once()
        self._learned: dict[str, PlatformEntry] = {}

    def entry(self, question: Question, committed: PlatformEntry | None = None) -> PlatformEntry:
        cache_file = storage.cache_path(
            "labels", quote("/".join((*question.key, question.platform))) + ".json"
        )
        cached = self._learned.get(cache_file) or self._cached(cache_file, question)
        if committed and committed.h1 and not (committed.zh or question.is_backed(committed)):
            committed = None  # only a mirror's word says that this platform is missing, so ask again
        # What this machine computed corrects a committed entry. A mere claim does not displace one.
        known = (cached, committed) if cached and cached.evidence == "computed" else (committed, cached)
        for entry in known:
            if entry and question.takes(entry):
                return entry
        entry = next(filter(question.takes, self._sources(question)), None)
        if entry is None:
            raise Failure(
                "no mirror has the package that the lock names, and direct installation is excluded"
            )
        if entry.evidence != "unpublished":  # a build can be added later
            self._learned[cache_file] = entry
            with suppress(Failure):
                records.save_platforms(cache_file, {question.key: {question.platform: entry}})
        return entry

    def _cached(self, cache_file: str, question: Question) -> PlatformEntry | None:
        with suppress(Failure, KeyError):
            entry = records.load_platforms(cache_file)[question.key][question.platform]
            if not self._refresh and (entry.zh or question.is_backed(entry)):
                return entry
        return None

    def _sources(self, question: Question) -> Iterator[PlatformEntry]:
        registries = self._once(question.tool, lambda: Registries(self._client, question.tool))
        methods = [*self._mirrors, *registries.config.methods]
        serving = [method for method in methods if method.serves(question.provider)]
        for method in serving:
            if method.kind == "filesystem_mirror":
                yield from _from_directory(method.location, question)
        for method in serving:
            if method.kind == "network_mirror" and (
                package := registries.mirrored_package(method.location, *question[:3])
            ):
                yield from question.claim(package.claims)
                yield _checked(self._from_download(package), question, host_of(package.url))
        direct = [method for method in methods if method.kind == "direct"]
        if not direct or any(method in serving for method in direct):
            yield from self._from_registry(registries, question)

    def _from_registry(self, registries: Registries, question: Question) -> Iterator[PlatformEntry]:
        def own() -> ProviderPackage | None:
            return registries.provider_package(*question[:3])

        # OpenTofu's registry lists every platform in the answer for any one of them.
        with suppress(Failure):
            if first := self._once(question.key, own):
                yield from question.claim(first.claims)
        if (package := own()) is None:
            yield PlatformEntry("unpublished")
            return
        if not question.knows_zip(package.zh):
            cause = (
                "its checksum for the package is not among the lock's zh: hashes, so one of them was changed"
            )
            raise Failure(f"{question.provider.host}: {cause}")
        yield from question.claim(package.claims)
        yield self._from_download(package)

    def _from_download(self, package: ProviderPackage) -> PlatformEntry:
        with tempfile.TemporaryFile() as spool:
            self._client.download(package.url, spool, limits.PROVIDER_ZIP_BYTES)
            zh = provider_hashes.zh_of(spool)
            if package.zh not in ("", zh):
                raise fault(package.url, "the download does not have the checksum that was announced for it")
            return provider_hashes.of_zip(spool, zh, host_of(package.url))


def _checked(entry: PlatformEntry, question: Question, origin: str) -> PlatformEntry:
    if not question._replace(needs_zip=False).takes(entry):
        raise Failure(f"{origin}: the package matches no checksum in the lock")
    return entry


def _from_directory(mirror: str, question: Question) -> Iterator[PlatformEntry]:
    provider, version, platform, *_ = question
    base = os.path.join(mirror, *provider)
    packed = os.path.join(base, f"terraform-provider-{provider.name}_{version}_{platform}.zip")
    if os.path.isfile(packed):
        with open(packed, "rb") as stream:
            entry = provider_hashes.of_zip(stream, provider_hashes.zh_of(stream), packed)
        yield _checked(entry, question, packed)
    unpacked = os.path.join(base, version, platform)
    if os.path.isdir(unpacked) and any(
        name.startswith("terraform-provider-") for name in os.listdir(unpacked)
    ):
        yield provider_hashes.of_directory(unpacked)
    if os.path.isfile(index := os.path.join(base, f"{version}.json")):
        try:
            claims = claims_in(json.loads(storage.read_bytes(index))["archives"])
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise Failure(f"{index} is not a mirror's list of archives") from error
        yield from question.claim(claims)
