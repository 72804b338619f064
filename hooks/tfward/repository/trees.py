"""Where files come from: the disk, the disk as git lists it, or memory. `snapshots` adds commits."""

import os
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from tfward import limits
from tfward.model import LOCK_NAME, Document, Failure, Unreadable
from tfward.repository.filenames import is_written_by_a_tool
from tfward.repository.index import SUBMODULE, GitFile, Index
from tfward.system import git, storage

_MOST_LINKS = 40


class FileTree:
    """The disk as it is."""

    root = ""  # of the repository, where there is one

    def names(self, directory: str) -> list[str]:
        """The files in one directory, sorted."""
        try:
            with os.scandir(directory) as entries:
                return sorted(entry.name for entry in entries if not os.path.isdir(entry))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return []
        except OSError as error:
            raise Unreadable(Document(directory), 0, f"it cannot be listed ({error.strerror})") from error

    def files_under(self, directory: str) -> Iterator[str]:
        """Every file at any depth, outside the directories that tools fill."""

        def refuse(error: OSError) -> None:
            raise Failure(f"cannot list {error.filename}: {error.strerror}")

        for parent, children, names in os.walk(directory, onerror=refuse):
            prefix = parent.replace(os.sep, "/").rstrip("/")
            if parent != directory and ".git" in (*children, *names):
                children.clear()
                yield from WorkingTree(Index(prefix, is_own=False)).files_under(prefix)
                continue
            inner = prefix[len(directory) :]
            children[:] = [name for name in children if not is_written_by_a_tool(f"{name}/{LOCK_NAME}")]
            yield from (f"{prefix}/{name}" for name in names if not is_written_by_a_tool(f"{inner}/{name}"))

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
        """The path with no link in it."""
        return path if "\0" in path else storage.absolute(path)

    def is_tracked(self, path: str) -> bool:
        return os.path.lexists(path)

    def tracked_in_tool_directories(self) -> list[str]:
        """The files that were added to git under a directory such as `.terraform`."""
        return []

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of the untracked paths that git ignores."""
        return set()

    def why_not_held(self, path: str) -> str:
        """Why no commit can hold a resolved path, as in "in a git submodule". Empty if one can."""
        return ""

    def left_off_disk(self) -> set[str]:
        """The tracked files that a sparse checkout does not have."""
        return set()

    def prepare_for_workers(self) -> None:
        """Asks git now for what each forked process would otherwise ask for itself."""


DISK = FileTree()


class Listing:
    """A set of absolute paths, looked up by directory."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._sorted = sorted(paths)

    def _range(self, directory: str) -> slice:
        directory = directory.rstrip("/")
        # "0" is the character after "/".
        return slice(bisect_left(self._sorted, f"{directory}/"), bisect_left(self._sorted, f"{directory}0"))

    def has_directory(self, directory: str) -> bool:
        found = self._range(directory)
        return bool(found.stop > found.start)

    def below(self, directory: str) -> list[str]:
        return self._sorted[self._range(directory)]

    def names(self, directory: str) -> list[str]:
        start = len(directory.rstrip("/")) + 1
        return [path[start:] for path in self.below(directory) if path.find("/", start) < 0]

    def files_under(self, directory: str) -> Iterator[str]:
        for path in self.below(directory):
            inner = path[len(directory) :]
            if ".terra" not in inner or not is_written_by_a_tool(inner):
                yield path


def follow_links(path: str, links: Mapping[str, str]) -> str:
    """Resolves a path as the system would, given each link's target. A loop leaves a link in the result."""
    if not links:
        return storage.normalized(path)
    resolved, *pending = _segments(path)
    followed = 0
    while pending:
        name = pending.pop(0)
        if name == "..":
            resolved = storage.parent(resolved).rstrip("/")
        elif f"{resolved}/{name}" in links and followed < _MOST_LINKS:
            followed += 1
            target = links[f"{resolved}/{name}"]
            if not storage.is_absolute(target):
                target = f"{resolved}/{target}"
            resolved, *pending = _segments(target) + pending
        elif name not in ("", "."):
            resolved += f"/{name}"
    return resolved or "/"


def _segments(path: str) -> list[str]:
    """The first is the drive, if there is one."""
    drive, rest = storage.split_drive(path)
    first, *others = rest.split("/")
    return [drive + first, *others]


class GitFiles(FileTree, ABC):
    """What the working tree and a snapshot have in common."""

    @property
    @abstractmethod
    def files(self) -> Mapping[str, GitFile]:
        """The tracked files."""

    @property
    @abstractmethod
    def _listing(self) -> Listing: ...

    @cached_property
    def submodules(self) -> list[str]:
        return [path for path, file in self.files.items() if file.mode == SUBMODULE]

    def is_tracked(self, path: str) -> bool:
        return path in self.files

    def tracked_in_tool_directories(self) -> list[str]:
        start = len(self.root)
        return [path for path in self.files if ".terra" in path and is_written_by_a_tool(path[start:])]

    def why_elsewhere(self, path: str) -> str:
        if not storage.is_within(path, self.root):
            return "outside the repository"
        if any(storage.is_within(path, submodule) for submodule in self.submodules):
            return "in a git submodule"
        return ""

    def why_not_held(self, path: str) -> str:
        if where := self.why_elsewhere(path):
            return where
        if path == self.root or path in self.files or self._listing.has_directory(path) or "\0" in path:
            return ""
        # A directory can be ignored itself, or by a pattern for all that is in it.
        return "ignored by git" if self.ignored([path, f"{path}/main.tf"]) else ""


