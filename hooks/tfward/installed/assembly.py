"""A directory of a unit's cache, with each file read from where it came from."""

import posixpath
from collections.abc import Callable
from functools import cached_property

from tfward.installed.cache_contents import Cache
from tfward.packages.package import Package
from tfward.repository.filenames import kind_of
from tfward.repository.trees import DISK
from tfward.system import storage
from tfward.terraform.directories import Directory, LayeredDirectory
from tfward.terraform.reader import OutlinedFile, Reader
from tfward.terraform.terragrunt import Generated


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
