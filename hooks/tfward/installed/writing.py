"""Writes a package's files as a download leaves them. Files are copied, and never linked."""

import os
import posixpath
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress

from tfward.model import Failure
from tfward.packages import lfs, modes, scripts
from tfward.packages.contents import EXECUTABLE, MARKS, Contents, File
from tfward.packages.modes import Modes
from tfward.packages.package import Package
from tfward.repository.filenames import kind_of
from tfward.repository.index import LINK
from tfward.system import storage
from tfward.text.redaction import quote

# git refuses a repository with an extension that it does not know, and prints the name.
_NO_HISTORY = (
    "[core]\nrepositoryformatversion = 1\n[extensions]\ntfward-installed-this-with-no-history = true\n"
)


def write_files(root: str, contents: Contents, names: Mapping[str, str], bits: Modes) -> None:
    """`names` has each path to write, and that of its content in the package."""
    os.makedirs(root, exist_ok=True)
    real_root, made = storage.absolute(root), {""}

    def make(directory: str) -> None:
        for inner in _new_directories(directory, made):
            path = f"{real_root}/{inner}"
            if os.path.islink(path):
                raise Failure(f"the package has a path that cannot be written safely: {quote(inner)}")
            if not os.path.isdir(path):
                os.mkdir(path)
                if (mode := modes.mode_of(bits, f"{inner}/")) is not None:
                    os.chmod(path, mode | 0o700)

    for name in (*names, *modes.directories(bits)):
        if not {"", ".", "..", ".git"}.isdisjoint(name.lower().replace("\\", "/").split("/")):
            raise Failure(f"the package has a path that cannot be written safely: {quote(name)}")
    for directory in modes.directories(bits):
        make(directory)
    # Links come last, so that no file is written through one.
    for name in sorted(names, key=lambda name: contents.digests[names[name]].endswith(MARKS[LINK])):
        file = contents.file(names[name])
        make(posixpath.dirname(name))
        _write_file(
            f"{real_root}/{name}", file, modes.mode_of(bits, name, is_executable=file.mode == EXECUTABLE)
        )


def _new_directories(directory: str, made: set[str]) -> list[str]:
    """A directory and its parents, outermost first, as far as they are not yet among those `made`."""
    new = []
    while directory not in made:
        made.add(directory)
        new.append(directory)
        directory = posixpath.dirname(directory)
    return new[::-1]


def _write_file(path: str, file: File, mode: int | None) -> None:
    if file.mode == LINK:
        os.symlink(os.fsdecode(file.content), path)
        return
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with open(os.open(path, flags, 0o777 if file.mode == EXECUTABLE else 0o666), "wb") as stream:
        stream.write(file.content)
    if mode is not None:
        os.chmod(path, mode)


def hide_outer_repository(root: str, commit: str) -> None:
    """Stands in for a clone's `.git`. Without it, git would answer for the repository around the package."""
    remove(f"{root}/.git")
    for name in ("objects", "refs"):
        os.makedirs(f"{root}/.git/{name}")
        _write_file(f"{root}/.git/{name}/.keep", File(b""), None)  # A pipeline's artifact drops an empty one.
    _write_file(f"{root}/.git/config", File(_NO_HISTORY.encode()), None)
    _write_file(f"{root}/.git/HEAD", File(f"{commit}\n".encode()), None)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def remove_files(root: str, names: Collection[str]) -> None:
    """With the directories that this leaves empty."""
    for name in names:
        os.unlink(f"{root}/{name}")
    for directory in reversed([inner for name in names for inner in _parents(name)]):
        with suppress(OSError):
            os.rmdir(f"{root}/{directory}")


def _parents(name: str) -> list[str]:
    return _new_directories(posixpath.dirname(name), {""})


def is_as_locked(found: File, contents: Contents, name: str) -> bool:
    if found.digest == contents.digests[name]:
        return True
    locked = contents.file(name)
    if found.mode != locked.mode and os.name != "nt":  # Windows has no run bit.
        return False
    return locked.content in (found.content, lfs.pointer_to(found))


def require_no_large_file(package: Package, subdirs: Collection[str], root: str, prefix: str = "") -> None:
    """`prefix` is what the names under `root` lack."""
    for name in lfs.needed_files(package.contents, subdirs):
        path = f"{root}/{name.removeprefix(prefix)}"
        if not os.path.isfile(path) or os.path.getsize(path) == len(package.contents.file(name).content):
            raise Failure(
                f"{package.identity} keeps {quote(name)} in Git LFS, which tfward does not fetch. "
                "Let `terraform get` or Terragrunt download the package first"
            )


def is_loaded(name: str) -> bool:
    """Whether Terraform loads a file of that name in a root."""
    return kind_of(posixpath.basename(name)) in ("config", "tfvars", "test")


def is_built_by_plan(contents: Contents, name: str) -> bool:
    """Whether a package's own file is an archive that it builds anew, and that `apply` then needs."""
    return name.endswith((".zip", ".tar.gz", ".tgz")) and _has_block(contents, b'"archive_file"')


def may_be_written_by_plan(contents: Contents, name: str) -> bool:
    """Whether a command that a package runs during `plan` may have changed one of its own files."""
    return (
        not is_loaded(name) and not scripts.is_script(name, contents) and _has_block(contents, b'"external"')
    )


def _has_block(contents: Contents, label: bytes) -> bool:
    return any(label in contents.file(name).content for name in contents.names() if is_loaded(name))
