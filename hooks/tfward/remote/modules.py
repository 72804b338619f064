"""Looks modules up and fetches them, asking each registry and repository once."""

import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from tfward import limits
from tfward.addresses import versions
from tfward.addresses.modules import is_archive, parse_source
from tfward.addresses.refs import is_full_commit, is_tag, parse_numbered, release_line, tag_name
from tfward.addresses.terragrunt import require_public_default
from tfward.addresses.urls import with_parameters, without_file_scheme
from tfward.addresses.version_comments import version_comment
from tfward.console import progress
from tfward.model import REGISTRY_OF, Address, Failure, ModuleCall, ModuleSource, Tool
from tfward.packages import cache, modes
from tfward.packages.accepted import Accepted, ContentChanged
from tfward.packages.contents import Contents
from tfward.packages.graph import Loaded, Loader, Node, in_package
from tfward.packages.package import Package, identity_of
from tfward.packages.signers import Key
from tfward.remote import module_archives, registry, releases, signatures, tool_downloads
from tfward.remote.git_remotes import Remote
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.registry import Registries
from tfward.remote.releases import Offer
from tfward.remote.replies import NotFound, fault
from tfward.repository.module_lock import ModuleLock
from tfward.system import storage
from tfward.system.programs import NoAnswer
from tfward.terraform.directories import Workspace
from tfward.terraform.project import Project
from tfward.text.redaction import quote, redact, without_url_secrets

_PAGES = 10


class Commit(NamedTuple):
    id: str = ""
    is_vouched_for: bool = (
        False  # by a hash. Otherwise it must be on a branch or tag, and not only in a fork.
    )


NO_COMMIT = Commit()


class _Download(NamedTuple):
    contents: Contents
    commit: str = ""
    subdir: str = ""  # the one that web pages on the way have added


