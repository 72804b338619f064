"""The parts of an installed tree."""

from typing import NamedTuple

from tfward import storage
from tfward.installed.assembly import AssembledDirectory, place_of
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import Install
from tfward.model import ModuleCall, Requirement, Span
from tfward.repository.vendor_record import Copy
from tfward.terraform.directories import Directory


class Site(NamedTuple):
    """One call in the tree. A Terragrunt unit's own source has an empty chain."""

    chain: tuple[str, ...]
    call: ModuleCall
    anchor: ModuleCall  # the last call in the chain that the user wrote
    within: Install | None  # the package whose code makes the call
    unit: str = ""  # how to name the Terragrunt unit that it is in

    @property
    def key(self) -> str:
        return ".".join(self.chain)

    @property
    def title(self) -> str:
        if self.unit:
            return " > ".join((f"unit {self.unit}", *self.chain))
        return " > ".join(self.chain)


class InstalledModule(NamedTuple):
    site: Site | None  # None for a plain root
    entry: ManifestEntry | None
    directory: Directory
    install: Install | None  # None for the user's own code
    ancestors: frozenset[str] = frozenset()
    copy: str = ""  # where `plan` loads it from, if `init` copied the user's own directory
    starts_package: bool = False  # its call downloads the package, or leads into a vendored one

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
        return storage.relative(place_of(self.directory), self.install.twin.root)

    @property
    def vendored(self) -> Copy | None:
        if self.install is None:
            return None
        return self.install.package.copy

    def is_remote(self, code: Span) -> bool:
        """In a unit's cache, one directory holds both the package's files and the user's."""
        if isinstance(self.directory, AssembledDirectory):
            return code.path in self.directory.downloaded
        return self.install is not None

    @property
    def remote_providers(self) -> dict[str, Requirement]:
        """Those that the package's code asks for, by short name."""
        needs = (need for module in self.directory.modules for need in module.requirements())
        found: dict[str, Requirement] = {}
        for need in needs:
            if self.is_remote(need.span):
                found.setdefault(need.provider.short, need)
        return found

    @property
    def own_providers(self) -> set[str]:
        """Those that the user's code asks for, whatever a package in the same directory declares."""
        if isinstance(self.directory, AssembledDirectory):
            return self.directory.own_providers
        if self.install:
            return set()
        return set(self.directory.providers)


class Fault(NamedTuple):
    rule: str
    site: Site
    cause: str
    fix: str
