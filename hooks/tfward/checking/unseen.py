"""Local calls and links that lead to files which no commit holds: submodules and ignored directories."""

import posixpath
from collections.abc import Iterator

from tfward.model import Finding, ModuleCall
from tfward.repository.filenames import SKIPPED_DIRECTORIES, kind_of
from tfward.repository.snapshots import Snapshot
from tfward.rules import every_hook
from tfward.system import storage
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.roots import UnitRoot
from tfward.terraform.walks import reachable


def behind_call(workspace: Workspace, call: ModuleCall) -> Iterator[Finding | Directory]:
    """The directories behind a call that are on disk though not in git, or a finding where there are none."""
    if not (call.parsed and call.parsed.is_local):
        return
    first_calls = {workspace.local_target(call): call}

    def called_beyond_git(path: str | None) -> Iterator[str | None]:
        if path and workspace.tree.why_not_held(path):
            for inner in workspace.directory(path).calls:
                first_calls.setdefault(workspace.local_target(inner), inner)
                yield workspace.local_target(inner)

    for path in filter(None, reachable(list(first_calls), called_beyond_git)):
        call, where = first_calls[path], workspace.tree.why_not_held(path)
        if not where:
            yield from _in_skipped_directory(call, posixpath.dirname(call.block.path), path)
        elif workspace.directory(path).names("config"):
            yield workspace.directory(path)
        else:
            yield every_hook.unseen_module(call, where)


def _in_skipped_directory(call: ModuleCall, caller: str, target: str) -> Iterator[Finding]:
    """No check looks into a directory such as .terraform, even if git has it."""
    if skipped := SKIPPED_DIRECTORIES.intersection(storage.relative(target, caller).split("/")):
        yield every_hook.skipped_module(call, min(skipped))


def behind_unit(root: UnitRoot) -> Iterator[Finding | Directory]:
    """The same for a unit's local source, and findings for the files that it includes or generates unseen."""
    workspace, unit = root.workspace, root.unit
    local_calls = [call for call in unit.calls if call.parsed and call.parsed.is_local]
    for source in unit.local_sources:
        if where := workspace.tree.why_not_held(source.directory):
            directory = workspace.directory(source.directory)
            yield directory if directory.names("config") else every_hook.unseen_module(local_calls[0], where)
            for call in directory.calls:
                yield from behind_call(workspace, call)
        else:
            yield from _in_skipped_directory(local_calls[0], root.path, source.directory)
    for call in local_calls:
        # Outside a repository, get_repo_root() and the like have nothing to count from.
        if call.source and call.source.reason and workspace.tree.root:
            yield every_hook.unknown_file(call.block, call.subject, "this local source", call.source.reason)
    if not unit.is_template:  # what a template includes is where a stack will copy it
        for path in unit.unresolved_includes:
            yield every_hook.unknown_file(path.span, "include", "this included file", path.reason)
    for generated in root.generated_code:
        if generated.reason:
            subject = f"generate.{generated.name}"
            yield every_hook.unknown_file(generated.block, subject, "this generated file", generated.reason)


def links(workspace: Workspace, directory: Directory) -> Iterator[Finding]:
    """Only a hook can meet these, since `check` follows a link on disk."""
    tree = workspace.tree
    if not isinstance(tree, Snapshot):
        return
    for name in filter(kind_of, tree.names(directory.path)):
        path = f"{directory.path}/{name}"
        if path in tree.links and (where := tree.why_not_held(tree.resolve(path))):
            yield every_hook.unseen_link(path, where)
