"""The one way to read a file, and the one way to write one."""

import os
import stat
from contextlib import suppress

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


def read_document(path: str) -> Document:
    return decode(path, read_bytes(path))


def read_packaged(name: str) -> str:
    """A text file that ships with tfward."""
    return read_document(os.path.join(os.path.dirname(__file__), name)).text.replace("\r\n", "\n")


def write(path: str, content: str | bytes) -> None:
    """Replace a file all at once or not at all, keeping its mode and any link to it."""
    if isinstance(content, str):
        content = content.encode("utf-8", "surrogateescape")
    target = os.path.realpath(path)
    directory = os.path.dirname(target)
    draft = os.path.join(directory, f".tfward-{os.urandom(8).hex()}.tmp")
    try:
        os.makedirs(directory, exist_ok=True)
        with open(draft, "xb") as stream:
            if os.path.exists(target):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}. The file is unchanged.") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)


def cache_path(*parts: str) -> str:
    from platformdirs import user_cache_dir

    return os.path.join(os.environ.get("TFWARD_CACHE_DIR") or user_cache_dir("tfward", False), *parts)
