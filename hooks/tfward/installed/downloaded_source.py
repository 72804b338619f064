"""A unit's remote source as a package: its cache, without what Terragrunt and `init` put there."""

import os
import posixpath

from tfward import storage
from tfward.addresses.secrets import public_source
from tfward.installed import terragrunt_manifest
from tfward.installed.cache_contents import VERSION_FILE, Cache
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import Package, identity
from tfward.model import LOCK_NAME, ModuleSource

STATE_FILES = ("terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d")
# What Terragrunt and the tool leave in the working directory.
_WORKING_FILES = (".terraform", ".terragrunt-init-required", *STATE_FILES)
# Each unit replaces these in the directory that it uses. Leaving them out of every directory gives units
# that use different ones the same fingerprint.
UNIT_FILES = (LOCK_NAME, "terragrunt.hcl")


def registry_version(source: ModuleSource) -> str:
    if source.is_tfr:
        return source.parameter("version")
    return ""


class DownloadedSource(Package):
    def __init__(self, source: ModuleSource, cache: Cache) -> None:
        super().__init__(ManifestEntry(source, registry_version(source), cache.working_directory, cache.root))
        assert cache.call
        self.identity = identity(public_source(cache.call, source), registry_version(source))
        manifests = [prefix + terragrunt_manifest.NAME for prefix in cache.copied_directories]
        working = [*_WORKING_FILES, *manifests, os.environ.get("TF_DATA_DIR") or ".terraform"]
        self._foreign = {VERSION_FILE, *map(cache.name_of, working), *cache.copied, *cache.generated}

    def is_hidden(self, name: str) -> bool:
        return posixpath.basename(name) in UNIT_FILES or any(
            storage.is_within(name, foreign) for foreign in self._foreign
        )

    def covers(self, name: str) -> bool:
        return super().covers(name) and not self.is_hidden(name)

    def _is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        if entry.name in UNIT_FILES and entry.is_file(follow_symlinks=False):
            return False
        return name not in self._foreign and super()._is_content(name, entry)