class ModuleLookup:
    def __init__(self, project: Project | None = None, *, uses_cache: bool = True) -> None:
        """The project decides `localterraform.com` and git's settings. The default is `.`."""
        self._project = project
        self._uses_cache = uses_cache
        self._client = Client()
        self._once = Once()
        self._stalled_hosts: set[str] = set()

    def remote(self, source: ModuleSource) -> Remote:
        return self._once(source.url, lambda: self._new_remote(source))

    def _new_remote(self, source: ModuleSource) -> Remote:
        """A host that gives no list of refs in time is not waited for again."""
        host = source.address.host if source.address else source.url
        if host in self._stalled_hosts:
            raise Failure(f"{host} gave git no answer for another repository")
        try:
            return Remote(source.url, self._project.root if self._project else None)
        except NoAnswer:
            self._stalled_hosts.add(host)
            raise

    def registry(self, source: ModuleSource, tool: Tool) -> tuple[Registries, Address]:
        address = source.address
        assert address
        require_public_default(source)
        if source.default_host:
            address = address._replace(host=REGISTRY_OF[tool])
        token = os.environ.get("TG_TF_REGISTRY_TOKEN", "") if source.is_tfr else ""
        registries = self._once((tool, token), lambda: Registries(self._client, tool, self._project, token))
        return registries, address

    def listed(self, source: ModuleSource, tool: Tool) -> list[str]:
        """The versions as the registry spells and orders them."""
        registries, address = self.registry(source, tool)
        return registries.module_versions(address)

    def versions(self, source: ModuleSource, tool: Tool) -> list[str]:
        """The listed versions that a pin can install."""
        listed = self.listed(source, tool)
        # `init` asks for 20.02.10 as 20.2.10, which few registries answer to.
        return [
            name
            for name, version in versions.selectable(listed).items()
            if name.removeprefix("v") == str(version) or self.serves(source, tool, str(version))
        ]

    def offer(self, source: ModuleSource, tool: Tool, current_tag: str = "") -> Offer:
        """The releases to choose from. In a repository, they are those in the line of the current tag."""
        if source.kind == "registry":
            return releases.offer_of(self.versions(source, tool))
        current = parse_numbered(current_tag)
        if source.kind != "git" or current is None:
            return Offer({}, {})
        remote = self.remote(source)
        return Offer(release_line(current, remote.tags.keys() - remote.branches.keys()), remote.tags)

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
            registries.module_location(address, version)
        except NotFound:
            return False
        return True

    def fetch(self, source: ModuleSource, constraint: str | None, tool: Tool, hint: str = "") -> Package:
        """Raises ContentChanged if the pin no longer gives what the project has accepted.

        `hint` is the release that a comment says a commit is. It only picks among the tags on that commit.
        """
        package = self.download(source, constraint, tool, hint=hint)
        if self._accepted and not self.follows_a_branch(source):
            self.require_unchanged(package, source, self._accepted)
        return package

    def require_unchanged(
        self, package: Package, source: ModuleSource, accepted: Accepted, *, only_enforced: bool = False
    ) -> None:
        if changes := accepted.changes(package, only_enforced=only_enforced):
            entry = accepted.entry(package.identity)
            commit = entry.commit if entry and package.commit and entry.commit != package.commit else ""
            is_gone = bool(commit) and source.kind == "git" and not self.remote(source).commit_by_id(commit)
            raise ContentChanged(package, changes, commit, is_gone=is_gone)

    def download(
        self, source: ModuleSource, constraint: str | None, tool: Tool, at: Commit = NO_COMMIT, hint: str = ""
    ) -> Package:
        """`at` replaces the commit that a ref gives now."""
        with progress.downloading(str(source.address)):
            return self._package(source, constraint, tool, at, hint)

    def _package(
        self, source: ModuleSource, constraint: str | None, tool: Tool, at: Commit, hint: str
    ) -> Package:
        if source.kind == "registry":
            package = self._from_registry(source, constraint, tool, at)
        elif _can_fetch(source) or (source.kind == "absolute-path" and is_archive(source)):
            contents, commit, subdir = self._download(source, at)
            package = Package(identity_of(source), source, contents, commit=commit, subdir=subdir)
        elif source.kind in tool_downloads.KINDS and not source.problem:
            package = Package(identity_of(source), source, self._through_tool(source, tool))
        else:
            raise Failure(f"{quote(source.written)} is not a source that can be fetched")
        if source.kind == "git":
            hint = tag_name(source.ref) if tag_name(source.ref) in self.remote(source).tags else hint
            patterns = self._tag_patterns(source)
            release = releases.release_on(package.commit, source, self.remote(source), patterns, hint)
            package = package._replace(release=release)
        return package

    def require_as_accepted(self, source: ModuleSource, constraint: str | None, tool: Tool) -> None:
        """Raises ContentChanged as `fetch` does, but fetches only a pin that has been accepted."""
        if self._accepted is None:
            return
        version = ""
        if source.kind == "registry":
            version = self.chosen_version(source, constraint, tool) or ""
        is_accepted = self._accepted.entry(identity_of(source, version, tool))
        if is_accepted and (source.kind != "git" or self.remote(source).resolve(source)):
            self.fetch(source, constraint, tool)

    @cached_property
    def _accepted(self) -> Accepted | None:
        if self._project is None:
            return None
        self._project.records.require_migrated()
        accepted = Accepted(self._project)
        return accepted if accepted.all_entries else None

    def accept_also(self, earlier: ModuleLock | None) -> None:
        if self._project and earlier and earlier.entries:
            own = self._project.records.module_lock or ModuleLock()
            self._accepted = Accepted(self._project, own._replace(entries={**earlier.entries, **own.entries}))

    @property
    def has_acceptances(self) -> bool:
        return self._accepted is not None

    def _tag_patterns(self, source: ModuleSource) -> tuple[str, ...]:
        if self._project is None:
            return ()
        return self._project.policy.settings(self._project.policy.base, source.address).tag_patterns

    def follows_a_branch(self, source: ModuleSource) -> bool:
        if (
            source.kind != "git"
            or is_full_commit(source.ref)
            or is_tag(source.ref, self._tag_patterns(source))
        ):
            return False
        return source.ref not in self.remote(source).tags

    def _from_registry(self, source: ModuleSource, constraint: str | None, tool: Tool, at: Commit) -> Package:
        version = self.chosen_version(source, constraint, tool)
        if not version:
            raise Failure(f"{source.address} has no version that fits {quote(constraint or '')}")
        registries, address = self.registry(source, tool)
        location = registries.module_location(address, version)
        identity = identity_of(source, version, tool)
        if location.is_archive:
            return Package(identity, source, self._archive(location.source, location.token), version)
        named = _parse_answer(location.source, address.host, tool_downloads.KINDS)
        if named.kind in tool_downloads.KINDS:
            try:
                contents = self._through_tool(named, tool)
            except Failure:
                # The tool's message has the location, which may be signed.
                raise Failure(
                    f"`{tool} get` could not fetch it from where the registry says ({named.kind})"
                ) from None
            return Package(identity, source, contents, version, subdir=named.subdir)
        contents, commit, subdir = self._download(named, at)
        return Package(identity, source, contents, version, commit, _joined(subdir, named.subdir))

    def repository_of(self, source: ModuleSource, constraint: str | None, tool: Tool) -> str:
        """The address and subdirectory that a registry's release comes from. Empty unless that is git."""
        registries, address = self.registry(source, tool)
        version = self.chosen_version(source, constraint, tool)
        named = parse_source(registries.module_location(address, version).source if version else "")
        if named.kind != "git" or named.address is None:
            return ""
        return redact(f"{named.address}//{named.subdir}".removesuffix("//"))

    def _download(self, source: ModuleSource, at: Commit) -> _Download:
        subdir = ""
        for _ in range(_PAGES + 1):
            if source.kind == "git":
                return self._checkout(source, at)._replace(subdir=subdir)
            url = _http_url(source)
            if is_archive(source):
                return _Download(self._archive(url, checksum=source.parameter("checksum")), subdir=subdir)
            named = registry.source_named_by(self._client, url)
            source = _parse_answer(named, str(source.address and source.address.host))
            subdir = _joined(source.subdir, subdir)
        raise fault(url, f"more than {_PAGES} pages in a row name another source")

    def _checkout(self, source: ModuleSource, at: Commit) -> _Download:
        remote = self.remote(source)
        commit: str | None = at.id
        if not at.is_vouched_for:
            commit = remote.commit_by_id(at.id) if at.id else remote.resolve(source)
        if not commit:
            name = quote(without_url_secrets(source.url))
            raise Failure(f"{name} has no tag, branch or commit {quote(at.id or source.ref)}")
        return _Download(self._once((source.url, commit), lambda: self._files(remote, commit)), commit=commit)

    def _files(self, remote: Remote, commit: str) -> Contents:
        contents = cache.at_commit(commit) if self._uses_cache else None
        return contents or _kept(Contents(remote.files(commit)), commit)

    def _through_tool(self, source: ModuleSource, tool: Tool) -> Contents:
        return self._once((source.url, source.query), lambda: _kept(tool_downloads.download(source, tool)))

    def signer_of(self, source: ModuleSource, commit: str, tag: str, keys: Sequence[Key]) -> str:
        """Raises NotSigned."""
        if source.kind != "git":
            raise signatures.NotSigned("only a git source can carry a signature")
        remote = self.remote(source)
        tag = tag_name(tag) if remote.tags.get(tag_name(tag)) == commit else ""
        return self._once(
            (source.url, commit, tag, *keys), lambda: signatures.signer_of(remote, commit, tag, keys)
        )

    def _archive(self, url: str, token: str = "", checksum: str = "") -> Contents:
        def download() -> Contents:
            with tempfile.TemporaryFile() as spool:
                if url.startswith("file:"):
                    spool.write(storage.read_bytes(without_file_scheme(url).partition("?")[0]))
                else:
                    self._client.download(url, spool, limits.MODULE_BYTES, token)
                if checksum:
                    module_archives.verify_checksum(spool, checksum, url, self._client)
                return _kept(module_archives.read(spool))

        return self._once((url, "archive", checksum), download)


