"""The one way to run git."""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from functools import cache

from tfward import limits
from tfward.model import Failure
from tfward.text.redaction import without_url_secrets


def run(directory: str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Runs git in the user's own repository, where the inherited GIT_* variables describe the commit."""
    return _run(directory, arguments, os.environ, stdin, accept)


def run_elsewhere(
    directory: str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)
) -> bytes:
    return _run(directory, arguments, _foreign_environment(), stdin, accept)


def run_unconfigured(directory: str, *arguments: str, stdin: bytes = b"") -> bytes:
    """Without the user's settings and attributes, so that the result is the same on every machine."""
    environment = {name: value for name, value in _foreign_environment().items() if "GIT_CONFIG" not in name}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    settings = "-c", "core.eol=lf", "-c", f"core.attributesFile={os.devnull}"
    return _run(directory, (*settings, *arguments), environment, stdin, (0,))


def _run(
    directory: str,
    arguments: tuple[str, ...],
    environment: Mapping[str, str],
    stdin: bytes,
    accept: tuple[int, ...],
) -> bytes:
    name = "git " + next(word for word in arguments if not word.startswith("-") and "=" not in word)
    process = _start(directory, arguments, environment)
    _running.add(process)
    try:
        output, complaint = process.communicate(stdin, timeout=limits.GIT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{name} gave no answer in {limits.GIT_SECONDS} seconds") from error
    finally:
        _stop(process)
        _running.discard(process)
    if process.returncode not in accept:
        lines = [line for line in complaint.decode(errors="replace").splitlines() if line.strip()]
        cause = " ".join(lines[:2]) or f"exit code {process.returncode}"
        raise Failure(f"{name} failed: {without_url_secrets(cause)}")
    return output


def _start(
    directory: str, arguments: tuple[str, ...], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    # A client that commits with --literal-pathspecs or the like passes that on to the hooks.
    kept = {name: value for name, value in environment.items() if not name.endswith("_PATHSPECS")}
    kept["GIT_FLUSH"] = "0"  # The output is read whole, so git need not write it line by line.
    if sys.platform == "win32":  # It would otherwise run a git.exe that lies in the current directory.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    try:
        return subprocess.Popen(
            ["git", *arguments],
            cwd=directory,
            env=kept,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # so that git has no terminal to prompt on
        )
    except (OSError, ValueError) as error:
        raise Failure(f"cannot run git: {error}") from error


def _foreign_environment() -> dict[str, str]:
    """For any other repository: no prompt, no remote helper but AWS's, and nothing leaked from a hook."""
    dropped = {*_repository_variables(), "SSH_ASKPASS"}  # git would open that one as a window
    return {name: value for name, value in os.environ.items() if name not in dropped} | {
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh:codecommit",
        "GIT_TERMINAL_PROMPT": "0",
        "GCM_INTERACTIVE": "never",
        "SSH_ASKPASS_REQUIRE": "never",
    }


def names(output: bytes) -> list[str]:
    """The items of `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


@atexit.register
def _stop_all() -> None:
    """Ends the commands that other threads are waiting for, since Ctrl-C does not reach them."""
    for process in list(_running):
        _stop(process)
    _running.clear()


_running: set[subprocess.Popen[bytes]] = set()


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


@cache
def _repository_variables() -> set[str]:
    # GIT_CONFIG_COUNT stays, because CI systems pass credentials through it.
    return set(run(os.curdir, "rev-parse", "--local-env-vars").decode().split()) - {"GIT_CONFIG_COUNT"}
