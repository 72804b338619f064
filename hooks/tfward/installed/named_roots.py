"""The roots that the directories on a command line stand for."""

import os
from collections.abc import Sequence

from tfward import storage
from tfward.installed import terragrunt_cache
from tfward.installed.installations import Installations
from tfward.installed.tree import InstalledTree
from tfward.installed.unit_tree import UnitTree
from tfward.model import Failure
from tfward.terraform.inventory import Inventory
from tfward.terraform.roots import Root, UnitRoot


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
    inventory = Inventory(installations.own, project.top, environment=os.environ)
    trees: dict[str, InstalledTree] = {}
    for directory in project.named_directories:
        found = [_tree_of(root, installations) for root in inventory.run_in(directory)]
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


def _tree_of(root: Root, installations: Installations) -> InstalledTree:
    if isinstance(root, UnitRoot):
        return UnitTree(installations, root)
    return InstalledTree(installations, root)
