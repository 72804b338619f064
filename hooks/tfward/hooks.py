"""The console script of each hook id."""

from tfward.cli import entry_point, run_command, run_hook
from tfward.policy import catalogue


def _check(hook: str, arguments: list[str]) -> int:
    return run_hook(hook, arguments, catalogue.rules_of(hook))


@entry_point
def no_git_version(arguments: list[str]) -> int:
    return _check(catalogue.NO_GIT_VERSION, arguments)


@entry_point
def pinned_modules(arguments: list[str]) -> int:
    return _check(catalogue.PINNED_MODULES, arguments)


@entry_point
def lock_platforms(arguments: list[str]) -> int:
    return _check(catalogue.LOCK_PLATFORMS, arguments)


@entry_point
def allowed_sources(arguments: list[str]) -> int:
    return _check(catalogue.ALLOWED_SOURCES, arguments)


@entry_point
def modules_locked(arguments: list[str]) -> int:
    return _check(catalogue.MODULES_LOCKED, arguments)


@entry_point
def lock_kept(arguments: list[str]) -> int:
    return run_command("lock_kept", catalogue.LOCK_KEPT, arguments)


@entry_point
def lock(arguments: list[str]) -> int:
    return run_command("lock", "tfward-lock", arguments)


@entry_point
def pin(arguments: list[str]) -> int:
    return run_command("pin", "tfward-pin", arguments)


@entry_point
def release(arguments: list[str]) -> int:
    return run_command("release", catalogue.RELEASE, arguments)
