"""Checks OpenPGP signatures with gpg, in a keyring of its own. The user's keys and settings do not count."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tfward import limits
from tfward.model import Failure
from tfward.system import programs


@contextmanager
def home_with(keys: Iterable[str]) -> Iterator[str]:
    """A directory for `GNUPGHOME` that holds only these keys."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        with open(os.path.join(home, "gpg.conf"), "w") as settings:
            settings.write("batch\nno-autostart\nno-auto-key-retrieve\nignore-time-conflict\n")
        if armored := "\n".join(keys):
            _run(home, "--import", stdin=armored.encode(errors="replace"))
        yield home


def statuses(keys: Iterable[str], signed: bytes, signature: bytes) -> set[str]:
    """What gpg says of a detached signature, such as VALIDSIG and EXPKEYSIG."""
    with home_with(keys) as home:
        with open(os.path.join(home, "signature"), "wb") as stream:
            stream.write(signature)
        output = _run(home, "--status-fd", "1", "--verify", "signature", "-", stdin=signed)
    return {line.split()[1] for line in output.splitlines() if line.startswith("[GNUPG:] ")}


def _run(home: str, *arguments: str, stdin: bytes) -> str:
    if shutil.which("gpg") is None:
        raise Failure("a signature cannot be checked, because gpg is not on PATH. Install GnuPG")
    finished = programs.run(
        ["gpg", "--homedir", home, *arguments], home, os.environ, limits.GIT_SECONDS, stdin
    )
    return finished.output.decode(errors="replace")
