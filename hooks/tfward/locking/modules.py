"""Resolves the trees of a project's roots, and brings the module lock up to date with them."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from tfward import limits
from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees, chosen_roots, is_excluded
from tfward.findings.triage import Triage, unreadable
from tfward.installed import cache_layout
from tfward.locking import updates
from tfward.model import Failure, Fault, Finding, Identity, Unreadable
from tfward.packages import signers, templates
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node, tops
from tfward.packages.locked import NotLocked
from tfward.packages.recording import Recorder
from tfward.policy.catalogue import RULES
from tfward.remote.locking import LockingLoader, Mode
from tfward.remote.modules import ModuleLookup
from tfward.remote.signatures import NotSigned
from tfward.repository import module_lock, records, write_lock
from tfward.repository.index import Index
from tfward.repository.module_lock import ModuleLock
from tfward.repository.trees import WorkingTree
from tfward.system import storage
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.vendoring.loader import VendoredPackages
from tfward.vendoring.reviews import Reviews

ShowProgress = Callable[[int, int], None]


class Resolution:
    """The real graphs of some roots and stacks. Each package is fetched once, and none of its code is run."""

    def __init__(self, project: Project, accepted: Accepted, mode: Mode) -> None:
        self._project = project
        self._triage = Triage(project)
        self.lookup = ModuleLookup(project, uses_cache=not mode.verifies)
        vendored = VendoredPackages(project.records.copies)
        self.loader = LockingLoader(
            project.workspace, vendored, accepted, self.lookup, mode, self._require_trusted
        )
        self.graphs: dict[Root | str, list[Node]] = {}  # by root, or by the directory of a stack
        self.findings_by_owner: dict[Root | str, list[Finding]] = {}
        self.failures: dict[str, None] = {}
        self.failed: set[Root | str] = set()
        self._owners: dict[Node, Root | str] = {}
        self.is_complete = True

    def is_error(self, findings: list[Finding]) -> bool:
        """Whether one of them stands, after the policy, comments and the baseline."""
        standing = self._triage.standing(findings)
        return any(found.severity == "error" and not self._triage.is_baselined(found) for found in standing)

    def _require_trusted(self, node: Node) -> None:
        doubts = [found for found in tree.of_call(node, self._project.policy) if RULES[found.rule].distrusts]
        if doubts and self.is_error(doubts):
            raise _Untrusted(doubts)

    def report(self, node: Node, findings: Iterable[Finding]) -> None:
        self.findings_by_owner.setdefault(self._owners[node], []).extend(findings)

    def resolve(self, roots: Iterable[Root], stacks: Iterable[str], progress: ShowProgress) -> None:
        """One level of all the trees at a time, so that their packages are fetched side by side."""
        project, inventory = self._project, self._project.inventory
        level: list[tuple[Root | str, Node]] = []
        for root in roots:
            self.graphs[root] = []
            level += [
                (root, top) for top in tops(self._with_secrets(root), self.loader, inventory.tool_of(root))
            ]
        for stack in stacks:
            self.graphs[stack] = []
            level += [(stack, top) for top in templates.tops(inventory, project.tree, self.loader, stack)]
        done = 0
        while level:
            for _ in self.loader.prefetch(node for _, node in level):
                done += 1
                progress(done, 0)
            below = []
            for owner, node in level:
                self.graphs[owner].append(node)
                self._owners[node] = owner
                if len(self.graphs[owner]) > limits.MODULE_CALLS:
                    cause = f"more than the limit of {limits.MODULE_CALLS:,} module calls"
                    raise Failure(f"{self._place(node)}: this root expands to {cause}")
                below += [(owner, child) for child in self._children(node)]
            level = below

    def _with_secrets(self, root: Root) -> Root:
        """A unit whose source needs a variable, such as a token, is worked out again with the environment."""
        if isinstance(root, UnitRoot) and any(call.source and call.source.reason for call in root.sources):
            return self._units_with_environment.get(root.runs_in, root)
        return root

    @cached_property
    def _units_with_environment(self) -> dict[str, Root]:
        project = self._project
        inventory = Inventory(project.workspace, project.top, lambda: project.own_files, os.environ)
        return {root.runs_in: root for root in inventory.units}

    def _children(self, node: Node) -> list[Node]:
        if node.failure:
            self.note_failure(node, node.failure)
            return []
        try:
            children = node.children
        except Unreadable as failure:
            self.note_failure(node, failure)
            return []
        if package := node.package:
            if node.starts_package:
                self.report(node, tree.escaping_links(node, package))
            for module in node.directory.modules:
                list(module.requirements())  # Blocks are read on demand, and a fault in one shows only then.
            for problem in tree.problems_in(node, package):
                self.is_complete = False
                self.report(node, [tree.relocated(unreadable(problem), node, self._project.policy)])
        return children

    def note_failure(self, node: Node, failure: Failure) -> None:
        self.is_complete = False
        self.failed.add(self._owners[node])
        if isinstance(failure, NotLocked):
            failure.fix = self._fix_for_unseen(node) or failure.fix
        if isinstance(failure, _Untrusted):
            self.report(node, failure.findings)
        elif isinstance(failure, Fault):
            finding = tree.of_fault(node, failure, self._project.policy)
            is_hook_rule = failure.rule in ("dynamic-source", "invalid-source")
            self.report(node, [finding._replace(is_nested=is_hook_rule and bool(node.within))])
        else:
            cause = tree.without_secrets_of(node, str(failure))
            self.failures[f"{self._place(node)}: {node.title}: {cause}"] = None

    def _fix_for_unseen(self, node: Node) -> str:
        """A plain `tfward lock` does not see a call that only an ignored file, or a checkout, leads to."""
        project = self._project
        calls = [other.call for other in (node, *node.ancestors()) if other.call and not other.within]
        paths = sorted({span.path for call in calls for span in (call.block, *call.overrides)})
        if any(map(cache_layout.download_above, paths)):
            return "lock it through a call in this repository, since `tfward lock` does not see this checkout"
        if project.git_root is None:
            return ""
        inside = [path for path in paths if storage.is_within(path, project.git_root)]
        tracked = WorkingTree(Index(project.git_root, is_own=False))
        ignored = sorted(tracked.ignored(path for path in inside if not tracked.is_tracked(path)))
        if not ignored:
            return ""
        command = shlex.join(["tfward", "lock", *(storage.relative(path, project.cwd) for path in ignored)])
        return f"run `{command}`: a file that git ignores counts only if you name it"

    def _place(self, node: Node) -> str:
        return storage.path_and_line(tree.anchor_of(node).block, self._project.cwd)

    @property
    def findings(self) -> list[Finding]:
        return [finding for findings in self.findings_by_owner.values() for finding in findings]

    @property
    def complaints(self) -> list[str]:
        skipped = sorted(self.loader.not_compared.items())
        notes = [f"note: {identity} was not compared with its source: {cause}" for identity, cause in skipped]
        return [*self.failures, *notes]

    @property
    def root_graphs(self) -> list[tuple[Root, list[Node]]]:
        return [(owner, nodes) for owner, nodes in self.graphs.items() if isinstance(owner, Root)]

    @property
    def nodes(self) -> Iterator[Node]:
        return (node for nodes in self.graphs.values() for node in nodes)


class _Untrusted(Failure):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("the policy refuses its source")
        self.findings = findings


class ModuleLocking:
    def __init__(self, project: Project, mode: Mode, progress: ShowProgress, *, repairs: bool = True) -> None:
        """Unless it `repairs`, a merge conflict in the lock is an error."""
        self._project = project
        self.path = project.record_path(records.MODULE_LOCK)
        write_lock.require_on_disk(self.path)
        self.before = module_lock.load_both_sides(self.path) if repairs else module_lock.load(self.path)
        project.records.module_lock = self.before
        self.accepted = Accepted(project)
        self.resolution = Resolution(project, self.accepted, mode)
        self.roots, self.stacks = chosen_roots(project)
        self.resolution.resolve(self.roots, self.stacks, progress)
        self.recorder = Recorder()
        self.recorder.add(self.resolution.nodes)
        self._refuse_changed_copies(mode)
        self._record_signers(verifies=mode.verifies)
        self.is_saved = False
        self.update = updates.LockUpdate(project, self.accepted, self.recorder, self.resolution.nodes)
        self.update.is_audit_only = False
        problems = project.workspace.reader.problems
        if project.is_whole and self.resolution.is_complete and not problems:
            self.update.prune(keeping=self._used_by_excluded_roots())

    def _refuse_changed_copies(self, mode: Mode) -> None:
        reviews = Reviews(self._project, self.accepted)
        for node in self.resolution.nodes:
            package = node.package if node.is_loaded and node.starts_package else None
            if not (package and package.copy):
                continue
            is_as_recorded = package.contents.expected(package.copy.accepted) == package.contents.digests
            is_taken = mode.takes_changes or (mode.takes_copies and is_as_recorded)
            if changes := reviews.changes(package, only_enforced=is_taken):
                predicate = f"has other content than was accepted for {package.identity}: {changes}"
                fix = "undo that in the copy, or review it and run `tfward lock --accept --accept-changed`"
                self.resolution.note_failure(
                    node, Fault("content-changed", predicate, fix, package.contents.hash)
                )
                self.recorder.entries.pop(package.identity, None)

    def _record_signers(self, *, verifies: bool) -> None:
        project, resolution, entries = self._project, self.resolution, self.recorder.entries
        for node in resolution.nodes if project.policy.key_files else ():
            files, package = tree.signers_for(node, project.policy), node.package if node.is_loaded else None
            if not (files and package and node.call and node.call.parsed and package.identity in entries):
                continue
            keys, earlier = signers.keys_in(files, project.tree), self.accepted.entry(package.identity)
            signer = earlier.signer if earlier and earlier.commit == package.commit and not verifies else ""
            try:
                if not signers.is_listed(signer, keys):
                    tag = package.release if package.identity.pin == package.commit else package.identity.pin
                    signer = resolution.lookup.signer_of(node.call.parsed, package.commit, tag, keys)
                entries[package.identity] = entries[package.identity]._replace(signer=signer)
            except NotSigned as refusal:
                finding = tree.unsigned(
                    node, str(refusal), "use a release that one of the policy's signers signed"
                )
                resolution.report(node, [finding])
                if resolution.is_error([finding]):
                    resolution.is_complete = False
                    del entries[package.identity]
            except Failure as failure:
                resolution.note_failure(node, failure)
                del entries[package.identity]

    def save(self) -> None:
        self.is_saved = self.update.save()

    def _used_by_excluded_roots(self) -> set[Identity] | None:
        """The audit takes no notice of `exclude`, so what it accepted there stays. None if there are none."""
        project = self._project
        if project.policy.exclude is None:
            return None
        roots = project.inventory.runners(project.inventory.directories_under(project.top))
        excluded = [root for root in roots if is_excluded(root, project)]
        if not excluded:
            return None
        trees, used = LockedTrees(project), set()
        problems = dict(project.workspace.reader.problems)
        for root in excluded:
            with suppress(Failure):
                used |= {
                    node.package.identity for node in trees.of_root(root) if node.is_loaded and node.package
                }
        project.workspace.reader.problems = problems
        return used

    @property
    def lock(self) -> ModuleLock:
        """As it will be saved, unless another run changes the file first."""
        return self.update.applied_to(self.before)
