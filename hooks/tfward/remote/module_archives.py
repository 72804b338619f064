"""Reads a module's zip or tar into memory, and checks its `?checksum=`. No path in it reaches the disk."""

import hashlib
import lzma
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import IO, NamedTuple, Self

from tfward import limits
from tfward.model import Failure
from tfward.packages import modes
from tfward.packages.contents import EXECUTABLE, PLAIN, Contents, File, Files, tree_of
from tfward.remote.http import Client
from tfward.remote.replies import fault
from tfward.repository.revisions import PACKAGE, refuse_past

_DIRECTORY_MODE = 0o755
_UNIX_SYSTEMS = (3, 19)
_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by the number of digits
_GNU_ROW = r"(?m)^(?P<digest>[0-9a-fA-F]+)(?:[ \t]+\*?(?P<name>\S+))?\s*$"
_BSD_ROW = r"(?m)^\w+ \((?P<name>\S+)\) = (?P<digest>[0-9a-fA-F]+)\s*$"


class _Member(NamedTuple):
    name: str
    size: int
    mode: int
    read: Callable[[], bytes]


def read(archive: IO[bytes]) -> Contents:
    """`init` makes no link: one in a tar becomes an empty file, and one in a zip a file with its target."""
    files: Files = {}
    bits: dict[str, int] = {}
    size = 0
    try:
        for count, member in enumerate(_members(archive), 1):
            size += member.size
            refuse_past(limits.MODULE_BYTES, size, count)
            path = posixpath.normpath(f"{PACKAGE}/{member.name}")
            name = path.removeprefix(f"{PACKAGE}/")
            if name == path and member.name.endswith("/"):
                continue
            if name == path:
                raise Failure("its archive has a path that leads outside it")
            for parent in PurePosixPath(name).parents[:-1]:
                bits.setdefault(f"{parent}/", _DIRECTORY_MODE)
            if member.name.endswith("/"):
                bits[f"{name}/"] = member.mode
            else:
                files[name] = File(member.read(), EXECUTABLE if member.mode & stat.S_IXUSR else PLAIN)
                bits[name] = member.mode
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise Failure("it is not a valid zip or tar archive") from error
    return Contents(tree_of(files), modes=modes.compact(bits))


def _members(archive: IO[bytes]) -> Iterator[_Member]:
    archive.seek(0)
    is_zip = archive.read(2) == b"PK"
    archive.seek(0)
    if is_zip:
        return _zip_members(archive)
    return _tar_members(archive)


def _zip_members(archive: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            yield _Member(
                entry.filename, entry.file_size, _zip_mode(entry), partial(_from_zip, zipped, entry)
            )


def _zip_mode(entry: zipfile.ZipInfo) -> int:
    """A zip from Windows has only a read-only bit. `init` ignores the mode of a zip's directories."""
    if entry.filename.endswith("/"):
        return _DIRECTORY_MODE
    if entry.create_system in _UNIX_SYSTEMS or entry.external_attr >> 16 & stat.S_IXUSR:
        return entry.external_attr >> 16
    return 0o444 if entry.external_attr & 1 else 0o666


def _tar_members(archive: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=archive, tarinfo=_WholeHeader) as tar:
        for entry in tar:
            name = f"{entry.name}/" if entry.isdir() else entry.name
            yield _Member(name, entry.size, entry.mode, partial(_from_tar, tar, entry))


class _WholeHeader(tarfile.TarInfo):
    """`tarfile` takes a header that is cut short or damaged for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("TruncatedHeaderError", "InvalidHeaderError"):
                raise tarfile.ReadError(str(error)) from error
            raise


def _from_tar(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if entry.isfile() and (stream := archive.extractfile(entry)):
        return stream.read()
    return b""


def _from_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)


def verify_checksum(archive: IO[bytes], checksum: str, url: str, client: Client) -> None:
    if checksum.startswith("file:"):
        checksum = _listed_for(url, client.get(checksum.removeprefix("file:")).body)
    named, _, expected = checksum.rpartition(":")
    algorithm = _ALGORITHMS.get(len(expected))
    if algorithm is None or named not in ("", algorithm):
        raise fault(url, "its checksum is no MD5, SHA-1, SHA-256 or SHA-512")
    digest = hashlib.new(algorithm)
    archive.seek(0)
    while chunk := archive.read(1 << 20):
        digest.update(chunk)
    if digest.hexdigest() != expected.lower():
        raise fault(url, f"the archive does not match its checksum: it has {algorithm}:{digest.hexdigest()}")


def _listed_for(url: str, listing: bytes) -> str:
    name = posixpath.basename(url.partition("?")[0])
    text = listing.decode("utf-8-sig", "replace")
    for row in (*re.finditer(_GNU_ROW, text), *re.finditer(_BSD_ROW, text)):
        if posixpath.basename(row["name"] or name) == name:
            return row["digest"]
    raise fault(url, "its checksum file does not list the archive")
