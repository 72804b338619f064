"""The files of a package that `init` or Terragrunt downloaded. Nothing in it is run, git included."""

import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from tfward.addresses import refs
from tfward.addresses.modules import is_archive
from tfward.installed import cache_contents, checkout, manifest
from tfward.installed.cache_contents import Cache
from tfward.installed.cache_layout import INIT_REQUIRED, VERSION_FILE
from tfward.model import LOCK_NAME, Failure, ModuleSource
from tfward.packages import lfs
from tfward.packages.contents import DiskContents, File, is_git_blob, without_dot_files
from tfward.packages.package import Package, identity_of
from tfward.repository.filenames import is_added_by_terragrunt
from tfward.repository.index import LINK
from tfward.system import git, storage
from tfward.terraform.directories import Directory

STATE_FILES = ("terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d")
# What Terragrunt and the tool leave in the working directory.
_WORKING_FILES = (".terraform", INIT_REQUIRED, *STATE_FILES)


class Download(DiskContents):
    """Terraform downloads a package for one call, and gives each further call a copy without dot files."""

    def __init__(self, root: str, source: ModuleSource) -> None:
        super().__init__(root)
        self.original = self  # the download that this is such a copy of, while that is on disk
        self.kind = source.kind
        self.metadata = ""  # the directory that a clone leaves, which differs from machine to machine
        if source.kind == "hg":
            self.metadata = ".hg"
        elif source.kind in ("git", "registry") or (source.kind == "http" and not is_archive(source)):
            self.metadata = ".git"

    @cached_property
    def is_checkout(self) -> bool:
        directory = f"{self.root}/{self.metadata}"
        if not self.metadata or os.path.islink(directory):
            return False
        return os.path.isfile(f"{directory}/HEAD") or os.path.isfile(f"{directory}/requires")

    def why_not_covered(self, path: str) -> str:
        # On macOS and Windows, `.GIT` names the same directory.
        is_metadata = self.is_checkout and self.metadata in storage.relative(path, self.root).lower().split(
            "/"
        )
        if is_metadata and storage.is_within(path, self.root):
            return f"under {self.metadata}, where a change would go unseen"
        return super().why_not_covered(path)

    def is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        if self.is_checkout and entry.name == self.metadata:
            is_submodule_pointer = entry.name == ".git" and entry.is_file(follow_symlinks=False)
            return name != self.metadata and not is_submodule_pointer
        return super().is_content(name, entry)

    def names(self) -> list[str]:
        return self.original._names

    def file(self, name: str) -> File:
        """As it would be without the user's git-lfs, `core.symlinks=false` or `core.autocrlf=true`."""
        file = DiskContents.file(self.original, name)
        tracked = self.original._tracked.get(name)
        if tracked is None:
            return file
        if tracked.mode == LINK or sys.platform == "win32":  # Windows has no run bit.
            file = file._replace(mode=tracked.mode)
        if self.original._uses_lfs and is_git_blob(pointer := lfs.pointer_to(file), tracked.blob):
            return file._replace(content=pointer)
        if b"\r\n" in file.content and self.original._git_writes_crlf:
            committed = file.content.replace(b"\r\n", b"\n")
            if is_git_blob(committed, tracked.blob) and not checkout.asks_for_crlf(self.original.root, name):
                return file._replace(content=committed)
        return file

    def is_tracked(self, name: str) -> bool:
        return name in self._tracked

    def is_uncommitted(self, name: str) -> bool:
        """Whether this is a clone, in which someone or something has edited or added a file."""
        tracked = self._tracked.get(name)
        if tracked is None:
            return bool(self._tracked)
        if tracked.is_untouched(os.lstat(f"{self.root}/{name}")):
            return False
        return not is_git_blob(self.file(name).content, tracked.blob)

    @cached_property
    def _uses_lfs(self) -> bool:
        return os.path.isdir(f"{self.root}/.git/lfs")

    @cached_property
    def _git_writes_crlf(self) -> bool:
        """git is asked outside the package, whose configuration it would obey."""
        with suppress(Failure):
            return (
                git.run_elsewhere(tempfile.gettempdir(), "config", "--bool", "core.autocrlf").strip()
                == b"true"
            )
        return False

    @cached_property
    def _tracked(self) -> dict[str, checkout.Tracked]:
        return checkout.tracked(self.root) if self.is_checkout else {}

    @cached_property
    def _as_on_disk(self) -> dict[str, str]:
        return {name: DiskContents.file(self, name).digest for name in self._names}

    @cached_property
    def has_dot_files(self) -> bool:
        return self.is_checkout or any("/." in f"/{name}" for name in self._names)

    def is_copy_of(self, other: "Download") -> bool:
        if self.has_dot_files or not other.has_dot_files:
            return False
        return without_dot_files(other._as_on_disk) == self._as_on_disk

    @property
    def is_orphaned_copy(self) -> bool:
        """Whether it lacks the dot files that every clone has, and the clone is gone."""
        return self.kind == "git" and not self.original.has_dot_files

    def expected(self, recorded: Mapping[str, str]) -> dict[str, str]:
        expected = super().expected(recorded)
        return without_dot_files(expected) if self.is_orphaned_copy else expected

    @property
    def commit(self) -> str:
        return checkout.commit(self.original.root)

    def is_at(self, pinned: str) -> bool:
        """A pin can also be the id of an annotated tag."""
        pinned = pinned.lower()
        return self.commit.startswith(pinned) or checkout.is_tag_of(self.original.root, pinned, self.commit)

    def tags(self, source: ModuleSource) -> list[str]:
        """The module's own tags on the commit that is checked out."""
        return [
            tag for tag in checkout.tags_on(self.original.root, self.commit) if refs.is_own_tag(tag, source)
        ]

    def as_package(self, source: ModuleSource, version: str) -> Package:
        release = version or refs.release_among(self.tags(source), source, refs.tag_name(source.ref))
        return Package(identity_of(source, version), source, self, release, self.commit)


