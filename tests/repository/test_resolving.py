"""The working tree remembers each directory, and must still resolve a path as the system does."""

import os

from support.repositories import Link
from support.tools import posix_only
from tfward.repository.index import Index
from tfward.repository.trees import WorkingTree


@posix_only
def test_random_paths_resolve_as_the_system_does(repo, random):
    links = {"up": "..", "a/down": "b", "a/b/far": str(repo.path / "a"), "a/lost": "nowhere/x"}
    repo.write({"a/b/file": "", **{name: Link(target) for name, target in links.items()}})
    tree, names = WorkingTree(Index(str(repo.path), is_own=False)), ["a", "b", "file", "", ".", "..", "x"]
    names += [name.rpartition("/")[2] for name in links]
    for _ in range(3000):
        path = "/".join([str(repo.path), *random.choices(names, k=random.randrange(6))])
        assert tree.resolve(path) == os.path.realpath(path), path
