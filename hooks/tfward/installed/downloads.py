"""The files of a package that `init` or Terragrunt downloaded. Nothing in it is run, git included."""

import os
from collections.abc import Mapping
from functools import cached_property

from tfward.addresses import refs
from tfward.addresses.modules import is_archive
from tfward.installed import checkout, terragrunt_manifest
from tfward.installed.cache_contents import VERSION_FILE, Cache
from tfward.model import ModuleSource
from tfward.packages.contents import File, without_dot_files
from tfward.packages.disk import DiskContents
from tfward.packages.package import Package, identity_of
from tfward.repository.filenames import is_replaced_by_every_unit
from tfward.repository.index import LINK
from tfward.system import storage

STATE_FILES = ("terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d")
# What Terragrunt and the tool leave in the working directory.
_WORKING_FILES = (".terraform", ".terragrunt-init-required", *STATE_FILES)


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
        """With `core.symlinks=false`, git writes a link as a plain file that holds its target."""
        file = DiskContents.file(self.original, name)
        if name in self.original._tracked_links:
            return file._replace(mode=LINK)
        return file

    @cached_property
    def _tracked_links(self) -> set[str]:
        return checkout.links(self.root) if self.is_checkout else set()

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
        for name, digest in self.format_1_digests.items():
            # An old record, or a copy with no index, can have as a file what git calls a link.
            is_unsure = name in self.original._tracked_links or self.is_orphaned_copy
            if is_unsure and recorded.get(name, "").removeprefix("link:") == digest.removeprefix("link:"):
                expected[name] = digest
        if self.is_orphaned_copy:
            return without_dot_files(expected)
        return expected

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

    def __init__(self, source: ModuleSource, cache: Cache) -> None:
        super().__init__(cache.root, source)
        manifests = [prefix + terragrunt_manifest.NAME for prefix in cache.copied_directories]
        working = [*_WORKING_FILES, *manifests, os.environ.get("TF_DATA_DIR") or ".terraform"]
        self._foreign = {VERSION_FILE, *map(cache.name_of, working), *cache.copied, *cache.generated}

    def is_hidden(self, name: str) -> bool:
        """What units replace is left out of every directory, so those that use different ones agree."""
        if is_replaced_by_every_unit(name):
            return True
        return any(storage.is_within(name, foreign) for foreign in self._foreign)

    def is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        if is_replaced_by_every_unit(name) and not entry.is_file(follow_symlinks=False):
            return name not in self._foreign
        return super().is_content(name, entry)

    @property
    def is_orphaned_copy(self) -> bool:
        return False
