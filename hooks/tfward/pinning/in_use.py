"""What `init` has installed for each call, in whichever root it ran."""

from contextlib import suppress

from tfward.model import Failure, ModuleCall
from tfward.workspace import manifest
from tfward.workspace.manifest import Entry
from tfward.workspace.packages import Package
from tfward.workspace.project import Project


class InUse:
    def __init__(self, project: Project) -> None:
        self._by_call: dict[tuple[str, str], list[tuple[Entry, list[Entry]]]] = {}
        for root in project.directories_with(""):
            with suppress(Failure):  # a damaged manifest knows nothing
                self._add(root, manifest.read(root))

    def _add(self, root: str, entries: dict[str, Entry]) -> None:
        neighbours = list(entries.values())
        for key, entry in entries.items():
            parent, _, name = key.rpartition(".")
            if not parent or parent in entries:
                caller = entries[parent].directory if parent else root
                self._by_call.setdefault((caller, name), []).append((entry, neighbours))

    def of(self, call: ModuleCall) -> frozenset[str]:
        """Versions for a registry module, and commits for a git one."""
        found = set()
        place = call.block.path.rpartition("/")[0], call.name
        for entry, neighbours in self._by_call.get(place, ()) if call.dialect == "module" else ():
            if call.parsed and entry.is_from(call.parsed):
                found.add(entry.version or _commit(entry, neighbours))
        return frozenset(found - {""})


def _commit(entry: Entry, neighbours: list[Entry]) -> str:
    """Only one of the calls of a package keeps `.git`."""
    own = Package(entry)
    packages = (own, *(other for other in map(Package, neighbours) if other.identity == own.identity))
    return next((package.commit for package in packages if package.commit), "")
