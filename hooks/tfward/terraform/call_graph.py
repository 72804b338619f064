"""Who calls a directory. Finding that out takes reading every directory."""

from collections.abc import Iterable

from tfward.repository.trees import FileTree
from tfward.system import processes
from tfward.terraform.directories import Workspace
from tfward.terraform.walks import reachable


class CallGraph:
    def __init__(self, tree: FileTree, directories: Iterable[str]) -> None:
        """It starts from the given directories, and follows calls through any other."""
        # A workspace of its own keeps the problems of unrelated directories unreported.
        self.workspace = Workspace(tree)
        self.called_by: dict[str, set[str]] = {}
        tree.prepare_for_workers()
        seen = set(directories)
        pending = sorted(seen)
        while pending:
            for share in processes.in_shares(self._calls_from, pending):
                for caller, child in share:
                    self.called_by.setdefault(child, set()).add(caller)
            pending = sorted(self.called_by.keys() - seen)
            seen.update(pending)

    def _calls_from(self, paths: list[str]) -> list[tuple[str, str]]:
        return [(path, child) for path in paths for child in self.workspace.all_children(path)]

    def ancestors(self, targets: Iterable[str]) -> set[str]:
        """The directories that reach one of the targets."""
        callers = [caller for target in targets for caller in self.called_by.get(target, ())]
        return set(reachable(callers, lambda path: self.called_by.get(path, ())))
