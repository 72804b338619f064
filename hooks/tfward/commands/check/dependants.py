"""Finds the locks that were not selected, but whose verdict the selected files can change."""

from collections.abc import Iterator

from tfward.commands.check import processes
from tfward.repository import records
from tfward.terraform.project import Project


def affected_locks(project: Project, checked: set[str], children: set[str]) -> set[str]:
    """`children` are the checked directories that others may call."""

    def others() -> Iterator[str]:
        return (path for path in project.locked_directories() if path not in checked)

    if project.is_whole:
        return set()
    if not {project.config_path, project.record_path(records.PLATFORMS)}.isdisjoint(project.named_files):
        return set(others())
    tested = {path.removesuffix("/tests") for path in checked if path.endswith("/tests")}
    if not ((children or tested) and any(others())):
        return set()
    workspace = project.workspace
    needy = {path for path in children if any(workspace.requirements(workspace.directory(path)))}
    if changed := project.worth_following(needy, others()):
        locked = set(others())
        return locked & (tested | _callers(project, locked, changed))
    return tested.intersection(others()) if tested else set()


def _callers(project: Project, roots: set[str], children: set[str]) -> set[str]:
    """The directories that reach one of the children through local calls, searched from the roots."""
    from tfward.commands.check.skim import Skim

    skim = Skim(project.tree)

    def calls_from(paths: list[str]) -> list[tuple[str, str]]:
        return [(path, child) for path in paths for child in skim.possible_children(path)]

    project.tree.names(project.root)  # lists the index once, and not in each process
    called_by: dict[str, set[str]] = {}
    seen, pending = set(roots), sorted(roots)
    while pending:
        for calls in processes.in_shares(calls_from, pending):
            for caller, child in calls:
                called_by.setdefault(child, set()).add(caller)
        pending = sorted(called_by.keys() - seen)
        seen.update(pending)
    reached, pending = set(), list(children)
    while pending:
        parents = called_by.pop(pending.pop(), set())
        reached |= parents
        pending += parents
    return reached
