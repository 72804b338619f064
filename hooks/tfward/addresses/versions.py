"""Version numbers, and the two constraint languages: one for modules and one for providers."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

_WORDS = r"[0-9A-Za-z~-]++(?:\.[0-9A-Za-z~-]++)*"
_NUMBER = r"[0-9]{1,18}+"
_BUILD = rf"(?:\+({_WORDS}))?"
_LOOSE = rf"v?({_NUMBER}(?:\.{_NUMBER})*)(?:(?:-|(?=[A-Za-z~]))({_WORDS}))?{_BUILD}"
_STRICT = rf"({_NUMBER}(?:\.{_NUMBER}){{0,2}})(?:-({_WORDS}))?{_BUILD}"
_OPERATOR = re.compile(r"~>|[<>!]=|[<>=]|")
_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "~>": operator.ge,
}
BUMPS = ("major", "minor", "patch")


class Version(NamedTuple):
    numbers: tuple[int, ...]  # as many as were written
    prerelease: str = ""
    build: str = ""

    def __str__(self) -> str:
        text = ".".join(map(str, self.padded))
        if self.prerelease:
            text += f"-{self.prerelease}"
        if self.build:
            text += f"+{self.build}"
        return text

    @property
    def padded(self) -> tuple[int, ...]:
        return self.numbers + (0,) * (3 - len(self.numbers))

    @property
    def order(self) -> tuple[object, ...]:
        """Sorts by precedence. Trailing zeros and build metadata play no part."""
        numbers = list(self.numbers)
        while numbers and not numbers[-1]:
            numbers.pop()
        words = [_word_order(word) for word in self.prerelease.split(".")]
        return numbers, not self.prerelease, words


def _word_order(word: str) -> tuple[int, int, str]:
    """In a pre-release, numbers sort by value and before all other words."""
    if word.isdigit():
        return 0, len(word), word
    return 1, 0, word


class Clause(NamedTuple):
    operator: str
    version: Version


def parse_version(text: str, shape: str = _LOOSE) -> Version | None:
    match = re.fullmatch(shape, text)
    if not match:
        return None
    numbers, prerelease, build = match.groups("")
    return Version(tuple(map(int, numbers.split("."))), prerelease, build)


def is_normalized(text: str) -> bool:
    """Whether a version is written in full, as a lock file or a registry URL needs it."""
    version = parse_version(text, _STRICT)
    return version is not None and str(version) == text


def bump_between(old: Version, new: Version) -> str:
    for bump, before, after in zip(BUMPS, old.padded, new.padded, strict=False):
        if before != after:
            return bump
    return "patch"


@lru_cache(maxsize=4096)
def _clauses(text: str, for_provider: bool) -> tuple[Clause, ...] | None:
    clauses = []
    for part in text.split(","):
        part = part.strip(" \t\r\n\f")
        sign = _OPERATOR.findall(part[:2])[0]
        rest = part[len(sign) :]
        if for_provider:
            version = parse_version(rest.removeprefix(" "), _STRICT)
        else:
            version = parse_version(rest.lstrip(" \t\r\n\f"))
        if version is None:
            return None
        clauses.append(Clause(sign or "=", version))
    return tuple(clauses)


def module_clauses(constraint: str) -> tuple[Clause, ...] | None:
    """The clauses of a module's `version`, or None if Terraform refuses it."""
    return _clauses(constraint, False)


def provider_clauses(constraint: str) -> tuple[Clause, ...] | None:
    if not constraint.strip():
        return ()
    return _clauses(constraint, True)


def only_candidate(clauses: Iterable[Clause]) -> Version | None:
    """The one version that a module constraint could admit, or None if it floats."""
    floor = ceiling = None
    for sign, version in clauses:
        if sign == "=":
            return version
        if sign in (">=", "~>") and (floor is None or version.order > floor.order):
            floor = version
        if sign == "<=" and (ceiling is None or version.order < ceiling.order):
            ceiling = version
    if floor and ceiling and floor.order >= ceiling.order:
        return floor
    return None


def module_clauses_admit(clauses: Iterable[Clause], version: Version) -> bool:
    for sign, bound in clauses:
        if not _COMPARE[sign](version.order, bound.order):
            return False
        fixed = len(bound.numbers) - 1
        if sign == "~>" and (
            version.padded[:fixed] != bound.numbers[:fixed]
            or len(bound.numbers) > len(version.padded)
            or bool(bound.prerelease) != bool(version.prerelease)
        ):
            return False
    return True


