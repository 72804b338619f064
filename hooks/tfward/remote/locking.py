"""Loads the real graph as the module lock has it: from the cache or a mirror, or else from the sources."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.modules import is_archive
from tfward.addresses.terragrunt import require_public_default
from tfward.hcl.deferred import from_environment
from tfward.model import Failure, Fault, Identity, ModuleCall, ModuleSource, Tool
from tfward.packages import cache, templates
from tfward.packages.accepted import Accepted, ContentChanged
from tfward.packages.contents import Contents
from tfward.packages.graph import Inputs, Loaded, Loader, Node, in_package, is_own_code
from tfward.packages.locked import NotLocked
from tfward.packages.package import Package, identity_of, is_range, lockable_source
from tfward.remote import parallel
from tfward.remote.modules import Commit, ModuleLookup
from tfward.repository.module_lock import Entry
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.text.redaction import quote


class Mode(NamedTuple):
    installs: bool = False  # only what is locked, and exactly that
    upgrades: bool = False  # ranges and branches are resolved again
    verifies: bool = False  # everything comes from its source, and not from the cache
    takes_changes: bool = False
    takes_copies: bool = False  # a vendored copy counts as its record has it
    mirror: Callable[[str], Contents | None] | None = None  # then no source is asked


class _Request(NamedTuple):
    source: ModuleSource
    public: ModuleSource  # as it may be stored
    constraint: str | None
    locked: Identity | None
    tool: Tool


class LockingLoader(Loader):
    loads_remote = True

    def __init__(
        self,
        own: Workspace,
        vendored: Callable[[str], Package | None],
        accepted: Accepted,
        lookup: ModuleLookup,
        mode: Mode,
        require_trusted: Callable[[Node], None],
    ) -> None:
        super().__init__(own, vendored)
        self._accepted = accepted
        self._lookup = lookup
        self._mode = mode
        self._require_trusted = require_trusted
        self._once = parallel.Once()
        self.not_compared: dict[Identity, Failure] = {}  # cached tags whose repositories gave no answer

    def instances(self, node: Node) -> list[Module]:
        """A variable with no value in the files, such as a token, is taken from the environment."""
        root = node.root
        if node.parent or root is None or root.kind != "plain" or root.values is not None:
            instances = super().instances(node)
            return instances[:1] if root and root.values is not None else instances
        module = node.directory.views[node.tool]
        names = [name for name, default in module.variable_defaults.items() if not default]
        values = {name: os.environ.get(f"TF_VAR_{name}") for name in names}
        inputs = {
            name: partial(from_environment, value) for name, value in values.items() if value is not None
        }
        return root.as_run(module.called_with(inputs, is_root=True))

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        if not node.is_template:
            yield from super().calls(node)
        for values in node.inputs:
            if isinstance(values, templates.Values):
                yield from templates.calls(node, values)

    def prefetch(self, nodes: Iterable[Node]) -> Iterator[None]:
        """Gets the packages of some nodes side by side, and yields as each is done."""
        requests = set()
        for node in nodes:
            if node.call and node.call.parsed and not is_own_code(node.call.parsed):
                with suppress(Failure):  # `load_remote` meets it again
                    requests.add(self._request(node))
        for _ in parallel.each(self._package, requests):
            yield

    def load_remote(self, node: Node) -> Loaded:
        request = self._request(node)
        package = parallel.attempt(self._package, request)
        if isinstance(package, Failure):
            raise package
        loaded = in_package(package, request.source.subdir)
        if not package.contents.tree.exists(loaded.directory.path):
            raise Failure(f"{package.identity} has no directory {quote(request.source.subdir)}")
        return loaded

    def require_unmoved(self, node: Node) -> None:
        """Raises Failure unless a call's source still gives the locked content."""
        assert node.call
        assert node.call.parsed
        assert node.package
        package = self._lookup.download(node.call.parsed, None, node.tool)
        try:
            self._accepted.require_unchanged(package._replace(identity=node.package.identity))
        except ContentChanged as changed:
            raise Fault("content-changed", changed.predicate, changed.fix, package.contents.hash) from None

    def _request(self, node: Node) -> _Request:
        call = node.call
        assert call
        public = lockable_source(call, self._accepted.base)
        assert call.parsed
        if call.source and call.source.reason:
            raise Fault("dynamic-source", f"cannot be fetched: {call.source.reason}", "set that variable")
        require_public_default(call.parsed)
        self._require_trusted(node)
        locked = self._accepted.identity_for(node, public)
        if self._mode.installs:
            locked = self._accepted.identity_to_install(node, public)
        if self._mode.upgrades and is_range(call):
            locked = None
        return _Request(call.parsed, public, call.constraint, locked, node.tool)

    def _package(self, request: _Request) -> Package:
        identity = request.locked
        if self._mode.installs and not (identity and self._accepted.entry(identity)):
            raise NotLocked(f"calls {identity or request.public.address}, which is not in the module lock")
        if identity is None:
            identity = identity_of(request.public, self._newest_fitting(request), request.tool)
        package = self._once(identity, lambda: self._with_identity(identity, request))
        return package._replace(source=request.public)

    def _newest_fitting(self, request: _Request) -> str:
        address = identity_of(request.public, "", request.tool).address
        # A migration keeps the release that was accepted.
        recorded = [] if self._mode.upgrades else self._accepted.recorded_versions(address)
        version = versions.newest_module_version(request.constraint, recorded, request.tool)
        version = version or self._lookup.chosen_version(request.source, request.constraint, request.tool)
        if not version:
            raise Failure(f"{address} has no version that fits {quote(request.constraint or '')}")
        return version

    def _with_identity(self, identity: Identity, request: _Request) -> Package:
        entry, mode = self._accepted.entry(identity), self._mode
        contents = (mode.mirror or cache.with_hash)(entry.hash) if entry and not mode.verifies else None
        if entry and contents and (mode.installs or self._is_current(identity, request.source, entry)):
            return _as_locked(identity, request, entry, contents)
        if mode.mirror:
            raise Failure(f"the mirror lacks {identity}, or its copy is damaged")
        follows_branch = self._lookup.follows_a_branch(request.source)
        if entry and entry.commit and follows_branch and not mode.upgrades:
            package = self._fetch(identity, request, entry.commit)
        else:
            package = self._fetch(identity, request)
        may_differ = mode.takes_changes or (mode.upgrades and follows_branch)
        try:
            self._accepted.require_unchanged(package, only_enforced=may_differ)
        except ContentChanged as changed:
            if mode.installs and entry and entry.commit not in ("", package.commit):
                with suppress(Failure):  # The repository may still have the commit that the tag has left.
                    package = self._fetch(identity, request, entry.commit)
                    self._accepted.require_unchanged(package)
                    return package
            raise Fault("content-changed", changed.predicate, changed.fix, package.contents.hash) from None
        if mode.installs and entry and entry.modes:
            package.contents.modes = entry.modes
        return package

    def _fetch(self, identity: Identity, request: _Request, commit: str = "") -> Package:
        version = identity.pin if request.source.kind == "registry" else None
        at = Commit(commit, is_vouched_for=bool(commit) and self._mode.installs)
        entry = self._accepted.entry(identity)
        package = self._lookup.download(
            request.source, version, request.tool, at, entry.release if entry else ""
        )
        if entry and request.source.kind == "git" and entry.commit == package.commit and not entry.release:
            package = package._replace(release="")  # A tag that came later does not move the entry.
        return package._replace(identity=identity, source=request.public)

    def _is_current(self, identity: Identity, source: ModuleSource, entry: Entry) -> bool:
        """A list of refs is cheap, so a tag is compared on every run."""
        if entry.unseen or self._accepted.is_overruled(identity):
            return False
        if (
            not entry.commit
            and not entry.modes
            and (source.kind in ("registry", "http") or is_archive(source))
        ):
            return False  # Only the archive has its modes.
        if source.kind != "git" or identity.pin == entry.commit:
            return True
        try:
            stays = self._lookup.follows_a_branch(source) and not self._mode.upgrades
            return stays or self._lookup.remote(source).resolve(source) == entry.commit
        except Failure as failure:
            if self._mode.upgrades:
                raise
            self.not_compared[identity] = failure
            return True


def _as_locked(identity: Identity, request: _Request, entry: Entry, contents: Contents) -> Package:
    contents.modes = entry.modes
    release = identity.pin if request.source.kind == "registry" else entry.release
    return Package(identity, request.public, contents, release, entry.commit, entry.subdir)
