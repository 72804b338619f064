"""A package's files in a directory."""

import os
import stat
from collections.abc import Iterator
from functools import cached_property

from tfward import limits
from tfward.model import Failure
from tfward.packages.contents import EXECUTABLE, PLAIN, Contents, File
from tfward.repository.index import LINK
from tfward.repository.trees import FileTree
from tfward.system import storage


def on_disk(path: str) -> File | None:
    """None where there is no file or link."""
    if os.path.islink(path):
        return File(os.fsencode(os.readlink(path).replace(os.sep, "/")), LINK)
    if not os.path.lexists(path) or os.path.isdir(path):
        return None
    status = os.stat(path)
    mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
    if status.st_size > limits.FILE_BYTES:  # The limit is for files that are parsed.
        with open(path, "rb") as stream:
            return File(stream.read(), mode)
    return File(storage.read_bytes(path), mode)


class DiskContents(Contents):
    is_on_disk = True

    def __init__(self, root: str) -> None:
        super().__init__(FileTree(), root)

    def names(self) -> list[str]:
        return self._names

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._walk())

    def _walk(self) -> Iterator[str]:
        pending, count = [""], 0
        while pending:
            prefix = pending.pop()
            with os.scandir(f"{self.root}/{prefix}") as entries:
                for entry in entries:
                    count += 1
                    if count > limits.ARCHIVE_ENTRIES:
                        raise Failure(
                            f"{self.root} has more than the limit of {limits.ARCHIVE_ENTRIES:,} files"
                        )
                    name = prefix + entry.name
                    if not self.is_content(name, entry):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{name}/")
                    else:
                        yield name

    def is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        return not self.is_hidden(name)

    def file(self, name: str) -> File:
        file = on_disk(f"{self.root}/{name}")
        if file is None:
            raise Failure(f"{self.root}/{name} was removed while it was being read")
        return file
