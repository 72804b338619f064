"""The submodules that a caller can name, and what a removed name has most likely become."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from tfward.repository.filenames import kind_of
from tfward.review.release import Release
from tfward.system import storage

_NOT_FOR_CALLERS = re.compile(r"(?:^|/)(?:\.[^/]*|examples?|tests?|testing|testdata|fixtures?|docs?)(?:/|$)")
_NAMED_INTERNAL = re.compile(r"(?:^|/)(?:_|internal(?:/|$))")
_ALIKE = 0.8


class Submodule(NamedTuple):
    release: Release
    is_public: bool


def is_for_callers(directory: str) -> bool:
    return not _NOT_FOR_CALLERS.search(directory)


def directories(release: Release) -> list[str]:
    """Those with configuration, relative to the module, apart from examples and tests."""
    paths = (*release.tree.files, *release.tree.links)
    found = {posixpath.dirname(path) for path in paths if kind_of(posixpath.basename(path)) == "config"}
    below = [storage.relative(path, release.top) for path in found if path.startswith(f"{release.top}/")]
    return sorted(filter(is_for_callers, below))


def find(release: Release, apart: Collection[str] = ()) -> dict[str, Submodule]:
    """`apart` names directories that have releases of their own."""
    called = {module.path for module in release.modules}
    found = {}
    for name in directories(release):
        path = f"{release.top}/{name}"
        if any(storage.is_within(path, other) for other in apart):
            continue
        # A child outside modules/ is only a part of the module that calls it.
        if path in called and "modules" not in name.split("/"):
            continue
        submodule = release.submodule(path)
        if submodule.module.backend:
            continue
        has_readme = any(file.lower().startswith("readme") for file in release.tree.names(path))
        is_internal = bool(_NAMED_INTERNAL.search(name)) or (path in called and not has_readme)
        found[name] = Submodule(submodule, is_public=not is_internal)
    return found


def successor_of(old: Release, gone: Release) -> Release | None:
    """The new directory that has most of a module's variables, outputs and resources."""

    def content(release: Release) -> set[str]:
        kinds = {"variable": 1, "output": 1, "resource": 2, "module": 1}
        return {
            f"{kind} {block.labels}"
            for kind, labels in kinds.items()
            for block in release.module.blocks(kind, labels)
        }

    before, after = (directories(release.submodule(release.root)) for release in (old, gone))
    added = {name: gone.submodule(f"{gone.root}/{name}") for name in after if name not in before}
    name = _by_content(content(old), {name: content(release) for name, release in added.items()})
    return added[name] if re.fullmatch(r"[\w./-]+", name) else None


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


def _by_content(content: set[str], added: Mapping[str, set[str]]) -> str:
    """The one that has most of the same names in it."""
    return _only([name for name, other in added.items() if 2 * len(content & other) > len(content | other)])


def _letters(name: str) -> str:
    return re.sub("[_-]", "", name).lower()


def _is_close(name: str, other: str) -> bool:
    return SequenceMatcher(None, _letters(name), _letters(other)).ratio() >= _ALIKE


def _only(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""
