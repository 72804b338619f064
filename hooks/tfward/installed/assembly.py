"""A directory of a unit's cache, with each file read from where it came from.

So a finding stands in the user's own file, where a comment can suppress it, and not in Terragrunt's copy.
"""

import posixpath
from functools import cached_property

from tfward.installed.cache_contents import Cache
from tfward.model import Span
from tfward.repository.filenames import kind_of
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copies
from tfward.terraform.directories import Directory, views_of
from tfward.terraform.reader import File, Reader
from tfward.terraform.terragrunt import Generated


class AssembledDirectory(Directory):
    def __init__(self, cache: Cache, path: str, own: Reader, remote: Reader, copies: Copies) -> None:
        super().__init__(own, path)
        self.downloaded: set[str] = set()  # the paths of the package's files
        self.from_source: set[str] = set()  # those, or the paths of a local source's files
        self.vendored_from = ""  # the directory of a vendored copy that files came from
        self._generators: dict[object, Span] = {}  # a generated document -> the block that writes it
        self._files: list[File] = []
        paths = {f"{path}/{name}" for name in self.names("config")}
        paths.update(f"{cache.root}/{name}" for name in cache.generated)
        for in_cache in sorted(paths):
            directory, base_name = posixpath.split(in_cache)
            if directory != path or kind_of(base_name) != "config":
                continue
            name = cache.name_of(in_cache)
            if generated := cache.generated.get(name):
                file = _generated_file(generated, in_cache, own)
                if file:
                    self._generators[file.document] = generated.block
            elif original := cache.original(name):
                reader = own
                if copies.holder(original):
                    reader, self.vendored_from = remote, posixpath.dirname(original)
                    self.downloaded.add(original)
                file = reader.outline(*posixpath.split(original))
                if name not in cache.copied:
                    self.from_source.add(original)
            else:
                self.downloaded.add(in_cache)
                self.from_source.add(in_cache)
                file = remote.outline(directory, base_name)
            if file:
                self._files.append(file)

    @cached_property
    def config_files(self) -> list[File]:
        return self._files

    def generator_of(self, code: Span) -> Span | None:
        return self._generators.get(code.document)

    @cached_property
    def own_providers(self) -> set[str]:
        own_files = [file for file in self._files if file.document.path not in self.downloaded]
        modules = views_of(self._reader, self.path, own_files, []).values()
        return {need.provider.short for module in modules for need in module.requirements()}


def _generated_file(generated: Generated, path: str, reader: Reader) -> File | None:
    """Terragrunt writes it anew before `plan`. Where the files do not say what, the last one is read."""
    directory, name = posixpath.split(path)
    if generated.document and generated.body and generated.is_certain and not generated.reason:
        written = DISK.read(path)
        text = generated.document.text.encode("utf-8", "replace")
        if not generated.may_skip or written is None or written.endswith(text):
            return File(name, generated.document, generated.body)
    return reader.outline(directory, name)


def place_of(directory: Directory) -> str:
    """Where its package has it. For a vendored copy, that is not in the cache."""
    if isinstance(directory, AssembledDirectory) and directory.vendored_from:
        return directory.vendored_from
    return directory.path