class RemoteLoader(Loader):
    loads_remote = True

    def __init__(self, own: Workspace, lookup: ModuleLookup) -> None:
        super().__init__(own)
        self.lookup = lookup

    def load_remote(self, node: Node) -> Loaded:
        assert node.call
        return self.fetch(node.call, node.tool)

    def fetch(self, call: ModuleCall, tool: Tool) -> Loaded:
        """A tarball's one directory is taken for the package, so that two releases can be compared."""
        source = call.parsed
        if not source or not source.address or (call.pinned_by and call.pinned_by.state != "known"):
            raise Failure(f"{quote(' '.join(call.pin))} names no fixed remote source")
        comment = version_comment(call, ())
        package = self.lookup.fetch(source, call.constraint, tool, comment.text if comment else "")
        return in_package(*package.without_top_directory(source.subdir))


def _kept(contents: Contents, commit: str = "") -> Contents:
    """Refuses a package that no file system could hold."""
    names = set(contents.names())
    for name in (*names, *modes.directories(contents.modes)):
        path = os.fsencode(name)
        if len(path) > limits.PATH_CHARS or max(map(len, path.split(b"/"))) > limits.NAME_CHARS:
            limit = f"{limits.PATH_CHARS:,} bytes, or {limits.NAME_CHARS} for a name"
            raise Failure(f"it has a path that is longer than the limit of {limit}: {quote(name[:60])}")
        if not names.isdisjoint(map(str, PurePosixPath(name).parents)):
            raise Failure(f"it has {quote(name)} below a file")
    return cache.keep(contents, commit)


def _joined(*subdirs: str) -> str:
    return "/".join(filter(None, subdirs))


def _can_fetch(source: ModuleSource) -> bool:
    return source.kind in ("git", "http") and not source.problem


def _parse_answer(text: str, host: str, other_kinds: tuple[str, ...] = ()) -> ModuleSource:
    """A source that a server named. It is never shown, since any part of it can be a signature."""
    source = parse_source(text)
    if not _can_fetch(source) and (source.problem or source.kind not in other_kinds):
        cause = f"the source that it names ({source.kind}) is not a usable git repository or HTTP archive"
        raise Failure(f"{host}: {cause}, so it is not fetched")
    return source


def _http_url(source: ModuleSource) -> str:
    """A signed URL must keep its query as it was written."""
    base = source.url.partition("?")[0]
    _, mark, query = with_parameters(source.written, archive=None, checksum=None).partition("?")
    return base + mark + query
