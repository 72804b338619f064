"""Makes a unit's cache hold its locked source, and keeps what the unit, its hooks or `plan` put there."""

import os
import posixpath
from functools import cached_property

from tfward import hcl
from tfward.installed import cache_contents, checkout, manifest, receipts, terragrunt_cache, writing
from tfward.installed.cache_contents import SIGNATURE, Cache
from tfward.installed.cache_layout import INIT_REQUIRED, VERSION_FILE
from tfward.installed.downloads import Download
from tfward.installed.receipts import Origin, Receipt
from tfward.model import LOCK_NAME, Failure, Span
from tfward.packages.contents import describe_differences, files_under
from tfward.packages.modes import Modes
from tfward.packages.package import Package
from tfward.system import storage
from tfward.terraform.terragrunt import Generated, Unit
from tfward.terraform.terragrunt.hooks import DOWNLOAD

_BOOKKEEPING = (VERSION_FILE, INIT_REQUIRED, cache_contents.MANIFEST_NAME, ".tgmanifest")
_NULL_INPUTS = ".terragrunt-null-vars.auto.tfvars.json"


class CannotTell(Failure):
    """What was downloaded is in doubt. Hooks that watch the download, and pass `--source` on, may know."""


def has_download_hooks(unit: Unit) -> bool:
    """Whether hooks of the user's run around a download, and so may write what looks like a part of it."""
    return any(hook.may_run_on(DOWNLOAD) and not hook.runs_install for hook in unit.hooks)


def is_written_as(generated: Generated, path: str) -> bool:
    """Whether a file has the text that was worked out for it, however Terragrunt has formatted that."""
    if generated.document is None or generated.reason or not os.path.isfile(path):
        return False
    expected, found = generated.document, storage.read_document(path)
    if generated.body is None:
        return found.text.endswith(expected.text)
    try:
        return len({hcl.normalized(Span(text, 0, len(text.text))) for text in (expected, found)}) == 1
    except Failure:
        return False


