"""Finds where Terragrunt put a unit together."""

import os
import posixpath
from collections.abc import Iterator

from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import without_file_scheme
from tfward.installed.cache_contents import Cache
from tfward.installed.cache_layout import NAME, terragrunt_hash
from tfward.model import ModuleCall, ModuleSource
from tfward.system import storage
from tfward.terraform.data_files import absolute
from tfward.terraform.terragrunt import Unit


def find(unit: Unit) -> Cache | None:
    """None if `terragrunt init` has not run here with this source. See also `why_unknown`."""
    caches = _candidates(unit)
    return next((cache for cache in caches if cache.has_version), next(iter(caches), None))


def why_unknown(unit: Unit) -> str:
    """Why the files do not say which cache a unit runs in, or what it writes there. Empty if they do."""
    for path in unit.unresolved_includes:
        return f"includes a file that cannot be worked out: {path.reason}"
    for call in unit.calls:
        if call.source and call.source.reason:
            return f"has a source that cannot be worked out: {call.source.reason}"
        if call.parsed is None or call.parsed.problem:
            return "has a source that cannot be installed"
    if (directory := unit.setting("download_dir")) and directory.reason:
        return f"has a download_dir that cannot be worked out: {directory.reason}"
    for file in unit.generated:
        if not file.name:
            return f"generates a file whose name cannot be worked out: {file.reason}"
    if len({cache.working_directory for cache in _candidates(unit) if cache.has_version}) > 1:
        return "has a source that an unknown condition chooses, and more than one choice is installed"
    return ""


def _candidates(unit: Unit) -> list[Cache]:
    """One for each branch of the source that has been installed."""
    calls: list[ModuleCall | None] = [*unit.calls] or [None]
    return [cache for call in calls if (cache := _cache_of(unit, call))]


def place_of(unit: Unit, call: ModuleCall | None) -> Cache | None:
    """Where a branch of a unit's source is installed, or will be."""
    return _cache_of(unit, call) or next(_places(unit, call), None)


def _cache_of(unit: Unit, call: ModuleCall | None) -> Cache | None:
    return next((cache for cache in _places(unit, call) if os.path.isdir(cache.working_directory)), None)


def _places(unit: Unit, call: ModuleCall | None) -> Iterator[Cache]:
    if call and (call.parsed is None or call.parsed.problem or (call.source and call.source.reason)):
        return
    configured = unit.setting("download_dir")
    downloads = os.environ.get("TG_DOWNLOAD_DIR") or (configured and configured.text) or NAME
    address, subdir = _address(unit.directory, call.parsed if call else None)
    for directory in _spellings(unit.directory):
        root = storage.absolute(
            os.path.join(unit.directory, downloads, terragrunt_hash(directory), terragrunt_hash(address))
        )
        cache = Cache(unit, call, root, subdir)
        if storage.is_within(storage.absolute(cache.working_directory), root):
            yield cache


def is_at_its_address(cache: Cache) -> bool:
    """Whether Terragrunt downloaded it from where its call says, and not where a source map does."""
    address, _ = _address(cache.unit.directory, cache.call.parsed if cache.call else None)
    return posixpath.basename(cache.root) == terragrunt_hash(address)


def _spellings(directory: str) -> list[str]:
    """Terragrunt hashes the unit's path as the shell gave it, so with any symbolic link in it."""
    through_shell = os.path.join(
        os.environ.get("PWD", ""), storage.relative(directory, storage.absolute("."))
    )
    if storage.absolute(through_shell) != directory:
        return [directory]
    return [posixpath.normpath(through_shell.replace(os.sep, "/")), directory]


def _address(unit_directory: str, source: ModuleSource | None) -> tuple[str, str]:
    """What Terragrunt hashes for the source, and the subdirectory that it works in."""
    if source is None:
        return f"file://{unit_directory}", ""
    if source.is_local:
        path, subdir = split_subdir(without_file_scheme(source.written).partition("?")[0])
        return f"file://{absolute(path, unit_directory)}", subdir
    package, _ = split_subdir(source.written if source.is_tfr else source.normalized)
    address = package.partition("?")[0]
    if source.written.startswith("ssh://"):  # Terragrunt clones it without adding the getter.
        address = address.removeprefix("git::")
    return address, source.subdir
