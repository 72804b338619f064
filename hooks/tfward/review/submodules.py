"""The directories below a module that a caller can name with `//`."""

import posixpath
import re
from collections.abc import Collection
from typing import NamedTuple

from tfward.repository.filenames import kind_of
from tfward.review import renames
from tfward.review.release import Release
from tfward.system import storage

_NOT_FOR_CALLERS = re.compile(r"(?:^|/)(?:\.[^/]*|examples?|tests?|testing|testdata|fixtures?|docs?)(?:/|$)")
_NAMED_INTERNAL = re.compile(r"(?:^|/)(?:_|internal(?:/|$))")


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
    name = renames.by_content(content(old), {name: content(release) for name, release in added.items()})
    return added[name] if re.fullmatch(r"[\w./-]+", name) else None
