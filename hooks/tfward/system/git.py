"""The one way to run git."""

import os
from collections.abc import Mapping
from functools import cache

from tfward import limits
from tfward.model import Failure
from tfward.system import programs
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
    settings = "-c", "core.eol=lf", "-c", f"core.attributesFile={os.devnull}"
    return _run(directory, (*settings, *arguments), _unconfigured_environment(), stdin, (0,))


def attempt_unconfigured(directory: str, *arguments: str, **variables: str) -> programs.Finished:
    return _attempt(directory, arguments, _unconfigured_environment() | variables, b"")


def _run(
    directory: str,
    arguments: tuple[str, ...],
    environment: Mapping[str, str],
    stdin: bytes,
    accept: tuple[int, ...],
) -> bytes:
    code, output, complaint = _attempt(directory, arguments, environment, stdin)
    if code not in accept:
        lines = [line for line in complaint.splitlines() if line.strip()]
        remedies = [line.strip() for line in lines[2:] if line.strip().startswith("git config ")]
        cause = " ".join(lines[:2] + remedies[:1]) or f"exit code {code}"
        raise Failure(f"{_name(arguments)} failed: {without_url_secrets(cause)}")
    return output


def _attempt(
    directory: str, arguments: tuple[str, ...], environment: Mapping[str, str], stdin: bytes
) -> programs.Finished:
    # A client that commits with --literal-pathspecs or the like passes that on to the hooks.
    kept = {name: value for name, value in environment.items() if not name.endswith("_PATHSPECS")}
    kept["GIT_FLUSH"] = "0"  # The output is read whole, so git need not write it line by line.
    return programs.run(["git", *arguments], directory, kept, limits.GIT_SECONDS, stdin, _name(arguments))


def _name(arguments: tuple[str, ...]) -> str:
    return "git " + next(word for word in arguments if not word.startswith("-") and "=" not in word)


def _unconfigured_environment() -> dict[str, str]:
    environment = {name: value for name, value in _foreign_environment().items() if "GIT_CONFIG" not in name}
    return environment | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }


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


@cache
def _repository_variables() -> set[str]:
    # GIT_CONFIG_COUNT stays, because CI systems pass credentials through it.
    return set(run(os.curdir, "rev-parse", "--local-env-vars").decode().split()) - {"GIT_CONFIG_COUNT"}
