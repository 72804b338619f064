"""The calls of one revision, each with the root that it was worked out for."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.model import Failure, ModuleCall, Value
from tfward.packages.graph import Inputs, Loader, Node, is_local, tops, walk
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.repository.snapshots import Snapshot
from tfward.system import git
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.instances import uses_variables
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project, Selection
from tfward.terraform.roots import Root
from tfward.text.redaction import quote
from tfward.vendoring.loader import VendoredLoader


class CalledCopy(NamedTuple):
    loader: VendoredLoader
    path: str  # of the copy
    directory: str  # the one in it that is called
    is_edited: bool = False  # since the base, itself or a copy that it calls


class CallSite(NamedTuple):
    call: ModuleCall
    directory: Directory
    root: Root | None = None  # set if another root can give the same block another pin
    via: tuple[str, ...] = ()  # the names of the local calls that lead to it from that root
    is_generated: bool = False
    copy: CalledCopy | None = None  # if set, `call` is the remote call that the local one stands for

    @property
    def inputs(self) -> Inputs:
        """What it passes to its module."""
        if self.call.dialect == "terragrunt" and self.root:
            return self.root.inputs
        return self.directory.module.arguments.get(self.call.name, {})

    @property
    def runs_in(self) -> str:
        return self.root.runs_in if self.root else self.directory.path


def values_of(call: ModuleCall) -> list[Value]:
    return [value for value in (call.source, call.version) if value]


def is_indirect(call: ModuleCall) -> bool:
    return any(value.indirect for value in values_of(call))


class CallSites:
    def __init__(self, workspace: Workspace, inventory: Inventory, files: Selection) -> None:
        self._workspace = workspace
        self._inventory = inventory
        self._files = files

    def __iter__(self) -> Iterator[CallSite]:
        for path, names in self._files.items():
            yield from self._in_directory(self._workspace.directory(path), names)
        for root in self._inventory.units_reading(self._files):
            for use in self._inventory.uses_of(root):
                yield CallSite(use.call, use.directory, root, is_generated=use.generated_by is not None)

    def _in_directory(self, directory: Directory, names: set[str]) -> list[CallSite]:
        sites = [CallSite(use.call, directory) for use in self._inventory.uses_in(directory, names)]
        if not any(map(uses_variables, directory.modules)):
            return sites
        # The inventory lists each pin once, so it hides a parent that moves to a pin that another one has.
        passed = list(self._as_passed(directory))
        listed = {_position(site.call) for site in sites}
        replaced = {_position(site.call) for site in passed}
        kept = [site for site in sites if _position(site.call) not in replaced]
        return kept + [site for site in passed if _position(site.call) in listed]

    def _as_passed(self, directory: Directory) -> Iterator[CallSite]:
        """A directory's calls with the variables that it gets, once for each way from a root to it."""
        leading = {directory.path, *self._inventory.call_graph.ancestors([directory.path])}

        def leads_there(node: Node) -> bool:
            return is_local(node) and not node.failure and (not node.parent or node.directory.path in leading)

        for root in self._inventory.roots_reaching(directory.path):
            for top in tops(root, Loader(self._workspace), root.tool):
                for node in walk(top, leads_there):
                    caller = node.parent
                    if (
                        caller
                        and node.call
                        and caller.directory.path == directory.path
                        and is_indirect(node.call)
                    ):
                        yield CallSite(node.call, directory, root, caller.chain)


def _position(call: ModuleCall) -> tuple[str, int]:
    return call.block.path, call.block.start


def find_commit(root: str, revision: str) -> str:
    """The commit that a revision names, or nothing."""
    command = "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    return git.run(root, *command, accept=(0, 1)).decode().strip()


def commit_of(root: str, revision: str) -> str:
    commit = find_commit(root, revision)
    if not commit:
        raise Failure(f"this repository has no commit {quote(revision)}. In CI, fetch it first.")
    return commit


def base_of(project: Project, base: str) -> tuple[Snapshot, set[str]]:
    """The repository at a revision, and the files that differ from it."""
    root = project.git_root
    if root is None:
        raise Failure("--base needs a git repository")
    index = Index(root, is_own=root == git_root(project.cwd))
    differences = index.differences(commit_of(root, base))
    snapshot = Snapshot(index, differences, base)
    changed = {*differences, *untracked(root)}
    return snapshot, changed | {link for link in snapshot.links if snapshot.resolve(link) in changed}


def changed_since(root: str, commit: str) -> dict[str, bool]:
    """Each file that differs from a commit's, and whether git still tracks it."""
    command = "diff", "-z", "--name-status", "--no-renames", "--no-relative", commit, "--"
    fields = git.names(git.run(root, *command))
    return {f"{root}/{path}": status != "D" for status, path in zip(fields[::2], fields[1::2], strict=True)}


def untracked(root: str) -> list[str]:
    listing = git.run(root, "ls-files", "-z", "--others", "--exclude-standard")
    return [f"{root}/{path}" for path in git.names(listing)]
