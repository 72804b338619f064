"""Compares a child module with itself at HEAD."""

from tfward import git, storage
from tfward.model import Failure
from tfward.workspace import revisions
from tfward.workspace.directories import Directory, Workspace
from tfward.workspace.filenames import kind_of


def asks_nothing_new(root: str, directory: Directory) -> bool:
    """Whether there is an uncommitted change here, and it adds no provider need and no local call."""
    try:
        only = storage.relative(directory.path, root)
        tree = revisions.read(git.run, root, "HEAD", root, _is_configuration, only=only)
    except Failure:  # no commit yet
        return False
    before = Workspace(tree).directory(directory.path)
    return _texts(before) != _texts(directory) and _needs(directory) <= _needs(before)


def _is_configuration(path: str) -> bool:
    return kind_of(path.rpartition("/")[2]) in ("config", "tfvars")


def _texts(directory: Directory) -> dict[str, str]:
    """Git may hold with LF what it checks out with CRLF."""
    return {
        name: document.text.replace("\r", "")
        for module in directory.modules
        for name, document, _ in module.files
    }


def _needs(directory: Directory) -> set[object]:
    needs: set[object] = set()
    for tool, module in directory.views.items():
        needs |= {(tool, need.provider, need.constraint) for need in module.requirements()}
        needs |= {
            (tool, call.parsed.normalized) for call in module.calls if call.parsed and call.parsed.is_local
        }
    return needs
