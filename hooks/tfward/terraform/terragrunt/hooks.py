"""A unit's `before_hook`, `after_hook` and `error_hook` blocks."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tfward import hcl
from tfward.hcl.values import Dynamic, as_bool, as_list, as_text
from tfward.terraform.terragrunt.configs import Config

DOWNLOAD = "init-from-module"


class Hook(NamedTuple):
    kind: str
    commands: list[str] | None  # None if they cannot be worked out
    runs_install: bool
    is_certain: bool  # It has no condition, and runs where the command does.

    def may_run_on(self, command: str) -> bool:
        return self.commands is None or command in self.commands

    @property
    def is_guard(self) -> bool:
        covers_runs = {"init", "plan", "apply"} <= set(self.commands or ())
        return self.kind == "before_hook" and self.runs_install and self.is_certain and covers_runs


def hooks_in(configs: Iterable[Config]) -> list[Hook]:
    """A hook replaces one of the same kind and name in an earlier file."""
    hooks: dict[tuple[str, str], Hook] = {}
    for config in configs:
        for settings in config.body.blocks("terraform"):
            for kind in ("before_hook", "after_hook", "error_hook"):
                for block in settings.body.blocks(kind, 1):
                    hooks[kind, block.labels[0]] = _hook(kind, block.body, config)
    return list(hooks.values())


def _hook(kind: str, body: hcl.Body, config: Config) -> Hook:
    commands, is_enabled, words = None, False, []
    with suppress(Dynamic):
        commands = [as_text(item()) for item in as_list(config.attribute(body, "commands", [])())]
    with suppress(Dynamic):
        is_enabled = as_bool(config.attribute(body, "if", True)())
    with suppress(Dynamic):
        for item in as_list(config.attribute(body, "execute", [])()):
            words.append(as_text(item()))
            if words[-1] == "install":
                break
    runs_install = bool(re.search(r"\btfward(?:\.exe)? install\b", " ".join(words)))
    return Hook(kind, commands, runs_install, is_enabled and body.get("working_dir") is None)
