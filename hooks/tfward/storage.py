"""The one way to read a file, and the one way to write one."""

import os
import re
import stat
import sys
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from tfward import limits
from tfward.model import Document, Failure, Span, Unreadable

# Without O_NONBLOCK, opening a named pipe waits for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def absolute(path: str) -> str:
    """A real path with forward slashes, the form used throughout."""
    return os.path.realpath(path).replace(os.sep, "/")


def relative(path: str, start: str) -> str:
    if path.startswith(f"{start}/"):
        return path[len(start) + 1 :]
    if os.path.splitdrive(path)[0] != os.path.splitdrive(start)[0]:
        return path
    return os.path.relpath(path, start).replace(os.sep, "/")


def joined(start: str, path: str) -> str:
    """The reverse of `relative`."""
    return os.path.normpath(os.path.join(start, path)).replace(os.sep, "/")


def path_and_line(span: Span, start: str) -> str:
    return f"{relative(span.path, start)}:{span.line}"


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def read_bytes(path: str) -> bytes:
    try:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable(Document(path), 0, "it is not a regular file", "replace it with a file")
            if status.st_size > limits.FILE_BYTES:
                cause = f"it is larger than the limit of {limits.in_mib(limits.FILE_BYTES)}"
                raise Unreadable(Document(path), 0, cause, "split the file")
            content = os.read(descriptor, status.st_size)
            while len(content) < status.st_size and (rest := os.read(descriptor, status.st_size)):
                content += rest
            return content
        finally:
            os.close(descriptor)
    except OSError as error:
        what = "it cannot be opened"
        if os.path.islink(path):
            what = "its symbolic link cannot be followed"
        raise Unreadable(Document(path), 0, f"{what} ({error.strerror})", "restore or remove it") from error


def decode(path: str, content: bytes) -> Document:
    if content.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in content[:2]:
        raise Unreadable(Document(path), 0, "it is saved as UTF-16", "save it as UTF-8")
    # Terraform allows stray bytes in comments; as surrogates they survive a rewrite unchanged.
    return Document(path, content.decode("utf-8", "surrogateescape"))


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_document(path: str) -> Document:
    return decode(path, read_bytes(path))


def read_packaged(name: str) -> str:
    """A text file that ships with tfward."""
    return read_document(os.path.join(os.path.dirname(__file__), name)).text.replace("\r\n", "\n")


def write(path: str, content: str | bytes) -> None:
    """Replace a file all at once or not at all, keeping its mode, its owner and any link to it."""
    if isinstance(content, str):
        content = encode(content)
    target = os.path.realpath(path)
    try:
        _replace(target, content)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}. The file is unchanged.") from error


def _replace(target: str, content: bytes) -> None:
    directory = os.path.dirname(target)
    os.makedirs(directory, exist_ok=True)
    _remove_abandoned_drafts(directory)
    draft = _new_draft(directory)
    try:
        with draft:
            if os.path.exists(target):
                _copy_permissions(os.stat(target), draft)
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            if sys.platform == "win32":  # It cannot rename an open file.
                draft.close()
            os.replace(draft.name, target)
    finally:
        with suppress(OSError):
            os.unlink(draft.name)


def _copy_permissions(original: os.stat_result, draft: BinaryIO) -> None:
    if sys.platform == "win32":
        os.chmod(draft.name, stat.S_IMODE(original.st_mode))
        return
    # Only root may give a file away, but anyone may give it one of their own groups.
    with suppress(OSError):
        os.fchown(draft.fileno(), -1, original.st_gid)
        os.fchown(draft.fileno(), original.st_uid, -1)
    os.fchmod(draft.fileno(), stat.S_IMODE(original.st_mode))


def _new_draft(directory: str) -> BinaryIO:
    """A new file, locked for as long as it is open, so that other runs can tell that it is in use."""
    while True:
        draft = open(os.path.join(directory, f".tfward-{os.urandom(8).hex()}.tmp"), "xb")  # noqa: SIM115
        # Another run can take it for abandoned in the moment before it is locked.
        if _try_lock(draft.fileno()) and os.path.exists(draft.name):
            return draft
        draft.close()


def _try_lock(descriptor: int) -> bool:
    """False if another writer holds the file. Windows refuses to delete an open file, so it needs no lock."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means that the file system has no locks.
        return not isinstance(error, BlockingIOError)
    return True


@cache
def _remove_abandoned_drafts(directory: str) -> None:
    """Removes what a killed run left behind, on a run's first write to the directory."""
    with suppress(OSError):
        for name in os.listdir(directory):
            if re.fullmatch(r"\.tfward-[0-9a-f]{16}\.tmp", name):
                _remove_if_abandoned(os.path.join(directory, name))


def _remove_if_abandoned(path: str) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.unlink(path)
            return
        with open(os.open(path, _READ_FLAGS), "rb") as draft:
            if _try_lock(draft.fileno()):
                os.unlink(path)


def cache_path(*parts: str) -> str:
    from platformdirs import user_cache_dir

    return os.path.join(os.environ.get("TFWARD_CACHE_DIR") or user_cache_dir("tfward", False), *parts)
