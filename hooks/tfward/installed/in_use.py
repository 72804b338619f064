"""What `init` has installed for each call, in whichever root it ran."""

from contextlib import suppress

from tfward.installed import checkout, manifest
from tfward.installed.manifest import ManifestEntry
from tfward.model import Failure, ModuleCall
from tfward.terraform.project import Project


class InUse:
    def __init__(self, project: Project) -> None:
        self._by_call: dict[tuple[str, str], list[tuple[ManifestEntry, str]]] = {}
        for root in project.directories():
            with suppress(Failure):  # a damaged manifest counts as no installation
                self._add(root, manifest.read(root))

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
