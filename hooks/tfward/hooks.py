"""The console script of each hook id."""

import sys
from collections.abc import Sequence

from tfward import catalogue
from tfward.cli import run_command, run_hook

Arguments = Sequence[str] | None


def _given(argv: Arguments) -> Sequence[str]:
    return sys.argv[1:] if argv is None else argv


def _check(hook: str, argv: Arguments) -> int:
    return run_hook(hook, _given(argv), catalogue.rules_of(hook))


def no_git_version(argv: Arguments = None) -> int:
    return _check(catalogue.NO_GIT_VERSION, argv)


def pinned_modules(argv: Arguments = None) -> int:
    return _check(catalogue.PINNED_MODULES, argv)


def lock_platforms(argv: Arguments = None) -> int:
    return _check(catalogue.LOCK_PLATFORMS, argv)


def allowed_sources(argv: Arguments = None) -> int:
    return _check(catalogue.ALLOWED_SOURCES, argv)


def lock_kept(argv: Arguments = None) -> int:
    return run_command("lock_kept", catalogue.LOCK_KEPT, _given(argv))


def lock(argv: Arguments = None) -> int:
    return run_command("lock", "tfward-lock", _given(argv))


def pin(argv: Arguments = None) -> int:
    return run_command("pin", "tfward-pin", _given(argv))
