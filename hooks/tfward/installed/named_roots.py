"""The roots that the directories on a command line stand for."""

import os
from collections.abc import Iterator, Sequence

from tfward import storage
from tfward.installed import terragrunt_cache
from tfward.installed.installations import Installations
from tfward.installed.tree import InstalledTree
from tfward.installed.unit_tree import UnitTree
from tfward.model import Failure
from tfward.terraform.roots import Root
from tfward.terraform.terragrunt import Estate, GeneratedUnit
from tfward.terraform.terragrunt.files import STACK_DIRECTORY, STACK_NAME, UNIT_NAMES


def outside_caches(paths: Sequence[str]) -> list[str]:
    """The paths, with its unit in place of each that is in Terragrunt's cache."""
    outside = []
    for path in paths or [os.curdir]:
        unit = terragrunt_cache.unit_directory(storage.absolute(path))
        if os.path.isdir(path) and unit != storage.absolute(path):
            path = unit
        outside.append(path)
    return outside


def installed_trees(installations: Installations) -> list[InstalledTree]:
    project = installations.project
    if project.named_files:
        raise Failure(f"{project.named_files[0]} is a file. Name the directory where `init` ran.")
    estate = Estate(installations.own.reader, os.environ)
    trees: dict[str, InstalledTree] = {}
    for directory in project.named_directories:
        found = list(_trees_in(directory, estate, installations))
        if not found:
            for problem in installations.own.reader.problems.values():
                raise problem
            raise Failure(
                f"{directory} has no Terraform configuration, Terragrunt unit or stack with units. "
                "Name the directory where `init` ran."
            )
        for tree in found:
            trees.setdefault(tree.path, tree)
    for tree in trees.values():
        tree.load()
    return list(trees.values())


def _trees_in(directory: str, estate: Estate, installations: Installations) -> Iterator[InstalledTree]:
    """A stack's units come first, and so count in place of their copies on disk, which may be old."""
    own = installations.own.directory(directory)
    is_stack = STACK_NAME in own.names("terragrunt")
    is_unit = not set(UNIT_NAMES).isdisjoint(own.names("terragrunt"))
    if own.names("config") and not is_unit:
        yield InstalledTree(installations, Root(installations.own, directory))
    if not is_stack and not is_unit:
        return
    generated = list(estate.generated_within(directory))
    if is_stack and not generated:
        generated = estate.generated_by(directory)
    for found in generated:
        yield _generated_tree(found, estate, installations)
    # `terragrunt stack run` also runs what an earlier version of the stack left behind.
    for path in (directory, *_units_under(f"{directory}/{STACK_DIRECTORY}")):
        if unit := estate.unit(path):
            yield UnitTree(installations, unit)


def _generated_tree(found: GeneratedUnit, estate: Estate, installations: Installations) -> UnitTree:
    cwd = installations.project.cwd
    block = f"{storage.path_and_line(found.block.header, cwd)}: this {found.block.keyword}"
    if found.block.reason:
        raise Failure(f"{block} cannot be worked out: {found.block.reason}")
    if found.copy is None:
        stack = storage.relative(found.stack, cwd)
        raise Failure(f"{block} has not been generated. In {stack}/, run `terragrunt stack run init`.")
    unit = estate.unit_of(found.copy)
    if unit is None:
        raise installations.own.reader.problems[found.copy.path]
    return UnitTree(installations, unit, found)


def _units_under(directory: str) -> Iterator[str]:
    for parent, children, names in os.walk(directory):
        children[:] = sorted(set(children) - {terragrunt_cache.NAME, ".terraform", ".git"})
        if not set(UNIT_NAMES).isdisjoint(names):
            children.clear()
            yield parent.replace(os.sep, "/")
