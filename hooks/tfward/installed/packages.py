"""An installed package's identity, content and commit. Nothing in it is run, git included."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from tfward import limits, storage
from tfward.addresses.modules import is_archive
from tfward.addresses.refs import tag_name
from tfward.addresses.urls import encode_query
from tfward.installed import checkout
from tfward.installed.manifest import ManifestEntry
from tfward.model import Failure, ModuleSource
from tfward.redaction import redact
from tfward.repository.vendor_record import Copy

_LINK = "link:"


def identity(source: ModuleSource, version: str) -> tuple[str, str]:
    """The package and its pin: the same for every spelling and subdirectory, and free of secrets."""
    if source.kind in ("git", "hg"):
        version = tag_name(source.ref) or "HEAD"
    elif source.kind != "registry":
        generation = source.url.partition("#")[2]
        version = redact(f"?{encode_query(source.query)}").removeprefix("?")
        if generation:
            version += f"#{generation}"
    return redact(str(source.address)), version or "unversioned"


def without_dot_files(files: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in files.items() if "/." not in f"/{name}"}


def fingerprint(files: Mapping[str, str]) -> str:
    listing = "".join(f"{files[name]} {name}\0" for name in sorted(files))
    return f"sha256:{hashlib.sha256(listing.encode('utf-8', 'surrogateescape')).hexdigest()}"


def digest_of(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        target = os.readlink(entry).replace(os.sep, "/")
        return _LINK + hashlib.sha256(os.fsencode(target)).hexdigest()
    if entry.is_file() and entry.stat().st_size > limits.FILE_BYTES:
        with open(entry, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return digest_of_content(storage.read_bytes(entry.path))


def digest_of_content(content: bytes) -> str:
    if b"\0" not in content:  # git on Windows checks text out with CRLF
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


class Package:
    copy: Copy | None = None  # set if it is vendored

    def __init__(self, entry: ManifestEntry) -> None:
        self.root = entry.package_root
        self.source = entry.source
        self.identity = identity(entry.source, entry.version)

    @cached_property
    def metadata(self) -> str:
        """The directory that the installer's clone left, which differs from machine to machine."""
        kind = self.source.kind
        if kind == "hg":
            return ".hg"
        if kind in ("git", "registry") or (kind == "http" and not is_archive(self.source)):
            return ".git"
        return ""

    @cached_property
    def is_checkout(self) -> bool:
        directory = f"{self.root}/{self.metadata}"
        if not self.metadata or os.path.islink(directory):
            return False
        return os.path.isfile(f"{directory}/HEAD") or os.path.isfile(f"{directory}/requires")

    def covers(self, name: str) -> bool:
        """Whether the fingerprint would show a change to a path, which counts from the package's root."""
        segments = name.lower().split("/")  # on macOS and Windows, `.GIT` names the same directory
        if segments[0] == ".." or os.path.isabs(name):
            return False
        return not (self.is_checkout and self.metadata in segments)

    def is_hidden(self, name: str) -> bool:
        """Whether someone else's file may stand at a path, so that the package's own cannot be seen."""
        return False

    def _is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        if not self.is_checkout or entry.name != self.metadata:
            return True
        is_submodule_pointer = entry.name == ".git" and entry.is_file(follow_symlinks=False)
        return name != self.metadata and not is_submodule_pointer

    def _entries(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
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
                    if not self._is_content(name, entry):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{name}/")
                    else:
                        yield name, entry

    @cached_property
    def on_disk(self) -> dict[str, str]:
        return {name: digest_of(entry) for name, entry in self._entries()}

    @cached_property
    def flattened_links(self) -> set[str]:
        """The links that git wrote as plain files with the target in them, as `core.symlinks=false` asks."""
        tracked = self._tracked_links() & self.on_disk.keys()
        return {name for name in tracked if not self.on_disk[name].startswith(_LINK)}

    def _tracked_links(self) -> set[str]:
        if not self.is_checkout:
            return set()
        return checkout.links(self.root)

    @cached_property
    def files(self) -> dict[str, str]:
        """A digest for each file, the same on every machine."""
        return self.on_disk | {name: _LINK + self.on_disk[name] for name in self.flattened_links}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.files)

    @cached_property
    def has_dot_files(self) -> bool:
        return self.is_checkout or len(without_dot_files(self.files)) < len(self.files)

    @property
    def escaping_links(self) -> list[str]:
        """The links to anything that the fingerprint does not cover."""
        links = [name for name, digest in self.on_disk.items() if digest.startswith(_LINK)]
        targets = {name: storage.absolute(f"{self.root}/{name}") for name in links}
        return sorted(name for name in links if not self.covers(storage.relative(targets[name], self.root)))

    @cached_property
    def commit(self) -> str:
        return checkout.commit(self.root)

    def is_at(self, pinned: str) -> bool:
        """A pin can also be the id of an annotated tag."""
        pinned = pinned.lower()
        return self.commit.startswith(pinned) or checkout.is_tag_of(self.root, pinned, self.commit)


