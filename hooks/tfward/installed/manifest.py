"""Reads `.terraform/modules/modules.json`, the list of what `init` installed."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.modules import parse_source
from tfward.installed import checkout
from tfward.model import PUBLIC_REGISTRIES, Failure, Identity, ModuleCall, ModuleSource
from tfward.packages.package import identity_of
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


class ManifestEntry(NamedTuple):
    source: ModuleSource
    version: str
    directory: str  # of the module, with links resolved
    package_root: str  # where a remote package with this key belongs
    written_directory: str

    @property
    def identity(self) -> Identity:
        return identity_of(self.source, self.version)

    def is_from(self, source: ModuleSource) -> bool:
        """Whether this was installed from that source, by either tool."""
        installed = self.source
        if source.default_host and source.address and installed.address:
            is_public = installed.kind == "registry" and installed.address.host in PUBLIC_REGISTRIES
            is_same_name = installed.address.segments == source.address.segments
            return is_public and is_same_name and installed.subdir == source.subdir
        return installed.normalized == source.normalized

    def difference_from(self, call: ModuleCall) -> str:
        """How a call asks for something else than this, or nothing if it does not."""
        if call.parsed and not self.is_from(call.parsed):
            return f"names {quote(call.parsed.written)}, but {quote(self.source.written)} is installed"
        wanted = call.pinned_by
        if wanted is None or self.source.kind != "registry":
            return ""
        clauses, installed = versions.module_clauses(wanted.text), versions.parse_version(self.version)
        if clauses and not (installed and versions.module_clauses_admit(clauses, installed)):
            return f"asks for version {quote(wanted.text)}, but {quote(self.version)} is installed"
        return ""


def is_call_key(key: str) -> bool:
    """The root's key is empty, and a key that is a path would name a directory outside `modules`."""
    return bool(key) and os.path.basename(key) == key.strip(".")


def data_directory() -> str:
    return (os.environ.get("TF_DATA_DIR") or ".terraform").replace(os.sep, "/")


def _reinstall() -> str:
    return "delete it and run `init` again"


def read(root: str, fix: Callable[[], str] = _reinstall) -> dict[str, ManifestEntry]:
    """The entries by key, leftovers included. There are none before the first `init`."""
    data = os.path.join(root, data_directory())
    modules = storage.absolute(os.path.join(data, "modules"))
    path = f"{modules}/modules.json"
    if not os.path.lexists(path):
        return {}
    try:
        entries = {
            entry["Key"]: ManifestEntry(
                parse_source(entry["Source"]),
                entry.get("Version", "").strip(),
                storage.absolute(os.path.join(root, entry["Dir"])),
                f"{modules}/{entry['Key']}",
                entry["Dir"],
            )
            for entry in json.loads(storage.read_bytes(path))["Modules"]
            if is_call_key(entry["Key"])
        }
        if any(entry.source.kind == "invalid" for entry in entries.values()):
            raise ValueError
        return entries
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise Failure(f"{path} is damaged: {fix()}") from error


class InUse:
    def __init__(self, project: Project) -> None:
        self._by_call: dict[tuple[str, str], list[tuple[ManifestEntry, str]]] = {}
        for root in project.directories():
            with suppress(Failure):  # a damaged manifest counts as no installation
                self._add(root, read(root))

    def _add(self, root: str, entries: dict[str, ManifestEntry]) -> None:
        own_commits = {key: checkout.commit(entry.package_root) for key, entry in entries.items()}
        # Only one of the calls of a package keeps `.git`.
        commits = {entries[key].identity: commit for key, commit in reversed(own_commits.items()) if commit}
        for key, entry in entries.items():
            parent, _, name = key.rpartition(".")
            code = entry.version or own_commits[key] or commits.get(entry.identity)
            if not code or (parent and parent not in entries):
                continue
            caller = root
            if parent:
                caller = entries[parent].directory
            self._by_call.setdefault((caller, name), []).append((entry, code))

    def of(self, call: ModuleCall) -> frozenset[str]:
        """Versions for a registry module, and commits for a git one."""
        if call.dialect != "module" or not call.parsed:
            return frozenset()
        installed = self._by_call.get((call.block.path.rpartition("/")[0], call.name), ())
        return frozenset(code for entry, code in installed if entry.is_from(call.parsed))
