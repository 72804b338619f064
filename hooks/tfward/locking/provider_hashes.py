"""Computes a provider package's `h1:` and `zh:` in constant memory."""

import base64
import hashlib
import os
import posixpath
import zipfile
import zlib
from collections.abc import Mapping
from io import BufferedIOBase
from typing import IO, NamedTuple, cast

from tfward import limits
from tfward.model import Failure, PlatformEntry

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
