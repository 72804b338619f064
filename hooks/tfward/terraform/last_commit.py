"""Compares what is being committed with HEAD, to learn whether its dependants can be affected."""

import os
import posixpath
from collections.abc import Callable, Iterable

from tfward import git, storage
from tfward.model import Failure
from tfward.repository import revisions
from tfward.repository.filenames import kind_of
from tfward.repository.trees import FileTree, MemoryTree
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.reader import File, Reader


def worth_following(root: str, workspace: Workspace, changes: set[str], files: Iterable[str]) -> set[str]:
    """The child modules and shared Terragrunt files whose change others can feel. In doubt, all of them."""

    def is_felt(path: str) -> bool:
        if os.path.isdir(path):
            return not _asks_nothing_new(root, workspace.directory(path))
        return not _keeps_its_locals(root, path)

    try:
        felt = set(filter(is_felt, changes))
        return felt if felt == changes or _is_all_that_is_staged(root, files) else changes
    except Failure:  # no commit yet, or a broken block
        return changes


def _is_all_that_is_staged(root: str, files: Iterable[str]) -> bool:
    """Whether the files are just what differs from HEAD. In a push or a conflicted merge they are not."""
    if os.environ.get("PRE_COMMIT_FROM_REF"):
        return False
    command = "diff-index", "--cached", "--name-only", "-z", "--diff-filter=d", "HEAD", "--"
    staged = git.names(git.run(root, *command))
    differing = {f"{root}/{name}" for name in staged}.symmetric_difference(files)
    return all(kind_of(posixpath.basename(path)) in (None, "yaml") for path in differing)


def _asks_nothing_new(root: str, directory: Directory) -> bool:
    """Whether a child module has gained no provider need and no local call."""
    before = Workspace(_at_head(root, directory.path, lambda name: kind_of(name) in ("config", "tfvars")))
    return _needs(directory) <= _needs(before.directory(directory.path)) and not before.reader.problems


def _keeps_its_locals(root: str, path: str) -> bool:
    """Whether a Terragrunt file is unchanged in all that a unit's source can read."""
    directory, name = posixpath.split(path)
    before, now = (
        Reader(tree).outline(directory, name) for tree in (_at_head(root, directory, name.__eq__), FileTree())
    )
    return bool(before and now and _readable_blocks(before) == _readable_blocks(now))


def _at_head(root: str, directory: str, wanted: Callable[[str], bool]) -> MemoryTree:
    only = storage.relative(directory, root)
    return revisions.read(
        git.run, root, "HEAD", root, lambda path: wanted(posixpath.basename(path)), only=only
    )


def _needs(directory: Directory) -> set[object]:
    needs: set[object] = set()
    for tool, module in directory.views.items():
        needs |= {(tool, need.provider, need.constraint) for need in module.requirements()}
        needs |= {
            (tool, call.parsed.normalized) for call in module.calls if call.parsed and call.parsed.is_local
        }
    return needs


def _readable_blocks(file: File) -> list[str]:
    """Git may hold with LF what it checks out with CRLF."""
    blocks = (block for kind in ("locals", "include") for block in file.body.blocks(kind, None))
    return [block.whole.text.replace("\r", "") for block in blocks]
