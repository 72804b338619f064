"""Works out which directories a change can affect, for every rule.

A directory's findings depend on its own files, and on these:

- the policy, the records and the `.gitignore` files, which can change any verdict;
- the providers and local calls of the directories that it reaches through local calls;
- for Terragrunt, any file that an expression reads.

Callers are found by the reader that the rules use, never by a search for text.
"""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from tfward import storage
from tfward.commands.check import processes
from tfward.repository import records
from tfward.repository.filenames import CONFIG_NAME, MODULE_KINDS, RECORDS_DIRECTORY, kind_of
from tfward.repository.gitignore import IGNORE_NAME
from tfward.repository.snapshots import Snapshot
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Workspace
from tfward.terraform.project import Project, Selection

# Their findings depend on every directory, so a policy that makes one an error needs them all checked.
_WHOLE_PROJECT_RULES = ("lock-ignored", "not-checked", "unused-suppression", "unused-baseline")


class Scope(NamedTuple):
    selection: Selection
    callers: frozenset[str] = frozenset()  # more directories, in which only the lock rules can be affected
    is_whole: bool = False

    def carried_to(self, project: Project) -> "Scope":
        """The same directories in another commit, with the files that they have there."""
        if self.is_whole:
            return everything(project)
        return self._replace(selection=_whole_directories(project, self.selection))


def everything(project: Project) -> Scope:
    return Scope(project.everything(), is_whole=True)


def of_named_paths(project: Project) -> Scope:
    """For `tfward check PATH...`, where nothing says what the files were before."""
    selection = project.selection
    if project.is_whole:
        return Scope(selection, is_whole=True)
    if {project.config_path, project.record_path(records.PLATFORMS)} & set(project.named_files):
        return Scope(selection, frozenset(project.directories()))
    needy = {path for path in _module_directories(selection) if _exports(project.tree, path) != []}
    return Scope(selection, _callers(project, needy))


def of_commit(project: Project, before: Project | None, given: set[str]) -> Scope:
    """Outside this scope, and outside the given files, the commit has the findings of `before`."""
    now = project.tree
    if before is None:
        return everything(project)
    assert isinstance(now, Snapshot)
    assert isinstance(before.tree, Snapshot)
    changed = now.differences_from(before.tree)
    # A link or a submodule can stand for a whole directory, at any depth of any path.
    if not changed.isdisjoint({*now.links, *before.tree.links, *now.submodules, *before.tree.submodules}):
        return everything(project)
    changed |= {link for link in now.links if now.resolve(link) in changed}
    if any(_applies_everywhere(project, path) for path in changed):
        return everything(project)

    files = {path for path in changed | given if kind_of(posixpath.basename(path))}
    if files and any(project.policy.can_be_error(rule) for rule in _WHOLE_PROJECT_RULES):
        return everything(project)
    directories = set(map(posixpath.dirname, files))
    if any(kind_of(posixpath.basename(path)) == "terragrunt" for path in changed):
        directories.update(_terragrunt_directories(project))

    exporters = _with_other_exports(files, changed, now, before.tree)
    return Scope(_whole_directories(project, directories), _callers(project, exporters))


def _applies_everywhere(project: Project, path: str) -> bool:
    if path == project.named_config or posixpath.basename(path) in (CONFIG_NAME, IGNORE_NAME):
        return True
    return storage.is_within(path, project.tree.resolve(f"{project.policy.base}/{RECORDS_DIRECTORY}"))


def _whole_directories(project: Project, directories: Iterable[str]) -> Selection:
    checked = (
        directory
        for directory in directories
        if storage.is_within(directory, project.top) and not project.is_skipped(directory)
    )
    return project.select(f"{path}/{name}" for path in checked for name in project.tree.names(path))


def _module_directories(selection: Selection) -> list[str]:
    return [path for path, names in selection.items() if not MODULE_KINDS.isdisjoint(map(kind_of, names))]


def _terragrunt_directories(project: Project) -> list[str]:
    return [path for path, names in project.everything().items() if "terragrunt" in map(kind_of, names)]


def _with_other_exports(files: set[str], changed: set[str], now: FileTree, before: FileTree) -> set[str]:
    """The directories of those files that their callers now see differently, or cannot read."""
    changed_directories = set(map(posixpath.dirname, changed))

    def differs(directory: str) -> bool:
        exports = _exports(now, directory)
        return exports is None or (
            directory in changed_directories and exports != _exports(before, directory)
        )

    modules = {posixpath.dirname(path) for path in files if kind_of(posixpath.basename(path)) in MODULE_KINDS}
    shares = processes.in_shares(lambda share: list(filter(differs, share)), sorted(modules))
    return {directory for share in shares for directory in share}


def _exports(tree: FileTree, path: str) -> list[object] | None:
    """All that a caller's lock rules take from a directory, in order. None if part of that is unreadable."""
    workspace = Workspace(tree)  # a new one, whose problems are only this directory's
    directory = workspace.directory(path)
    exports: list[object] = []
    for tool, module in directory.views.items():
        exports += [(tool, need.provider, need.constraint) for need in module.requirements()]
        exports += [(tool, child) for child in workspace.local_children(path, module.calls)]
    exports += [("test", call.pin) for name in directory.names("test") for call in directory.calls_in(name)]
    return None if workspace.reader.problems else list(dict.fromkeys(exports))


def _callers(project: Project, targets: set[str]) -> frozenset[str]:
    """The directories that reach one of the targets, through local calls or as their `tests/`."""
    if not targets:
        return frozenset()
    candidates = project.everything()
    called_by = _call_graph(project.tree, candidates)
    for path in candidates:
        called_by.setdefault(project.tree.resolve(f"{path}/tests"), set()).add(path)
    reached, pending = set(), list(targets)
    while pending:
        callers = called_by.pop(pending.pop(), set())
        reached |= callers
        pending += callers
    return frozenset(reached & candidates.keys())


def _call_graph(tree: FileTree, directories: Iterable[str]) -> dict[str, set[str]]:
    """Who calls each directory. Excluded directories are followed too, since a call can pass through them."""
    workspace = Workspace(tree)  # a new one, so that unrelated problems go unreported

    def edges(paths: list[str]) -> list[tuple[str, str]]:
        return [(path, child) for path in paths for child in workspace.all_children(path)]

    tree.prepare_for_workers()
    called_by: dict[str, set[str]] = {}
    seen = set(directories)
    pending = sorted(seen)
    while pending:
        for share in processes.in_shares(edges, pending):
            for caller, child in share:
                called_by.setdefault(child, set()).add(caller)
        pending = sorted(called_by.keys() - seen)
        seen.update(pending)
    return called_by
