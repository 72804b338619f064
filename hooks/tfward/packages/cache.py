"""The user's cache of fetched packages: a tar file for each content hash, verified on every read.

A cached package stays on the disk, so that a run's memory does not grow with the sum of its packages.
"""

import io
import os
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from gzip import GzipFile
from typing import IO, NamedTuple

from tfward.model import Failure
from tfward.packages.contents import EXECUTABLE, PLAIN, Contents, File
from tfward.repository.index import LINK
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.system import storage


class _Member(NamedTuple):
    offset: int
    size: int
    digest: str


class _Archived(Mapping[str, bytes]):
    """The files of a tar, each read when it is needed."""

    def __init__(self, path: str, members: dict[str, _Member]) -> None:
        self._path = path
        self._members = members

    def __getitem__(self, name: str) -> bytes:
        offset, size, digest = self._members[name]
        with suppress(OSError), open(self._path, "rb") as stream:
            stream.seek(offset)
            content = stream.read(size)
            if digest.startswith(File(content).digest):
                return content
        raise Failure(f"{self._path} was deleted or changed while tfward was using it. Run this again")

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def pack(files: Iterable[tuple[str, File]], stream: IO[bytes] | GzipFile) -> None:
    """The same files in the same order give the same bytes."""
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        for name, file in files:
            member = tarfile.TarInfo(name)
            if file.mode == LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
                archive.addfile(member)
            else:
                member.size, member.mode = len(file.content), 0o755 if file.mode == EXECUTABLE else 0o644
                archive.addfile(member, io.BytesIO(file.content))


def save(path: str, contents: Contents) -> None:
    with storage.replacing(path) as stream:
        pack(((name, contents.file(name)) for name in contents.names()), stream)


def unpacked(path: str, content_hash: str) -> Contents | None:
    """None unless the file is there, and holds exactly that content."""
    members, links, executables, digests = {}, {}, [], {}
    try:
        with tarfile.open(path, encoding="utf-8") as archive:
            for member in archive:
                name = f"{PACKAGE}/{member.name}"
                if member.issym():
                    links[name] = member.linkname
                    digests[member.name] = File(os.fsencode(member.linkname), LINK).digest
                elif member.isfile() and (stream := archive.extractfile(member)):
                    mode = EXECUTABLE if member.mode & 0o100 else PLAIN
                    digests[member.name] = File(stream.read(), mode).digest
                    members[name] = _Member(member.offset_data, member.size, digests[member.name])
                    executables += [name] if mode == EXECUTABLE else []
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error):
        return None
    if not members.keys().isdisjoint(links):
        return None
    contents = Contents(MemoryTree(_Archived(path, members), links, executables))
    contents.digests = digests
    return contents if contents.hash == content_hash else None


def _path(name: str) -> str:
    return storage.cache_path("packages", name.removeprefix("sha256:"))


def with_hash(content_hash: str) -> Contents | None:
    return unpacked(_path(f"{content_hash}.tar"), content_hash)


def at_commit(commit: str) -> Contents | None:
    with suppress(Failure):
        return with_hash("sha256:" + storage.read_bytes(_path(f"commit-{commit}")).hex())
    return None


def keep(contents: Contents, commit: str = "") -> Contents:
    """Gives the same contents from the cache. One that cannot be written only costs time and memory."""
    with suppress(Failure, OSError):
        os.makedirs(_path(""), mode=0o700, exist_ok=True)
        save(_path(f"{contents.hash}.tar"), contents)
        if commit:
            storage.write(_path(f"commit-{commit}"), bytes.fromhex(contents.hash.removeprefix("sha256:")))
    kept = with_hash(contents.hash) or contents
    kept.modes = contents.modes
    return kept
