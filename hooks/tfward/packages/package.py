"""A package is what one download holds: a repository at one commit, a registry's release, or an archive."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.refs import is_full_commit, tag_name
from tfward.addresses.secrets import public_source
from tfward.addresses.urls import encode_query, without_file_scheme
from tfward.model import (
    REGISTRY_OF,
    UNKNOWN_TEXT,
    Address,
    Failure,
    Fault,
    Identity,
    ModuleCall,
    ModuleSource,
    Piece,
    Tool,
    Value,
)
from tfward.packages.contents import Contents, files_under, tree_of
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.text.redaction import HIDDEN, quote, redact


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


def is_range(call: ModuleCall) -> bool:
    """Whether a registry decides which version a call gets."""
    if call.parsed is None or call.parsed.kind != "registry":
        return False
    if call.parsed.is_tfr:
        return not call.constraint
    return versions.only_candidate(versions.module_clauses(call.constraint or "") or ()) is None


def range_of(identity: Identity, call: ModuleCall) -> Identity:
    return identity._replace(pin=(call.constraint or "").strip() or "any")


def lockable_source(call: ModuleCall, base: str) -> ModuleSource:
    """A remote call's source, with no secret and no path of this machine. Raises Fault if it has no pin."""
    source, fix = call.parsed, "write its address and its version out"
    unknown = [value.reason for value in (call.source, call.pinned_by) if value and value.reason]
    is_fixed = (
        source and source.address and UNKNOWN_TEXT not in f"{source.address}{source.query}{source.subdir}"
    )
    if unknown and not (is_fixed and not (call.pinned_by and call.pinned_by.reason)):
        raise Fault("dynamic-source", f"cannot be locked: {unknown[0]}", fix)
    if source is None or source.problem or source.address is None or call.source is None:
        raise Fault("invalid-source", "cannot be locked, since it has no valid source", fix)
    return portable(call, public_source(call, source), base)


def portable(call: ModuleCall, source: ModuleSource, base: str) -> ModuleSource:
    """A repository that is named by a relative path has an address that counts from the project."""
    if call.source and source.url.startswith("file://") and not _starts_with_written_path(call.source):
        path = storage.relative(without_file_scheme(source.url).partition("?")[0], base)
        return source._replace(address=Address("file:", tuple(path.split("/"))))
    return source


def _starts_with_written_path(source: Value) -> bool:
    """An absolute path that the files spell out is the same on every machine."""
    first = source.pieces[0] if source.pieces else Piece(source.text, source.span)
    return bool(first.span and re.match(r"(?:\w+::)?(?:file:(?://)?)?(?:/|[A-Za-z]:/)[^/]", first.text))


class Package(NamedTuple):
    identity: Identity
    source: ModuleSource  # as it may be shown
    contents: Contents
    release: str = ""  # a registry's version, or the module's own tag on the commit
    commit: str = ""  # empty for an archive
    subdir: str = ""  # where a registry or a web page says that the module is in it
    copy: Copy | None = None  # set if it is vendored
    checkout: str = ""  # the directory that `install --replace` puts in its place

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

    @property
    def releases(self) -> tuple[str, ...]:
        """Every version that it is known to be."""
        return (self.release, *self.contents.tags(self.source)) if self.release else ()

    def directory(self, subdir: str) -> str:
        return self.contents.tree.resolve(self.path_of(subdir))

    def path_of(self, subdir: str) -> str:
        """The path of the module that a source names after `//`. A `*` must match exactly one directory."""
        path = self.contents.root
        for segment in filter(None, f"{self.subdir}/{subdir}".split("/")):
            if "*" in segment:
                segment = self._only_match(path, segment)
            path = f"{path}/{segment}"
        return path

    def in_unit(self) -> dict[str, str]:
        """Each name in a unit's cache, and that in the package. It gets only what a registry names."""
        if not self.subdir:
            return {name: name for name in self.contents.names()}
        return files_under(self.contents.names_without_links(), self.unit_prefix)

    @property
    def unit_prefix(self) -> str:
        """What the names of `in_unit` lack."""
        return f"{storage.relative(self.directory(''), self.contents.root)}/".removeprefix("./")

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
        inner = files_under(self.contents.files(), prefix)
        package = self._replace(contents=Contents(tree_of(inner)), subdir=rest)
        return package, subdir if self.subdir else subdir_below


def local_package(name: str, contents: Contents) -> Package:
    """A release that is already at hand, such as a directory or a commit of this repository."""
    return Package(Identity(posixpath.basename(name), ""), ModuleSource("local", name), contents, name)
