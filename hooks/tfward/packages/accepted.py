"""Compares a package with what the repository has accepted for its pin."""

import posixpath

from tfward.model import Refusal
from tfward.packages.contents import describe_differences
from tfward.packages.package import Identity, Package, identity_of
from tfward.repository.filenames import is_replaced_by_every_unit
from tfward.system import storage
from tfward.terraform.project import Project


class ContentChanged(Refusal):
    def __init__(self, identity: Identity, changes: str) -> None:
        self.predicate = f"has other content than was accepted for {identity}: {changes}"
        self.fix = "find out why. To take it, run `init` and `tfward audit --accept --accept-changed`"
        super().__init__(f"content-changed: it {self.predicate}. Fix: {self.fix}")


def has_record(project: Project, identity: Identity) -> bool:
    return identity in project.records.packages


def require_unchanged(project: Project, package: Package) -> None:
    record = project.records.packages.get(package.identity)
    if record is None:
        return
    found = dict(package.contents.format_1_digests)
    if added := found.keys() - record.files.keys():
        for name in _replaced_by_units(project, package, added):
            del found[name]
    if changes := describe_differences(record.files, found):
        raise ContentChanged(package.identity, changes)


def _replaced_by_units(project: Project, package: Package, names: set[str]) -> set[str]:
    """Those of the files that a record lacks if it was made in the cache of a Terragrunt unit."""
    replaced: set[str] = set()
    for root in project.inventory.units:
        for call in root.unit.calls:
            source = call.parsed
            if source and identity_of(source, call.constraint or "", "tofu") in _for_both_tools(package):
                directory = storage.relative(package.directory(source.subdir), package.contents.root)
                replaced.update(posixpath.normpath(f"{directory}/{name}") for name in root.own_names)
                replaced.update(filter(is_replaced_by_every_unit, names))
    return replaced & names


def _for_both_tools(package: Package) -> set[Identity]:
    return {package.identity, identity_of(package.source, package.release, "tofu")}
