"""`tfward-modules-locked`, and the other hooks' reach into nested modules, from the lock alone."""

from collections.abc import Iterator
from functools import cache

from tfward.checking import tree
from tfward.checking.code_rules import CodeRules
from tfward.model import Fault, Finding, ModuleCall, Requirement
from tfward.packages import signers
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node, tops, walk
from tfward.packages.locked import LockedLoader, NotLocked
from tfward.policy.settings import Policy
from tfward.repository.filenames import STACK_NAME, kind_of
from tfward.repository.module_lock import ModuleLock
from tfward.rules import wording
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


class LockedTrees:
    def __init__(self, project: Project, lock: ModuleLock | None = None) -> None:
        """`lock` stands in for the repository's own."""
        self._project = project
        self.accepted = Accepted(project, lock)
        self._loader = LockedLoader(project.workspace, self.accepted)
        self._keys_in = cache(lambda files: signers.keys_in(files, project.tree))
        self.code_rules = CodeRules(project, self.accepted)

    def of_root(self, root: Root) -> list[Node]:
        if root.kind == "stack" or (root.kind == "plain" and not root.directory.has_calls):
            return []
        tool = self._project.inventory.tool_of(root)
        return [node for top in tops(root, self._loader, tool) for node in walk(top)]

    def of_stack(self, directory: str) -> list[Node]:
        """The remote templates of a Terragrunt stack, and all that is under them."""
        from tfward.packages import templates

        found = templates.tops(self._project.inventory, self._project.tree, self._loader, directory)
        return [node for top in found for node in walk(top)]

    def of_chosen_roots(self) -> dict[Root | str, list[Node]]:
        """By root, or by the directory of a stack."""
        roots, stacks = chosen_roots(self._project)
        graphs: dict[Root | str, list[Node]] = {root: self.of_root(root) for root in roots}
        return graphs | {stack: self.of_stack(stack) for stack in stacks}

    def findings(self, nodes: list[Node]) -> Iterator[Finding]:
        policy = self._project.policy
        for node in nodes:
            failure = node.failure
            if isinstance(failure, NotLocked):
                yield tree.of_fault(node, failure, policy)
            elif failure and node.within:  # At the user's own call, another rule says what is wrong.
                cause = failure.cause if isinstance(failure, Fault) else f"cannot be locked: {failure}"
                yield tree.of_fault(node, NotLocked(cause), policy)
        yield from tree.of_nested_calls(nodes, policy)
        yield from self.unsigned(nodes)
        yield from (finding for finding, _, _ in self.code_rules.findings(nodes))

    def unsigned(self, nodes: list[Node]) -> Iterator[Finding]:
        for node in nodes if self._project.policy.key_files else ():
            if (files := tree.signers_for(node, self._project.policy)) and node.package:
                entry = self.accepted.entry(node.package.identity)
                fix = "run `tfward lock`, which checks its signature, or use a release that is signed"
                if not (entry and entry.signer):
                    yield tree.unsigned(node, "the module lock has no signer for it", fix)
                elif not signers.is_listed(entry.signer, self._keys_in(files)):
                    who = entry.signer.rpartition(" ")[0]
                    yield tree.unsigned(node, f"the key of its signer, {who}, is no longer listed", fix)

    def requirements(self, nodes: list[Node]) -> tuple[list[Requirement], bool]:
        """The providers that the packages need, and whether nothing unseen could need another."""
        if not self._project.needs_module_lock:
            return [], False
        is_plain = nodes[0].root is not None and nodes[0].root.kind == "plain"
        is_whole = all(node.is_loaded and (node.package or node.directory.config_files) for node in nodes)
        is_all_seen = is_plain and is_whole and not self._project.workspace.reader.problems
        return list(tree.remote_requirements(nodes)), is_all_seen


def chosen_roots(project: Project) -> tuple[list[Root], list[str]]:
    """The roots and the Terragrunt stacks that run the selected files."""
    inventory = project.inventory
    roots = inventory.runners(project.selection)
    stacks = [path for path in inventory.terragrunt_stacks if STACK_NAME in project.selection.get(path, ())]
    roots = [root for root in roots if not is_excluded(root, project)]
    named = set(project.named_directories) - {project.top}
    if named:  # An excluded root counts if it is named.
        roots += [root for root in excluded_roots(project.at(project.tree)) if root.path in named]
    return roots, stacks


def excluded_roots(project: Project) -> list[Root]:
    if project.policy.exclude is None:
        return []
    roots = project.inventory.runners(project.inventory.directories_under(project.top))
    return [root for root in roots if is_excluded(root, project)]


def unlockable_calls(project: Project) -> Iterator[ModuleCall]:
    """The remote modules that the selected files of Terraform Stacks and Kubernetes name."""
    for path, names in project.selection.items():
        for name in sorted(names):
            if kind_of(name) in ("stack", "yaml"):
                yield from filter(is_unlockable, project.workspace.directory(path).calls_in(name))


def is_unlockable(call: ModuleCall) -> bool:
    return (
        call.dialect in ("component", "kubernetes") and call.parsed is not None and not call.parsed.is_local
    )


def unlockable(call: ModuleCall, policy: Policy) -> Finding:
    predicate = "is installed by its own platform, so the module lock cannot cover it"
    rule = "not-recorded" if policy.requires_module_lock else "not-checked"
    fix = f"keep its code in this repository, or write above the block: # tfward: ignore[{rule}] <reason>"
    return wording.finding(rule, call, call.source, predicate, fix)


def is_excluded(root: Root, project: Project) -> bool:
    if project.policy.exclude is None:
        return False
    names = [f"{root.path}/{name}" for name in root.directory.names("config")]
    return all(map(project.policy.is_exempt, [root.unit_file] if root.unit_file else names))
