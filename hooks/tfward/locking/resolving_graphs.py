"""The graphs as `lock` walks them. A young release is refused, and one that a base has is not fetched."""

from collections.abc import Collection, Iterator

from tfward.checking import tree
from tfward.locking.cooldown import Cooldown, blank_for_call
from tfward.locking.graphs import Graphs, Request, Untrusted
from tfward.locking.sources import Sources
from tfward.model import Finding, Identity, ModuleCall
from tfward.packages.graph import Inputs, Loaded, Node, walk
from tfward.packages.locked import LockedLoader, NotLocked, is_from_lock, modules_of
from tfward.packages.package import Package
from tfward.repository.module_lock import Run
from tfward.terraform.directories import Directory


class CoolingGraphs(Graphs):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources.project, sources.identify, sources.package_for)
        self._sources = sources
        self._cooldown = Cooldown(sources.project)
        self._warnings: list[Finding] = []

    def _request(self, node: Node) -> Request:
        request = super()._request(node)
        if request.identity:
            return request
        return request._replace(min_age=self._cooldown.min_age(blank_for_call(node, request.public)))

    def load(self, node: Node) -> Loaded:
        loaded = super().load(node)
        package = loaded.package
        is_entered = package and not (node.parent and node.parent.package is package)
        if package and is_entered and not self._sources.locked_before.has_package(package):
            findings = self._too_new(node, package)
            if self._triage.has_error(findings):
                raise Untrusted(findings)
            self._warnings += findings
        return loaded

    def _too_new(self, node: Node, package: Package) -> list[Finding]:
        assert node.call
        blank = blank_for_call(node, package.source, package.identity)
        if not self._cooldown.min_age(blank):
            return []
        source = package.source if package.copy else node.call.parsed
        assert source
        return self._cooldown.judge(blank, self._sources.dates.of_package(source, package, node.tool))

    @property
    def findings(self) -> list[Finding]:
        return [*super().findings, *self._warnings]


class GraphsOverBase(CoolingGraphs):
    """Reads the `settled` packages from the lock, as the hooks do."""

    def __init__(self, sources: Sources, settled: Collection[Identity]) -> None:
        super().__init__(sources)
        self._settled = settled
        self._locked = LockedLoader(self.own, sources.accepted)

    def _is_fetched(self, node: Node) -> bool:
        """Not what the baseline leaves unlocked, since its source may still be out of reach."""
        if is_from_lock(node.within) and not node.is_called_by_user:
            return False
        as_locked = Node(self._locked, node.tool, node.root, node.call, node.parent)
        as_locked.inputs = node.inputs
        if failure := as_locked.failure:
            if not isinstance(failure, NotLocked):
                return True
            standing = self._triage.standing([tree.of_fault(node, failure, self._project.policy)])
            return not any(map(self._triage.is_baselined, standing))
        if as_locked.package is None or as_locked.package.identity not in self._settled:
            return True
        return not node.is_called_by_user and any(map(_shapes_its_callers, walk(as_locked)))

    def load_remote(self, node: Node) -> Loaded:
        if self._is_fetched(node):
            return super().load_remote(node)
        return self._locked.load_remote(node)

    def directory_in(self, package: Package, path: str, node: Node) -> Directory:
        if is_from_lock(package):
            return self._locked.directory_in(package, path, node)
        return super().directory_in(package, path, node)

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        return self._locked.calls(node) if is_from_lock(node.package) else super().calls(node)

    def runs(self, node: Node) -> list[Run] | None:
        return self._locked.runs(node) if is_from_lock(node.package) else None


def _shapes_its_callers(node: Node) -> bool:
    """Only its code can tell which of a caller's values reach a command, or choose a source."""
    return bool(node.failure) or any(module.runs or module.chosen_by for module in modules_of(node))
