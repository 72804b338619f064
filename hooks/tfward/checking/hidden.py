"""Code that can run although a check passes over it: in vendored copies, and where a tool writes."""

import posixpath

from tfward.checking.impact import CheckScope
from tfward.repository.filenames import kind_of
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.terraform.project import Project, Selection
from tfward.terraform.walks import reachable


def runnable_code(project: Project, scope: CheckScope) -> tuple[Project, Selection]:
    """The project with such files as its own, and those of them that are a patch or part of a root."""
    copies = [copy for copy in project.records.copies if copy.path in scope.copies]
    files = [path for copy in copies for path in project.tree.files_under(copy.path)]
    for path in project.tree.tracked_in_tool_directories():
        if scope.is_whole or project.covers(path):
            files.append(path)
    hidden: Selection = {}
    for path in files:
        directory, name = posixpath.split(path)
        if kind_of(name):
            hidden.setdefault(directory, set()).add(name)
    if not hidden:
        return project, {}

    project = project.including(files)
    pending = _entry_points(project, hidden, copies)
    run = reachable(pending, lambda path: project.workspace.all_children(path) if path in hidden else [])
    selection = {path: hidden[path] for path in run if path in hidden}
    for copy in copies:
        for patched in copy.patches:
            directory, name = posixpath.split(f"{copy.path}/{patched}")
            if name in hidden.get(directory, ()):
                selection.setdefault(directory, set()).add(name)
    return project, selection


def _entry_points(project: Project, hidden: Selection, copies: list[Copy]) -> list[str]:
    inventory = project.inventory
    found = [root.path for root in inventory.roots(hidden) if inventory.expects_lock(root)]
    found += inventory.terragrunt_stacks
    for copy in copies:
        directories = [path for path in hidden if storage.is_within(path, copy.path)]
        if not any(inventory.is_called(path, from_outside=copy.path) for path in directories):
            found.append(copy.path)  # Nothing shows that it is a module.
    return found
