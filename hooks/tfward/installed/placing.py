"""One directory under `.terraform/modules`: what has to change in it, and whether that loses anything."""

import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from tfward.installed import checkout, writing
from tfward.installed.downloads import Download
from tfward.installed.manifest import ManifestEntry
from tfward.model import Failure, ModuleSource
from tfward.packages.contents import describe_differences, without_dot_files
from tfward.packages.package import Package
from tfward.repository.filenames import kind_of
from tfward.text.redaction import quote

_WITNESSES = 3


class Claim(NamedTuple):
    hash: str  # of the package that tfward put there; empty while it replaces one
    # The times of a few of its files. A download replaces them all, so while one stands there has been none.
    witnesses: dict[str, int]


class Placement:
    """A `plan_` method looks, and raises Failure where something would be lost. `apply` then writes."""

    def __init__(self, key: str, modules: str, entry: ManifestEntry | None, claim: Claim | None) -> None:
        self.key = key
        self.summary = ""  # empty if nothing has to change
        self._path = f"{modules}/{key}"
        self._manifest = f"{modules}/modules.json"
        self._entry = entry if entry and entry.source.kind != "local" else None
        self._claim = claim
        self._package: Package | None = None
        self._link = ""
        self._is_copy = False
        self._needs_git_directory = False
        self._clears = False  # the whole directory goes
        self._files: dict[str, str] = {}  # the digest of each that belongs there
        self._removed: list[str] = []
        self._missing: list[str] = []

    @classmethod
    def of_surplus(
        cls, key: str, modules: str, entry: ManifestEntry | None, claim: Claim | None
    ) -> "Placement":
        """Nothing calls it any more. `init` would leave it, so one that holds someone's work just stays."""
        placement = cls(key, modules, entry, claim)
        with suppress(Failure):
            placement._plan_to_clear()
            placement.summary = f"removed {key}" if os.path.lexists(placement._path) else ""
        return placement

    def plan_link(self, target: str) -> None:
        self._link = target
        if not os.path.islink(self._path) or os.readlink(self._path) != target:
            self._plan_to_clear()
            self.summary = f"linked {self.key}: {target}"

    def plan_package(
        self,
        package: Package,
        subdirs: Collection[str],
        *,
        is_copy: bool,
        is_shared: bool,
        is_same_call: bool,
        may_run_git: bool,
    ) -> None:
        """`subdirs` are those that are loaded. It `is_shared` if other calls have the same package."""
        self._package, self._is_copy, self._needs_git_directory = package, is_copy, may_run_git
        is_interrupted = self._entry is None and self._claim and self._claim.hash == package.contents.hash
        is_there = os.path.isdir(self._path) and not os.path.islink(self._path)
        # A copy of the user's own directory is made anew when that changes.
        is_outdated = package.source.is_local and self._claim and self._claim.hash != package.contents.hash
        if is_there and (is_same_call or is_interrupted) and not is_outdated:
            self._plan_repair(package, subdirs, is_shared=is_shared)
            return
        self._plan_to_clear()
        writing.require_no_large_file(package, subdirs, os.devnull)
        self._files = self._wanted(package)
        self._missing = list(self._files)
        self.summary = f"installed {self.key}: {package.identity}".rstrip()

    def _wanted(self, package: Package) -> dict[str, str]:
        files = package.contents.digests
        return without_dot_files(files) if self._is_copy else files

    def _plan_to_clear(self) -> None:
        """`init` too deletes a package with all that its module wrote, when the call changes."""
        self._clears = True
        if os.path.islink(self._path):
            is_made_by_init = self._entry and self._entry.source.kind == "absolute-path"
            if not (is_made_by_init or (self._claim and not (self._entry and self._claim.hash))):
                raise self._refusal("is a symbolic link that neither `init` nor tfward made")
        elif os.path.isdir(self._path) and (self._entry or self._claim):
            download = Download(self._path, ModuleSource("git", ""))
            self._require_no_work(download, download.names())
        elif os.path.lexists(self._path) and not (os.path.isdir(self._path) and not os.listdir(self._path)):
            raise self._refusal("is in the way, and neither `init` nor tfward has a record of making it")

    def _plan_repair(self, package: Package, subdirs: Collection[str], *, is_shared: bool) -> None:
        download = Download(self._path, package.source)
        download.metadata = download.metadata if package.commit or package.source.kind == "hg" else ""
        if is_shared:  # Which of the calls has the dot files varies from one `terraform init` to the next.
            own_dot_files = set(package.contents.names()) - without_dot_files(package.contents.digests).keys()
            self._is_copy = not download.is_checkout and own_dot_files.isdisjoint(download.names())
        self._files = self._wanted(package)
        is_watched = self._is_watched()
        for name in download.names():
            if name not in self._files:
                is_kept = self._is_output(name, download, subdirs, is_watched=is_watched)
            else:
                is_kept = self._is_intact(name, download, package, is_watched=is_watched)
            if not is_kept:
                self._removed.append(name)
        kept = set(download.names()) - set(self._removed)
        self._missing = [name for name in self._files if name not in kept]
        if self._removed or self._has_wrong_git_directory(package):
            self._require_no_work(download, self._removed)
        writing.require_no_large_file(package, subdirs, self._path)
        wanted = {name: self._files[name] for name in self._missing}
        changes = describe_differences(dict.fromkeys(self._removed, ""), wanted)
        is_upgrade = self._claim is not None and self._claim.hash != package.contents.hash
        if changes and not is_upgrade:
            self.summary = f"repaired {self.key}: {changes}"
        elif changes or self._has_wrong_git_directory(package):
            self.summary = f"installed {self.key}: {package.identity}"

    def _has_wrong_git_directory(self, package: Package) -> bool:
        if self._is_copy or not package.commit or checkout.commit(self._path) == package.commit:
            return False
        return self._needs_git_directory or os.path.lexists(f"{self._path}/.git")

    def _is_intact(self, name: str, download: Download, package: Package, *, is_watched: bool) -> bool:
        if writing.is_as_locked(download.file(name), package.contents, name):
            return True
        is_edited = is_watched or self._is_after_init(name)
        if is_edited and writing.is_built_by_plan(package.contents, name):
            return True
        if is_edited and writing.may_be_written_by_plan(package.contents, name):
            raise self._refusal(
                f"has another {quote(name)} than is locked, which its module may have written"
            )
        return False

    def _is_output(
        self, name: str, download: Download, subdirs: Collection[str], *, is_watched: bool
    ) -> bool:
        """Whether a file that the package lacks stays. One that is loaded, or was downloaded, does not."""
        directory, base_name = posixpath.split(name)
        if (kind_of(base_name) == "config" and (directory or ".") in subdirs) or download.is_tracked(name):
            return False
        is_git_clone = download.kind == "git" and download.is_uncommitted(name)
        if is_watched or is_git_clone or self._is_after_init(name):
            return True
        raise self._refusal(f"has {quote(name)}, which is not locked and may have come with a download")

    def _is_watched(self) -> bool:
        """Whether there has been no download since tfward verified the directory."""
        if self._claim is None:
            return False
        for name, time in self._claim.witnesses.items():
            with suppress(OSError):
                # A pipeline's artifact can round a time down to the second.
                if os.lstat(f"{self._path}/{name}").st_mtime_ns in (time, time - time % 10**9):
                    return True
        return False

    def _is_after_init(self, name: str) -> bool:
        """`init` writes the manifest after its downloads. An archive can set an mtime, but no ctime."""
        status = os.lstat(f"{self._path}/{name}")
        with suppress(OSError):
            return os.lstat(self._manifest).st_mtime_ns < status.st_mtime_ns <= status.st_ctime_ns
        return False

    def _require_no_work(self, download: Download, names: list[str]) -> None:
        edited = next(filter(download.is_uncommitted, names), None)
        if work := checkout.work_in_git(self._path) or (edited and f"an uncommitted {quote(edited)}"):
            raise self._refusal(f"is a clone with {work}")

    def _refusal(self, predicate: str) -> Failure:
        return Failure(f"{self._path} {predicate}. Save what you need of it, and then delete it")

    @property
    def pending_claim(self) -> Claim:
        """What the next run goes by, if this one is interrupted."""
        if self._clears or self._package is None:
            return Claim("", {})
        return Claim(self._package.contents.hash, self._claim.witnesses if self._claim else {})

    def apply(self) -> None:
        if self._clears:
            writing.remove(self._path)
        if self._link:
            os.symlink(self._link, self._path)
        if self._package is None:
            return
        writing.remove_files(self._path, self._removed)
        modes = self._package.contents.modes
        if self._is_copy:
            modes = without_dot_files(modes)
        writing.write_files(self._path, self._package.contents, {name: name for name in self._missing}, modes)
        if self._has_wrong_git_directory(self._package):
            writing.hide_outer_repository(self._path, self._package.commit)

    def claim(self) -> Claim:
        if self._package is None:
            return Claim("", {})
        if self._claim and not self.summary and self._is_watched():
            return self._claim
        witnesses = {}
        for name in sorted(self._files, key=lambda name: not writing.is_loaded(name))[:_WITNESSES]:
            path = f"{self._path}/{name}"
            if not self._package.commit and not os.path.islink(path):
                os.utime(path)  # An archive gives its files the same times at each download.
            witnesses[name] = os.lstat(path).st_mtime_ns
        return Claim(self._package.contents.hash, witnesses)
