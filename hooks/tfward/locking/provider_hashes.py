"""Downloads each provider zip once, and hashes it as Terraform does."""

import base64
import hashlib
import json
import os
import posixpath
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BufferedIOBase
from typing import IO, NamedTuple, cast

from tfward import limits
from tfward.console import progress
from tfward.model import Failure, PlatformEntry
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.registry import ProviderPackage
from tfward.remote.replies import fault, host_of
from tfward.system import storage

# Real providers compress about five to one.
_SUSPECT_BYTES, _SUSPECT_RATIO = 256 * limits.MIB, 200
_UTF8_NAME = 0x800


class Build(NamedTuple):
    """Every hash that a lock can hold for one package. An unpacked one has only the first."""

    h1: str  # of the unpacked tree, as `providers lock` writes it
    zh: str = ""
    h1_of_entries: str = ""  # counts the zip's directory entries too, as mirrors and OpenTofu's registry do

    @property
    def entry(self) -> PlatformEntry:
        return PlatformEntry("computed", self.h1, self.zh)


def with_scheme(hashes: Iterable[str], scheme: str) -> frozenset[str]:
    return frozenset(value for value in hashes if value.startswith(f"{scheme}:"))


def sha256(stream: IO[bytes]) -> str:
    return hashlib.file_digest(cast("BufferedIOBase", stream), "sha256").hexdigest()


def _h1(digests: Mapping[bytes, str]) -> str:
    listing = b"".join(b"%s  %s\n" % (digests[name].encode(), name) for name in sorted(digests))
    return "h1:" + base64.b64encode(hashlib.sha256(listing).digest()).decode()


def zh_of(package: IO[bytes]) -> str:
    package.seek(0)
    return f"zh:{sha256(package)}"


def of_zip(package: IO[bytes], zh: str, origin: str) -> Build:
    files, entries = {}, {}
    try:
        with zipfile.ZipFile(package) as archive:
            _refuse_bomb(archive.infolist(), origin)
            for member in archive.infolist():
                with archive.open(member) as stream:
                    digest = sha256(stream)
                name = _stored_name(member)
                entries[name] = digest
                if not member.is_dir():
                    files[posixpath.normpath(name)] = digest
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Failure(f"{origin}: the package is not a valid zip") from error
    return Build(_h1(files), zh, _h1(entries))


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    """Terraform hashes the bytes of a name, which zipfile has decoded."""
    if member.flag_bits & _UTF8_NAME:
        return member.filename.encode("utf-8")
    return member.filename.encode("cp437")


def _refuse_bomb(members: list[zipfile.ZipInfo], origin: str) -> None:
    """Declared sizes are enough: zipfile never reads past them."""
    size, packed = sum(m.file_size for m in members), sum(m.compress_size for m in members)
    is_suspect = size > _SUSPECT_BYTES and size > _SUSPECT_RATIO * packed
    if size > limits.PROVIDER_UNPACKED_BYTES or len(members) > limits.ARCHIVE_ENTRIES or is_suspect:
        shape = f"{limits.in_mib(size)} in {len(members):,} files"
        raise Failure(f"{origin}: the package looks like a zip bomb: it unpacks to {shape}, past the limit")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise Failure(f"{origin}: the package uses a compression that Terraform cannot read")


def of_directory(directory: str) -> Build:
    digests = {}
    for parent, _, names in os.walk(directory):
        for path in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
            with open(path, "rb") as stream:
                digests[os.fsencode(os.path.relpath(path, directory).replace(os.sep, "/"))] = sha256(stream)
    return Build(_h1(digests))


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
            with progress.downloading(package.filename or f"a provider from {host_of(package.url)}"):
                self._client.download(package.url, spool, limits.PROVIDER_ZIP_BYTES)
            zh = zh_of(spool)
            if package.zh not in ("", zh):
                raise fault(package.url, "the download does not have the checksum that was announced for it")
            return self._remember(of_zip(spool, zh, host_of(package.url)))

    def _read(self, path: str) -> Build:
        if os.path.isdir(path):
            return of_directory(path)
        with open(path, "rb") as stream:
            return self._remember(of_zip(stream, zh_of(stream), path))

    def _remember(self, build: Build) -> Build:
        self._hashed[build.zh] = build
        with suppress(Failure):
            storage.write(_cache_file(build.zh), json.dumps(build))
        return build


def _cache_file(zh: str) -> str:
    return storage.cache_path("builds", f"{zh.removeprefix('zh:')}.json")
