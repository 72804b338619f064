"""Compares a file or module with itself at HEAD, to learn whether its dependants can be affected.

Without an uncommitted change the run is on commits that are already made, so HEAD says nothing.
"""

import posixpath
from collections.abc import Callable

from tfward import git, storage
from tfward.model import Failure
from tfward.workspace import revisions
from tfward.workspace.directories import Directory, Workspace
from tfward.workspace.filenames import kind_of
from tfward.workspace.reader import File, Reader
from tfward.workspace.trees import MemoryTree, Tree


def asks_nothing_new(root: str, directory: Directory) -> bool:
    """Whether a child module has an uncommitted change that adds no provider need and no local call."""
    tree = _at_head(root, directory.path, lambda name: kind_of(name) in ("config", "tfvars"))
    before = Workspace(tree).directory(directory.path)
    return _texts(before) != _texts(directory) and _needs(directory) <= _needs(before)


def keeps_its_locals(root: str, path: str) -> bool:
    """Whether a Terragrunt file has an uncommitted change that is outside all that a source can read."""
    directory, name = posixpath.split(path)
    before, now = (
        Reader(tree).outline(directory, name) for tree in (_at_head(root, directory, name.__eq__), Tree())
    )
    if not before or not now or _as_lf(before.document.text) == _as_lf(now.document.text):
        return False
    try:
        return _readable_blocks(before) == _readable_blocks(now)
    except Failure:
        return False


def _at_head(root: str, directory: str, wanted: Callable[[str], bool]) -> MemoryTree:
    only = storage.relative(directory, root)
    try:
        return revisions.read(
            git.run, root, "HEAD", root, lambda path: wanted(posixpath.basename(path)), only=only
        )
    except Failure:  # no commit yet
        return MemoryTree({}, {})


def _as_lf(text: str) -> str:
    """Git may hold with LF what it checks out with CRLF."""
    return text.replace("\r", "")


def _texts(directory: Directory) -> dict[str, str]:
    return {name: _as_lf(document.text) for module in directory.modules for name, document, _ in module.files}


def _needs(directory: Directory) -> set[object]:
    needs: set[object] = set()
    for tool, module in directory.views.items():
        needs |= {(tool, need.provider, need.constraint) for need in module.requirements()}
        needs |= {
            (tool, call.parsed.normalized) for call in module.calls if call.parsed and call.parsed.is_local
        }
    return needs


def _readable_blocks(file: File) -> list[str]:
    return [
        _as_lf(block.whole.text) for kind in ("locals", "include") for block in file.body.blocks(kind, None)
    ]
