"""Looks modules up and fetches them, asking each registry and repository once."""

import posixpath
import tempfile
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfward import limits, versions
from tfward.addresses.modules import is_archive, parse_source
from tfward.addresses.urls import with_parameters
from tfward.model import REGISTRY_OF, Address, Failure, ModuleSource, Tool
from tfward.redaction import quote, without_url_secrets
from tfward.remote import checksums, module_archives, module_pages
from tfward.remote.git_remotes import Remote
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.registry import Registries
from tfward.remote.replies import NotFound, fault
from tfward.repository.revisions import PACKAGE, PackageTree
from tfward.terraform.project import Project

_PAGES = 10


class Fetched(NamedTuple):
    tree: PackageTree
    subdir: str
    version: str = ""  # what a registry constraint came to

    @property
    def executables(self) -> frozenset[str]:
        """The paths in `tree.files` that have an executable bit."""
        return self.tree.executables

    @property
    def commit(self) -> str:
        """Empty unless the package came from git."""
        return self.tree.commit


class ModuleLookup:
    def __init__(self, project: Project | None = None) -> None:
        """The project decides `localterraform.com` and git's settings. The default is `.`."""
        self._project = project
        self._client = Client()
        self._once = Once()

    def remote(self, source: ModuleSource) -> Remote:
        near = None
        if self._project:
            near = self._project.root
        return self._once(source.url, lambda: Remote(source.url, near))

    def registry(self, source: ModuleSource, tool: Tool) -> tuple[Registries, Address]:
        address = source.address
        assert address
        if source.default_host:
            address = address._replace(host=REGISTRY_OF[tool])
        return self._once(tool, lambda: Registries(self._client, tool, self._project)), address

    def listed(self, source: ModuleSource, tool: Tool) -> list[str]:
        """The versions as the registry spells and orders them."""
        registries, address = self.registry(source, tool)
        return self._once(address, lambda: registries.module_versions(address))

    def versions(self, source: ModuleSource, tool: Tool) -> list[str]:
        """The listed versions that a pin can install."""
        listed = self.listed(source, tool)
        # `init` asks for 20.02.10 as 20.2.10, which few registries answer to.
        return [
            name
            for name, version in versions.selectable(listed).items()
            if name.removeprefix("v") == str(version) or self.serves(source, tool, str(version))
        ]

    def chosen_version(self, source: ModuleSource, constraint: str | None, tool: Tool) -> str | None:
        """The version that `init` would download. Terragrunt asks for exactly the one that is written."""
        listed = self.listed(source, tool)
        if source.is_tfr and constraint in listed:
            return constraint
        return versions.newest_module_version(constraint, listed, tool)

    def serves(self, source: ModuleSource, tool: Tool, version: str) -> bool:
        """Whether the registry has a download under that exact name."""
        registries, address = self.registry(source, tool)
        try:
            self._once((address, version), lambda: registries.module_location(address, version))
        except NotFound:
            return False
        return True

    def fetch(self, source: ModuleSource, constraint: str | None, tool: Tool) -> Fetched:
        if source.kind == "registry":
            fetched = self._from_registry(source, constraint, tool)
        elif _can_fetch(source):
            fetched = self._from_source(source)
        else:
            raise Failure(
                f"{quote(source.written)} is not a git repository or an HTTP archive, so it is not fetched"
            )
        return _without_top_directory(fetched)

    def _from_registry(self, source: ModuleSource, constraint: str | None, tool: Tool) -> Fetched:
        version = self.chosen_version(source, constraint, tool)
        if not version:
            raise Failure(f"{source.address} has no version that fits {quote(constraint or '')}")
        registries, address = self.registry(source, tool)
        location = registries.module_location(address, version)
        if location.is_archive:
            return Fetched(self._archive(location.source, location.token), source.subdir, version)
        package = self._from_source(_parse_answer(location.source, address.host))
        return Fetched(package.tree, posixpath.join(package.subdir, source.subdir), version)

    def _from_source(self, source: ModuleSource) -> Fetched:
        subdir = source.subdir
        for _ in range(_PAGES + 1):
            if source.kind == "git":
                return Fetched(self._checkout(source), subdir)
            url = _http_url(source)
            if is_archive(source):
                return Fetched(self._archive(url, checksum=source.parameter("checksum")), subdir)
            named = module_pages.source_named_by(self._client, url)
            source = _parse_answer(named, str(source.address and source.address.host))
            subdir = posixpath.join(source.subdir, subdir).rstrip("/")
        raise fault(url, f"more than {_PAGES} pages in a row name another source")

    def _checkout(self, source: ModuleSource) -> PackageTree:
        remote = self.remote(source)
        commit = remote.resolve(source)
        if not commit:
            raise Failure(
                f"{quote(without_url_secrets(source.url))} has no tag, branch or commit {quote(source.ref)}"
            )
        return self._once((source.url, commit), lambda: remote.files(commit))

    def _archive(self, url: str, token: str = "", checksum: str = "") -> PackageTree:
        def download() -> PackageTree:
            with tempfile.TemporaryFile() as spool:
                self._client.download(url, spool, limits.MODULE_BYTES, token)
                if checksum:
                    checksums.verify(spool, checksum, url, self._client)
                return module_archives.read(spool)

        return self._once((url, "archive", checksum), download)


def _can_fetch(source: ModuleSource) -> bool:
    return source.kind in ("git", "http") and not source.problem


def _parse_answer(text: str, host: str) -> ModuleSource:
    """A source that a server named. It is never shown, since any part of it can be a signature."""
    source = parse_source(text)
    if not _can_fetch(source):
        cause = f"the source that it names ({source.kind}) is not a usable git repository or HTTP archive"
        raise Failure(f"{host}: {cause}, so it is not fetched")
    return source


def _http_url(source: ModuleSource) -> str:
    """A signed URL must keep its query as it was written."""
    base = source.url.partition("?")[0]
    _, mark, query = with_parameters(source.written, archive=None, checksum=None).partition("?")
    return base + mark + query


def _without_top_directory(fetched: Fetched) -> Fetched:
    """A tarball's one directory is named after the release, which would make every path differ."""
    pattern, _, rest = fetched.subdir.partition("/")
    if "*" not in pattern:
        return fetched
    tops = {path.removeprefix(f"{PACKAGE}/").partition("/")[0] for path in fetched.tree.files}
    top = min((name for name in tops if fnmatchcase(name, pattern)), default=pattern)
    return fetched._replace(tree=fetched.tree.moved(f"{PACKAGE}/{top}", PACKAGE), subdir=rest)
