"""`install --replace`: checkouts that stand in for packages, while someone works on a module."""

import os
import posixpath
from collections.abc import Sequence

from tfward.addresses.patterns import matches_any, problem_with
from tfward.installed.cache_layout import REPLACED_BY
from tfward.model import Failure, Identity, ModuleSource
from tfward.packages.contents import Contents, DiskContents, File, tree_of
from tfward.packages.package import Package
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.module_lock import Entry
from tfward.system import storage
from tfward.text.redaction import quote

VARIABLE = "TFWARD_REPLACE"


class _Checkout(DiskContents):
    def is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        return entry.name != ".git" and entry.name not in SKIPPED_DIRECTORIES


class Replacements:
    def __init__(self, given: Sequence[str] = (), *, needs_absolute_paths: bool = False) -> None:
        """Each is `SOURCE=DIR`. The first that matches counts."""
        self._checkouts: dict[str, _Checkout] = {}
        self._addresses: dict[str, str] = {}  # the one that each pattern has matched
        for text in given:
            pattern, _, directory = text.strip().partition("=")
            if problem := problem_with(pattern, "module") if directory else "write SOURCE=DIR":
                raise Failure(f"cannot replace {quote(pattern)}: {problem}")
            directory = os.path.expanduser(directory)
            if needs_absolute_paths and not os.path.isabs(directory):
                raise Failure(f"cannot replace {quote(pattern)}: Terragrunt's hook needs an absolute path")
            path = storage.absolute(directory)
            if not os.path.isdir(path) or not SKIPPED_DIRECTORIES.isdisjoint(path.split("/")):
                cause = "is not a directory, or lies in one that Terraform or Terragrunt may delete"
                raise Failure(f"cannot replace {quote(pattern)}: {directory} {cause}")
            self._checkouts.setdefault(pattern, _Checkout(path))

    @classmethod
    def given(cls, flags: Sequence[str], *, needs_absolute_paths: bool = False) -> "Replacements":
        listed = filter(str.strip, os.environ.get(VARIABLE, "").split(","))
        return cls([*flags, *listed], needs_absolute_paths=needs_absolute_paths)

    def package_for(self, identity: Identity, source: ModuleSource, entry: Entry | None) -> Package | None:
        for pattern, checkout in self._checkouts.items():
            if not (source.address and matches_any((pattern,), source.address)):
                continue
            if self._addresses.setdefault(pattern, str(source.address)) != str(source.address):
                both = " and ".join(sorted([self._addresses[pattern], str(source.address)]))
                raise Failure(f"{quote(pattern)} matches {both}, and one checkout cannot replace both")
            # The checkout may be the whole repository, or only the directory that a registry names in it.
            subdir = entry.own_directory if entry else ""
            subdir = subdir if os.path.isdir(f"{checkout.root}/{subdir}") else ""
            commit = entry.commit if entry else ""
            return Package(identity, source, checkout, commit=commit, subdir=subdir, checkout=checkout.root)
        return None

    @property
    def unused(self) -> list[str]:
        return [pattern for pattern in self._checkouts if pattern not in self._addresses]

    @property
    def notices(self) -> list[str]:
        notices = [f"warning: nothing here matches {quote(pattern)} to replace" for pattern in self.unused]
        for pattern, address in sorted(self._addresses.items()):
            checkout = self._checkouts[pattern].root
            notices.append(f"warning: {address} is replaced by {checkout}, which is not locked")
        return notices


def copy_for_unit(package: Package) -> Package:
    """Terragrunt writes into a unit's source, so that is no link. One more file tells the audit of it."""
    if not package.checkout:
        return package
    files = dict(package.contents.files())
    files[posixpath.normpath(f"./{package.subdir}/{REPLACED_BY}")] = File(os.fsencode(package.checkout))
    return package._replace(contents=Contents(tree_of(files)))
