"""Works out which directories a change can affect, for every rule.

A directory's findings depend on its own files, and on these:

- the policy, the records and the `.gitignore` files, which can change any verdict;
- the providers and local calls of the directories that it reaches through local calls;
- what its callers pass, if a source or version in it draws on a variable;
- whether it has a caller, and whether it is a module's test fixture, if it would otherwise be a root;
- any data file, if a source or version in it reads one;
- nearly any file, if it has a Terragrunt unit or a Stack, or is run by one;
- the file that a baseline entry names, since the entry of one that is gone can cover it instead;
- with a module lock, the remote calls and arguments of the directories that it reaches;
- with a module lock, whether any directory still asks for a provider that its packages bring;
- the vendored copies that it calls, whose files are judged only through their callers.

Whether a vendored copy is as recorded depends only on its own files, the record, the policy and the baseline.

Callers are found by the reader that the rules use. Text is searched only to rule a file out.
"""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tfward import hcl
from tfward.model import Unreadable
from tfward.policy.catalogue import RULES
from tfward.repository import records
from tfward.repository.filenames import (
    CONFIG_NAME,
    MODULE_KINDS,
    RECORDS_DIRECTORY,
    VARIABLE_SUFFIXES,
    is_run_by_another_tool,
    kind_of,
)
from tfward.repository.snapshots import IGNORE_NAME, Snapshot
from tfward.repository.trees import FileTree
from tfward.system import processes, storage
from tfward.terraform.data_files import is_data_file
from tfward.terraform.directories import Workspace
from tfward.terraform.instances import uses_variables
from tfward.terraform.project import Project, Selection
from tfward.terraform.roots import Root
from tfward.terraform.walks import reachable

_NOT_PLAIN = rb'(?<![\w.-])(?:source|version)(?![\w-]|[ \t]*+=[ \t]*+"[^"$%\\\n]*+"[ \t]*+[\r\n#}])'


class CheckScope(NamedTuple):
    selection: Selection
    callers: frozenset[str] = frozenset()  # more directories, in which only the lock rules can be affected
    is_whole: bool = False
    copies: frozenset[str] = frozenset()  # the vendored copies to compare with their record

    def selects(self, path: str) -> bool:
        directory, _, name = path.rpartition("/")
        return name in self.selection.get(directory, ())

    def carried_to(self, project: Project) -> "CheckScope":
        """The same directories in another commit, with the files that they have there."""
        if self.is_whole:
            return self._replace(selection=project.everything())
        return self._replace(selection=_whole_directories(project, self.selection))


def everything(project: Project) -> CheckScope:
    return CheckScope(project.everything(), is_whole=True, copies=_all_copies(project))


def _all_copies(project: Project) -> frozenset[str]:
    return frozenset(copy.path for copy in project.records.copies)


def _copies_holding(project: Project, paths: Iterable[str]) -> frozenset[str]:
    return frozenset(copy.path for copy in map(project.records.copies.holder, paths) if copy)


def of_named_paths(project: Project) -> CheckScope:
    """For `tfward check PATH...`, where nothing says what the files were before."""
    named = _copies_holding(project, [*project.named_files, *project.named_directories])
    is_record_named = project.covers(project.record_path(records.VENDOR))
    covered = {path for path in _all_copies(project) if is_record_named or project.covers(path)}
    return _directories_of_named_paths(project)._replace(copies=named | covered)


def _directories_of_named_paths(project: Project) -> CheckScope:
    selection = project.selection
    if project.is_whole:
        return CheckScope(selection, is_whole=True)
    if {*project.policy_files, project.record_path(records.PLATFORMS)} & set(project.named_files):
        return CheckScope(selection, frozenset(project.directories()))
    modules = _module_directories(f"{path}/{name}" for path, names in selection.items() for name in names)
    return CheckScope(
        selection, _callers(project, {path for path in modules if _exports(project.tree, path) != []})
    )


def of_commit(project: Project, before: Project | None, given: set[str]) -> CheckScope:
    """Outside this scope, and outside the given files, the commit has the findings of `before`."""
    if before is None:
        return everything(project)
    now, past = project.tree, before.tree
    assert isinstance(now, Snapshot)
    assert isinstance(past, Snapshot)
    changed = now.differences_from(past)
    reported_in = {project.record_path(records.VENDOR), project.record_path(records.BASELINE)}
    deciding = {*reported_in, *project.policy_files}
    copies = _copies_holding(project, changed)
    if given & reported_in or not changed.isdisjoint({*deciding, *map(now.resolve, deciding)}):
        copies = _all_copies(project)
    return _directories_of_commit(project, past, changed, given)._replace(copies=copies)


