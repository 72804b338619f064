"""Finds the calls whose pin differs from the one at a base revision."""

import posixpath
from typing import NamedTuple

from tfward import git, storage
from tfward.model import Failure, ModuleCall
from tfward.redaction import quote
from tfward.repository import revisions
from tfward.repository.filenames import TERRAGRUNT_NAMES, kind_of
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.project import Project


class ChangedPin(NamedTuple):
    old: ModuleCall
    new: ModuleCall
    directory: Directory


def since(project: Project, base: str) -> tuple[list[ChangedPin], list[ModuleCall]]:
    """The changed pins, and the remote calls that are new."""
    root = project.git_root
    if root is None:
        raise Failure("outside a git repository, name two directories: tfward diff OLD_DIR NEW_DIR")
    command = "rev-parse", "-q", "--verify", "--end-of-options", f"{base}^{{commit}}"
    if not (commit := git.run(root, *command, accept=(0, 1)).decode().strip()):
        raise Failure(f"this repository has no commit {quote(base)}. In CI, fetch it first.")
    listings = (
        git.run(root, "diff", "-z", "--name-only", "--no-renames", "--no-relative", commit, "--"),
        git.run(root, "ls-files", "-z", "--others", "--exclude-standard"),
    )
    changed = {f"{root}/{path}" for listing in listings for path in git.names(listing)}
    touched = set(map(posixpath.dirname, changed))

    def is_wanted(path: str) -> bool:
        directory, name = posixpath.split(path)
        return kind_of(name) is not None and (kind_of(name) != "yaml" or directory in touched)

    tree = revisions.read(git.run, root, commit, root, is_wanted)
    touched |= {posixpath.dirname(link) for link in tree.links if tree.resolve(link) in changed}
    # A Terragrunt unit can take its pin from a file anywhere else.
    if any(kind_of(posixpath.basename(path)) == "terragrunt" for path in changed):
        touched |= {
            path for path, names in project.selection.items() if not names.isdisjoint(TERRAGRUNT_NAMES)
        }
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
        if not project.policy.excludes(problem.span.path):
            place = storage.path_and_line(problem.span, project.policy.base)
            raise Failure(f"at {base}, {place}: {problem.cause}")
    return _pair(old, new)


def _pair(
    old: list[ModuleCall], new: list[tuple[ModuleCall, Directory]]
) -> tuple[list[ChangedPin], list[ModuleCall]]:
    def place(call: ModuleCall) -> object:
        # A module block keeps its identity when it moves to another file of its directory.
        path = call.block.path
        return call.subject, call.only_for, posixpath.dirname(path) if call.dialect == "module" else path

    def likenesses(call: ModuleCall) -> list[object]:
        """What still ties a call to its old self after a move or a new name, surest first."""
        module = call.parsed and (call.parsed.address, call.parsed.subdir)
        return [(call.subject, call.pin), (call.subject, module), module]

    by_place, current = {place(call): call for call in old}, {place(call) for call, _ in new}
    vanished = {mark: call for call in old if place(call) not in current for mark in likenesses(call)}
    changed, added = [], []
    for call, directory in new:
        if call.parsed and call.parsed.is_local:
            continue
        before = by_place.get(place(call)) or next(filter(None, map(vanished.get, likenesses(call))), None)
        if before is None or (before.parsed and before.parsed.is_local):
            added.append(call)
        elif before.pin != call.pin:
            changed.append(ChangedPin(before, call, directory))
    return changed, added
