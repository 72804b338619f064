"""A commit's files, or a directory's, in memory."""

import os
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

from tfward import limits
from tfward.model import Failure
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.trees import MemoryTree
from tfward.system import git, storage

PACKAGE = "/package"  # where a fetched module is taken to be
SUBMODULE = b"Subproject commit "
_LINK_MODE = "120000"
_EXECUTABLE_MODE = "100755"


class _Entry(NamedTuple):
    """One row of `git ls-tree -l`."""

    mode: str
    kind: str
    object_id: str
    size: str  # "-" unless it is a blob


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
    only: str | None = None,
) -> MemoryTree:
    """`only` names one directory, which is read without those below it."""
    entries = _list(run, repository, commit, root, only)
    blobs = {path: entry for path, entry in entries.items() if entry.kind == "blob"}
    if limit:
        refuse_past(limit, sum(int(blob.size) for blob in blobs.values()), len(blobs))

    link_blobs = {path: blob for path, blob in blobs.items() if blob.mode == _LINK_MODE}
    links = {path: os.fsdecode(target) for path, target in _contents(run, repository, link_blobs).items()}
    targets = set(map(MemoryTree({}, links).resolve, links))
    needed = {
        path: blob for path, blob in blobs.items() if path not in links and (wanted(path) or path in targets)
    }
    files = _contents(run, repository, needed)
    submodules = {path for path, entry in entries.items() if entry.kind == "commit"}
    files.update({path: SUBMODULE + entries[path].object_id.encode() for path in submodules})
    executables = [path for path, blob in needed.items() if blob.mode == _EXECUTABLE_MODE]
    return MemoryTree(files, links, executables, submodules)


def _list(
    run: Callable[..., bytes], repository: str, commit: str, root: str, only: str | None
) -> dict[str, _Entry]:
    selection = ["-r", commit]
    if only:
        selection = [commit, "--", f"./{only}/"]
    entries = {}
    for row in git.names(run(repository, "--literal-pathspecs", "ls-tree", "-z", "-l", *selection)):
        fields, _, path = row.partition("\t")
        entries[f"{root}/{path}"] = _Entry(*fields.split())
    return entries


def _contents(run: Callable[..., bytes], repository: str, blobs: dict[str, _Entry]) -> dict[str, bytes]:
    if not blobs:
        return {}
    object_ids = "".join(f"{blob.object_id}\n" for blob in blobs.values())
    stream = BytesIO(run(repository, "cat-file", "--batch", stdin=object_ids.encode()))
    contents = {}
    for path, blob in blobs.items():
        # Each object has a header line before it and a newline after it.
        stream.readline()
        contents[path] = stream.read(int(blob.size))
        stream.readline()
    return contents


def from_directory(directory: str) -> MemoryTree:
    files, links, size = {}, {}, 0
    for parent, children, names in os.walk(directory):
        children[:] = [child for child in children if child not in SKIPPED_DIRECTORIES]
        for name in (*children, *names):
            if name == ".git" or ".tfstate" in name:
                continue
            path = os.path.join(parent, name)
            inner = f"{PACKAGE}/{os.path.relpath(path, directory).replace(os.sep, '/')}"
            if os.path.islink(path):
                links[inner] = os.readlink(path)
            elif not os.path.isdir(path):
                files[inner] = storage.read_bytes(path)
                size += len(files[inner])
                refuse_past(limits.MODULE_BYTES, size, len(files))
    return MemoryTree(files, links)
