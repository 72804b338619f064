"""Checks the value of each key in a policy. An entry that can never match is refused."""

import re
from datetime import date, datetime, timedelta

from tfward.addresses import versions
from tfward.addresses.patterns import PatternKind, problem_with
from tfward.addresses.refs import is_full_commit
from tfward.model import Failure
from tfward.policy import catalogue
from tfward.policy.settings import PathTest
from tfward.text.redaction import quote

_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


class NeverMatches(Failure):
    def __init__(self, key: str, entry: str, problem: str) -> None:
        super().__init__(f"{quote(entry)} in {key} can never match: {problem}")
        self.entry = entry


def text(key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise Failure(f"{key} must be a non-empty string")
    return value.strip()


def strings(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and item.strip() for item in value):
        raise Failure(f'{key} must be a list of non-empty strings, such as ["a", "b"]')
    return tuple(dict.fromkeys(item.strip() for item in value))


def tables(key: str, value: object) -> list[dict[str, object]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Failure(f"write each {key} as a table that starts with [[{key}]]")
    return value


def choice(key: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise Failure(f"{key} must be one of " + ", ".join(f'"{name}"' for name in choices))
    return value


def platforms(key: str, value: object) -> tuple[str, ...]:
    names = strings(key, value)
    if not names or not all(re.fullmatch("[a-z0-9]+_[a-z0-9]+", name) for name in names):
        raise Failure(f'{key} needs at least one platform, each written like "linux_amd64"')
    return names


def duration(key: str, value: object) -> timedelta:
    found = re.fullmatch("([0-9]{1,5})([hdw])", value) if isinstance(value, str) else None
    if not found:
        raise Failure(f'{key} must be a number of hours, days or weeks, such as "12h", "7d" or "2w"')
    return int(found[1]) * _UNITS[found[2]]


def day(key: str, value: object) -> date:
    if not isinstance(value, date) or isinstance(value, datetime):
        raise Failure(f"{key} must be a date with no quotes and no time, as in {key} = 2027-03-01")
    return value


def rule_names(key: str, value: object) -> tuple[str, ...]:
    names = strings(key, value)
    for name in names:
        if name not in catalogue.RULES:
            raise catalogue.unknown("rule", name, list(catalogue.RULES))
    return names


def patterns(key: str, value: object, *kinds: PatternKind) -> tuple[str, ...]:
    """Each must be able to match an address of one of the kinds."""
    entries = strings(key, value)
    for entry in entries:
        problems = [problem_with(entry, kind) for kind in kinds]
        if all(problems):
            raise NeverMatches(key, entry, problems[0])
    return entries


def sources(key: str, value: object) -> tuple[str, ...]:
    entries = patterns(key, value, "module", "provider")
    if not entries:
        raise Failure(f'{key} = [] can never match. Write a pattern such as "acme/*", or "*" for all')
    return entries


def tag_patterns(key: str, value: object) -> tuple[str, ...]:
    entries = strings(key, value)
    for entry in entries:
        if re.search(r"[\s~^:\\]|\.\.", re.sub(r"\[[^\]]*\]", "x", entry)):
            problem = 'no tag has such a name. Write a glob such as "build-*", not a regular expression'
            raise NeverMatches(key, entry, problem)
    return entries


def path_test(key: str, value: object) -> PathTest | None:
    entries = strings(key, value)
    if not entries:
        return None
    for entry in entries:
        if problem := _path_problem(entry):
            raise NeverMatches(key, entry, problem)
    if all(entry.startswith("!") for entry in entries):
        raise NeverMatches(key, entries[0], '"!" only takes back an earlier pattern. Put "*" before it')
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(entries).match_file


def _path_problem(entry: str) -> str:
    path = entry.removeprefix("!")
    if path.startswith("./"):
        return f'gitignore syntax has no "./". Write {quote(entry.replace("./", "/", 1))}'
    if path.startswith("#"):
        return f"gitignore syntax reads it as a comment. Write {quote('/' + path)} or {quote('**/' + path)}"
    if re.search(r"\\\w", path):
        return "directories are separated by /, on Windows too. Write it so"
    return ""


def constraint(key: str, value: object) -> tuple[versions.Clause, ...]:
    written = text(key, value)
    clauses = versions.module_clauses(written)
    if not clauses:
        raise NeverMatches(key, written, 'it is not a version constraint. Write one such as "< 2.4.1"')
    if not versions.is_subset(clauses, clauses):
        problem = 'a comma means "and", and no version meets them all. Write a [[deny]] for each'
        raise NeverMatches(key, written, problem)
    return clauses


def commits(key: str, value: object) -> tuple[str, ...]:
    entries = strings(key, value)
    if not entries:
        raise Failure(f"{key} = [] can never match. List a commit, or remove the key")
    for entry in entries:
        if not is_full_commit(entry):
            raise Failure(f"{quote(entry)} in {key} is not a full commit id. Write all of its digits")
    return tuple(entry.lower() for entry in entries)
