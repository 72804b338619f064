"""Lets one process at a time rewrite the records of a repository."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tfward.model import Failure
from tfward.system import git, storage

_WAIT_SECONDS = 120


@contextmanager
def held(record_path: str) -> Iterator[None]:
    # Imported here because the hooks only read records, and this import is slow.
    import filelock

    lock_path = _lock_path(record_path)
    # Anyone may open the file, so that a run as root does not shut the repository's owner out.
    lock = filelock.FileLock(lock_path, timeout=_WAIT_SECONDS, mode=0o666)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        cause = f"another tfward has held {lock_path} for {_WAIT_SECONDS} seconds"
        raise Failure(f"cannot write {record_path}: {cause}. The file is unchanged.") from error
    try:
        yield
    finally:
        lock.release()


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