class Install:
    """One call's copy of a package. Terraform downloads for the first call, and copies without dot files."""

    def __init__(self, package: Package, others: list[Package]) -> None:
        self.package = package
        self._others = [other for other in others if other is not package]
        self.twin = package  # a copy with the same files, which is read in this one's place

    @cached_property
    def _fuller(self) -> list[Package]:
        """The packages that have these very files, and dot files too."""
        package = self.package
        if package.has_dot_files:
            return []
        return [
            other
            for other in self._others
            if other.has_dot_files and without_dot_files(other.on_disk) == package.on_disk
        ]

    @cached_property
    def original(self) -> Package:
        """The download that this is a copy of, if it is still on disk."""
        package = self.package
        same = [other for other in self._fuller if other.identity == package.identity]
        # Two registry addresses can stand for one download, but two versions of one address cannot.
        aliases = [
            other
            for other in self._fuller
            if other.source.kind == package.source.kind == "registry"
            and other.identity[0] != package.identity[0]
        ]
        return next(iter(same + aliases), package)

    @property
    def _relatives(self) -> list[Package]:
        return [other for other in self._others if other.identity[0] == self.package.identity[0]]

    @property
    def is_orphaned_copy(self) -> bool:
        """It lacks dot files that the download surely had, and the download is gone."""
        is_cloned = self.package.source.kind == "git" or any(other.is_checkout for other in self._relatives)
        return is_cloned and not self.original.has_dot_files

    @property
    def _may_be_copy(self) -> bool:
        """Any other call may once have downloaded this package, and been pointed elsewhere since."""
        if self.original.has_dot_files:
            return False
        has_other_call = any(not _are_nested(self.package, other) for other in self._others)
        return self.is_orphaned_copy or has_other_call or bool(self._relatives)

    def expected(self, recorded: dict[str, str]) -> dict[str, str]:
        """The recorded files, as they should be here."""
        package = self.original
        expected = {name: digest for name, digest in recorded.items() if not package.is_hidden(name)}
        for name in package.flattened_links & recorded.keys():
            if recorded[name] == package.on_disk[name]:  # older records have such a link as a file
                expected[name] = package.files[name]
        if self.is_orphaned_copy:  # it has no index to say which of its files are flattened links
            expected |= {
                name: digest for name, digest in package.files.items() if recorded.get(name) == _LINK + digest
            }
        if self._may_be_copy:
            return without_dot_files(expected)
        return expected

    def own_path(self, in_twin: str) -> str:
        if not storage.is_within(in_twin, self.twin.root):
            return in_twin
        return self.package.root + in_twin.removeprefix(self.twin.root)


class SoleInstall(Install):
    """One that `init` did not make, so that it never lacks its dot files."""

    def __init__(self, package: Package) -> None:
        super().__init__(package, [])

    @property
    def is_orphaned_copy(self) -> bool:
        return False


def _are_nested(one: Package, other: Package) -> bool:
    """Whether one calls the other, at any depth. A package's directory is named after its chain of calls."""
    return one.root.startswith(f"{other.root}.") or other.root.startswith(f"{one.root}.")
