"""Finds where Terragrunt put a unit together."""

import os
import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property

from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import without_file_scheme
from tfward.installed.cache_contents import Cache
from tfward.installed.cache_layout import NAME, terragrunt_hash
from tfward.model import ModuleCall, ModuleSource
from tfward.packages.package import Package
from tfward.repository.filenames import kind_of
from tfward.repository.trees import DISK
from tfward.system import storage
from tfward.terraform.data_files import absolute
from tfward.terraform.directories import Directory, LayeredDirectory
from tfward.terraform.reader import OutlinedFile, Reader
from tfward.terraform.terragrunt import Generated, Unit


def find(unit: Unit) -> Cache | None:
    """None if `terragrunt init` has not run here with this source. See also `why_unknown`."""
    caches = _candidates(unit)
    return next((cache for cache in caches if cache.has_version), next(iter(caches), None))


def why_unknown(unit: Unit) -> str:
    """Why the files do not say which cache a unit runs in, or what it writes there. Empty if they do."""
    for path in unit.unresolved_includes:
        return f"includes a file that cannot be worked out: {path.reason}"
    for call in unit.calls:
        if call.source and call.source.reason:
            return f"has a source that cannot be worked out: {call.source.reason}"
        if call.parsed is None or call.parsed.problem:
            return "has a source that cannot be installed"
    if (directory := unit.setting("download_dir")) and directory.reason:
        return f"has a download_dir that cannot be worked out: {directory.reason}"
    for file in unit.generated:
        if not file.name:
            return f"generates a file whose name cannot be worked out: {file.reason}"
    if len({cache.working_directory for cache in _candidates(unit) if cache.has_version}) > 1:
        return "has a source that an unknown condition chooses, and more than one choice is installed"
    return ""


def _candidates(unit: Unit) -> list[Cache]:
    """One for each branch of the source that has been installed."""
    calls: list[ModuleCall | None] = [*unit.calls] or [None]
    return [cache for call in calls if (cache := _cache_of(unit, call))]


def place_of(unit: Unit, call: ModuleCall | None) -> Cache | None:
    """Where a branch of a unit's source is installed, or will be."""
    return _cache_of(unit, call) or next(_places(unit, call), None)


def _cache_of(unit: Unit, call: ModuleCall | None) -> Cache | None:
    return next((cache for cache in _places(unit, call) if os.path.isdir(cache.working_directory)), None)


def _places(unit: Unit, call: ModuleCall | None) -> Iterator[Cache]:
    if call and (call.parsed is None or call.parsed.problem or (call.source and call.source.reason)):
        return
    configured = unit.setting("download_dir")
    downloads = os.environ.get("TG_DOWNLOAD_DIR") or (configured and configured.text) or NAME
    address, subdir = _address(unit.directory, call.parsed if call else None)
    for directory in _spellings(unit.directory):
        root = storage.absolute(
            os.path.join(unit.directory, downloads, terragrunt_hash(directory), terragrunt_hash(address))
        )
        cache = Cache(unit, call, root, subdir)
        if storage.is_within(storage.absolute(cache.working_directory), root):
            yield cache


def is_at_its_address(cache: Cache) -> bool:
    """Whether Terragrunt downloaded it from where its call says, and not where a source map does."""
    address, _ = _address(cache.unit.directory, cache.call.parsed if cache.call else None)
    return posixpath.basename(cache.root) == terragrunt_hash(address)


def _spellings(directory: str) -> list[str]:
    """Terragrunt hashes the unit's path as the shell gave it, so with any symbolic link in it."""
    through_shell = os.path.join(
        os.environ.get("PWD", ""), storage.relative(directory, storage.absolute("."))
    )
    if storage.absolute(through_shell) != directory:
        return [directory]
    return [posixpath.normpath(through_shell.replace(os.sep, "/")), directory]


def _address(unit_directory: str, source: ModuleSource | None) -> tuple[str, str]:
    """What Terragrunt hashes for the source, and the subdirectory that it works in."""
    if source is None:
        return f"file://{unit_directory}", ""
    if source.is_local:
        path, subdir = split_subdir(without_file_scheme(source.written).partition("?")[0])
        return f"file://{absolute(path, unit_directory)}", subdir
    package, _ = split_subdir(source.written if source.is_tfr else source.normalized)
    address = package.partition("?")[0]
    if source.written.startswith("ssh://"):  # Terragrunt clones it without adding the getter.
        address = address.removeprefix("git::")
    return address, source.subdir


class AssembledDirectory(LayeredDirectory):
    def __init__(
        self,
        cache: Cache,
        path: str,
        own: Reader,
        download: Package | None,
        vendored: Callable[[str], Package | None],
    ) -> None:
        super().__init__(own, path)
        self._cache = cache
        self._download = download
        self._vendored = vendored
        self._source_path = path
        self.from_source: set[str] = set()  # the paths of the files of the source, local or remote
        paths = {f"{path}/{name}" for name in self.names("config")}
        paths.update(f"{cache.root}/{name}" for name in cache.generated)
        self._files: list[OutlinedFile] = []
        for in_cache in sorted(paths):
            directory, name = posixpath.split(in_cache)
            if directory == path and kind_of(name) == "config" and (file := self._read(in_cache)):
                self._files.append(file)

    def _read(self, in_cache: str) -> OutlinedFile | None:
        name = self._cache.name_of(in_cache)
        if generated := self._cache.generated.get(name):
            file = _generated_file(generated, in_cache, self.reader)
            if file:
                self.generators[file.document] = generated.block
                self.laid_over.add(file.document.path)
            return file
        path = self._cache.original(name) or in_cache
        package = self._download if path == in_cache else self._vendored(path)
        if name not in self._cache.copied:
            self.from_source.add(path)
        if package is None:
            self.laid_over.add(path)
            return self.reader.outline(*posixpath.split(path))
        self._source_path = posixpath.dirname(path)
        return package.contents.workspace.reader.outline(*posixpath.split(path))

    @cached_property
    def config_files(self) -> list[OutlinedFile]:
        return self._files

    @property
    def source_path(self) -> str:
        """For a vendored copy, that is not in the cache."""
        return self._source_path

    def beside(self, directory: Directory) -> "AssembledDirectory | None":
        if not storage.is_within(directory.path, self._cache.root):
            return None
        return AssembledDirectory(self._cache, directory.path, self.reader, self._download, self._vendored)


def _generated_file(generated: Generated, path: str, reader: Reader) -> OutlinedFile | None:
    """Terragrunt writes it anew before `plan`. Where the files do not say what, the last one is read."""
    directory, name = posixpath.split(path)
    if generated.document and generated.body and generated.is_certain and not generated.reason:
        written = DISK.read(path)
        text = generated.document.text.encode("utf-8", "replace")
        if not generated.may_skip or written is None or written.endswith(text):
            return OutlinedFile(name, generated.document, generated.body)
    return reader.outline(directory, name)