def names_prerelease(constraint: str, version: Version, tool: str = "terraform") -> bool:
    """Whether the whole constraint is the name of a pre-release, without which `init` does not take one."""
    name = constraint.strip().removeprefix("=")
    if tool == "tofu":
        name = name.removeprefix("v")
    named = parse_version(name, _STRICT)
    return named is not None and str(named) == str(version)


def selectable(listed: Iterable[str]) -> dict[str, Version]:
    """The listed versions that `init` can choose. Of releases that differ only after "+", the first."""
    first: dict[str, tuple[str, Version]] = {}
    for name in listed:
        if version := parse_version(name):
            chosen_as = version if version.prerelease else version._replace(build="")
            first.setdefault(str(chosen_as), (name, version))
    return dict(first.values())


def newest_module_version(
    constraint: str | None, offered: Iterable[str], tool: str = "terraform"
) -> str | None:
    """The version that `init` would ask the registry for."""
    clauses = () if constraint is None else module_clauses(constraint)
    if clauses is None:
        return None
    fitting = [
        version
        for version in selectable(offered).values()
        if module_clauses_admit(clauses, version)
        and (not version.prerelease or names_prerelease(constraint or "", version, tool))
    ]
    if not fitting:
        return None
    return str(max(fitting, key=lambda version: version.order))


def provider_clauses_admit(clauses: tuple[Clause, ...], version: Version) -> bool:
    if version.prerelease and not any(sign == "=" for sign, _ in clauses):
        return False
    for sign, bound in clauses:
        if sign in ("=", "!="):
            admitted = _COMPARE[sign](str(version), str(bound))
        else:
            admitted = _COMPARE[sign](version.order, bound.order)
        if sign == "~>":
            *kept, last = bound.numbers[: max(1, len(bound.numbers) - 1)]
            admitted = admitted and version.order < Version((*kept, last + 1)).order
        if not admitted:
            return False
    return True


def is_normalized_constraint(constraint: str) -> bool:
    """Whether a lock's `constraints` is in the one form that Terraform writes and accepts there."""
    clauses = provider_clauses(constraint)
    return clauses is not None and constraint == normalized_constraint(clauses)


def normalized_constraint(clauses: Iterable[Clause]) -> str:
    ties = (">", ">=", "=", "~>", "<=", "<", "!=")

    def sort_key(clause: Clause) -> tuple[object, ...]:
        sign, version = clause
        return version.order, version.build, ties.index(sign), sign == "~>" and len(version.numbers) < 3

    def spell(clause: Clause) -> str:
        sign, version = clause
        if sign == "~>" and len(version.numbers) < 3:
            return "~> {}.{}".format(*version.padded)
        if sign == "=":
            return str(version)
        return f"{sign} {version}"

    return ", ".join(dict.fromkeys(map(spell, sorted(clauses, key=sort_key))))


def lowest_admitted(constraint: str) -> Version:
    """The floor of a constraint in either language, which is 0 when it has none."""
    floors = (version for sign, version in module_clauses(constraint) or () if sign in ("=", ">", ">=", "~>"))
    return max(floors, key=lambda version: version.order, default=Version((0,)))


def are_disjoint(first: str, second: str) -> bool:
    """Whether no release meets both constraints. If any does, one at or just above the higher floor does."""
    clauses = (module_clauses(first) or ()) + (module_clauses(second) or ())
    major, minor, patch, *_ = max(map(lowest_admitted, (first, second)), key=lambda floor: floor.order).padded
    candidates = (Version((major, minor, patch + offset)) for offset in range(len(clauses) + 1))
    is_release = not any(bound.prerelease for _, bound in clauses)
    return is_release and not any(provider_clauses_admit(clauses, candidate) for candidate in candidates)


def is_subset(inner: tuple[Clause, ...], outer: tuple[Clause, ...]) -> bool:
    """Whether `inner` admits some release, and `outer` admits all that it does."""
    # What a constraint admits can change only at a bound, or at the next patch, minor or major release.
    candidates = [Version((0, 0, 0))]
    for _, bound in (*inner, *outer):
        major, minor, patch, *_ = bound.padded
        following = (major, minor, patch + 1), (major, minor + 1, 0), (major + 1, 0, 0)
        candidates += [bound, *map(Version, (bound.padded, *following))]
    admitted = [candidate for candidate in candidates if module_clauses_admit(inner, candidate)]
    return bool(admitted) and all(module_clauses_admit(outer, candidate) for candidate in admitted)
