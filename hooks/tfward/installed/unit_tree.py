"""The tree of a Terragrunt unit, whose root module is put together in its cache."""

import os
from functools import cached_property

from tfward import storage
from tfward.installed import terragrunt_cache
from tfward.installed.assembly import AssembledDirectory
from tfward.installed.downloaded_source import STATE_FILES, DownloadedSource
from tfward.installed.installations import Installations
from tfward.installed.nodes import InstalledModule, Site
from tfward.installed.packages import Install, SoleInstall
from tfward.installed.tree import InstalledTree
from tfward.model import Lock, ModuleCall, Span, Unreadable
from tfward.redaction import quote
from tfward.terraform.directories import Directory
from tfward.terraform.roots import UnitRoot


class UnitTree(InstalledTree):
    def __init__(self, installations: Installations, root: UnitRoot) -> None:
        super().__init__(installations, root)
        self.unit = unit = root.unit
        self.origin = root.origin  # set if a stack generates it
        self.path = unit.directory
        self.unit_file = unit.path
        self.cache = terragrunt_cache.find(unit)
        self._install: Install | None = None
        call = self.cache.call if self.cache else next(iter(unit.calls), None)
        # A unit with no source still needs a place for its findings.
        document = unit.own_file.document
        start = Span(document, document.start, document.start)
        call = call or ModuleCall("terragrunt", "terraform", "", start, None, None, None)
        self.site = Site((), call, call, None, self._named(unit.directory))

    def _named(self, path: str) -> str:
        return storage.relative(path, self._shared.project.cwd)

    def load(self) -> None:
        cache = self.cache
        if reason := terragrunt_cache.why_unknown(self.unit):
            fix = (
                "build it from files in this repository, or give the audit the variables that Terragrunt had"
            )
            self._fault("not-installed", self.site, reason, fix)
            return
        if cache is None:
            self._fault("not-installed", self.site, "is not in Terragrunt's cache", f"{self.init} first")
            return
        if cache.call and cache.call.parsed:
            self.sites.append(self.site)
            if cache.is_downloaded:
                self._install = SoleInstall(DownloadedSource(cache.call.parsed, cache))
            if not cache.has_version:
                cause = f"names {quote(cache.call.parsed.written)}, but another version is installed"
                self._fault("stale-install", self.site, cause, self.init)
        directory = self._assembled(cache.working_directory)
        if not directory.names("config"):
            fix = "name a source that has .tf files, or leave this directory out"
            self._fault("not-installed", self.site, "has no Terraform configuration in its cache", fix)
        install = self._install
        if directory.vendored_from and cache.call:
            install = install or self._shared.vendored(directory.vendored_from)
        top = InstalledModule(self.site, None, directory, install, starts_package=bool(install))
        self._walk(top, {name: found.value for name, found in self.unit.inputs.items()})

    def _assembled(self, path: str) -> AssembledDirectory:
        assert self.cache is not None
        for name in self.cache.outdated_files(path)[:1]:
            cause = f"has changed since it was installed: {quote(name)}"
            self._fault("stale-install", self.site, cause, f"{self.init}. If it stays, {self.reinstall}")
        shared = self._shared
        return AssembledDirectory(self.cache, path, shared.own.reader, shared.remote.reader, shared.copies)

    def _local_directory(
        self, parent: InstalledModule, path: str, install: Install | None
    ) -> tuple[Directory, Install | None]:
        is_in_cache = self.cache and storage.is_within(path, self.cache.root)
        if is_in_cache and isinstance(parent.directory, AssembledDirectory):
            return self._assembled(path), self._install
        return super()._local_directory(parent, path, install)

    def _site(self, parent: InstalledModule, call: ModuleCall) -> Site:
        directory = parent.directory
        if isinstance(directory, AssembledDirectory) and (block := directory.generator_of(call.block)):
            # A comment above the `generate` block then counts, as one above an override does.
            call = call._replace(overrides=(*call.overrides, block))
        return super()._site(parent, call)._replace(unit=self.site.unit)

    @cached_property
    def lock(self) -> Lock | Unreadable | None:
        """Terragrunt copies the unit's lock over the source's."""
        if self.root.lock or self.cache is None:
            return self.root.lock
        return self._shared.own.directory(self.cache.working_directory).lock

    @property
    def program(self) -> str:
        return "terragrunt"

    @property
    def init(self) -> str:
        if self.origin:
            return f"run `terragrunt stack run init` in {_place(self._named(self.origin.stack))}"
        return f"run `terragrunt init` in {_place(self.site.unit)}"

    @property
    def reinstall(self) -> str:
        assert self.cache is not None
        directory = self.cache.root
        if storage.is_within(directory, f"{self.path}/{terragrunt_cache.NAME}"):
            directory = f"{self.path}/{terragrunt_cache.NAME}"
        steps = f"delete {self._named(directory)} and {self.init}"
        if any(os.path.lexists(f"{self.cache.working_directory}/{name}") for name in STATE_FILES):
            return f"save the local state that is in the cache, then {steps}"
        return steps


def _place(directory: str) -> str:
    return "this directory" if directory == "." else directory
