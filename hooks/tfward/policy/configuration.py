"""Reads `.tfward.toml`."""

import posixpath
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from tfward.model import Document, Failure, Unreadable
from tfward.policy import catalogue
from tfward.policy.settings import Override, PathTest, Policy, Settings

_CORRECT = "correct the policy"
PIN_POLICIES = ("tag", "sha")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_SEVERITIES = ("error", "warning", "off")


def parse(document: Document) -> Policy:
    import tomli  # tomllib is a copy of it that takes twice as long to import

    path = document.path
    try:
        table = tomli.loads(document.text[document.start :])
        overrides = table.pop("override", [])
        if not isinstance(overrides, list) or not all(isinstance(item, dict) for item in overrides):
            raise Failure("write each override as an [[override]] table")
        exclude = _path_test("exclude", table.pop("exclude", []))
        settings = Settings(**_settings(table, "exclude", "override"))
        return Policy(posixpath.dirname(path), settings, tuple(map(_override, overrides)), exclude)
    except tomli.TOMLDecodeError as error:
        raise Unreadable(document, document.start + error.pos, str(error), _CORRECT) from error
    except (Failure, ValueError, RecursionError, re.error) as error:
        raise Unreadable(document, 0, str(error).removesuffix("."), _CORRECT) from error


def platforms(key: str, value: object) -> tuple[str, ...]:
    names = _strings(key, value)
    if not names or not all(re.fullmatch("[a-z0-9]+_[a-z0-9]+", name) for name in names):
        raise Failure(f'{key} needs at least one platform, each written like "linux_amd64"')
    return names


def _strings(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and item.strip() for item in value):
        raise Failure(f'{key} must be a list of non-empty strings, such as ["a", "b"]')
    return tuple(dict.fromkeys(item.strip() for item in value))


def _choice(key: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise Failure(f"{key} must be one of " + ", ".join(f'"{choice}"' for choice in choices))
    return value


def _duration(key: str, value: object) -> timedelta:
    found = re.fullmatch("([0-9]{1,5})([hdw])", value) if isinstance(value, str) else None
    if not found:
        raise Failure(f'{key} must be a number of hours, days or weeks, such as "12h", "7d" or "2w"')
    return int(found[1]) * _UNITS[found[2]]


def _rules(key: str, table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise Failure(f"{key} must be a table")
    for rule, severity in table.items():
        if rule in _READERS or rule == "exclude":
            raise Failure(f"{rule} stands under [rules]. Move it above the first table.")
        if rule not in catalogue.RULES:
            raise catalogue.unknown("rule", rule, list(catalogue.RULES))
        if catalogue.RULES[rule].fatal and severity != "error":
            raise Failure(f"{rule} is always an error. Use exclude to leave files out.")
    return {rule: _choice(rule, severity, _SEVERITIES) for rule, severity in table.items()}


_READERS: dict[str, Callable[[str, object], object]] = {
    "platforms": platforms,
    "pin": lambda key, value: _choice(key, value, PIN_POLICIES),
    "tag-patterns": _strings,
    "allow-modules": _strings,
    "allow-providers": _strings,
    "min-age": _duration,
    "rules": _rules,
}


def _settings(table: dict[str, object], *other_keys: str) -> dict[str, Any]:
    for key in table:
        if key not in _READERS:
            raise catalogue.unknown("key", key, [*_READERS, *other_keys])
    return {key.replace("-", "_"): _READERS[key](key, value) for key, value in table.items()}


def _override(table: dict[str, object]) -> Override:
    sources = _strings("sources", table.pop("sources")) if "sources" in table else None
    paths = _path_test("paths", table.pop("paths", []))
    changes = _settings(table, "sources", "paths")
    if not sources and not paths:
        raise Failure("an [[override]] needs sources, paths or both")
    return Override(sources, paths, changes)


def _path_test(key: str, value: object) -> PathTest | None:
    if not (patterns := _strings(key, value)):
        return None
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file
