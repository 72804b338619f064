"""Downloads and hashes each provider zip once."""

import json
import os
import re
import tempfile
from contextlib import suppress

from tfward import limits
from tfward.locking import provider_hashes
from tfward.locking.provider_hashes import Build
from tfward.model import Failure
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.registry import ProviderPackage
from tfward.remote.replies import fault, host_of
from tfward.system import storage


class Builds:
    """The cache is keyed by the zip's own hash, so an entry is true wherever the zip came from."""

    def __init__(self, client: Client, *, refresh: bool) -> None:
        self._client = client
        self._refresh = refresh
        self._once = Once()
        self._hashed: dict[str, Build] = {}

    def known(self, zh: str) -> Build | None:
        if zh in self._hashed:
            return self._hashed[zh]
        if self._refresh or not re.fullmatch("zh:[0-9a-f]{64}", zh):
            return None
        with suppress(Failure, AttributeError, RecursionError, TypeError, ValueError):
            build = Build(*json.loads(storage.read_bytes(_cache_file(zh))))
            if build.zh == zh and build.h1.startswith("h1:") and build.h1_of_entries.startswith("h1:"):
                return build
        return None

    def downloaded(self, package: ProviderPackage) -> Build:
        return self.known(package.zh) or self._once(
            (package.url, package.zh), lambda: self._download(package)
        )

    def on_disk(self, path: str) -> Build:
        """A zip, or the directory that one was unpacked into."""
        return self._once(path, lambda: self._read(path))

    def _download(self, package: ProviderPackage) -> Build:
        with tempfile.TemporaryFile() as spool:
            self._client.download(package.url, spool, limits.PROVIDER_ZIP_BYTES)
            zh = provider_hashes.zh_of(spool)
            if package.zh not in ("", zh):
                raise fault(package.url, "the download does not have the checksum that was announced for it")
            return self._remember(provider_hashes.of_zip(spool, zh, host_of(package.url)))

    def _read(self, path: str) -> Build:
        if os.path.isdir(path):
            return provider_hashes.of_directory(path)
        with open(path, "rb") as stream:
            return self._remember(provider_hashes.of_zip(stream, provider_hashes.zh_of(stream), path))

    def _remember(self, build: Build) -> Build:
        self._hashed[build.zh] = build
        with suppress(Failure):
            storage.write(_cache_file(build.zh), json.dumps(build))
        return build


def _cache_file(zh: str) -> str:
    return storage.cache_path("builds", f"{zh.removeprefix('zh:')}.json")
