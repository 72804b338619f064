"""Gathers the edits of many calls into new texts, and leaves out each call whose result would be wrong."""

import posixpath
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from tfward.model import ModuleCall, Unreadable
from tfward.repository.filenames import kind_of
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import FileTree
from tfward.terraform.project import Project
from tfward.terraform.rewriting.calls import edits_for
from tfward.terraform.rewriting.changes import CallEdit, CallKey, CannotRewrite, FileEdit
from tfward.terraform.rewriting.files import Links, RewrittenFile, repository_files
from tfward.terraform.rewriting.refusals import READS_DIFFERENTLY, Refusals, Surroundings


class Rewritten(NamedTuple):
    files: list[RewrittenFile]
    left: dict[ModuleCall, str]  # with the reason


def rewrite(project: Project, changes: Mapping[ModuleCall, CallEdit]) -> Rewritten:
    """Works out the new texts. It saves nothing."""
    paths = repository_files(project)
    directories = {posixpath.dirname(path) for path in paths if kind_of(posixpath.basename(path))}
    links = Links(project.tree, paths)
    around = Surroundings(
        project.tree, project.cwd, project.policy.excludes, directories, links, edits_generated_files=False
    )
    return _rewrite(around, changes)


def rewrite_package(tree: FileTree, changes: Mapping[ModuleCall, CallEdit]) -> Rewritten:
    """The same for the `module` blocks of a fetched package."""
    around = Surroundings(
        tree, PACKAGE, lambda path: False, set(), Links(tree, ()), edits_generated_files=True
    )
    return _rewrite(around, changes)


def _rewrite(around: Surroundings, changes: Mapping[ModuleCall, CallEdit]) -> Rewritten:
    planned: dict[ModuleCall, list[FileEdit]] = {}
    left = {}
    for call in sorted(changes, key=CallKey.of):  # File by file, so that each is parsed once.
        try:
            planned[call] = edits_for(call, changes[call])
        except CannotRewrite as reason:
            left[call] = str(reason)
        except Unreadable:
            left[call] = READS_DIFFERENTLY
    while True:
        files = _gather(around.tree, planned)
        refused = Refusals(around, files).find(changes)
        if not refused:
            return Rewritten(list(files.values()), left)
        left |= refused
        planned = {call: found for call, found in planned.items() if call not in refused}


def _gather(tree: FileTree, planned: Mapping[ModuleCall, list[FileEdit]]) -> dict[str, RewrittenFile]:
    """The files by their real paths, since links let one file stand in several directories."""
    real_path = cache(tree.resolve)
    files: dict[str, RewrittenFile] = {}
    for call, file_edits in planned.items():
        for document, edit, is_followed in file_edits:
            file = files.setdefault(real_path(document.path), RewrittenFile(document))
            file.authors.setdefault(edit, []).append(call)
            if is_followed:
                file.followed.add(edit)
    return dict(sorted(files.items()))
