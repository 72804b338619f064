"""Where Terragrunt put a unit together, whether that is current, and which of its files were downloaded."""

import base64
import hashlib
import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from tfward import storage
from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import encode_query
from tfward.installed import terragrunt_manifest
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import Package
from tfward.model import LOCK_NAME, ModuleSource
from tfward.redaction import quote
from tfward.repository.filenames import kind_of
from tfward.repository.trees import DISK

REINSTALL = "delete .terragrunt-cache and run `terragrunt init`"
_VERSION_FILE = ".terragrunt-source-version"
# What Terragrunt and `init` leave in the working directory.
_WORKING_FILES = (".terraform", ".terragrunt-init-required")
# Each unit replaces these in the directory that it uses. Leaving them out of every directory gives units
# that use different ones the same fingerprint.
_UNIT_FILES = (LOCK_NAME, "terragrunt.hcl")


class Unit(NamedTuple):
    """What a unit's configuration comes to."""

    directory: str
    source: ModuleSource | None
    # Paths from the working directory. Leave out one with `if_exists = "skip"`, which may be the package's.
    generated: frozenset[str] = frozenset()
    exclude_from_copy: tuple[str, ...] = ()
    download_dir: str = ""


class Cache:
    def __init__(self, unit: Unit, root: str, subdir: str) -> None:
        self.unit = unit
        self.root = root
        self.subdir = "" if subdir == "." else subdir
        self.working_directory = posixpath.normpath(f"{root}/{subdir}")

    @cached_property
    def package(self) -> Package | None:
        """The downloaded source. A unit with a local source, or none, has no package."""
        source = self.unit.source
        if source is None or source.is_local:
            return None
        version = source.parameter("version") if source.is_tfr else ""
        return _DownloadedSource(ManifestEntry(source, version, self.working_directory, self.root), self)

    @cached_property
    def copied_directories(self) -> list[str]:
        """Those that Terragrunt copied from the unit, as prefixes of paths from the working directory."""
        prefixes = [""]
        for prefix in prefixes:
            for name in terragrunt_manifest.copied_names(f"{self.working_directory}/{prefix}"):
                path = f"{self.working_directory}/{prefix}{name}"
                if os.path.isdir(path) and not os.path.islink(path):
                    prefixes.append(f"{prefix}{name}/")
        return prefixes

    @cached_property
    def copied(self) -> set[str]:
        """The unit's files that Terragrunt copied in, as paths from the working directory."""
        paths = {
            prefix + name
            for prefix in self.copied_directories
            for name in terragrunt_manifest.copied_names(f"{self.working_directory}/{prefix}")
        }
        return paths - {prefix.removesuffix("/") for prefix in self.copied_directories}

    @cached_property
    def replaced(self) -> set[str]:
        """The paths, from the package's root, where a file of the unit's stands in place of any other."""
        names = self.copied | self.unit.generated
        return {posixpath.normpath(posixpath.join(self.subdir, name)) for name in names}

    @cached_property
    def staleness(self) -> str:
        """Why `terragrunt init` would now give something else, or nothing if it would not."""
        source = self.unit.source
        if source and not source.is_local:
            installed = DISK.read(f"{self.root}/{_VERSION_FILE}") or b""
            if installed.strip() != _hash(encode_query(source.query)).encode():
                return f"names {quote(source.written)}, but another version is installed"
        for name in self._changed_unit_files():
            return f"has changed since it was installed: {quote(name)}"
        for name in self._changed_source_files():
            return f"has a source that has changed since it was installed: {quote(name)}"
        return ""

    def _changed_unit_files(self) -> Iterator[str]:
        unit = self.unit
        loaded = {
            name
            for name in _loaded_names(unit.directory)
            if not any(fnmatchcase(name, pattern.removeprefix("**/")) for pattern in unit.exclude_from_copy)
        }
        # `init` rewrites the lock, and Terragrunt copies it back.
        for name in sorted((self.copied | loaded) - unit.generated - {LOCK_NAME}):
            if name not in self.copied or not _are_equal(unit.directory, self.working_directory, name):
                yield name

    def _changed_source_files(self) -> Iterator[str]:
        """Terragrunt's own mark for a local source is made of file times, so the files are compared."""
        if self.unit.source is None or not self.unit.source.is_local:
            return
        original, _ = _local_source(self.unit)
        installed = {storage.relative(path, self.root) for path in DISK.files_under(self.root)}
        names = {name for name in installed if _is_loaded(posixpath.basename(name))}
        names |= {posixpath.join(self.subdir, name) for name in _loaded_names(f"{original}/{self.subdir}")}
        for name in sorted(names - self.replaced):
            if not _are_equal(original, self.root, name):
                yield name


