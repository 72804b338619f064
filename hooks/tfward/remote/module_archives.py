"""Reads a module's zip or tar archive into memory. No path in it ever reaches the disk."""

import lzma
import os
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
    is_link: bool
    read: Callable[[], bytes]


def read(archive: IO[bytes]) -> MemoryTree:
    files, links, size = {}, {}, 0
    try:
        for count, member in enumerate(_members(archive), 1):
            size += member.size
            refuse_past(limits.MODULE_BYTES, size, count)
            path = posixpath.normpath(f"{PACKAGE}/{member.name}")
            if member.name.endswith("/"):
                continue
            if not path.startswith(f"{PACKAGE}/"):
                raise Failure("its archive has a path that leads outside it")
            if member.is_link:
                links[path] = os.fsdecode(member.read())
            else:
                files[path] = member.read()
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
    ) as error:
        raise Failure("it is not a valid zip or tar archive") from error
    return MemoryTree(files, links)


def _members(archive: IO[bytes]) -> Iterator[_Member]:
    archive.seek(0)
    is_zip = archive.read(2) == b"PK"
    archive.seek(0)
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                is_link = stat.S_ISLNK(entry.external_attr >> 16)
                yield _Member(entry.filename, entry.file_size, is_link, partial(_from_zip, zipped, entry))
        return
    with tarfile.open(fileobj=archive, mode="r|*") as tar:
        for item in tar:
            stream = tar.extractfile(item) if item.isfile() else None
            content = stream.read if stream else partial(os.fsencode, item.linkname)
            yield _Member(item.name + "/" * item.isdir(), item.size, item.issym(), content)


def _from_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)
