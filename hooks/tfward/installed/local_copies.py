"""`init` links the first call of an absolute path to it, but gives each further call a copy."""

import os

from tfward import storage
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import digest_of


def is_copy(entry: ManifestEntry, callers_copy: str) -> bool:
    """Whether a local module is installed as such a copy, or is called from inside one."""
    if entry.source.kind == "absolute-path":
        return storage.is_within(entry.directory, entry.package_root)
    return bool(callers_copy) and entry.directory == storage.absolute(
        f"{callers_copy}/{entry.source.normalized}"
    )


def is_current(copy: str, original: str) -> bool:
    """Whether one directory of a copy has the files of the original. A copy never has dot files."""
    return os.path.isdir(original) and _files(copy) == _files(original)


def _files(directory: str) -> dict[str, str]:
    with os.scandir(directory) as entries:
        return {
            entry.name: digest_of(entry)
            for entry in entries
            if entry.is_file() and not entry.name.startswith(".")
        }