class UnitSource:
    """The caller holds the cache's write lock."""

    def __init__(self, cache: Cache, package: Package, *, has_paused: bool = False) -> None:
        self._cache = cache
        self._package = package
        self._locked = package.in_unit()
        self._download = Download(cache.root, package.source)
        self._seen = receipts.look(cache.root, receipts.load(cache.root), has_paused=has_paused).files
        # Terragrunt copies a registry's subdirectory out of the clone.
        self._commit = "" if package.subdir else package.commit
        self.own: set[str] = set()  # the files that are not the package's, and stay
        self.removed: list[str] = []
        self.needs_new_run = False  # what was removed has had an effect on what Terragrunt wrote since

    def install(self) -> str:
        """Says what it did, if anything."""
        cache, package = self._cache, self._package
        for name in self._seen:
            self._sort(name)
        kept = self._seen.keys() - self.removed
        missing = {name: original for name, original in self._locked.items() if name not in kept}
        is_other_clone = bool(self._commit) and checkout.commit(cache.root) != self._commit
        is_other_clone &= bool(checkout.tracked(cache.root) or missing or not cache.has_version)
        self._require_no_git_directory()
        subdir = storage.relative(cache.working_directory, cache.root)
        subdir = posixpath.normpath(package.unit_prefix + subdir)
        writing.require_no_large_file(package, [subdir], cache.root, package.unit_prefix)
        summary = ""
        if self.removed or missing or is_other_clone or not cache.has_version:
            found = dict.fromkeys(self.removed, "")
            if not terragrunt_cache.is_at_its_address(cache):
                cause = f"its source came from another address, and is not {package.identity}"
                raise Failure(f"{cause}: {describe_differences(missing, found) or 'it is another commit'}")
            if work := checkout.work_in_git(cache.root):
                raise Failure(f"{cache.root} is a clone with {work}. Save that, and then delete its .git")
            summary = f"installed its source: {package.identity}"
            if package.checkout:
                summary = f"copied its source from {package.checkout}"
            elif cache.has_version and (found or missing):
                summary = f"repaired its source: {describe_differences(found, missing)}"
            self._write(missing, is_other_clone=is_other_clone)
        self._save_receipt()
        return summary

    def _write(self, missing: dict[str, str], *, is_other_clone: bool) -> None:
        cache, package = self._cache, self._package
        needs_init = not cache.has_version and os.path.isdir(cache.working_directory)
        writing.remove(f"{cache.root}/{VERSION_FILE}")  # Without it, Terragrunt downloads the source again.
        receipts.save(cache.root, Receipt(receipts.DOWNLOADING, self._seen))
        writing.remove_files(cache.root, self.removed)
        writing.write_files(cache.root, package.contents, missing, _modes_in_unit(package))
        if is_other_clone:
            writing.hide_outer_repository(cache.root, self._commit)
        if needs_init:
            storage.write(f"{cache.working_directory}/{INIT_REQUIRED}", "")
        storage.write(f"{cache.root}/{VERSION_FILE}", cache.version_mark)

    def _save_receipt(self) -> None:
        files = {}
        for name, status in receipts.files_in(self._cache.root):
            origin: Origin = "download"
            if name in self.own or name not in self._locked:
                origin = "edited" if name in self._locked else "other"
            files[name] = receipts.Seen(origin, status.st_size, status.st_mtime_ns)
        receipts.save(self._cache.root, Receipt(receipts.stamp_of(self._cache.root), files))

    def _require_no_git_directory(self) -> None:
        if not self._package.commit and os.path.lexists(f"{self._cache.root}/.git"):
            raise Failure(f"{self._cache.root}/.git is no part of {self._package.identity}. Delete it")

    def _sort(self, name: str) -> None:
        """Leaves a file as locked, keeps it as the user's, has it removed, or raises Failure."""
        locked, origin = self._locked.get(name), self._origin(name)
        is_link = os.path.islink(f"{self._cache.root}/{name}")
        if not is_link and (name in self._cache.copied or posixpath.basename(name) in _BOOKKEEPING):
            self.own.add(name)
        elif locked and writing.is_as_locked(self._download.file(name), self._package.contents, locked):
            return
        elif origin == "download":
            self._remove(name, is_link=is_link)
        elif not is_link and self._is_written_by_the_tools(name, origin):
            self.own.add(name)
        elif locked:
            self._sort_edited(name, origin, is_link=is_link)
        elif origin != "other":
            cause = f"is not part of {self._package.identity}, and may have come with a download"
            raise CannotTell(f"{self._cache.root}/{name} {cause}. If it is not yours, delete it")
        elif self._is_loaded(name) and not self._has_other_writers:
            cause = "would be loaded, but is neither locked nor written by the unit"
            raise Failure(f"{self._cache.root}/{name} {cause}. Delete it, or move it into the unit")
        else:
            self.own.add(name)

    def _sort_edited(self, name: str, origin: Origin, *, is_link: bool) -> None:
        contents, in_package = self._package.contents, self._package.unit_prefix + name
        path = f"{self._cache.root}/{name}"
        if origin == "unknown" and self._has_other_writers:
            cause = "is not as it is locked, and either the download or one of the unit's hooks made it so"
            raise CannotTell(f"{path} {cause}")
        if origin == "unknown":
            self._remove(name, is_link=is_link)
        elif writing.is_built_by_plan(contents, in_package):
            self.own.add(name)
        elif self._has_other_writers or writing.may_be_written_by_plan(contents, in_package):
            cause = "is not as it is locked, and a hook or the module may have changed it on purpose"
            raise Failure(
                f"{path} {cause}. Delete it, and let a file of the unit's replace it if it must differ"
            )
        elif self._download.is_uncommitted(name):
            raise Failure(f"{path} is an uncommitted change in a clone. Save it, and then delete it")
        else:
            self._remove(name, is_link=is_link)

    def _remove(self, name: str, *, is_link: bool) -> None:
        if has_download_hooks(self._cache.unit):
            cause = f"is not as in {self._package.identity}, but a hook on {DOWNLOAD} may have written it"
            raise Failure(f"{self._cache.root}/{name} {cause}. If none did, delete it")
        self.removed.append(name)
        may_be_generated = name in self._generated or (self._has_unknown_files and self._is_loaded(name))
        self.needs_new_run |= is_link or (may_be_generated and name not in self._locked)

    def _origin(self, name: str) -> Origin:
        origin = self._seen[name].origin
        if origin == "unknown" and self._is_locked_clone and not self._download.is_tracked(name):
            return "other"
        is_metadata = posixpath.basename(name) == ".git" or name.startswith(".hg/")
        return "other" if is_metadata and self._package.source.kind in ("git", "hg") else origin

    @cached_property
    def _is_locked_clone(self) -> bool:
        """Then git's index lists the download. An archive could bring a `.git` of its own making."""
        root, package = self._cache.root, self._package
        is_at_commit = package.source.kind == "git" and checkout.commit(root) == package.commit
        return is_at_commit and bool(checkout.tracked(root))

    @cached_property
    def _generated(self) -> dict[str, Generated]:
        return {self._cache.name_of(file.name): file for file in self._cache.unit.generated if file.name}

    def _is_written_by_the_tools(self, name: str, origin: Origin) -> bool:
        path, generated = f"{self._cache.root}/{name}", self._generated.get(name)
        if generated and (not generated.may_skip or is_written_as(generated, path)):
            return True
        if origin == "unknown":
            return False
        if name in (self._cache.name_of(LOCK_NAME), self._cache.name_of(_NULL_INPUTS)):
            return True
        if generated and name not in self._locked:
            return origin == "other"
        if name in self._locked or self._is_loaded(name):
            return SIGNATURE in storage.read_bytes(path).partition(b"\n")[0]
        return False

    def _is_loaded(self, name: str) -> bool:
        is_installed = storage.is_within(name, self._cache.name_of(manifest.data_directory()))
        return (
            writing.is_loaded(name) and not is_installed and posixpath.dirname(name) in self._code_directories
        )

    @cached_property
    def _code_directories(self) -> set[str]:
        return {posixpath.dirname(name) for name in self._locked if writing.is_loaded(name)}

    @cached_property
    def _has_unknown_files(self) -> bool:
        unit = self._cache.unit
        return bool(unit.unresolved_includes) or not all(file.name for file in unit.generated)

    @cached_property
    def _has_other_writers(self) -> bool:
        return self._has_unknown_files or not all(hook.runs_install for hook in self._cache.unit.hooks)


def _modes_in_unit(package: Package) -> Modes:
    modes = package.contents.modes
    usual = {name: mode for name, mode in modes.items() if name.startswith("/")}
    modes = usual | {name: mode for name, mode in files_under(modes, package.unit_prefix).items() if name}
    if not (package.subdir and package.source.kind == "registry"):
        return modes
    umask = os.umask(0)  # Terragrunt's copy of a registry's subdirectory obeys it.
    os.umask(umask)
    return {name: f"{int(mode, 8) & ~umask:03o}" for name, mode in modes.items()}
