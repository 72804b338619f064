"""The symbolic links of a repository, through which one file can be read in several places."""

import os
from collections.abc import Iterable

from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.terraform.project import Project


def repository_files(project: Project) -> list[str]:
    """Every file that could read an edited one, whatever the command line and the policy leave out."""
    return project.records.copies.outside(project.tree.files_under(project.git_root or project.top))


class Links:
    def __init__(self, tree: FileTree, paths: Iterable[str]) -> None:
        self._tree = tree
        self._by_target: dict[str, list[str]] = {}
        for path in filter(os.path.islink, paths):
            self._by_target.setdefault(tree.resolve(path), []).append(path)

    def names_of(self, file: str) -> list[str]:
        """The file's real path, and each link to it. Terraform reads a link as a file of its directory."""
        real = self._tree.resolve(file)
        return [real, *self._by_target.get(real, ())]

    def ways_into(self, directory: str) -> list[str]:
        """The other paths that a directory has, through links to it or to a directory above it."""
        paths = []
        for target, links in self._by_target.items():
            if storage.is_within(directory, target):
                paths += [link + directory.removeprefix(target) for link in links]
        return paths