def _directories_of_commit(
    project: Project, past: Snapshot, changed: set[str], given: set[str]
) -> CheckScope:
    now = project.tree
    assert isinstance(now, Snapshot)
    # A link or a submodule can stand for a whole directory, at any depth of any path.
    if not changed.isdisjoint({*now.links, *past.links, *now.submodules, *past.submodules}):
        return everything(project)
    changed = changed | {link for link in now.links if now.resolve(link) in changed}
    files = set(filter(_kind, project.records.copies.outside(changed | given)))
    if _reaches_everything(project, past, changed, files):
        return everything(project)

    directories = set(map(posixpath.dirname, files))
    directories |= _dependent_children(project, past, _module_directories(changed))
    if _copies_holding(project, directories):  # such a child is judged through its callers, at any depth
        return everything(project)
    selection = _whole_directories(project, directories)
    if any(_is_readable(path, now, past) for path in changed):  # by an .hcl file that no unit includes
        shared = project.select(path for path in project.own_files if _kind(path) == "terragrunt")
        selection = shared | selection
    return CheckScope(
        selection,
        _callers(
            project, _with_other_exports(files, changed, now, past) | _with_locked_calls(project, files)
        ),
    )


def _kind(path: str) -> str | None:
    return kind_of(path.rpartition("/")[2])


def _module_directories(paths: Iterable[str]) -> set[str]:
    return {posixpath.dirname(path) for path in paths if _kind(path) in MODULE_KINDS}


def _reaches_everything(project: Project, past: Snapshot, changed: set[str], files: set[str]) -> bool:
    now = project.tree
    if any(_applies_everywhere(project, path) for path in changed) or _copies_holding(project, changed):
        return True
    project_wide = [name for name, rule in RULES.items() if rule.is_project_wide]
    if files and any(map(project.policy.can_be_error, project_wide)):
        return True
    if _takes_an_entry_back(project, past, changed) or _changes_an_owner(now, past, changed):
        return True
    if project.has_locked_trees and _drops_a_provider(now, past, changed):
        return True
    if project.policy.enforced and any(map(project.is_skipped, changed | files)):
        return True
    if any(_is_readable(path, now, past) for path in changed):
        names = {path.rpartition("/")[2] for path in (*project.own_files, *changed)}
        if any(map(is_run_by_another_tool, names)):
            return True
    return any(_is_data(now, path) for path in changed) and _has_source_from_a_file(project)


def _drops_a_provider(now: FileTree, past: FileTree, changed: set[str]) -> bool:
    before, after = Workspace(past), Workspace(now)
    return any(
        before.directory(path).providers.keys() - after.directory(path).providers.keys()
        for path in _module_directories(changed)
    )


def _takes_an_entry_back(project: Project, past: Snapshot, changed: set[str]) -> bool:
    """Whether a file appears at the path of a baseline entry, which may have followed a rename."""
    added = {project.policy.relative(path) for path in changed if not past.is_tracked(path)}
    return bool(added) and any(entry.path in added for entry in project.records.baseline)


def _changes_an_owner(now: FileTree, past: FileTree, changed: set[str]) -> bool:
    """Whether a directory with fixtures or tfvars files under it becomes a module, or ceases to be one."""
    for path in _module_directories(changed):
        if _has_configuration(now, path) != _has_configuration(past, path):
            has_variables = any(file.endswith(VARIABLE_SUFFIXES) for file in now.files_under(path))
            if has_variables or now.exists(f"{path}/test"):
                return True
    return False


def _has_configuration(tree: FileTree, directory: str) -> bool:
    return "config" in map(kind_of, tree.names(directory))


def _is_data(tree: FileTree, path: str) -> bool:
    """Whether code in another directory may read a file. A tfvars file with no module is a `-var-file`."""
    if _kind(path) == "tfvars":
        return not _has_configuration(tree, posixpath.dirname(path))
    return is_data_file(path) and _kind(path) not in MODULE_KINDS | {"lock"}


def _applies_everywhere(project: Project, path: str) -> bool:
    if (
        path in project.policy_files
        or path in project.policy.key_files
        or posixpath.basename(path) in (CONFIG_NAME, IGNORE_NAME)
    ):
        return True
    return storage.is_within(path, project.tree.resolve(f"{project.policy.base}/{RECORDS_DIRECTORY}"))


def _is_readable(path: str, now: FileTree, past: FileTree) -> bool:
    """Terragrunt reads only data files, but can look upwards for a file of any name."""
    return bool(_kind(path)) or is_data_file(path) or now.is_tracked(path) != past.is_tracked(path)


