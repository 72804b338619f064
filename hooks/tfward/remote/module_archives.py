"""Reads a module's zip or tar archive into memory. No path in it ever reaches the disk."""

import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from tfward import limits
from tfward.model import Failure
from tfward.repository.revisions import PACKAGE, refuse_past
from tfward.repository.trees import MemoryTree


class _Member(NamedTuple):
    name: str
    size: int
    mode: int
    read: Callable[[], bytes]


def read(archive: IO[bytes]) -> MemoryTree:
    """`init` makes no link: one in a tar becomes an empty file, and one in a zip a file with its target."""
    files: dict[str, bytes] = {}
    modes, size = {}, 0
    try:
        for count, member in enumerate(_members(archive), 1):
            size += member.size
            refuse_past(limits.MODULE_BYTES, size, count)
            path = posixpath.normpath(f"{PACKAGE}/{member.name}")
            if member.name.endswith("/"):
                continue
            if not path.startswith(f"{PACKAGE}/"):
                raise Failure("its archive has a path that leads outside it")
            files[path], modes[path] = member.read(), member.mode
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
    ) as error:
        raise Failure("it is not a valid zip or tar archive") from error
    return MemoryTree(files, {}, [path for path, mode in modes.items() if mode & stat.S_IXUSR])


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
            mode = entry.external_attr >> 16
            yield _Member(entry.filename, entry.file_size, mode, partial(_from_zip, zipped, entry))


def _tar_members(archive: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=archive, mode="r|*") as tar:
        for entry in tar:
            name = f"{entry.name}/" if entry.isdir() else entry.name
            yield _Member(name, entry.size, entry.mode, partial(_from_tar, tar, entry))


def _from_tar(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if entry.isfile() and (stream := archive.extractfile(entry)):
        return stream.read()
    return b""


def _from_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)
