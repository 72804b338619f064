"""What a package is held to. For a vendored copy, the review of the same release as a download counts too."""

import posixpath
import re
from collections.abc import Iterator

from tfward.model import REGISTRY_OF, Identity
from tfward.packages.accepted import Accepted, reviews_in
from tfward.packages.contents import File, content_hash, describe_differences
from tfward.packages.package import Package
from tfward.repository.records import PackageRecord
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copy
from tfward.terraform.project import Project
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.loader import download_identity
from tfward.vendoring.originals import GIT_SETTINGS, as_package, leaves_out

# `vendor` leaves the comment of a `version` argument on a line of its own.
_COMMENT_AFTER_VERSION = rb'(?m)^([ \t]*version[ \t]*=[ \t]*"[^"]*")\r?\n[ \t]*(?=#|//)'


class Reviews:
    def __init__(self, project: Project, accepted: Accepted) -> None:
        self._records = project.records
        self._accepted = accepted

    def is_recorded(self, package: Package) -> bool:
        return self._accepted.has(package.identity) or bool(self._upstream(package) or self.record(package))

    def names(self, package: Package) -> set[str]:
        """What has been reviewed in it."""
        names, record = self._accepted.reviews(package.identity), self.record(package)
        if upstream := self._upstream(package):
            names |= self._accepted.reviews(upstream)
        return names | reviews_in(record) if record else names

    def changes(self, package: Package, *, only_enforced: bool = False) -> str:
        """How a package differs from what was accepted. Empty if it does not, or nothing was."""
        accepted, copy = self._accepted, package.copy
        if copy is None:
            return accepted.changes(package, only_enforced=only_enforced)
        edits = describe_differences(package.contents.expected(copy.files), package.contents.digests)
        for tool in REGISTRY_OF:
            for entry in accepted.enforced(download_identity(copy, tool)):
                if copy.hash not in ("", entry.hash) and not entry.unseen:
                    return "it was copied from other content than a shared policy has"
                if edits:
                    return edits
        inherited, is_enforced = self._of_download(package)
        if inherited and is_enforced:
            return accepted.since_record(inherited, package)
        if only_enforced or (self._upstream(package) and not edits):
            return accepted.changes(package, only_enforced=True)
        if record := self.record(package):
            return accepted.since_record(record, package)
        if accepted.entry(package.identity):
            return accepted.changes(package)
        if self._upstream(package):
            return edits
        is_locked = any(accepted.entry(download_identity(copy, tool)) for tool in REGISTRY_OF)
        return "it was copied from other content than the download has" if is_locked and copy.hash else ""

    def _upstream(self, package: Package) -> Identity | None:
        """The download that a copy was made from, if that has an entry."""
        if package.copy is None:
            return None
        for tool in (package.copy.tool, *REGISTRY_OF):
            identity = download_identity(package.copy, tool)
            entry = self._accepted.entry(identity)
            if entry and (
                entry.hash == package.copy.hash or (entry.unseen and entry.commit == package.commit != "")
            ):
                return identity
        return None

    def record(self, package: Package) -> PackageRecord | None:
        """Of format 1. A copy has its own record, or else that of its release as a download."""
        own = self._accepted.record(package.identity)
        if package.identity in self._accepted.lock.entries:
            return None
        inherited, _ = self._of_download(package)
        if own is None or (inherited and inherited.files == package.contents.format_1_digests):
            return inherited
        return own

    def _of_download(self, package: Package) -> tuple[PackageRecord | None, bool]:
        """The format-1 record in terms of the copy's files, and whether a shared policy enforces it."""
        copy = package.copy
        if copy is None:
            return None, False
        for tool in (copy.tool, *REGISTRY_OF):
            identity = download_identity(copy, tool)
            if record := self._records.packages.get(identity):
                return _for_copy(record, package, copy), bool(
                    self._records.shared.enforced_packages(identity)
                )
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
    # A unit's download hides some files.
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
