"""A vendored copy as a package."""

import os
import posixpath
from functools import cached_property

from tfward.addresses.modules import parse_source
from tfward.installed.downloaded_source import UNIT_FILES
from tfward.installed.manifest import ManifestEntry
from tfward.installed.packages import Package, identity
from tfward.model import REGISTRY_OF, Tool
from tfward.repository.filenames import SKIPPED_DIRECTORIES
from tfward.repository.vendor_record import Copy


def download_identity(copy: Copy, tool: Tool) -> tuple[str, str]:
    """That of the same release, as a tool downloads it."""
    source = parse_source(copy.origin.source)
    if source.default_host and source.address:
        source = source._replace(address=source.address._replace(host=REGISTRY_OF[tool]))
    return identity(source, copy.origin.version)


class VendoredPackage(Package):
    def __init__(self, copy: Copy) -> None:
        source = parse_source(copy.origin.source)
        super().__init__(ManifestEntry(source, copy.origin.version, copy.path, copy.path))
        self.copy: Copy = copy
        # A copy never has quite the files of the download, so the two cannot share a record.
        address, pin = download_identity(copy, copy.tool)
        self.identity = address, f"{pin} (vendored)"

    @cached_property
    def is_checkout(self) -> bool:
        return False

    @cached_property
    def commit(self) -> str:
        return self.copy.origin.commit

    def is_hidden(self, name: str) -> bool:
        """What `init` leaves if someone runs it in the copy, and what a unit replaces."""
        return posixpath.basename(name) in UNIT_FILES or not SKIPPED_DIRECTORIES.isdisjoint(name.split("/"))

    def covers(self, name: str) -> bool:
        return super().covers(name) and not self.is_hidden(name)

    def _is_content(self, name: str, entry: os.DirEntry[str]) -> bool:
        return not self.is_hidden(name)

    def _tracked_links(self) -> set[str]:
        return {name for name, fingerprint in self.copy.accepted.items() if fingerprint.endswith(" link")}
