"""The one way to run git."""

import atexit
import os
import signal
import subprocess
from collections.abc import Mapping
from functools import cache

from tfward import limits
from tfward.model import Failure


class Command:
    """A git command that has been started. In a session of its own, it has no terminal to prompt on."""

    def __init__(self, directory: str, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        self._name = "git " + next(argument for argument in arguments if not argument.startswith("-"))
        # A client that commits with --literal-pathspecs or the like passes that on to the hooks.
        given = environment or os.environ
        if any(name.endswith("_PATHSPECS") for name in given):
            environment = {name: given[name] for name in given if not name.endswith("_PATHSPECS")}
        try:
            self._process = subprocess.Popen(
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
        _running.add(self._process)

    def output(self, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        process = self._process
        try:
            output, complaint = process.communicate(stdin, timeout=limits.GIT_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise Failure(f"{self._name} gave no answer in {limits.GIT_SECONDS} seconds") from error
        finally:
            _stop(process)
            _running.discard(process)
        if process.returncode not in accept:
            lines = [line for line in complaint.decode(errors="replace").splitlines() if line.strip()]
            raise Failure(f"{self._name} failed: {' '.join(lines[:2]) or f'exit code {process.returncode}'}")
        return output


def run(directory: str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Runs git in the user's own repository, where the inherited GIT_* variables describe the commit."""
    return Command(directory, *arguments).output(stdin, accept)


def run_elsewhere(
    directory: str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)
) -> bytes:
    return Command(directory, *arguments, environment=foreign_environment()).output(stdin, accept)


def foreign_environment() -> dict[str, str]:
    """For any other repository: no prompt, no remote helper and nothing leaked from a hook."""
    dropped = {*_repository_variables(), "SSH_ASKPASS"}  # git would open that one as a window
    return {name: value for name, value in os.environ.items() if name not in dropped} | {
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_TERMINAL_PROMPT": "0",
        "GCM_INTERACTIVE": "never",
        "SSH_ASKPASS_REQUIRE": "never",
    }


def names(output: bytes) -> list[str]:
    """The items of `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


@atexit.register
def stop_all() -> None:
    """Ends the commands that were not needed, or that other threads wait for. Ctrl-C does not reach them."""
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
