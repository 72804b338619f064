"""What the files under a package's `.git` say. They are only read: git would obey their configuration."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from tfward.model import Unreadable
from tfward.repository.index import SUBMODULE
from tfward.system import storage

# The layout of the index, as gitformat-index(5) gives it.
_HEADER_BYTES, _STATUS_BYTES, _EXTENDED_FLAG = 12, 40, 0x4000
_STATUS = struct.Struct(">8xII8xI8xI")  # the time in seconds and nanoseconds, the mode and the size


def _bytes(path: str) -> bytes:
    with suppress(Unreadable):
        return storage.read_bytes(path)
    return b""


def _text(path: str) -> str:
    return _bytes(path).decode("utf-8", "surrogateescape").strip()


def commit(root: str) -> str:
    """The commit that is checked out, or nothing if the files do not say."""
    head = _text(f"{root}/.git/HEAD")
    if re.fullmatch(r"ref: refs/[^\0]+", head) and ".." not in head:
        head = _target_of(root, head.removeprefix("ref: "))
    if re.fullmatch("[0-9a-f]{40,64}", head):
        return head
    return ""


def _target_of(root: str, ref: str) -> str:
    if loose := _text(f"{root}/.git/{ref}"):
        return loose
    if packed := re.search(rf"(?m)^(\w+) {re.escape(ref)}$", _text(f"{root}/.git/packed-refs")):
        return packed[1]
    return ""


def is_tag_of(root: str, tag_id: str, commit_id: str) -> bool:
    """Whether an id, which may be abbreviated, is that of an annotated tag on the commit."""
    peeled = rf"(?m)^{tag_id}\w* \S+\n\^{commit_id}$"
    return bool(re.search(peeled, _text(f"{root}/.git/packed-refs")))


def tags_on(root: str, commit_id: str) -> list[str]:
    """A clone packs its tags. An annotated one has its commit on the next line."""
    packed = re.findall(r"(?m)^(\w+) refs/tags/(\S+)$(?:\n\^(\w+))?", _text(f"{root}/.git/packed-refs"))
    return [name for target, name, peeled in packed if (peeled or target) == commit_id]


class Tracked(NamedTuple):
    mode: str
    blob: str
    written: tuple[int, int]  # the file's size and time when git last saw it

    def is_untouched(self, status: os.stat_result) -> bool:
        return self.written == (status.st_size, status.st_mtime_ns)


def tracked(root: str) -> dict[str, Tracked]:
    """What git tracks, in submodules too, whatever it is on disk."""
    return dict(_tracked_files(root))


def work_in_git(root: str) -> str:
    """What someone has done in a clone that only its `.git` holds. Empty if nothing shows."""
    if os.path.exists(f"{root}/.git/refs/stash") or " refs/stash" in _text(f"{root}/.git/packed-refs"):
        return "a stash"
    if re.search(r"(?m)\t(?:commit|merge|cherry-pick|revert|rebase|am)\b", _text(f"{root}/.git/logs/HEAD")):
        return "a commit"
    # `git add` marks the index's tree as out of date.
    if re.search(rb"(?s)TREE....\x00-1 ", _bytes(f"{root}/.git/index")):
        return "a staged change"
    return ""


def asks_for_crlf(root: str, name: str) -> bool:
    """Whether the package's own `.gitattributes` give a file CRLF on every machine."""
    path, asks = PurePosixPath(name), False
    for parent in reversed(path.parents):
        lines = re.findall(
            r"(?m)^[ \t]*([^#\s]\S*)[ \t].*\beol=(\w+)", _text(f"{root}/{parent}/.gitattributes")
        )
        for pattern, ending in lines:
            if fnmatchcase(
                str(path.relative_to(parent)) if "/" in pattern else path.name, pattern.lstrip("/")
            ):
                asks = ending == "crlf"
    return asks


def _tracked_files(root: str) -> Iterator[tuple[str, Tracked]]:
    id_bytes = len(commit(root)) // 2 or 20
    seen = set()
    pending = [("", f"{root}/.git")]
    while pending:
        prefix, git_directory = pending.pop()
        if git_directory in seen or not storage.is_within(git_directory, f"{root}/.git"):
            continue
        seen.add(git_directory)
        for name, entry in _index_entries(_bytes(f"{git_directory}/index"), id_bytes):
            path = prefix + name
            yield path, entry
            if entry.mode == SUBMODULE:
                pointer = _text(f"{root}/{path}/.git").removeprefix("gitdir: ").replace("\0", "")
                pending.append((f"{path}/", storage.absolute(f"{root}/{path}/{pointer}")))


def _index_entries(index: bytes, id_bytes: int) -> Iterator[tuple[str, Tracked]]:
    """A damaged index ends the list early."""
    version, count = int.from_bytes(index[4:8]), int.from_bytes(index[8:12])
    start, name = _HEADER_BYTES, b""
    for _ in range(count):
        flags_at = start + _STATUS_BYTES + id_bytes
        name_at = flags_at + 2
        if int.from_bytes(index[flags_at:name_at]) & _EXTENDED_FLAG:
            name_at += 2
        shared = b""
        if version == 4:  # a name is stored as its difference from the one before
            dropped, name_at = _offset_number(index, name_at)
            shared = name[: len(name) - dropped]
        end = index.find(b"\0", name_at)
        if end < 0:
            return
        name = shared + index[name_at:end]
        seconds, nanoseconds, mode, size = _STATUS.unpack_from(index, start)
        blob, time = index[flags_at - id_bytes : flags_at].hex(), seconds * 10**9 + nanoseconds
        yield name.decode("utf-8", "surrogateescape"), Tracked(f"{mode:o}", blob, (size, time))
        if version == 4:
            start = end + 1
        else:  # padded with NULs to a multiple of eight bytes
            start += (end - start) // 8 * 8 + 8


def _offset_number(index: bytes, start: int) -> tuple[int, int]:
    """A number in git's encoding of seven bits a byte, and where it ends."""
    number = -1
    for length, byte in enumerate(index[start : start + 4], 1):
        number = (number + 1) * 128 + byte % 128
        if byte < 128:
            return number, start + length
    return 0, len(index)
