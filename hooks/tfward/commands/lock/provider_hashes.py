"""Computes a provider package's `h1:` and `zh:` in constant memory."""

import base64
import hashlib
import os
import posixpath
import zipfile
import zlib
from collections.abc import Mapping
from io import BufferedIOBase
from typing import IO, cast

from tfward import limits
from tfward.model import Failure, PlatformEntry

# Real providers compress about five to one.
_SUSPECT_BYTES, _SUSPECT_RATIO = 256 * limits.MIB, 200


def sha256(stream: IO[bytes]) -> str:
    return hashlib.file_digest(cast("BufferedIOBase", stream), "sha256").hexdigest()


def _h1(digests: Mapping[bytes, str]) -> str:
    listing = b"".join(b"%s  %s\n" % (digests[name].encode(), name) for name in sorted(digests))
    return "h1:" + base64.b64encode(hashlib.sha256(listing).digest()).decode()


def zh_of(package: IO[bytes]) -> str:
    package.seek(0)
    return f"zh:{sha256(package)}"


def of_zip(package: IO[bytes], zh: str, origin: str) -> PlatformEntry:
    try:
        with zipfile.ZipFile(package) as archive:
            # The lock holds the hash of the unpacked tree, in which a directory is no entry.
            members = [member for member in archive.infolist() if not member.is_dir()]
            _refuse_bomb(members, origin)
            digests = {}
            for member in members:
                name = posixpath.normpath(member.filename)
                with archive.open(member) as stream:
                    digests[name.encode("utf-8" if member.flag_bits & 0x800 else "cp437")] = sha256(stream)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Failure(f"{origin}: the package is not a valid zip") from error
    return PlatformEntry("computed", _h1(digests), zh)


def _refuse_bomb(members: list[zipfile.ZipInfo], origin: str) -> None:
    """Declared sizes are enough: zipfile never reads past them."""
    size, packed = sum(m.file_size for m in members), sum(m.compress_size for m in members)
    is_suspect = size > _SUSPECT_BYTES and size > _SUSPECT_RATIO * packed
    if size > limits.PROVIDER_UNPACKED_BYTES or len(members) > limits.ARCHIVE_ENTRIES or is_suspect:
        shape = f"{limits.in_mib(size)} in {len(members):,} files"
        raise Failure(f"{origin}: the package looks like a zip bomb: it unpacks to {shape}, past the limit")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise Failure(f"{origin}: the package uses a compression that Terraform cannot read")


def of_directory(directory: str) -> PlatformEntry:
    digests = {}
    for parent, _, names in os.walk(directory):
        for path in filter(os.path.isfile, (os.path.join(parent, name) for name in names)):
            with open(path, "rb") as stream:
                digests[os.fsencode(os.path.relpath(path, directory).replace(os.sep, "/"))] = sha256(stream)
    return PlatformEntry("computed", _h1(digests))
