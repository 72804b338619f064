"""The one way to run git."""

import os
import signal
import subprocess
from collections.abc import Mapping
from functools import cache

from tfward import limits
from tfward.model import Failure


def run(
    directory: str,
    *arguments: str,
    stdin: bytes = b"",
    accept: tuple[int, ...] = (0,),
    environment: Mapping[str, str] | None = None,
) -> bytes:
    """Runs git in the user's own repository, where the inherited GIT_* variables describe the commit."""
    try:
        # In a session of its own, neither git nor ssh has a terminal to prompt on.
        process = subprocess.Popen(
            ["git", *arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise Failure(f"cannot run git: {error}") from error
    _running.add(process)
    try:
        output, complaint = process.communicate(stdin, timeout=limits.GIT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise Failure(f"git {arguments[0]} gave no answer in {limits.GIT_SECONDS} seconds") from error
    finally:
        _stop(process)
        _running.discard(process)
    if process.returncode not in accept:
        lines = [line for line in complaint.decode(errors="replace").splitlines() if line.strip()]
        raise Failure(
            f"git {arguments[0]} failed: {' '.join(lines[:2]) or f'exit code {process.returncode}'}"
        )
    return output


def run_elsewhere(
    directory: str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)
) -> bytes:
    """Runs git on any other repository: with no prompt, no remote helper and nothing leaked from a hook."""
    environment = {name: value for name, value in os.environ.items() if name not in _repository_variables()}
    environment.pop("SSH_ASKPASS", None)  # git would open it as a window
    environment |= {
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_TERMINAL_PROMPT": "0",
        "GCM_INTERACTIVE": "never",
        "SSH_ASKPASS_REQUIRE": "never",
    }
    return run(directory, *arguments, stdin=stdin, accept=accept, environment=environment)


def names(output: bytes) -> list[str]:
    """The items of `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


def stop_all() -> None:
    """Ends the commands that other threads wait for. Ctrl-C does not reach their sessions."""
    for process in list(_running):
        _stop(process)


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
