"""Finds the modules of a repository that are released, and the tags that belong to each."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from tfward.commands.release import tags
from tfward.commands.release.tags import Tags
from tfward.model import Failure
from tfward.policy import catalogue
from tfward.repository.filenames import kind_of
from tfward.review import changelog, submodules
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


class Released(NamedTuple):
    path: str
    component: str  # what its tags start with; empty if it shares the repository's


def _configured(project: Project) -> list[str]:
    own = project.records.copies.outside(project.tree.files_under(project.root))
    rules = catalogue.rules_of(catalogue.RELEASE)
    paths = [path for path in own if not project.policy.is_exempt(path, rules)]
    return sorted(
        {posixpath.dirname(path) for path in paths if kind_of(posixpath.basename(path)) == "config"}
    )


def modules(project: Project, known: Tags) -> list[Released]:
    root = project.root
    configured = _configured(project)
    names = {path: storage.relative(path, root) for path in configured if path != root}
    names = {path: name for path, name in names.items() if submodules.is_for_callers(name)}
    found = {path: name for path, name in names.items() if name in known.components}
    # A tag may leave out the directories above the module, as vpc/v1.2.3 does for modules/vpc.
    claimed = set(found.values())
    for path in sorted(names, key=lambda path: path.count("/")):
        name = posixpath.basename(path)
        if path not in found and name in known.components and name not in claimed:
            found[path] = name
            claimed.add(name)
    is_released_whole = "" in known.components
    if not is_released_whole:
        # With a changelog of its own and no tag yet, a directory is about to have its first release.
        for path in names.keys() - found.keys():
            if any(map(changelog.is_changelog, project.tree.names(path))):
                found[path] = names[path]
    others = [path for path in names if not any(storage.is_within(path, top) for top in found)]
    if root in configured or (others and (is_released_whole or not found)):
        found[root] = _component_of_top(known, claimed)
    return [Released(*module) for module in sorted(found.items())]


def _component_of_top(known: Tags, claimed: set[str]) -> str:
    """A repository with one module may still put its name in the tags, as in vpc-v1.2.3."""
    if len(known.components) == 1 and not claimed:
        return min(known.components)
    return ""


def chosen(
    project: Project, released: list[Released], tag_names: Iterable[str | None], *, is_named: bool
) -> list[Released]:
    """The modules that the arguments ask about. A tag such as vpc/v1.2.3 among them picks its module."""
    found: list[Released] = []
    for directory in project.named_directories:
        found += _in_directory(project, released, directory, is_named=is_named)
    components = {tag.component for name in tag_names if name and (tag := tags.parse(name))} - {""}
    for component in sorted(components):
        found = [module for module in found if _may_be_tagged(module, component)]
        if not found:
            raise Failure(f"no module here has tags that start with {quote(component)}; name its directory")
    return list(dict.fromkeys(found))


def _may_be_tagged(module: Released, component: str) -> bool:
    return component in (module.component, posixpath.basename(module.path))


def _in_directory(
    project: Project, released: list[Released], directory: str, *, is_named: bool
) -> list[Released]:
    exact = [module for module in released if module.path == directory]
    below = [module for module in released if storage.is_within(module.path, directory)]
    if exact and is_named:
        return exact
    if below:
        return below
    if not any(storage.is_within(path, directory) for path in _configured(project)):
        raise Failure(f"there is no module to check in {storage.relative(directory, project.cwd)}")
    # A part of a module has that module's tags. Any other directory is a new module.
    around = [module for module in released if storage.is_within(directory, module.path)]
    if around:
        return [Released(directory, around[-1].component)]
    return [Released(directory, storage.relative(directory, project.root))]
