"""Looks modules up and fetches them, asking each registry and repository once."""

import posixpath
import tempfile
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfward import limits, versions
from tfward.addresses.modules import is_archive, parse_source
from tfward.addresses.urls import with_parameters
from tfward.model import REGISTRY_OF, Address, Failure, ModuleSource, Tool
from tfward.redaction import quote
from tfward.remote import module_archives
from tfward.remote.git_remotes import Remote
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.registry import Registries
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree


class Fetched(NamedTuple):
    tree: MemoryTree
    subdir: str
    version: str  # what a registry constraint came to


class ModuleLookup:
    def __init__(self) -> None:
        self._client = Client()
        self._once = Once()

    def remote(self, source: ModuleSource) -> Remote:
        return self._once(source.url, lambda: Remote(source.url))

    def _registry(self, source: ModuleSource, tool: Tool) -> tuple[Registries, Address]:
        assert source.address
        address = source.address._replace(host=REGISTRY_OF[tool]) if source.default_host else source.address
        return self._once(tool, lambda: Registries(self._client, tool)), address

    def versions(self, source: ModuleSource, tool: Tool) -> list[str]:
        registries, address = self._registry(source, tool)
        return self._once(address, lambda: registries.module_versions(address))

    def fetch(self, source: ModuleSource, constraint: str | None, tool: Tool) -> Fetched:
        version, subdir = "", source.subdir
        if source.kind == "registry":
            version = versions.newest_module_version(constraint, self.versions(source, tool)) or ""
            if not version:
                raise Failure(f"{source.address} has no version that fits {quote(constraint or '')}")
            registries, address = self._registry(source, tool)
            source = parse_source(registries.module_location(address, version))
            subdir = posixpath.join(source.subdir, subdir)
        tree = self._files(source)
        top, _, rest = subdir.partition("/")
        # A tarball's one directory is named after the release, which would make every path differ.
        if "*" in top:
            names = {path.split("/")[2] for path in tree.files if fnmatchcase(path.split("/")[2], top)}
            tree, subdir = tree.moved(f"{PACKAGE}/{min(names, default=top)}", PACKAGE), rest
        return Fetched(tree, subdir, version)

    def _files(self, source: ModuleSource) -> MemoryTree:
        if source.kind == "git" and not source.problem:
            remote = self.remote(source)
            if not (commit := remote.resolve(source)):
                raise Failure(f"{quote(source.url)} has no tag, branch or commit {quote(source.ref)}")
            return self._once((source.url, commit), lambda: remote.files(commit))
        if source.kind != "http" or not is_archive(source):
            raise Failure(
                f"{quote(source.written)} is not a git repository or an HTTP archive, so it is not fetched"
            )
        # A signed URL must keep its query as it was written.
        query = with_parameters(source.written, archive=None, checksum=None).partition("?")[2]
        url = source.url.partition("?")[0] + f"?{query}" * bool(query)
        return self._once((url, "archive"), lambda: self._download(url))

    def _download(self, url: str) -> MemoryTree:
        with tempfile.TemporaryFile() as spool:
            self._client.download(url, spool, limits.MODULE_BYTES)
            return module_archives.read(spool)
