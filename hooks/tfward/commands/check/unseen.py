"""Local calls and links that lead to files which no commit holds: submodules and ignored directories."""

from collections.abc import Iterator

from tfward.model import Finding, ModuleCall
from tfward.repository.filenames import kind_of
from tfward.repository.snapshots import Snapshot
from tfward.rules import every_hook
from tfward.terraform.directories import Directory, Workspace


def follow(workspace: Workspace, call: ModuleCall) -> Iterator[Finding | Directory]:
    """The directories behind a call that are on disk though not in git, or a finding where there are none."""
    pending, visited = [call], set()
    while pending:
        call = pending.pop()
        path = workspace.local_target(call)
        if path is None or path in visited:
            continue
        visited.add(path)
        if where := workspace.tree.why_not_held(path):
            directory = workspace.directory(path)
            if directory.names("config"):
                yield directory
                pending += directory.calls
            else:
                yield every_hook.unseen_module(call, where)


def links(workspace: Workspace, directory: Directory) -> Iterator[Finding]:
    """Only a hook can meet these, since `check` follows a link on disk."""
    tree = workspace.tree
    if not isinstance(tree, Snapshot):
        return
    for name in filter(kind_of, tree.names(directory.path)):
        path = f"{directory.path}/{name}"
        if path in tree.links and (where := tree.why_not_held(tree.resolve(path))):
            yield every_hook.unseen_link(path, where)
