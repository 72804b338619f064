"""A commit's files, or a directory's, in memory."""

import os
from collections.abc import Callable
from io import BytesIO

from tfward import git, limits, storage
from tfward.model import Failure
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.trees import MemoryTree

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
    only: str | None = None,
) -> MemoryTree:
    """`only` names one directory, which is read without those below it."""
    which = (commit, "--", f"./{only}/") if only else ("-r", commit)
    command = "--literal-pathspecs", "ls-tree", "-z", "-l", *which
    listing = git.names(run(repository, *command))
    rows = [
        (f"{root}/{path}", *fields.split()) for fields, _, path in (row.partition("\t") for row in listing)
    ]
    blobs = {path: (mode, name, int(size)) for path, mode, kind, name, size in rows if kind == "blob"}
    if limit:
        refuse_past(limit, sum(size for *_, size in blobs.values()), len(blobs))

    def contents(paths: list[str]) -> dict[str, bytes]:
        names = "".join(f"{blobs[path][1]}\n" for path in paths).encode()
        stream = BytesIO(run(repository, "cat-file", "--batch", stdin=names) if paths else b"")
        found = {}
        for path in paths:
            stream.readline()
            found[path] = stream.read(blobs[path][2] + 1)[:-1]
        return found

    linked = contents([path for path, (mode, *_) in blobs.items() if mode == "120000"])
    links = {path: os.fsdecode(target) for path, target in linked.items()}
    targets = set(map(MemoryTree({}, links).resolve, links))
    files = contents([path for path in blobs if path not in links and (wanted(path) or path in targets)])
    submodules = {path: SUBMODULE + name.encode() for path, _, kind, name, _ in rows if kind == "commit"}
    return MemoryTree(files | submodules, links)


def from_directory(directory: str) -> MemoryTree:
    files, links, size = {}, {}, 0
    for parent, children, names in os.walk(directory):
        children[:] = [child for child in children if child not in SKIPPED_DIRECTORIES]
        for path in (
            os.path.join(parent, name)
            for name in (*children, *names)
            if name != ".git" and ".tfstate" not in name
        ):
            inner = f"{PACKAGE}/{os.path.relpath(path, directory).replace(os.sep, '/')}"
            if os.path.islink(path):
                links[inner] = os.readlink(path)
            elif not os.path.isdir(path):
                files[inner] = storage.read_bytes(path)
                size += len(files[inner])
                refuse_past(limits.MODULE_BYTES, size, len(files))
    return MemoryTree(files, links)
