"""Loads the modules that `plan` would load for a root, and notes where they are not what its files name."""

import os
import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property

from tfward.addresses.secrets import public_source, without_secrets
from tfward.installed import cache_layout, manifest, terragrunt_cache
from tfward.installed.downloads import STATE_FILES, Download, UnitDownload
from tfward.installed.manifest import ManifestEntry
from tfward.installed.running import values_in
from tfward.installed.terragrunt_cache import AssembledDirectory
from tfward.model import (
    REGISTRY_OF,
    Fault,
    Lock,
    ModuleCall,
    ModuleSource,
    Piece,
    Tool,
    Unreadable,
    Value,
)
from tfward.packages.accepted import Accepted
from tfward.packages.contents import on_disk
from tfward.packages.graph import Inputs, Loaded, Loader, Node, is_local, is_own_code
from tfward.packages.package import Package, identity_of, portable
from tfward.repository.trees import DISK
from tfward.system import storage
from tfward.terraform.dialects.test_files import manifest_key
from tfward.terraform.directories import Directory
from tfward.terraform.modules import Module
from tfward.terraform.roots import Root, UnitRoot
from tfward.text.redaction import quote


class InstalledLoader(Loader):
    def __init__(
        self,
        root: Root,
        vendored: Callable[[str], Package | None],
        usual_tool: Tool,
        base: str,
        accepted: Accepted | None = None,
    ) -> None:
        """`usual_tool` counts unless the manifest shows which tool did the installing."""
        super().__init__(root.workspace, vendored)
        self.root = root
        self._base = base
        self._accepted = accepted
        self._usual_tool = usual_tool
        self.cache = terragrunt_cache.find(root.unit) if isinstance(root, UnitRoot) else None
        self.faults: list[tuple[Node, Fault]] = []  # those that leave the module readable
        self._shown: dict[ModuleSource, ModuleSource] = {}  # what may be shown of each source
        self._not_installed: set[str] = set()

    @cached_property
    def top(self) -> Node:
        call = None
        if isinstance(self.root, UnitRoot):
            call = self.cache.call if self.cache else next(iter(self.root.unit.calls), None)
        return Node(self, self.tool, self.root, call)

    @cached_property
    def entries(self) -> dict[str, ManifestEntry]:
        if isinstance(self.root, UnitRoot) and self.cache is None:
            return {}
        return manifest.read(self._working_directory, lambda: self._reinstall(self._usual_tool))

    @cached_property
    def lock(self) -> Lock | Unreadable | None:
        """Terragrunt copies the unit's lock over the source's."""
        if self.root.lock or self.cache is None:
            return self.root.lock
        return self.own.directory(self.cache.working_directory).lock

    @cached_property
    def tool(self) -> Tool:
        hosts = {entry.source.address.host for entry in self.entries.values() if entry.source.address}
        for tool in ("tofu", "terraform"):
            if REGISTRY_OF[tool] in hosts:
                return tool
        return self.lock.tool if isinstance(self.lock, Lock) else self._usual_tool

    @property
    def init(self) -> str:
        return self._init(self.tool)

    @property
    def reinstall(self) -> str:
        return self._reinstall(self.tool)

    def _init(self, tool: Tool) -> str:
        if not isinstance(self.root, UnitRoot):
            is_locked = self._accepted and self._accepted.lock.entries
            return "run `tfward install`" if is_locked else f"run `{tool} init`"
        command, directory = "terragrunt init", self.root.runs_in
        if self.root.unit.copy:
            command, directory = "terragrunt stack run init", self.root.unit.copy.stack
        return f"run `{command}` in {'this directory' if _named(directory) == '.' else _named(directory)}"

    def _reinstall(self, tool: Tool) -> str:
        if self.cache is None:
            return f"delete .terraform/modules and {self._init(tool)}"
        directory = f"{self.root.runs_in}/{cache_layout.NAME}"
        if not storage.is_within(self.cache.root, directory):
            directory = self.cache.root
        steps = f"delete {_named(directory)} and {self._init(tool)}"
        if any(os.path.lexists(f"{self.cache.working_directory}/{name}") for name in STATE_FILES):
            return f"save the local state that is in the cache, then {steps}"
        return steps

    def shown_source(self, node: Node) -> ModuleSource | None:
        """What may be stored and printed of the source that is installed for a call."""
        call, entry = node.call, self.entries.get(node.key)
        if not (call and call.source and call.parsed):
            return entry.source if entry else None
        self._shown[call.parsed] = public_source(call, call.parsed)
        if entry is None:
            return self._shown[call.parsed]
        if not entry.is_from(call.parsed):
            if not call.source.indirect:
                return entry.source
            unknown = Piece(entry.source.written, is_secret=True)  # `-var` may have chosen it
            call = call._replace(source=call.source._replace(pieces=(unknown,)))
        self._shown[entry.source] = public_source(call, entry.source)
        return self._shown[entry.source]

    def without_secrets(self, text: str) -> str:
        for source, public in self._shown.items():
            text = without_secrets(text, source, public)
        return text

    def instances(self, node: Node) -> list[Module]:
        """Its own tool's view comes first. It is the only one unless there are `.tofu` files."""
        inputs = node.inputs[0] if node.parent else {**self.root.inputs, **values_in(node.directory, [])}
        views = dict.fromkeys((node.directory.views[self.tool], *node.directory.modules))
        return [module.given(inputs, is_root=False) if module.calls else module for module in views]

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        """Those of its own tool, and any other that is installed, since the other tool may run the plan."""
        own = {call.name for call in node.instances[0].calls}
        for module in node.instances:
            for call in module.calls:
                entry = self.entries.get(".".join((*node.chain, call.name)))
                if module is node.instances[0] or (entry and call.name not in own):
                    yield _as_installed(call, entry), module.arguments.get(call.name, {})
        for call in node.directory.test_calls if node.is_root else ():
            if manifest_key(call) in self.entries:  # What is not installed cannot be run.
                yield call, {}

    def load(self, node: Node) -> Loaded:
        self.shown_source(node)
        if node.parent is None:
            return self._load_unit(node, self.root) if isinstance(self.root, UnitRoot) else super().load(node)
        assert node.call
        call, entry = node.call, self.entries.get(node.key)
        if entry and (difference := entry.difference_from(call)):
            fix = self.init
            if any(value and value.indirect for value in (call.source, call.version)):
                fix += ". If you gave it -var, give the audit the same as TF_VAR_<name>"
            self._note(node, "stale-install", difference, fix)
        source = entry.source if entry else call.parsed
        if source is None or not is_own_code(source):
            return self.load_remote(node)
        loaded = self.load_local(node, node.parent, source)
        self._check_local(node, entry, loaded.directory)
        return loaded

    def _note(self, node: Node, rule: str, cause: str, fix: str) -> None:
        self.faults.append((node, Fault(rule, cause, fix)))

    def _absent(self) -> Fault:
        return Fault("not-installed", "is called but not installed", f"{self.init} first")

    def _check_local(self, node: Node, entry: ManifestEntry | None, directory: Directory) -> None:
        path = directory.path
        if any(ancestor.directory.path == path for ancestor in node.callers()):
            return  # The graph reports the cycle.
        if entry is None or not os.path.isdir(entry.directory):
            # It is still followed, once, because a cycle is the likely reason why `init` failed.
            if path in self._not_installed:
                raise self._absent()
            self._not_installed.add(path)
            self.faults.append((node, self._absent()))
        elif not node.within and self._is_local_copy(node):
            if not os.path.isdir(path) or _plain_files(entry.directory) != _plain_files(path):
                cause = f"would be loaded from a copy that is no longer the same as {quote(path)}"
                self._note(node, "stale-install", cause, self.reinstall)
        elif entry.directory != path:
            cause = f"would be loaded from {quote(entry.directory)}, which is not where its source points"
            raise Fault("not-installed", cause, self.reinstall)
        self._check_copied_files(directory)

    def _is_local_copy(self, node: Node) -> bool:
        """`init` links the first call of an absolute path to it, but gives each further call a copy."""
        entry = self.entries.get(node.key)
        if entry is None or node.parent is None or not is_local(node):
            return False
        if entry.source.kind == "absolute-path":
            return storage.is_within(entry.directory, entry.package_root)
        if not self._is_local_copy(node.parent):
            return False
        caller = self.entries[node.parent.key].directory
        return entry.directory == storage.absolute(f"{caller}/{entry.source.normalized}")

    def load_remote(self, node: Node) -> Loaded:
        entry, source = self.entries.get(node.key), self.shown_source(node)
        if entry and os.path.islink(entry.package_root):
            raise _replaced(os.readlink(entry.package_root), "run `tfward install`")
        if entry and not storage.is_within(entry.directory, entry.package_root):
            cause = f"would be loaded from {quote(entry.directory)}, which is outside its package"
            raise Fault("escapes-package", cause, self.reinstall)
        if entry is None or source is None or not os.path.isdir(entry.directory):
            raise self._absent()
        download = self._downloads[node.key]
        if where := download.why_not_covered(entry.directory):
            raise Fault("escapes-package", f"would be loaded from {where}", "do not use this release")
        download.original = self._original_of(node.key)
        package = self._as_locked(download.as_package(source, entry.version), node)
        entered_at = posixpath.normpath(f"{self._working_directory}/{entry.written_directory}")
        if not storage.is_within(entered_at, entry.package_root):
            entered_at = entry.directory
        return Loaded(download.workspace.shared_directory(entry.directory), package, entered_at)

    @property
    def _working_directory(self) -> str:
        return self.cache.working_directory if self.cache else self.root.path

    def _as_locked(self, package: Package, node: Node) -> Package:
        if self._accepted is None:
            return package
        source = node.call.parsed if node.call and node.call.parsed else package.source
        identity = identity_of(package.source, package.release, self.tool)
        identity = self._accepted.as_locked(identity, source)
        entry = self._accepted.entry(identity)
        return package._replace(identity=identity, subdir=entry.own_directory if entry else "")

    @cached_property
    def _downloads(self) -> dict[str, Download]:
        """By key. A leftover one can still be the original of a copy."""
        return {
            key: Download(entry.package_root, entry.source)
            for key, entry in self.entries.items()
            if not is_own_code(entry.source) and _is_directory(entry.package_root)
        }

    def _original_of(self, key: str) -> Download:
        entry, download = self.entries[key], self._downloads[key]
        same, aliases = [], []
        for other_key, other in self._downloads.items():
            identity = self.entries[other_key].identity
            if identity == entry.identity:
                same.append(other)
            # Two registry addresses can stand for one download, but two versions of one address cannot.
            elif download.kind == other.kind == "registry" and identity.address != entry.identity.address:
                aliases.append(other)
        return next(filter(download.is_copy_of, same + aliases), download)

    def _load_unit(self, node: Node, root: UnitRoot) -> Loaded:
        cache, package = self.cache, None
        if reason := terragrunt_cache.why_unknown(root.unit):
            fix = (
                "build it from files in this repository, or give the audit the variables that Terragrunt had"
            )
            raise Fault("not-installed", reason, fix)
        if cache is None:
            raise Fault("not-installed", "is not in Terragrunt's cache", f"{self.init} first")
        if checkout := DISK.read(f"{cache.root}/{cache_layout.REPLACED_BY}"):
            raise _replaced(os.fsdecode(checkout), f"{self.init}, without TFWARD_REPLACE")
        if cache.call and cache.call.parsed:
            source, shown = cache.call.parsed, self._shown[cache.call.parsed]
            if cache.is_downloaded:
                version = source.parameter("version") if source.is_tfr else ""
                package = UnitDownload(source, cache).as_package(
                    portable(cache.call, shown, self._base), version
                )
                package = self._as_locked(package, node)
            if not cache.has_version:
                cause = f"names {quote(source.written)}, but another version is installed"
                self._note(node, "stale-install", cause, self.init)
        directory = AssembledDirectory(
            cache, cache.working_directory, self.own.reader, package, self.vendored
        )
        self._check_copied_files(directory)
        if not directory.names("config"):
            fix = "name a source that has .tf files, or leave this directory out"
            self._note(node, "not-installed", "has no Terraform configuration in its cache", fix)
        if cache.call:
            package = package or self.vendored(directory.source_path)
        return Loaded(directory, package)

    def _check_copied_files(self, directory: Directory) -> None:
        if self.cache and isinstance(directory, AssembledDirectory):
            for name in self.cache.outdated_files(directory.path)[:1]:
                cause = f"has changed since it was installed: {quote(name)}"
                self._note(self.top, "stale-install", cause, f"{self.init}. If it stays, {self.reinstall}")


def _replaced(checkout: str, fix: str) -> Fault:
    return Fault("not-installed", f"is replaced by {quote(checkout)}, which is not locked", fix)


def _named(path: str) -> str:
    return storage.relative(path, storage.absolute(os.curdir))


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _plain_files(directory: str) -> dict[str, object]:
    """The files of one directory that a copy of it has."""
    return {
        name: on_disk(f"{directory}/{name}") for name in DISK.names(directory) if not name.startswith(".")
    }


def _as_installed(call: ModuleCall, entry: ManifestEntry | None) -> ModuleCall:
    """Where the files do not fix a source, the manifest knows what it came to."""
    source = call.source
    if entry and source and source.state == "dynamic":
        pieces = source.pieces or (Piece(entry.source.written, is_secret=True),)
        installed = Value(source.span, "known", entry.source.written, pieces=pieces)
        return call._replace(source=installed, parsed=entry.source)
    return call