def _has_source_from_a_file(project: Project) -> bool:
    """Whether any `module` block has a source or version that is no plain string, and so may read a file."""
    tree, workspace = project.tree, Workspace(project.tree)

    def any_in(paths: list[str]) -> bool:
        directories = {posixpath.dirname(path) for path in paths if _may_compute_a_source(tree, path)}
        calls = (call for path in directories for call in workspace.directory(path).calls)
        values = (value for call in calls for value in (call.source, call.version) if value)
        return any(hcl.plain_string(value.span) is None for value in values)

    tree.prepare_for_workers()
    configuration = [path for path in project.own_files if _kind(path) == "config"]
    return any(processes.in_shares(any_in, configuration))


def _may_compute_a_source(tree: FileTree, path: str) -> bool:
    """False only where the words `source` and `version` are each set to a plain string, or absent."""
    with suppress(Unreadable):
        return path.endswith(".json") or bool(re.search(_NOT_PLAIN, tree.read(path) or b""))
    return False


def _whole_directories(project: Project, directories: Iterable[str]) -> Selection:
    inside = [directory for directory in directories if storage.is_within(directory, project.top)]
    paths = (f"{directory}/{name}" for directory in inside for name in project.tree.names(directory))
    return project.select(path for path in paths if ".terra" not in path or not project.is_skipped(path))


def _dependent_children(project: Project, past: FileTree, callers: set[str]) -> set[str]:
    """The directories under the callers, in either tree, that use a variable or are roots if uncalled."""
    current, before = Workspace(project.tree), Workspace(past)
    found = set()

    def children(path: str) -> list[str]:
        if project.records.copies.holder(path):  # It is unchanged, and its caller's check reads it anyway.
            directory = project.workspace.shared_directory(path)
            called, may_be_root = project.workspace.local_children(path, directory.calls), False
        else:
            directory = current.directory(path)
            called, may_be_root = [*current.all_children(path), *before.all_children(path)], True
        if any(map(uses_variables, directory.modules)) or (may_be_root and Root(current, path).marker):
            found.add(path)
        return called

    reachable(callers, children)
    return found - callers


def _with_other_exports(files: set[str], changed: set[str], now: FileTree, past: FileTree) -> set[str]:
    """The directories of those files that their callers now see differently, or cannot read."""
    changed_directories = set(map(posixpath.dirname, changed))

    def differs(directory: str) -> bool:
        exports = _exports(now, directory)
        return exports is None or (directory in changed_directories and exports != _exports(past, directory))

    shares = processes.in_shares(
        lambda share: list(filter(differs, share)), sorted(_module_directories(files))
    )
    return {directory for share in shares for directory in share}


def _with_locked_calls(project: Project, files: set[str]) -> set[str]:
    """The directories whose calls are judged with their callers' trees. One with a backend has its own."""
    if not project.has_locked_trees:
        return set()
    directories = map(Workspace(project.tree).directory, _module_directories(files))
    return {found.path for found in directories if found.has_calls and not found.module.backend}


def _exports(tree: FileTree, path: str) -> list[object] | None:
    """All that a caller's lock rules take from a directory, in order. None if part of that is unreadable."""
    workspace = Workspace(tree)  # a new one, whose problems are only this directory's
    directory = workspace.directory(path)
    exports: list[object] = []
    for tool, module in directory.views.items():
        exports += [(tool, need.provider, need.constraint) for need in module.requirements()]
        exports += [(tool, child) for child in workspace.local_children(path, module.calls)]
        exports += [(tool, "remote") for call in module.calls if not workspace.local_target(call)]
    exports += [("test", call.pin) for name in directory.names("test") for call in directory.calls_in(name)]
    return None if workspace.reader.problems else list(dict.fromkeys(exports))


def _callers(project: Project, targets: set[str]) -> frozenset[str]:
    """The directories that reach one of the targets: by local calls, as a unit, or as their `tests/`."""
    if not targets:
        return frozenset()
    candidates, inventory = project.directories(), project.inventory
    with_tests = (path for path in candidates if project.tree.exists(f"{path}/tests"))
    tested = {path for path in with_tests if project.tree.resolve(f"{path}/tests") in targets}
    reached = tested | inventory.call_graph.ancestors(targets)
    for root in inventory.units:
        read = [path for module in root.modules for path in (module.path, *root.child_directories(module))]
        if any(path in targets or path in reached for path in read):
            reached.add(root.path)
    return frozenset(reached & candidates)
