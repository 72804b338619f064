"""The tree of modules that `plan` would load, found by following the calls from a root."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from tfward import hcl, storage
from tfward.addresses.modules import is_archive
from tfward.addresses.secrets import public_source, without_secrets
from tfward.addresses.urls import without_file_scheme
from tfward.hcl.deferred import from_environment
from tfward.installed import local_copies, manifest
from tfward.installed.assembly import place_of
from tfward.installed.installations import Installations
from tfward.installed.manifest import ManifestEntry
from tfward.installed.nodes import Fault, InstalledModule, Site
from tfward.installed.packages import Install, Package, identity
from tfward.model import REGISTRY_OF, Lock, ModuleCall, ModuleSource, Piece, Tool, Unreadable, Value
from tfward.redaction import quote
from tfward.terraform.directories import Directory
from tfward.terraform.modules import Module
from tfward.terraform.roots import Root


class InstalledTree:
    """That of a plain root. It is empty until `load` has run."""

    def __init__(self, installations: Installations, root: Root) -> None:
        self._shared = installations
        self.root = root
        self.path = root.path  # where the user runs it
        self.unit_file = ""  # set for a Terragrunt unit
        self.sites: list[Site] = []
        self.faults: list[Fault] = []
        # Each installed source, and what may be shown of it.
        self.public_sources: dict[tuple[str, ...], tuple[ModuleSource, ModuleSource]] = {}
        self.nodes: list[InstalledModule] = []
        self._entries: dict[str, ManifestEntry] = {}
        self._packages: dict[str, Package] = {}
        self._inputs: dict[tuple[str, ...], Mapping[str, hcl.Lazy]] = {}
        self._uninstalled: set[str] = set()

    def load(self) -> None:
        self._walk(InstalledModule(None, None, self.root.directory, None), {})

    def _walk(self, top: InstalledModule, inputs: dict[str, hcl.Lazy]) -> None:
        self._entries = manifest.read(top.directory.path, lambda: self.reinstall)
        self._packages = {
            key: Package(entry)
            for key, entry in self._entries.items()
            if not _is_own_code(entry.source) and _is_directory(entry.package_root)
        }
        self._inputs[()] = inputs | _environment_inputs(top.directory)
        pending = [top]
        while pending:
            self.nodes.append(pending.pop())
            pending += reversed(list(self._children(self.nodes[-1])))

    @cached_property
    def lock(self) -> Lock | Unreadable | None:
        return self.root.lock

    @property
    def _registry_hosts(self) -> set[str]:
        return {entry.source.address.host for entry in self._entries.values() if entry.source.address}

    @cached_property
    def tool(self) -> Tool:
        if REGISTRY_OF["tofu"] in self._registry_hosts:
            return "tofu"
        if isinstance(self.lock, Lock):
            return self.lock.tool
        return self.root.tool

    @property
    def program(self) -> str:
        """What the user runs here."""
        return self.usual_tool

    @property
    def usual_tool(self) -> Tool:
        """The tool that installed it. Where the root gives no sign, it is what the repository uses."""
        if self.tool == "tofu" or self.lock or REGISTRY_OF["terraform"] in self._registry_hosts:
            return self.tool
        return self._shared.inventory.tool_of(self.root)

    @property
    def init(self) -> str:
        return f"run `{self.program} init`"

    @property
    def reinstall(self) -> str:
        return f"delete .terraform/modules and {self.init}"

    def without_secrets(self, text: str) -> str:
        for site in self.sites:
            if source := site.call.parsed:
                text = without_secrets(text, source, public_source(site.call, source))
        for source, public in self.public_sources.values():
            text = without_secrets(text, source, public)
        return text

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
            site = self._site(parent, _as_installed(call, entry))
            self.sites.append(site)
            self._inputs[site.chain] = module.arguments.get(call.name, {})
            if entry:
                self.public_sources[site.chain] = entry.source, _public_source(site.call, entry)
            if entry and (difference := entry.difference_from(site.call)):
                fix = self.init
                if any(value and value.indirect for value in (call.source, call.version)):
                    fix += ". If you gave it -var, give the audit the same as TF_VAR_<name>"
                self._fault("stale-install", site, difference, fix)
            source = entry.source if entry else call.parsed
            if source and _is_own_code(source):
                yield from self._local(parent, site, entry, without_file_scheme(source.normalized))
            else:
                yield from self._remote(site, entry)

    def _site(self, parent: InstalledModule, call: ModuleCall) -> Site:
        chain = (*parent.chain, call.name)
        # An override file can set the source of a block that someone else wrote.
        if parent.site and parent.is_remote(call.source.span if call.source else call.block):
            return Site(chain, call, parent.site.anchor, parent.install)
        return Site(chain, call, call, None)

    def _fault(self, rule: str, site: Site, cause: str, fix: str) -> None:
        self.faults.append(Fault(rule, site, cause, fix))

    def _not_installed(self, site: Site) -> None:
        self._fault("not-installed", site, "is called but not installed", f"{self.init} first")

    def _local(
        self, parent: InstalledModule, site: Site, entry: ManifestEntry | None, relative_path: str
    ) -> Iterator[InstalledModule]:
        install, ancestors = site.within, parent.ancestors | {parent.directory.path}
        if install and install.package.copy:  # It may call other copies, so the target decides.
            install = None
        path = self._shared.own.tree.resolve(os.path.join(parent.directory.path, relative_path))
        if path in ancestors:
            cause = "is part of a cycle of local calls, so it can never be installed"
            self._fault("not-installed", site, cause, "remove one call of the cycle")
            return
        if install and not install.package.covers(storage.relative(path, install.twin.root)):
            cause = "calls a path outside its package"
            if install.package.is_hidden(storage.relative(path, install.twin.root)):
                cause = "calls a path that Terragrunt or `init` fills, where a change would go unseen"
            elif storage.is_within(path, install.twin.root):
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
                self._fault("stale-install", site, cause, self.reinstall)
        elif entry.directory != (install.own_path(path) if install else path):
            cause = f"would be loaded from {quote(entry.directory)}, which is not where its source points"
            self._fault("not-installed", site, cause, self.reinstall)
            return
        directory, install = self._local_directory(parent, path, install)
        node = InstalledModule(site, entry, directory, install, ancestors, copy)
        if site.within and not site.within.package.copy:
            yield node
        else:
            yield from self._with_copy(parent, site, node)

    def _with_copy(
        self, parent: InstalledModule, site: Site, node: InstalledModule
    ) -> Iterator[InstalledModule]:
        """The same module, as part of the vendored copy that it is in, if any."""
        place = place_of(node.directory)
        install = self._shared.vendored(place)
        if install and install.package.covers(storage.relative(place, install.package.root)):
            yield node._replace(install=install, starts_package=install is not parent.install)
        elif install or site.within:
            cause = "calls a path that no vendored copy's fingerprint covers"
            self._fault("escapes-package", site, cause, "point that call at a vendored copy")
        else:
            yield node

    def _local_directory(
        self, parent: InstalledModule, path: str, install: Install | None
    ) -> tuple[Directory, Install | None]:
        """What a local call leads to, and the package that it is part of."""
        if install or self._shared.copies.holder(path):
            return self._shared.remote.directory(path), install
        return self._shared.own.directory(path), None

    def _remote(self, site: Site, entry: ManifestEntry | None) -> Iterator[InstalledModule]:
        if entry and not storage.is_within(entry.directory, entry.package_root):
            cause = f"would be loaded from {quote(entry.directory)}, which is outside its package"
            self._fault("escapes-package", site, cause, self.reinstall)
            return
        if entry is None or not os.path.isdir(entry.directory):
            self._not_installed(site)
            return
        package = self._packages[site.key]
        package.identity = identity(self.public_sources[site.chain][1], entry.version)
        subdir = entry.directory.removeprefix(entry.package_root)
        if not package.covers(subdir.lstrip("/")):
            cause = f"would be loaded from under {package.metadata}, where a change would go unseen"
            self._fault("escapes-package", site, cause, "do not use this release")
            return
        install = self._shared.install(package, list(self._packages.values()))
        directory = self._shared.remote.directory(install.twin.root + subdir)
        yield InstalledModule(site, entry, directory, install, starts_package=True)


def _is_own_code(source: ModuleSource) -> bool:
    """An archive on the local disk is unpacked like any other, so it is a package."""
    return source.kind == "local" or (source.kind == "absolute-path" and not is_archive(source))


def _environment_inputs(root: Directory) -> dict[str, hcl.Lazy]:
    """Each variable is looked up by name, because on Windows Python lists the names in upper case."""
    names = {block.labels[0] for module in root.modules for block in module.blocks("variable", 1)}
    return {
        name: partial(from_environment, os.environ[f"TF_VAR_{name}"])
        for name in names
        if f"TF_VAR_{name}" in os.environ
    }


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _as_installed(call: ModuleCall, entry: ManifestEntry | None) -> ModuleCall:
    """Where the files do not fix a source, the manifest knows what it came to."""
    source = call.source
    if entry and source and source.state == "dynamic":
        pieces = source.pieces or (Piece(entry.source.written, is_secret=True),)
        installed = Value(source.span, "known", entry.source.written, pieces=pieces)
        return call._replace(source=installed, parsed=entry.source)
    return call


def _public_source(call: ModuleCall, entry: ManifestEntry) -> ModuleSource:
    """What may be shown of an installed source. One that the files do not give may come from `-var`."""
    if call.source is None or call.parsed is None:
        return entry.source
    if entry.is_from(call.parsed):
        return public_source(call, entry.source)
    if not call.source.indirect:
        return entry.source
    unknown = call.source._replace(pieces=(Piece(entry.source.written, is_secret=True),))
    return public_source(call._replace(source=unknown), entry.source)
