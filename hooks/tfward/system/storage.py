"""The one way to read a file, and the one way to write one."""

import os
import posixpath
import re
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

from tfward import limits
from tfward.model import Document, Failure, Span, Unreadable

# Without O_NONBLOCK, opening a named pipe waits for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_DRIVE_LETTER = re.compile(r"[A-Za-z]:(?=[/\\]|\Z)")
_BUSY_SECONDS = 2  # how long a write waits, on Windows, for another process to close the file


def absolute(path: str) -> str:
    """A real path with forward slashes, the form used throughout."""
    real = os.path.realpath(path).replace(os.sep, "/")
    # On Windows, Python leaves this prefix on a path whose directory is being made at that moment.
    if real.startswith("//?/UNC/"):
        return "/" + real.removeprefix("//?/UNC")
    if real.startswith("//?/") and _DRIVE_LETTER.match(real, len("//?/")):
        return real.removeprefix("//?/")
    return real


def relative(path: str, start: str) -> str:
    if path.startswith(f"{start}/"):
        return path[len(start) + 1 :]
    if os.path.splitdrive(path)[0] != os.path.splitdrive(start)[0]:
        return path
    return os.path.relpath(path, start).replace(os.sep, "/")


def joined(start: str, path: str) -> str:
    """The reverse of `relative`."""
    return os.path.normpath(os.path.join(start, path)).replace(os.sep, "/")


def split_drive(path: str) -> tuple[str, str]:
    """The `C:` or, on Windows, the `//server/share` that a path starts with, and the rest."""
    if letter := _DRIVE_LETTER.match(path):
        return letter[0], path[letter.end() :]
    if path.startswith(("//", "\\\\")):
        return os.path.splitdrive(path)
    return "", path


def is_absolute(path: str) -> bool:
    drive, _ = split_drive(path)
    return bool(drive) or path.startswith("/")


def normalized(path: str) -> str:
    """The path without `.`, `..` or doubled slashes. A `..` does not climb out of a drive."""
    drive, rest = split_drive(path)
    if drive:
        drive, rest = drive.replace("\\", "/"), "/" + rest.replace("\\", "/")
    return drive + posixpath.normpath(re.sub("^/+", "/", rest))


def parent(path: str) -> str:
    """The top of a drive is its own parent, as `/` is."""
    drive, rest = split_drive(path)
    return drive + posixpath.dirname(rest)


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
                raise _too_large(path)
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


def _too_large(path: str) -> Unreadable:
    cause = f"it is larger than the limit of {limits.in_mib(limits.FILE_BYTES)}"
    return Unreadable(Document(path), 0, cause, "split the file")


def decode(path: str, content: bytes) -> Document:
    if len(content) > limits.FILE_BYTES:
        raise _too_large(path)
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
    package = os.path.dirname(os.path.dirname(__file__))
    return read_document(os.path.join(package, name)).text.replace("\r\n", "\n")


def write(path: str, content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(encode(content) if isinstance(content, str) else content)


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Replaces a file all at once or not at all, keeping its mode, its owner and any link to it."""
    target = os.path.realpath(path)
    directory = os.path.dirname(target)
    try:
        os.makedirs(directory, exist_ok=True)
        _remove_abandoned_drafts(directory)
        draft = _new_draft(directory)
        try:
            with draft:
                if os.path.exists(target):
                    _copy_permissions(os.stat(target), draft)
                yield draft
                draft.flush()
                os.fsync(draft.fileno())
                _rename(draft, target)
        finally:
            with suppress(OSError):
                os.unlink(draft.name)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}. The file is unchanged.") from error


def _rename(draft: BinaryIO, target: str) -> None:
    if sys.platform == "win32":
        # Windows neither renames an open file, nor replaces one that another process is reading.
        draft.close()
        deadline = time.monotonic() + _BUSY_SECONDS
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                os.replace(draft.name, target)
                return
            time.sleep(0.02)
    os.replace(draft.name, target)


def _copy_permissions(original: os.stat_result, draft: BinaryIO) -> None:
    if sys.platform == "win32":  # Its only mode is read-only, and such a draft could not be deleted.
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
            # A live run's draft is closed while it waits to be renamed.
            if time.time() - os.path.getmtime(path) > 10 * _BUSY_SECONDS:
                os.unlink(path)
            return
        with open(os.open(path, _READ_FLAGS), "rb") as draft:
            if _try_lock(draft.fileno()):
                os.unlink(path)


def cache_path(*parts: str) -> str:
    from platformdirs import user_cache_dir

    return os.path.join(os.environ.get("TFWARD_CACHE_DIR") or user_cache_dir("tfward", False), *parts)


def digest(content: bytes) -> str:
    """The SHA-256 in hex."""
    from hashlib import sha256

    return sha256(content).hexdigest()


def digest_of_text(content: bytes) -> str:
    """The same, whichever line endings git checked the text out with."""
    return digest(content if b"\0" in content else content.replace(b"\r\n", b"\n"))


def save_edited(before: Document, after: Document) -> None:
    """Lookups can take minutes, in which someone may have saved the file."""
    if read_document(before.path).text not in (before.text, after.text):
        raise Failure(f"{before.path} changed while tfward was working, so it is left as it is. Run again.")
    write(before.path, after.text)