class WorkingTree(GitFiles):
    """The files on disk that git tracks or does not ignore, and any that were asked for by name."""

    def __init__(self, index: Index, named: Iterable[str] = ()) -> None:
        self.root = index.root
        self._index = index
        self._named = named
        self._resolved: dict[str, str] = {}

    @property
    def files(self) -> Mapping[str, GitFile]:
        return self._index.files

    @cached_property
    def _listing(self) -> Listing:
        untracked = git.names(self._index.git("ls-files", "-z", "--others", "--exclude-standard"))
        others = {*self._named, *(f"{self.root}/{name}" for name in untracked)}
        # Git lists its files in order, which a set would lose and make slow to sort.
        return Listing([*self.files, *(path for path in others if path not in self.files)])

    def names(self, directory: str) -> list[str]:
        if self._listing.has_directory(directory):
            return self._listing.names(directory)
        return super().names(directory)  # a submodule, an ignored directory or one outside the repository

    def files_under(self, directory: str) -> Iterator[str]:
        if (
            directory != self.root
            and not self._listing.has_directory(directory)
            and self.ignored([directory])
        ):
            return super().files_under(directory)  # ignored, but asked for by name
        return self._listing.files_under(directory)

    def resolve(self, path: str) -> str:
        """Paths share most of their directories, so each of those is looked at once."""
        if path not in self._resolved:
            directory, _, name = path.rpartition("/")
            inside = ""
            if os.name == "posix" and directory and "\0" not in path and path.count("/") < limits.NESTING:
                inside = storage.normalized(f"{self.resolve(directory)}/{name}")
            self._resolved[path] = inside if inside and not os.path.islink(inside) else super().resolve(path)
        return self._resolved[path]

    def read(self, path: str) -> bytes | None:
        content = super().read(path)
        if content is None and path in self.left_off_disk():
            return self._index.content(self._index.files[path].blob)
        return content

    def exists(self, path: str) -> bool:
        if super().exists(path):
            return True
        return bool(self.left_off_disk()) and (self.is_tracked(path) or self._listing.has_directory(path))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        if not listed:
            return set()
        # Only untracked paths are asked about, and with the index git would scan all of it for each one.
        command = "check-ignore", "--no-index", "-z", "--stdin"
        return set(git.names(self._index.git(*command, stdin=listed, accept=(0, 1))))

    @cached_property
    def _off_disk(self) -> set[str]:
        unwatched = (path for path, file in self._index.files.items() if not file.is_on_disk)
        return {path for path in unwatched if not os.path.lexists(path)}

    def left_off_disk(self) -> set[str]:
        return self._off_disk


class AddedTree(WorkingTree):
    """The same, as it will be after `git add --all`."""

    def is_tracked(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        return name in self._listing.names(directory)


class MemoryTree(FileTree):
    """A fetched package or an old revision. Nothing of it touches the disk."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        links: Mapping[str, str],
        executables: Iterable[str] = (),
        submodules: Iterable[str] = (),
    ) -> None:
        self.executables = frozenset(executables)
        self.submodules = frozenset(submodules)  # the paths of the files that stand for one
        self.files = files
        self.links = links
        self._listing = Listing({*files, *links})

    def names(self, directory: str) -> list[str]:
        return self._listing.names(directory)

    def files_under(self, directory: str) -> Iterator[str]:
        return self._listing.files_under(directory)

    def exists(self, path: str) -> bool:
        path = self.resolve(path)
        return path in self.files or self._listing.has_directory(path)

    def read(self, path: str) -> bytes | None:
        content = self.files.get(self.resolve(path))
        if content is None and path in self.links:
            raise Unreadable(Document(path), 0, "its symbolic link leads nowhere in the package")
        return content

    def resolve(self, path: str) -> str:
        return follow_links(path, self.links)


class MountedTree(FileTree):
    """A tree with other files in place of one directory."""

    def __init__(self, tree: FileTree, directory: str, mounted: MemoryTree) -> None:
        self.root = tree.root
        self._tree = tree
        self._directory = directory
        self._mounted = mounted

    def _tree_with(self, path: str) -> FileTree:
        return self._mounted if storage.is_within(path, self._directory) else self._tree

    def names(self, directory: str) -> list[str]:
        return self._tree_with(directory).names(directory)

    def files_under(self, directory: str) -> Iterator[str]:
        return self._tree_with(directory).files_under(directory)

    def exists(self, path: str) -> bool:
        return self._tree_with(path).exists(path)

    def resolve(self, path: str) -> str:
        return self._tree_with(storage.normalized(path)).resolve(path)

    def read(self, path: str) -> bytes | None:
        return self._tree_with(path).read(path)
