"""Tells someone who has only the hooks how to run the tfward commands that fixes name."""

import json
import re
import shlex
from collections.abc import Iterable

_COMMAND = re.compile(r"`tfward ([^`\n]+)`")


def instructions(fixes: Iterable[str]) -> list[str]:
    """Once for each command. A fix that has a `pre-commit run` of its own needs none."""
    commands = [command for fix in fixes if "pre-commit run" not in fix for command in _COMMAND.findall(fix)]
    return [line for command in dict.fromkeys(commands) for line in _instruction(command)]


def _instruction(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError:  # an unclosed quote: this is text from a user's file, and no command
        return []
    # pre-commit runs all entries that have the given id, so each command gets a name of its own.
    alias = "-".join(["tfward", *re.findall(r"[A-Za-z0-9]+", command)])
    return [
        f"To run `tfward {command}` with only the hooks, add this under tfward in .pre-commit-config.yaml:",
        "      - id: tfward-run",
        f"        alias: {alias}",
        f"        args: [{', '.join(map(_as_yaml, arguments))}]",
        # Without --all-files, pre-commit wants the new entry staged, and sets unstaged changes aside.
        f"  then: pre-commit run --hook-stage manual {alias} --all-files",
    ]


def _as_yaml(argument: str) -> str:
    """Quotes what YAML would read as anything but this string."""
    is_keyword = argument.lower() in ("true", "false", "yes", "no", "on", "off", "null")
    if re.fullmatch(r"(?:--)?[A-Za-z][A-Za-z0-9_./-]*", argument) and not is_keyword:
        return argument
    return json.dumps(argument, ensure_ascii=False)