class _DownloadedSource(Package):
    """A package without what Terragrunt and `init` put into it."""

    def __init__(self, entry: ManifestEntry, cache: Cache) -> None:
        super().__init__(entry)
        manifests = [prefix + terragrunt_manifest.NAME for prefix in cache.copied_directories]
        working = {posixpath.join(cache.subdir, name) for name in (*_WORKING_FILES, *manifests)}
        self._foreign = {_VERSION_FILE, *working, *cache.replaced}

    def covers(self, name: str) -> bool:
        is_foreign = any(storage.is_within(name, foreign) for foreign in self._foreign)
        return super().covers(name) and not is_foreign and posixpath.basename(name) not in _UNIT_FILES

    def _is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        if entry.name in _UNIT_FILES and entry.is_file(follow_symlinks=False):
            return False
        return name not in self._foreign and super()._is_content(name, entry)


def find(unit: Unit) -> Cache | None:
    """None if `terragrunt init` has not run here with this source."""
    downloads = os.environ.get("TG_DOWNLOAD_DIR") or unit.download_dir or ".terragrunt-cache"
    address, subdir = _address(unit)
    for directory in _spellings(unit.directory):
        root = storage.absolute(os.path.join(unit.directory, downloads, _hash(directory), _hash(address)))
        cache = Cache(unit, root, subdir)
        is_inside = storage.is_within(storage.absolute(cache.working_directory), root)
        if is_inside and os.path.isdir(cache.working_directory):
            return cache
    return None


def _spellings(directory: str) -> list[str]:
    """Terragrunt hashes the unit's path as the shell gave it, so with any symbolic link in it."""
    through_shell = os.path.join(
        os.environ.get("PWD", ""), storage.relative(directory, storage.absolute("."))
    )
    if storage.absolute(through_shell) != directory:
        return [directory]
    return [posixpath.normpath(through_shell.replace(os.sep, "/")), directory]


def _address(unit: Unit) -> tuple[str, str]:
    """What Terragrunt hashes for the source, and the subdirectory that it works in."""
    source = unit.source
    if source is None or source.is_local:
        directory, subdir = _local_source(unit)
        return f"file://{directory}", subdir
    package, _ = split_subdir(source.written if source.is_tfr else source.normalized)
    address = package.partition("?")[0]
    # For these hosts, Terragrunt drops the scheme and expands the shorthand that is left.
    if re.match(r"(?:https?://)?(?:github\.com|gitlab\.com|bitbucket\.org)/", source.written):
        address = f"git::https://{address.partition('://')[2].removesuffix('.git')}.git"
    return address, source.subdir


def _local_source(unit: Unit) -> tuple[str, str]:
    """The directory that Terragrunt copies, and the subdirectory of it that is the root module."""
    if unit.source is None:
        return unit.directory, ""
    path, subdir = split_subdir(unit.source.written.removeprefix("file://"))
    return posixpath.normpath(posixpath.join(unit.directory, path)), subdir


def _hash(text: str) -> str:
    digest = hashlib.sha1(os.fsencode(text), usedforsecurity=False).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _is_loaded(name: str) -> bool:
    """Whether Terraform loads a file, and Terragrunt copies it without being asked."""
    return kind_of(name) in ("config", "tfvars") and not name.startswith(".")


def _loaded_names(directory: str) -> list[str]:
    return list(filter(_is_loaded, DISK.names(directory)))


def _are_equal(one: str, other: str, name: str) -> bool:
    paths = f"{one}/{name}", f"{other}/{name}"
    if not all(map(os.path.isfile, paths)):
        return False
    return _sha256(paths[0]) == _sha256(paths[1])


def _sha256(path: str) -> bytes:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
