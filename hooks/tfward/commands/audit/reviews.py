"""Finds the record that an installed package is held to."""

import posixpath
import re
from collections.abc import Iterator

from tfward.model import REGISTRY_OF
from tfward.packages.contents import File, content_hash
from tfward.packages.package import Package
from tfward.repository.records import PackageRecord, PackageRecords
from tfward.repository.revisions import PACKAGE
from tfward.repository.shared_records import SharedRecords
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copy
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.loader import download_identity
from tfward.vendoring.originals import GIT_SETTINGS, as_package, leaves_out

# `vendor` leaves the comment of a `version` argument on a line of its own.
_COMMENT_AFTER_VERSION = rb'(?m)^([ \t]*version[ \t]*=[ \t]*"[^"]*")\r?\n[ \t]*(?=#|//)'
_NO_FILES = PackageRecord("", {}, (), ())


class Reviews:
    def __init__(self, own: PackageRecords, shared: SharedRecords) -> None:
        self._shared = shared
        self._records = shared.packages_with(own)

    def of(self, package: Package) -> PackageRecord | None:
        """A vendored copy has its own record, or else that of its release as a download."""
        own = self._records.get(package.identity)
        inherited, _ = self._of_download(package)
        if inherited is None:
            return own
        if own is None or self.overrules(package, own):
            return inherited
        if (
            own.files != package.contents.format_1_digests
            and inherited.files == package.contents.format_1_digests
        ):
            return inherited
        return own

    def overrules(self, package: Package, own: PackageRecord) -> bool:
        """Whether a shared policy insists on other files."""
        inherited, is_enforced = self._of_download(package)
        if inherited and is_enforced and inherited.files != own.files:
            return True
        return self._shared.overrules(package.identity, own)

    def _of_download(self, package: Package) -> tuple[PackageRecord | None, bool]:
        """The record in terms of the copy's files, and whether a shared policy enforces it."""
        copy = package.copy
        if copy is None:
            return None, False
        for tool in (copy.tool, *REGISTRY_OF):
            identity = download_identity(copy, tool)
            if record := self._records.get(identity):
                return _for_copy(record, package, copy), self._shared.overrules(identity, _NO_FILES)
        return None, False


def _for_copy(download: PackageRecord, package: Package, copy: Copy) -> PackageRecord | None:
    """The files that the copy has if it is that download. None if it neither matches nor surely differs."""
    recorded = {
        name: digest
        for name, digest in download.files.items()
        if not leaves_out(copy, name) and not package.contents.is_hidden(name)
    }
    vendored = {
        name for name in copy.files if name not in GIT_SETTINGS and not package.contents.is_hidden(name)
    }
    # A unit's download hides some files, and a git submodule is in no copy.
    is_proven = recorded.keys() == vendored
    files = {name: digest for name, digest in package.contents.format_1_digests.items() if name in copy.files}
    files |= {name: recorded[name] for name in vendored & recorded.keys()}
    for name, digests in _before_rewriting(copy):
        if name in package.contents.format_1_digests and name in recorded:
            is_proven &= recorded[name] in digests
            files[name] = package.contents.format_1_digests[name]
    if files == package.contents.format_1_digests and not is_proven:
        return None
    return download._replace(fingerprint=content_hash(files), files=files)


def _before_rewriting(copy: Copy) -> Iterator[tuple[str, set[str]]]:
    """Each file with a nested call that is as `vendor` wrote it, and the digests that it may have had."""
    if not copy.calls:
        return
    files = CopyFiles(DISK).files(copy)
    tree = as_package(copy, files)
    for nested in copy.calls:
        path = tree.resolve(f"{PACKAGE}/{nested.file}")
        name = posixpath.relpath(path, PACKAGE)
        if name in files and files[name].digest == copy.files.get(name):
            content = tree.files[path]
            spellings = content, re.sub(_COMMENT_AFTER_VERSION, rb"\1 ", content)
            yield name, {File(spelling).format_1_digest for spelling in spellings}
