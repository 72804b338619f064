"""Lets one process at a time rewrite the records of a repository, or fill a directory."""

import os
import posixpath
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tfward import limits
from tfward.model import Failure
from tfward.repository.root import git_root
from tfward.system import git, storage

NAME = ".tfward.lock"
_WAIT_SECONDS = 120


@contextmanager
def held(record_path: str) -> Iterator[None]:
    require_on_disk(record_path)
    with _held(_lock_path(record_path), record_path, _WAIT_SECONDS):
        yield


@contextmanager
def held_in(directory: str) -> Iterator[None]:
    """For a directory that tfward fills. The lock is in it, so that every container sees the same one."""
    with _held(f"{directory}/{NAME}", directory, limits.DOWNLOAD_SECONDS):
        yield


@contextmanager
def _held(lock_path: str, target: str, seconds: int) -> Iterator[None]:
    # Imported here because the hooks only read records, and this import is slow.
    import filelock

    # Anyone may open the file, so that a run as root does not shut the repository's owner out.
    lock = filelock.FileLock(lock_path, timeout=seconds, mode=0o666)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        cause = f"another tfward has held {lock_path} for {seconds} seconds"
        raise Failure(f"cannot write {target}: {cause}. The file is unchanged.") from error
    try:
        yield
    finally:
        lock.release()


def require_on_disk(record_path: str) -> None:
    """A record that a sparse checkout leaves out would be taken for empty, and then be written over."""
    top = git_root(storage.parent(storage.absolute(record_path)))
    if top is None or os.path.lexists(record_path):
        return
    name = storage.relative(storage.absolute(record_path), top)
    if git.run_elsewhere(top, "--literal-pathspecs", "ls-files", "-t", "--", name).startswith(b"S"):
        command = shlex.join(["git", "sparse-checkout", "add", posixpath.dirname(name)])
        raise Failure(f"git tracks {name}, but this sparse checkout lacks it. In {top}, run `{command}`")


def _lock_path(record_path: str) -> str:
    """A file that cannot be committed. Git's directory comes first, because containers share it."""
    import hashlib
    import tempfile

    target = storage.absolute(record_path)
    directory = os.path.dirname(target)
    while not os.path.isdir(directory):
        directory = os.path.dirname(directory)
    with suppress(Failure):
        output = git.run_elsewhere(directory, "rev-parse", "--absolute-git-dir")
        git_directory = os.fsdecode(output).rstrip("\r\n")
        if os.access(git_directory, os.W_OK):
            return os.path.join(git_directory, "tfward-records.lock")
    digest = hashlib.sha256(os.fsencode(target)).hexdigest()[:32]
    return os.path.join(tempfile.gettempdir(), f"tfward-{digest}.lock")
