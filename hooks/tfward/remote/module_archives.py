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
from tfward.repository.revisions import PACKAGE, PackageTree, refuse_past


class _Member(NamedTuple):
    name: str
    size: int
    is_link: bool
    mode: int
    read: Callable[[], bytes]
    same_as: str = ""  # for a hard link, the earlier member that has its content


def read(archive: IO[bytes]) -> PackageTree:
    files: dict[str, bytes] = {}
    links, size = {}, 0
    modes = {}
    try:
        for count, member in enumerate(_members(archive), 1):
            if member.same_as:
                member = _as_file(member, files)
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
                modes[path] = member.mode
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,
    ) as error:
        raise Failure("it is not a valid zip or tar archive") from error
    executables = [path for path, mode in modes.items() if mode & stat.S_IXUSR]
    return PackageTree(files, links, executables)


def _as_file(hard_link: _Member, files: dict[str, bytes]) -> _Member:
    content = files.get(posixpath.normpath(f"{PACKAGE}/{hard_link.same_as}"))
    if content is None:
        raise Failure("its archive has a hard link to a file that is not in it")
    return hard_link._replace(size=len(content), read=lambda: content)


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
            yield _Member(
                entry.filename, entry.file_size, stat.S_ISLNK(mode), mode, partial(_from_zip, zipped, entry)
            )


def _tar_members(archive: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=archive, mode="r|*") as tar:
        for entry in tar:
            name = entry.name
            if entry.isdir():
                name += "/"
            member = _Member(name, entry.size, entry.issym(), entry.mode, partial(_from_tar, tar, entry))
            if entry.islnk():
                member = member._replace(same_as=entry.linkname)
            yield member


def _from_tar(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    if entry.isfile() and (stream := archive.extractfile(entry)):
        return stream.read()
    return os.fsencode(entry.linkname)


def _from_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(entry.file_size)