class UnitDownload(Download):
    """A unit's remote source: its cache, without what Terragrunt and `init` put there."""

    is_in_unit = True

    def __init__(self, source: ModuleSource, cache: Cache) -> None:
        super().__init__(cache.root, source)
        manifests = [prefix + cache_contents.MANIFEST_NAME for prefix in cache.copied_directories]
        working = [*_WORKING_FILES, *manifests, manifest.data_directory()]
        self._working = {VERSION_FILE, *map(cache.name_of, working)}
        self._laid_over = {cache.name_of(LOCK_NAME), *cache.copied, *cache.generated}

    def is_hidden(self, name: str) -> bool:
        if any(storage.is_within(name, own) for own in self._laid_over):
            return True
        # What a source commits under `.terraform` can choose the workspace or supply a provider.
        is_tracked = name in self._tracked or name in self._tracked_directories
        return not is_tracked and any(storage.is_within(name, working) for working in self._working)

    @cached_property
    def _tracked_directories(self) -> set[str]:
        return {str(parent) for name in self._tracked for parent in PurePosixPath(name).parents}

    @property
    def replaced_names(self) -> set[str]:
        return self._laid_over & self._tracked.keys()

    def directory(self, path: str) -> Directory:
        directory = Directory(self.workspace.reader, path)
        names = [
            name
            for name in directory.names("config")
            if not self.is_hidden(storage.relative(f"{path}/{name}", self.root))
        ]
        directory.config_files = list(filter(None, (directory.reader.outline(path, name) for name in names)))
        return directory

    @property
    def is_orphaned_copy(self) -> bool:
        return False


class GeneratedTemplate(DiskContents):
    """A remote template where a stack has copied it, without what Terragrunt has added since."""

    def is_hidden(self, name: str) -> bool:
        return is_added_by_terragrunt(name)
