"""An empty git repository that lasts for one question to a remote."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tfward.repository.root import git_root
from tfward.system import git, storage


@contextmanager
def created(near: str | None, object_format: str = "sha1") -> Iterator[str]:
    """It is in the project, like the clones of `init`, so `includeIf "gitdir:..."` applies to it."""
    with _temporary_directory(storage.absolute(near or os.curdir)) as directory:
        with open(os.path.join(directory, ".gitignore"), "w") as ignore_file:
            ignore_file.write("*\n")
        # One level down, the file above hides it from the project's git.
        repository = os.path.join(directory, "remote")
        git.run_elsewhere(
            directory, "init", "-q", "--template=", f"--object-format={object_format}", "remote"
        )
        yield repository


def _temporary_directory(near: str) -> tempfile.TemporaryDirectory[str]:
    root = git_root(near) or near
    # A linked worktree has no .git directory, and a read-only project takes no directory at all.
    for parent in (f"{root}/.git", root):
        with suppress(OSError):
            return tempfile.TemporaryDirectory(prefix=".tfward-", dir=parent, ignore_cleanup_errors=True)
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
