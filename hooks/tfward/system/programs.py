"""The one way to run another program."""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfward.model import Failure

_running: set[subprocess.Popen[bytes]] = set()


class NoAnswer(Failure):
    pass


class Finished(NamedTuple):
    code: int
    output: bytes
    complaint: str


def run(
    command: Sequence[str],
    directory: str,
    environment: Mapping[str, str],
    seconds: int,
    stdin: bytes = b"",
    name: str = "",
) -> Finished:
    """`name` is what a message calls it."""
    if sys.platform == "win32":  # It would otherwise run a program that lies in the current directory.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    try:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # so that it has no terminal to prompt on
        )
    except (OSError, ValueError) as error:
        raise Failure(f"cannot run {command[0]}: {error}") from error
    _running.add(process)
    try:
        output, complaint = process.communicate(stdin, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"{name or command[0]} gave no answer in {seconds} seconds") from error
    finally:
        _stop(process)
        _running.discard(process)
    return Finished(process.returncode, output, complaint.decode(errors="replace"))


@atexit.register
def _stop_all() -> None:
    """Ends the commands that other threads are waiting for, since Ctrl-C does not reach them."""
    for process in list(_running):
        _stop(process)
    _running.clear()


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
