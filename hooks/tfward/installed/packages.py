"""An installed package's identity, content and commit. Nothing in it is run, git included."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from tfward import limits, storage
from tfward.addresses.modules import is_archive
from tfward.addresses.refs import tag_name
from tfward.addresses.urls import encode_query
from tfward.installed.manifest import ManifestEntry
from tfward.model import Failure, ModuleSource, Unreadable
from tfward.redaction import redact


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


def _digest(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"link:{hashlib.sha256(os.fsencode(os.readlink(entry).replace(os.sep, '/'))).hexdigest()}"
    if entry.is_file() and entry.stat().st_size > limits.FILE_BYTES:
        with open(entry, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    content = storage.read_bytes(entry.path)
    if b"\0" not in content:  # git on Windows checks text out with CRLF
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


class Package:
    def __init__(self, entry: ManifestEntry) -> None:
        self.root = entry.package_root
        self.source = entry.source
        self.identity = identity(entry.source, entry.version)

    @cached_property
    def _metadata(self) -> str:
        """The directory that the installer's clone left, which differs from machine to machine."""
        kind = self.source.kind
        if kind == "hg":
            return ".hg"
        if kind in ("git", "registry") or (kind == "http" and not is_archive(self.source)):
            return ".git"
        return ""

    @cached_property
    def is_checkout(self) -> bool:
        return bool(self._metadata) and any(
            os.path.isfile(f"{self.root}/{self._metadata}/{mark}") for mark in ("HEAD", "requires")
        )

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
                    # A submodule has a file of that name, which git itself can never hold.
                    is_ours = not prefix or (entry.name == ".git" and entry.is_file())
                    if self.is_checkout and entry.name == self._metadata and is_ours:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                    else:
                        yield prefix + entry.name, entry

    @cached_property
    def files(self) -> dict[str, str]:
        return {name: _digest(entry) for name, entry in self._entries()}

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.files)

    @cached_property
    def has_dot_files(self) -> bool:
        return self.is_checkout or len(without_dot_files(self.files)) < len(self.files)

    @property
    def escaping_links(self) -> list[str]:
        links = (name for name, digest in self.files.items() if digest.startswith("link:"))
        return sorted(
            name
            for name in links
            if not storage.is_within(storage.absolute(f"{self.root}/{name}"), self.root)
        )

    def _git_file(self, name: str) -> str:
        with suppress(Unreadable):
            return storage.read_document(f"{self.root}/.git/{name}").text.strip()
        return ""

    @cached_property
    def commit(self) -> str:
        """The commit that is checked out, or nothing if the files under `.git` do not say."""
        head = self._git_file("HEAD")
        if re.fullmatch(r"ref: refs/[^\0]+", head) and ".." not in head:
            head = self._target_of(head.removeprefix("ref: "))
        if re.fullmatch("[0-9a-f]{40,64}", head):
            return head
        return ""

    def _target_of(self, ref: str) -> str:
        if loose := self._git_file(ref):
            return loose
        if packed := re.search(rf"(?m)^(\w+) {re.escape(ref)}$", self._git_file("packed-refs")):
            return packed[1]
        return ""

    def is_at(self, pinned: str) -> bool:
        """A pin can also be the id of an annotated tag."""
        peeled = rf"(?m)^{pinned.lower()}\w* \S+\n\^{self.commit}$"
        return self.commit.startswith(pinned.lower()) or bool(
            re.search(peeled, self._git_file("packed-refs"))
        )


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
            if other.has_dot_files and without_dot_files(other.files) == package.files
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

    def expected(self, recorded: dict[str, str]) -> dict[str, str]:
        """The recorded files that should be here. A lone archive is no copy, so it must have them all."""
        is_explained = self.is_orphaned_copy or self._fuller or self._relatives
        may_be_copy = is_explained and not self.original.has_dot_files
        return without_dot_files(recorded) if may_be_copy else recorded

    def own_path(self, in_twin: str) -> str:
        return self.package.root + in_twin.removeprefix(self.twin.root)
