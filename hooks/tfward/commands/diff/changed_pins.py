"""Finds the calls whose pin differs from the one at a base revision."""

import posixpath
from typing import NamedTuple

from tfward import git, storage
from tfward.model import Failure, ModuleCall
from tfward.repository import revisions
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
from tfward.repository.trees import MemoryTree
from tfward.review import history
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.project import Project


class ChangedPin(NamedTuple):
    old: ModuleCall
    new: ModuleCall
    directory: Directory


def since(project: Project, base: str) -> tuple[list[ChangedPin], list[ModuleCall]]:
    """The changed pins in the project's selection, and the remote calls that are new."""
    root = project.git_root
    if root is None:
        raise Failure("outside a git repository, name two directories: tfward diff OLD_DIR NEW_DIR")
    commit = history.commit_of(root, base)
    changed = {*history.changed_since(root, commit), *history.untracked(root)}
    tree = _base_tree(root, commit, changed)
    touched = _touched_directories(project, tree, changed)
    past, present = Workspace(tree), project.workspace
    old = [
        call
        for path in sorted(touched)
        for call in past.directory(path).calls_affected_by(set(tree.names(path)))
    ]
    new = [
        (call, present.directory(path))
        for path in sorted(touched & project.selection.keys())
        for call in present.directory(path).calls_affected_by(project.selection[path])
    ]
    for problem in present.reader.problems.values():
        raise problem
    for problem in past.reader.problems.values():
        if project.covers(problem.span.path) and not project.policy.excludes(problem.span.path):
            place = storage.path_and_line(problem.span, project.policy.base)
            raise Failure(f"at {base}, {place}: {problem.cause}")
    # A call outside the selection has not vanished, so a new call cannot be its renamed self.
    old = [call for call in old if _is_selected(project, call) or not present.tree.exists(call.block.path)]
    return _pair(old, new)


def _is_selected(project: Project, call: ModuleCall) -> bool:
    return project.covers(call.block.path) or posixpath.dirname(call.block.path) in project.selection


def _base_tree(root: str, commit: str, changed: set[str]) -> MemoryTree:
    directories = set(map(posixpath.dirname, changed))

    def is_wanted(path: str) -> bool:
        directory, name = posixpath.split(path)
        if kind_of(name) == "yaml":
            return directory in directories
        return kind_of(name) is not None

    return revisions.read(git.run, root, commit, root, is_wanted)


def _touched_directories(project: Project, base: MemoryTree, changed: set[str]) -> set[str]:
    touched = set(map(posixpath.dirname, changed))
    touched |= {posixpath.dirname(link) for link in base.links if base.resolve(link) in changed}
    # A Terragrunt unit can take its pin from a file anywhere else.
    if any(kind_of(posixpath.basename(path)) == "terragrunt" for path in changed):
        touched |= {
            path for path, names in project.selection.items() if not names.isdisjoint(TERRAGRUNT_NAMES)
        }
    return touched


def _identity(call: ModuleCall) -> object:
    path = call.block.path
    # A module block keeps its identity when it moves to another file of its directory.
    if call.dialect == "module":
        path = posixpath.dirname(path)
    return call.subject, call.only_for, path


def _likenesses(call: ModuleCall) -> list[object]:
    """What still ties a call to its old self after a move or a new name, surest first."""
    module = call.parsed and (call.parsed.address, call.parsed.subdir)
    return [(call.subject, call.pin), (call.subject, module), module]


def _is_local(call: ModuleCall) -> bool:
    return call.parsed is not None and call.parsed.is_local


def _pair(
    old: list[ModuleCall], new: list[tuple[ModuleCall, Directory]]
) -> tuple[list[ChangedPin], list[ModuleCall]]:
    by_identity = {_identity(call): call for call in old}
    current = {_identity(call) for call, _ in new}
    vanished = {mark: call for call in old if _identity(call) not in current for mark in _likenesses(call)}
    changed, added = [], []
    for call, directory in new:
        if _is_local(call):
            continue
        candidates = [by_identity.get(_identity(call)), *map(vanished.get, _likenesses(call))]
        before = next(filter(None, candidates), None)
        if before is None or _is_local(before):
            added.append(call)
        elif before.pin != call.pin:
            changed.append(ChangedPin(before, call, directory))
    return changed, added
