"""A commit's files, or a directory's, in memory."""

import os
from collections.abc import Callable
from io import BytesIO

from tfward import git, limits, storage
from tfward.model import Failure
from tfward.workspace.filenames import SKIPPED_DIRECTORIES
from tfward.workspace.trees import MemoryTree

PACKAGE = "/package"  # where a fetched module is taken to be
SUBMODULE = b"Subproject commit "


def refuse_past(limit: int, size: int, count: int) -> None:
    if size > limit or count > limits.ARCHIVE_ENTRIES:
        raise Failure(f"it is past the limit of {limits.in_mib(limit)} or {limits.ARCHIVE_ENTRIES:,} files")


def read(
    run: Callable[..., bytes],
    repository: str,
    commit: str,
    root: str,
    wanted: Callable[[str], object] = bool,
    limit: int | None = None,
) -> MemoryTree:
    listing = git.names(run(repository, "ls-tree", "-r", "-z", "-l", "--full-tree", commit))
    rows = [
        (f"{root}/{path}", *fields.split()) for fields, _, path in (row.partition("\t") for row in listing)
    ]
    blobs = [row for row in rows if row[2] == "blob" and wanted(row[0])]
    if limit:
        refuse_past(limit, sum(int(size) for *_, size in blobs), len(blobs))
    stream = BytesIO(
        run(repository, "cat-file", "--batch", stdin="".join(f"{b[3]}\n" for b in blobs).encode())
    )
    files = {path: SUBMODULE + name.encode() for path, _, kind, name, _ in rows if kind == "commit"}
    links = {}
    for path, mode, _, _, size in blobs:
        stream.readline()
        content = stream.read(int(size) + 1)[:-1]
        if mode == "120000":
            links[path] = os.fsdecode(content)
        else:
            files[path] = content
    return MemoryTree(files, links)


def from_directory(directory: str) -> MemoryTree:
    files, links, size = {}, {}, 0
    for parent, children, names in os.walk(directory):
        children[:] = [child for child in children if child not in SKIPPED_DIRECTORIES]
        for path in (os.path.join(parent, name) for name in (*children, *names) if name != ".git"):
            inner = f"{PACKAGE}/{os.path.relpath(path, directory).replace(os.sep, '/')}"
            if os.path.islink(path):
                links[inner] = os.readlink(path)
            elif not os.path.isdir(path):
                files[inner] = storage.read_bytes(path)
                size += len(files[inner])
                refuse_past(limits.MODULE_BYTES, size, len(files))
    return MemoryTree(files, links)
