"""What a removed variable, attribute or submodule has most likely become."""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

_ALIKE = 0.8


def by_name(name: str, added: Iterable[str]) -> str:
    """The one new name that is the same apart from case and separators, or else the one that is close."""
    candidates = [other for other in added if re.fullmatch(r"[\w./-]+", other)]
    same = [other for other in candidates if _letters(other) == _letters(name)]
    close = [other for other in candidates if _is_close(name, other)]
    return _only(same) or _only(close)


def by_traits(name: str, removed: Mapping[str, object], added: Mapping[str, object]) -> str:
    """By its name, or else the one new name with its traits, if no other removed one has them."""
    is_distinct = list(removed.values()).count(removed[name]) == 1
    alike = [other for other, traits in added.items() if is_distinct and traits == removed[name]]
    return by_name(name, added) or _only([other for other in alike if re.fullmatch(r"[\w./-]+", other)])


def by_content(content: set[str], added: Mapping[str, set[str]]) -> str:
    """The one that has most of the same names in it."""
    return _only([name for name, other in added.items() if 2 * len(content & other) > len(content | other)])


def _letters(name: str) -> str:
    return re.sub("[_-]", "", name).lower()


def _is_close(name: str, other: str) -> bool:
    return SequenceMatcher(None, _letters(name), _letters(other)).ratio() >= _ALIKE


def _only(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""
