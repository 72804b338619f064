"""A package is what one download holds: a repository at one commit, a registry's release, or an archive."""

import posixpath
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfward.addresses.refs import is_full_commit, tag_name
from tfward.addresses.urls import encode_query
from tfward.model import REGISTRY_OF, Failure, ModuleSource, Tool
from tfward.packages.contents import Contents, tree_of
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.text.redaction import HIDDEN, quote, redact


class Identity(NamedTuple):
    """A package and its pin: the same for every spelling and subdirectory, and free of secrets."""

    address: str
    pin: str

    def __str__(self) -> str:
        return f"{self.address} {self.pin}"


def identity_of(source: ModuleSource, version: str = "", tool: Tool | None = None) -> Identity:
    """`version` is what a registry constraint came to, and `tool` decides a registry that is left out."""
    address = source.address
    if address and source.default_host and tool:
        address = address._replace(host=REGISTRY_OF[tool])
    if source.kind in ("git", "hg"):
        version = tag_name(source.ref) or "HEAD"
    elif source.kind != "registry":
        query = encode_query(source.query).replace("%2A%2A%2A", HIDDEN)
        version = redact(f"?{query}").removeprefix("?")
        if generation := source.url.partition("#")[2]:
            version += f"#{generation}"
    return Identity(redact(str(address)), version or "unversioned")


class Package(NamedTuple):
    identity: Identity
    source: ModuleSource  # as it may be shown
    contents: Contents
    release: str = ""  # a registry's version, or the module's own tag on the commit
    commit: str = ""  # empty for an archive
    subdir: str = ""  # where a registry or a web page says that the module is in it
    copy: Copy | None = None  # set if it is vendored

    def __hash__(self) -> int:
        return hash((self.identity, self.contents))

    @property
    def name(self) -> str:
        """What people call this release."""
        if self.source.kind == "git" and not self.copy and not is_full_commit(self.identity.pin):
            return self.identity.pin
        if self.release or self.commit:
            return self.release or self.commit
        return self.identity.address.rpartition("/")[2]

    def directory(self, subdir: str) -> str:
        """The path of the module that a source names after `//`. A `*` must match exactly one directory."""
        path = self.contents.root
        for segment in filter(None, f"{self.subdir}/{subdir}".split("/")):
            if "*" in segment:
                segment = self._only_match(path, segment)
            path = f"{path}/{segment}"
        return self.contents.tree.resolve(path)

    def _only_match(self, directory: str, pattern: str) -> str:
        paths = [f"{self.contents.root}/{name}" for name in self.contents.names()]
        below = {storage.relative(path, directory) for path in paths if path.startswith(f"{directory}/")}
        matches = {name.partition("/")[0] for name in below if fnmatchcase(name.partition("/")[0], pattern)}
        if len(matches) != 1:
            raise Failure(f"{self.identity.address} has {len(matches)} entries that match {quote(pattern)}")
        return matches.pop()

    def without_top_directory(self, subdir: str) -> tuple["Package", str]:
        """The package from a tarball's one directory down, and what is left of the subdirectory.

        That directory is named after the release, which would make every path differ from another release's.
        """
        top, _, rest = self.subdir.partition("/")
        if not self.subdir:
            top, _, subdir_below = subdir.partition("/")
        if "*" not in top:
            return self, subdir
        prefix = f"{self._only_match(self.contents.root, top)}/"
        files = self.contents.files()
        inner = {name.removeprefix(prefix): file for name, file in files.items() if name.startswith(prefix)}
        package = self._replace(contents=Contents(tree_of(inner)), subdir=rest)
        return package, subdir if self.subdir else subdir_below


def local_package(name: str, contents: Contents) -> Package:
    """A release that is already at hand, such as a directory or a commit of this repository."""
    return Package(Identity(posixpath.basename(name), ""), ModuleSource("local", name), contents, name)
