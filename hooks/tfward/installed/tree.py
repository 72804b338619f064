"""The tree of modules that `plan` would load, found by following the calls from a root."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

from tfward import hcl, storage
from tfward.addresses.modules import is_archive
from tfward.installed import local_copies, manifest
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import Install, Package, fingerprint
from tfward.model import REGISTRY_OF, Failure, ModuleCall, ModuleSource, Tool, Value
from tfward.redaction import quote
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.modules import Module
from tfward.terraform.project import Project


class Site(NamedTuple):
    """One call in the tree."""

    chain: tuple[str, ...]
    call: ModuleCall
    anchor: ModuleCall  # the last call in the chain that the user wrote
    within: Install | None  # the package whose code makes the call

    @property
    def key(self) -> str:
        return ".".join(self.chain)


class InstalledModule(NamedTuple):
    site: Site | None  # None for the root
    entry: ManifestEntry | None
    directory: Directory
    install: Install | None  # None for the user's own code
    ancestors: frozenset[str] = frozenset()
    copy: str = ""  # where `plan` loads it from, if `init` copied the user's own directory

    @property
    def chain(self) -> tuple[str, ...]:
        if self.site is None:
            return ()
        return self.site.chain

    @property
    def key(self) -> str:
        return ".".join(self.chain)

    @property
    def subdir(self) -> str:
        if self.install is None:
            return "."
        return storage.relative(self.directory.path, self.install.twin.root)


class Fault(NamedTuple):
    rule: str
    site: Site
    cause: str
    fix: str


class Installations:
    """What the trees of one run share, so that equal packages are read once."""

    def __init__(self, own: Workspace) -> None:
        self.own = own
        self.remote = Workspace(FileTree())
        self._first: dict[str, Package] = {}

    def install(self, package: Package, others: list[Package]) -> Install:
        install = Install(package, others)
        install.twin = self._first.setdefault(fingerprint(package.on_disk), package)
        return install


class InstalledTree:
    def __init__(self, installations: Installations, root: str) -> None:
        self._shared = installations
        self.root = installations.own.directory(root)
        if not self.root.names("config"):
            raise Failure(f"{root} has no Terraform configuration. Name the directory where `init` ran.")
        self._entries = manifest.read(root)
        self._packages = {
            key: Package(entry)
            for key, entry in self._entries.items()
            if not _is_own_code(entry.source) and _is_directory(entry.package_root)
        }
        self._inputs: dict[tuple[str, ...], Mapping[str, hcl.Lazy]] = {(): _environment_inputs(self.root)}
        self._uninstalled: set[str] = set()
        self.sites: list[Site] = []
        self.faults: list[Fault] = []
        self.nodes: list[InstalledModule] = []
        pending = [InstalledModule(None, None, self.root, None)]
        while pending:
            self.nodes.append(pending.pop())
            pending += reversed(list(self._children(self.nodes[-1])))

    @cached_property
    def tool(self) -> Tool:
        hosts = {entry.source.address.host for entry in self._entries.values() if entry.source.address}
        if REGISTRY_OF["tofu"] in hosts:
            return "tofu"
        return self.root.tool

    def _view(self, parent: InstalledModule, chain: tuple[str, ...]) -> Module:
        """Where `.tofu` files make the tools differ, the view of the one that did the installing."""

        def misfits(module: Module) -> int:
            entries = ((call, self._entries.get(".".join((*chain, call.name)))) for call in module.calls)
            return sum(not (entry and call.parsed and entry.is_from(call.parsed)) for call, entry in entries)

        views = parent.directory.views
        modules = []
        for module in dict.fromkeys((views[self.tool], *views.values())):
            if module.calls:
                module = module.given(self._inputs[chain], is_root=not chain)
            modules.append(module)
        return min(modules, key=lambda module: (misfits(module), -len(module.calls)))

    def _children(self, parent: InstalledModule) -> Iterator[InstalledModule]:
        chain = parent.chain
        module = self._view(parent, chain)
        for call in module.calls:
            entry = self._entries.get(".".join((*chain, call.name)))
            anchor = call
            if parent.site and parent.install:
                anchor = parent.site.anchor
            site = Site((*chain, call.name), _as_installed(call, entry), anchor, parent.install)
            self.sites.append(site)
            self._inputs[site.chain] = module.arguments.get(call.name, {})
            if entry and (difference := entry.difference_from(site.call)):
                fix = f"run `{self.tool} init`"
                if any(value and value.indirect for value in (call.source, call.version)):
                    fix += ". If you gave it -var, give the audit the same as TF_VAR_<name>"
                self._fault("stale-install", site, difference, fix)
            source = entry.source if entry else call.parsed
            if source and _is_own_code(source):
                yield from self._local(parent, site, entry, source.normalized.removeprefix("file://"))
            else:
                yield from self._remote(site, entry)

    def _fault(self, rule: str, site: Site, cause: str, fix: str) -> None:
        self.faults.append(Fault(rule, site, cause, fix))

    def _not_installed(self, site: Site) -> None:
        self._fault("not-installed", site, "is called but not installed", f"run {self.tool} init first")

    def _local(
        self, parent: InstalledModule, site: Site, entry: ManifestEntry | None, relative_path: str
    ) -> Iterator[InstalledModule]:
        install, ancestors = parent.install, parent.ancestors | {parent.directory.path}
        path = self._shared.own.tree.resolve(os.path.join(parent.directory.path, relative_path))
        if path in ancestors:
            cause = "is part of a cycle of local calls, so it can never be installed"
            self._fault("not-installed", site, cause, "remove one call of the cycle")
            return
        if install and not install.package.covers(storage.relative(path, install.twin.root)):
            cause = "calls a path outside its package"
            if storage.is_within(path, install.twin.root):
                cause = f"calls a path under {install.package.metadata}, where a change would go unseen"
            self._fault("escapes-package", site, cause, "do not use this release")
            return
        copy = ""
        if entry is None or not os.path.isdir(entry.directory):
            self._not_installed(site)
            # It is still followed, once, because a cycle is the likely reason why `init` failed.
            if path in self._uninstalled:
                return
            self._uninstalled.add(path)
        elif not install and local_copies.is_copy(entry, parent.copy):
            copy = entry.directory
            if not local_copies.is_current(copy, path):
                cause = f"would be loaded from a copy that is no longer the same as {quote(path)}"
                self._fault("stale-install", site, cause, manifest.REINSTALL)
        elif entry.directory != (install.own_path(path) if install else path):
            cause = f"would be loaded from {quote(entry.directory)}, which is not where its source points"
            self._fault("not-installed", site, cause, manifest.REINSTALL)
            return
        workspace = self._shared.remote if install else self._shared.own
        yield InstalledModule(site, entry, workspace.directory(path), install, ancestors, copy)

    def _remote(self, site: Site, entry: ManifestEntry | None) -> Iterator[InstalledModule]:
        if entry and not storage.is_within(entry.directory, entry.package_root):
            cause = f"would be loaded from {quote(entry.directory)}, which is outside its package"
            self._fault("escapes-package", site, cause, manifest.REINSTALL)
            return
        if entry is None or not os.path.isdir(entry.directory):
            self._not_installed(site)
            return
        package = self._packages[site.key]
        subdir = entry.directory.removeprefix(entry.package_root)
        if not package.covers(subdir.lstrip("/")):
            cause = f"would be loaded from under {package.metadata}, where a change would go unseen"
            self._fault("escapes-package", site, cause, "do not use this release")
            return
        install = self._shared.install(package, list(self._packages.values()))
        yield InstalledModule(site, entry, self._shared.remote.directory(install.twin.root + subdir), install)


def installed_trees(project: Project, installations: Installations) -> list[InstalledTree]:
    if project.named_files:
        raise Failure(f"{project.named_files[0]} is a file. Name the directory where `init` ran.")
    return [InstalledTree(installations, root) for root in project.named_directories]


def _is_own_code(source: ModuleSource) -> bool:
    """An archive on the local disk is unpacked like any other, so it is a package."""
    return source.kind == "local" or (source.kind == "absolute-path" and not is_archive(source))


def _environment_inputs(root: Directory) -> dict[str, hcl.Lazy]:
    """Each variable is looked up by name, because on Windows Python lists the names in upper case."""
    names = {block.labels[0] for module in root.modules for block in module.blocks("variable", 1)}
    return {
        name: partial(str, os.environ[f"TF_VAR_{name}"]) for name in names if f"TF_VAR_{name}" in os.environ
    }


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _as_installed(call: ModuleCall, entry: ManifestEntry | None) -> ModuleCall:
    """Where the files do not fix a source, the manifest knows what it came to."""
    source = call.source
    if entry and source and source.state == "dynamic":
        return call._replace(source=Value(source.span, "known", entry.source.written), parsed=entry.source)
    return call
