"""Finds a directory's local calls without outlining it, for searches that cover every root."""

import os
import posixpath
import re
from functools import cache

from tfward.model import Unreadable
from tfward.repository.filenames import kind_of
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Workspace

# It yields a local path, or nothing for a value that is not a plain string. Other sources do not match.
_local_sources = re.compile(
    rb'source(?<![\w./-]source)"?\s*+[=:/]\s*+(?:"(\.[^"\\$%\n]*+)"|(?!"[^"\\$%\n]*+"))'
).findall


class Skim:
    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._resolve = cache(tree.resolve)

    def possible_children(self, path: str) -> list[str]:
        """Every directory that this one calls, and maybe more, such as one named in a comment."""
        sources = self._sources(path, "config", "test")
        if os.path.isdir(f"{path}/tests"):
            sources |= self._sources(f"{path}/tests", "test")
        if b"" in sources:  # a workspace of its own keeps unrelated problems unreported
            aside = Workspace(self._tree)
            return aside.local_children(path, aside.directory(path).calls + aside.test_calls(path))
        # `path` holds no link, so its ".." can be settled as text, and roots share the rest of the work.
        targets = (f"{path}/{source.decode(errors='replace')}" for source in sources)
        return [self._resolve(posixpath.normpath(target)) for target in targets]

    def _sources(self, directory: str, *kinds: str) -> set[bytes]:
        contents = []
        try:
            for name in self._tree.names(directory):
                if kind_of(name) in kinds:
                    contents.append(self._tree.read(f"{directory}/{name}") or b"")
        except Unreadable:
            return {b""}
        return set(_local_sources(b"\n".join(contents)))
