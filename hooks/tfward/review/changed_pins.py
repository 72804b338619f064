"""Finds the calls whose pin differs from the one at a base revision."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tfward import git
from tfward.engine.check import selected_calls
from tfward.model import Failure, ModuleCall
from tfward.redaction import quote
from tfward.workspace import revisions
from tfward.workspace.directories import Directory, Workspace
from tfward.workspace.filenames import kind_of
from tfward.workspace.project import Project


class ChangedPin(NamedTuple):
    old: ModuleCall
    new: ModuleCall
    directory: Directory


def pin_of(call: ModuleCall) -> tuple[str, ...]:
    values = filter(None, (call.source, call.pinned_by))
    return tuple(value.text if value.state == "known" else value.span.text for value in values)


def since(project: Project, base: str) -> Iterator[ChangedPin]:
    root = project.git_root
    if root is None:
        raise Failure("outside a git repository, name two directories: tfward diff OLD_DIR NEW_DIR")
    command = "rev-parse", "-q", "--verify", "--end-of-options", f"{base}^{{commit}}"
    if not (commit := git.run(root, *command, accept=(0, 1)).decode().strip()):
        raise Failure(f"this repository has no commit {quote(base)}. In CI, fetch it first.")
    changed = git.names(
        git.run(root, "diff", "-z", "--name-only", "--no-renames", "--no-relative", commit, "--")
    )
    changed += git.names(git.run(root, "ls-files", "-z", "--others", "--exclude-standard"))
    touched = {posixpath.dirname(f"{root}/{path}") for path in changed}
    # A Terragrunt unit can take its pin from a file anywhere above it.
    touches_terragrunt = any(kind_of(posixpath.basename(path)) == "terragrunt" for path in changed)

    def is_wanted(path: str) -> bool:
        directory, name = posixpath.split(path)
        return kind_of(name) is not None and (kind_of(name) != "yaml" or directory in touched)

    past = Workspace(revisions.read(git.run, root, commit, root, is_wanted))
    for path, names in project.selection.items():
        directory = project.workspace.directory(path)
        if path in touched or (touches_terragrunt and directory.is_terragrunt):
            old = selected_calls(past.directory(path), set(past.tree.names(path)))
            yield from _pairs(old, selected_calls(directory, names), directory)
    for problem in (*project.workspace.reader.problems.values(), *past.reader.problems.values()):
        raise problem


def _pairs(old: list[ModuleCall], new: list[ModuleCall], directory: Directory) -> Iterator[ChangedPin]:
    def key(call: ModuleCall) -> object:
        # A module block keeps its identity when it moves to another file of its directory.
        return call.subject, call.only_for, "" if call.dialect == "module" else call.block.path

    by_key, current = {key(call): call for call in old}, set(map(key, new))
    renamed = {call.parsed.address: call for call in old if call.parsed and key(call) not in current}
    for call in new:
        before = by_key.get(key(call)) or (renamed.get(call.parsed.address) if call.parsed else None)
        if before and pin_of(before) != pin_of(call) and not (call.parsed and call.parsed.is_local):
            yield ChangedPin(before, call, directory)
