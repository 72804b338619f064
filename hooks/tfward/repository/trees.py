"""Where files come from: the disk, the disk as git lists it, or memory."""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from tfward import git, storage
from tfward.model import Document, Failure, Unreadable
from tfward.repository.filenames import SKIPPED_DIRECTORIES

_T = TypeVar("_T")
# Only untracked paths are asked about, and with the index git scans all of it for each one.
_CHECK_IGNORE = "check-ignore", "--no-index", "-z", "--stdin"


class FileTree:
    """The disk as it is."""

    root = ""  # of the repository, where there is one

    @cached_property
    def is_sparse(self) -> bool:
        """Whether some of the repository's files are left off the disk."""
        return False

    def names(self, directory: str) -> list[str]:
        """The files in one directory, sorted."""
        try:
            with os.scandir(directory) as entries:
                return sorted(entry.name for entry in entries if not os.path.isdir(entry))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return []
        except OSError as error:
            raise Unreadable(Document(directory), 0, f"it cannot be listed ({error.strerror})") from error

    def files_under(self, directory: str, suffix: str = "") -> Iterator[str]:
        """Every file at any depth, outside the directories that tools fill."""

        def refuse(error: OSError) -> None:
            raise Failure(f"cannot list {error.filename}: {error.strerror}")

        for parent, children, names in os.walk(directory, onerror=refuse):
            prefix = parent.replace(os.sep, "/").rstrip("/")
            if parent != directory and ".git" in (*children, *names):
                children.clear()
                yield from GitTree(prefix, untracked=True, is_own=False).files_under(prefix, suffix)
                continue
            children[:] = [child for child in children if child not in SKIPPED_DIRECTORIES]
            yield from (f"{prefix}/{name}" for name in names if name.endswith(suffix))

    def read(self, path: str) -> bytes | None:
        """A file's content, or None if it is not there."""
        try:
            return storage.read_bytes(path)
        except Unreadable:
            if os.path.lexists(path):
                raise
            return None

    def exists(self, path: str) -> bool:
        """Whether there is a file or directory."""
        return os.path.exists(path)

    def resolve(self, path: str) -> str:
        return path if "\0" in path else storage.absolute(path)

    def is_tracked(self, path: str) -> bool:
        return os.path.lexists(path)

    def ignored(self, paths: Iterable[str]) -> set[str]:
        return set()


DISK = FileTree()


def _below(paths: list[str], prefix: str) -> list[str]:
    """The part of a sorted list that lies under a prefix which ends in a slash."""
    # "0" is the character after "/".
    return paths[bisect_left(paths, prefix) : bisect_left(paths, prefix[:-1] + "0")] if prefix else paths


def _holds(paths: list[str], path: str) -> bool:
    at = bisect_left(paths, path)
    return paths[at : at + 1] == [path]


class GitTree(FileTree):
    """The files that git knows. A hook leaves untracked ones out, since they are not in the commit."""

    def __init__(self, root: str, *, untracked: bool, named: Iterable[str] = (), is_own: bool = True) -> None:
        self.root = root
        self._untracked = untracked
        self._run = git.run if is_own else git.run_elsewhere
        self._named = [storage.relative(path, root) for path in named]

    def _git(self, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        return self._run(self.root, *arguments, stdin=stdin, accept=accept)

    @cached_property
    def is_sparse(self) -> bool:
        return self._git("config", "--bool", "core.sparseCheckout", accept=(0, 1)).strip() == b"true"

    @cached_property
    def _tracked(self) -> list[str]:
        return sorted(git.names(self._git("ls-files", "-z", "--deduplicate", "--cached")))

    @cached_property
    def _listed(self) -> list[str]:
        others = {name for name in self._named if not _holds(self._tracked, name)}
        if self._untracked:
            others.update(git.names(self._git("ls-files", "-z", "--others", "--exclude-standard")))
        return sorted([*self._tracked, *others])

    def _listed_under(self, directory: str) -> tuple[int, list[str]]:
        prefix = f"{storage.relative(directory, self.root)}/" if directory != self.root else ""
        return len(prefix), _below(self._listed, prefix)

    def names(self, directory: str) -> list[str]:
        skip, paths = self._listed_under(directory)
        if not paths:  # a submodule, an ignored directory or one outside the repository
            return super().names(directory)
        return [path[skip:] for path in paths if path.find("/", skip) < 0]

    def files_under(self, directory: str, suffix: str = "") -> Iterator[str]:
        skip, paths = self._listed_under(directory)
        if not paths and directory != self.root and self.ignored([directory]):
            yield from super().files_under(directory, suffix)  # ignored, but asked for by name
        for path in paths:
            if path.endswith(suffix) and (
                ".terra" not in path or SKIPPED_DIRECTORIES.isdisjoint(path[skip:].split("/"))
            ):
                yield f"{self.root}/{path}"

    def is_tracked(self, path: str) -> bool:
        return _holds(self._tracked, storage.relative(path, self.root))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        if not listed:
            return set()
        return set(git.names(self._git(*_CHECK_IGNORE, stdin=listed, accept=(0, 1))))


class MemoryTree(FileTree):
    """A fetched package or an old revision. Nothing of it touches the disk."""

    def __init__(self, files: Mapping[str, bytes], links: Mapping[str, str]) -> None:
        self.files = files
        self.links = links
        self._paths = sorted({*files, *links})

    def names(self, directory: str) -> list[str]:
        prefix = directory.rstrip("/") + "/"
        return [
            path[len(prefix) :] for path in _below(self._paths, prefix) if path.find("/", len(prefix)) < 0
        ]

    def moved(self, old: str, new: str) -> "MemoryTree":
        """Only what is under one directory, at another path."""

        def move(entries: Mapping[str, _T]) -> dict[str, _T]:
            return {new + path[len(old) :]: entries[path] for path in _below(sorted(entries), f"{old}/")}

        return MemoryTree(move(self.files), move(self.links))

    def exists(self, path: str) -> bool:
        path = self.resolve(path)
        return path in self.files or bool(_below(self._paths, path.rstrip("/") + "/"))

    def read(self, path: str) -> bytes | None:
        content = self.files.get(self.resolve(path))
        if content is None and path in self.links:
            raise Unreadable(Document(path), 0, "its symbolic link leads nowhere in the package")
        return content

    def resolve(self, path: str) -> str:
        path = posixpath.normpath(path)
        for _ in range(40):
            link = path
            while link not in self.links and (parent := posixpath.dirname(link)) != link:
                link = parent
            if link not in self.links:
                break
            path = posixpath.normpath(
                posixpath.join(posixpath.dirname(link), self.links[link]) + path[len(link) :]
            )
        return path
