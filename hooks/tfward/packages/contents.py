"""The files of a package, and the one way to hash them.

A file's digest is "sha256:", the SHA-256 of its bytes in hex, and " executable" or " link" if it is one.
A link's bytes are its target. The content hash is "sha256:" and the SHA-256 of one line for each file, in the
order of the names' bytes: the digest, a space, the path from the package's root, and a NUL. Dot files and the
files of git submodules count. A checkout's `.git`, times, other mode bits and empty directories do not.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from tfward import limits
from tfward.console.terminal import first_few
from tfward.model import Failure, ModuleSource
from tfward.repository.index import LINK, SUBMODULE
from tfward.repository.module_lock import DIGEST_CHARS, Entry
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import FileTree, MemoryTree
from tfward.repository.vendor_record import DELETED
from tfward.system import storage
from tfward.terraform.directories import Directory, Workspace

PLAIN, EXECUTABLE = "100644", "100755"
MARKS = {EXECUTABLE: " executable", LINK: " link", SUBMODULE: " submodule"}
_NAMES_SHOWN = 8
_Value = TypeVar("_Value")

_T = TypeVar("_T")


class File(NamedTuple):
    content: bytes  # for a link, its target
    mode: str = PLAIN

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.content).hexdigest()}{MARKS.get(self.mode, '')}"


Files = dict[str, File]  # by their paths in the package


def files_under(files: Mapping[str, _Value], prefix: str) -> dict[str, _Value]:
    return {name.removeprefix(prefix): file for name, file in files.items() if name.startswith(prefix)}


def digests_of(files: Files) -> dict[str, str]:
    return {name: file.digest for name, file in files.items()}


def content_hash(digests: Mapping[str, str]) -> str:
    lines = sorted((os.fsencode(name), digest) for name, digest in digests.items())
    listing = b"".join(b"%b %b\0" % (digest.encode(), name) for name, digest in lines)
    return f"sha256:{hashlib.sha256(listing).hexdigest()}"


def short_digest(parts: Iterable[str]) -> str:
    """Of texts and digests, to tell whether any of them has changed."""
    return hashlib.sha256(storage.encode("\0".join(parts))).hexdigest()[:DIGEST_CHARS]


def is_git_blob(content: bytes, blob_id: str) -> bool:
    algorithm = "sha1" if len(blob_id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest() == blob_id


def differences(expected: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str]:
    """The digest that each file has which was edited, added or deleted."""
    names = sorted(name for name in {*expected, *found} if expected.get(name) != found.get(name))
    return {name: found.get(name, DELETED) for name in names}


def describe_differences(expected: Mapping[str, str], found: Mapping[str, str]) -> str:
    changes = []
    for name in differences(expected, found):
        if name not in expected:
            changes.append(f"{name} added")
        elif name not in found:
            changes.append(f"{name} removed")
        else:
            changes.append(f"{name} changed")
    return first_few(changes, _NAMES_SHOWN)


def without_dot_files(files: Mapping[str, _Value]) -> dict[str, _Value]:
    """What `init` copies for the second call of a package."""
    return {name: file for name, file in files.items() if "/." not in f"/{name}"}


def tree_of(files: Files, prefix: str = f"{PACKAGE}/") -> MemoryTree:
    placed = {prefix + name: file for name, file in files.items()}
    links = {path: os.fsdecode(file.content) for path, file in placed.items() if file.mode == LINK}
    contents = {path: file.content for path, file in placed.items() if path not in links}
    return MemoryTree(contents, links, [path for path, file in placed.items() if file.mode == EXECUTABLE])


class Contents:
    """A package's files under a root. This class reads them from memory, and a subclass from the disk."""

    is_in_unit = False  # a Terragrunt unit has put its own files over some

    def __init__(self, tree: FileTree, root: str = PACKAGE, modes: Mapping[str, str] | None = None) -> None:
        self.tree = tree
        self.modes = modes or {}  # of an archive, as `packages.modes` has them
        self.root = root
        self.workspace = Workspace(tree)
        self._remembered: dict[object, Any] = {}

    def remembered(self, key: object, work_out: Callable[[], _T]) -> _T:
        """For what follows from the files alone, and is slow to work out."""
        if key not in self._remembered:
            self._remembered[key] = work_out()
        found: _T = self._remembered[key]
        return found

    def names(self) -> list[str]:
        assert isinstance(self.tree, MemoryTree)
        return sorted(storage.relative(path, self.root) for path in (*self.tree.files, *self.tree.links))

    def file(self, name: str) -> File:
        assert isinstance(self.tree, MemoryTree)
        path = f"{self.root}/{name}"
        if path in self.tree.links:
            return File(os.fsencode(self.tree.links[path]), LINK)
        return File(self.tree.files[path], EXECUTABLE if path in self.tree.executables else PLAIN)

    def files(self) -> Files:
        return {name: self.file(name) for name in self.names()}

    def names_without_links(self) -> dict[str, str]:
        """With each link replaced by what it leads to: every name, and that of the file with its content."""
        links = {name for name, digest in self.digests.items() if digest.endswith(MARKS[LINK])}
        plain = {name: name for name in self.digests if name not in links}
        copies: dict[str, str] = {}
        for name in links:
            target = storage.relative(self.tree.resolve(f"{self.root}/{name}"), self.root)
            copies |= {
                name + other.removeprefix(target): other
                for other in plain
                if storage.is_within(other, target)
            }
        return plain | copies

    def hash_of(self, names: Mapping[str, str]) -> str:
        """Of some of its files under other names, as `names_without_links` has them."""
        return content_hash({name: self.digests[original] for name, original in names.items()})

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: self.file(name).digest for name in self.names()}

    @cached_property
    def hash(self) -> str:
        return content_hash(self.digests)

    def has_hash(self, entry: Entry) -> bool:
        """Whether these are the files of an entry, as far as they can be seen."""
        hashes, replaced = {entry.hash, entry.mirror_hash}, entry.replaced
        if self.is_in_unit and entry.subdir_hash:
            hashes, replaced = {entry.subdir_hash}, files_under(replaced, f"{entry.own_directory}/")
        hidden = {name: digest for name, digest in replaced.items() if self.is_hidden(name)}
        return self.hash in hashes or content_hash(self.digests | hidden) in hashes

    @property
    def replaced_names(self) -> set[str]:
        """The package's own files that are known to be hidden."""
        return set()

    def tags(self, source: ModuleSource) -> list[str]:
        """The module's own tags on its commit, where a clone shows them."""
        return []

    def directory(self, path: str) -> Directory:
        return self.workspace.shared_directory(path)

    def expected(self, recorded: Mapping[str, str]) -> dict[str, str]:
        """The digests that this form of a recorded package should have."""
        return {name: digest for name, digest in recorded.items() if not self.is_hidden(name)}

    def is_hidden(self, name: str) -> bool:
        """Whether someone else's file may stand at a path, so that the package's own cannot be seen."""
        return False

    def why_not_covered(self, path: str) -> str:
        """Where a path lies if the hash would not show a change to it. Empty if it would."""
        if not storage.is_within(path, self.root):
            return "outside its package"
        if self.is_hidden(storage.relative(path, self.root)):
            return "that Terragrunt or `init` fills, where a change would go unseen"
        return ""

    @property
    def escaping_links(self) -> list[str]:
        """The links to anything that the hash does not cover."""
        links = [name for name, digest in self.digests.items() if digest.endswith(MARKS[LINK])]
        return sorted(
            name for name in links if self.why_not_covered(self.tree.resolve(f"{self.root}/{name}"))
        )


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
