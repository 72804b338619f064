"""The real graphs of some roots and stacks. Each package is fetched once, and none of its code is run."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import NamedTuple

from tfward import limits
from tfward.addresses.modules import is_archive
from tfward.addresses.terragrunt import require_public_default
from tfward.checking import tree
from tfward.console.progress import Progress
from tfward.findings.triage import Triage, unreadable
from tfward.hcl.deferred import from_environment
from tfward.installed import cache_layout
from tfward.model import Failure, Fault, Finding, Identity, ModuleCall, ModuleSource, Tool, Unreadable
from tfward.packages import definitions, templates
from tfward.packages.graph import Inputs, Loaded, Loader, Node, in_package, is_own_code, tops
from tfward.packages.locked import NotLocked
from tfward.packages.package import Package, lockable_source
from tfward.policy.catalogue import RULES
from tfward.remote import parallel
from tfward.repository.index import Index
from tfward.repository.trees import WorkingTree
from tfward.system import storage
from tfward.terraform.inventory import Inventory
from tfward.terraform.modules import Module
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.text.redaction import quote
from tfward.vendoring.loader import VendoredPackages

Owner = Root | str  # a root, or the directory of a Terragrunt stack


class Request(NamedTuple):
    source: ModuleSource
    public: ModuleSource  # as it may be stored
    constraint: str | None
    identity: Identity | None  # None for a range that has yet to be resolved
    tool: Tool
    min_age: timedelta | None = None  # for that resolution


class Untrusted(Failure):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("the policy refuses its source")
        self.findings = findings


class Graphs(Loader):
    def __init__(
        self,
        project: Project,
        identify: Callable[[Node, ModuleSource], Identity | None],
        package_for: Callable[[Request], Package],
    ) -> None:
        super().__init__(project.workspace, VendoredPackages(project.records.copies))
        self._project = project
        self._triage = Triage(project)
        self._identify = identify
        self._package_for = package_for
        self._owners: dict[Node, Owner] = {}
        self.by_owner: dict[Owner, list[Node]] = {}
        self.findings_by_owner: dict[Owner, list[Finding]] = {}
        self.failures: dict[str, None] = {}
        self.failed: set[Owner] = set()
        self.unsound: dict[Identity, set[str]] = {}  # the directories of a package that no entry may describe

    def instances(self, node: Node) -> list[Module]:
        """A variable with no value in the files, such as a token, is taken from the environment."""
        root = node.root
        if node.parent or root is None or root.kind != "plain" or root.values is not None:
            instances = super().instances(node)
            return instances[:1] if root and root.values is not None else instances
        module = node.directory.views[node.tool]
        inputs = {}
        for name, default in module.variable_defaults.items():
            if not default and f"TF_VAR_{name}" in os.environ:
                inputs[name] = partial(from_environment, os.environ[f"TF_VAR_{name}"])
        return root.as_run(module.called_with(inputs, is_root=True))

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        if not node.is_template:
            yield from super().calls(node)
        for values in node.inputs:
            if isinstance(values, templates.Values):
                yield from templates.calls(node, values)

    def load_remote(self, node: Node) -> Loaded:
        request = self._request(node)
        package = parallel.attempt(self._package_for, request)
        if isinstance(package, Failure):
            raise package
        loaded = in_package(package._replace(source=request.public), request.source.subdir)
        if not package.contents.tree.exists(loaded.directory.path):
            raise Failure(f"{package.identity} has no directory {quote(request.source.subdir)}")
        return loaded

    def _request(self, node: Node) -> Request:
        call = node.call
        assert call
        public = lockable_source(call, self._project.policy.base)
        assert call.parsed
        if call.source and call.source.reason:
            raise Fault("dynamic-source", f"cannot be fetched: {call.source.reason}", "set that variable")
        require_public_default(call.parsed)
        doubts = [found for found in tree.of_call(node, self._project.policy) if RULES[found.rule].distrusts]
        if doubts and self._triage.has_error(doubts):
            raise Untrusted(doubts)
        return Request(call.parsed, public, call.constraint, self._identify(node, public), node.tool)

    def add(self, roots: Iterable[Root], stacks: Iterable[str]) -> None:
        """One level of all the trees at a time, so that their packages are fetched side by side."""
        project, inventory = self._project, self._project.inventory
        level: list[Node] = []
        for root in roots:
            level += self._queued(root, tops(self._with_secrets(root), self, inventory.tool_of(root)))
        for stack in stacks:
            level += self._queued(stack, list(templates.tops(inventory, project.tree, self, stack)))
        with Progress("Modules") as progress:
            while level:
                self._prefetch(level, progress)
                below: list[Node] = []
                for node in level:
                    if self._has_room(node):
                        below += self._queued(self._owners[node], self._children(node))
                level = [node for node in below if self._has_room(node)]
        for owner, nodes in self.by_owner.items():
            if len(nodes) > limits.MODULE_CALLS:
                first = next(node for node in nodes if node.call)
                limit = f"more than the limit of {limits.MODULE_CALLS:,} module calls"
                self.failures[f"{self._place(first)}: this root expands to {limit}"] = None
                self.failed.add(owner)
                nodes.clear()

    def _queued(self, owner: Owner, nodes: list[Node]) -> list[Node]:
        self.by_owner.setdefault(owner, []).extend(nodes)
        self._owners |= dict.fromkeys(nodes, owner)
        return nodes

    def _has_room(self, node: Node) -> bool:
        return len(self.by_owner[self._owners[node]]) <= limits.MODULE_CALLS

    def _prefetch(self, nodes: list[Node], progress: Progress) -> None:
        requests = set()
        for node in nodes:
            if node.call and node.call.parsed and not is_own_code(node.call.parsed):
                with suppress(Failure):  # `load_remote` meets it again
                    if self._is_fetched(node):
                        requests.add(self._request(node))
        for done, _ in enumerate(parallel.each(self._package_for, requests), 1):
            progress.advance(done, len(requests))

    def _is_fetched(self, node: Node) -> bool:
        return True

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
            self._distrust(node)
            return []
        if node.package and self.report(node, self._faults_in(node, node.package)):
            self._distrust(node)
        return children

    def _faults_in(self, node: Node, package: Package) -> list[Finding]:
        # Blocks are read on demand, and a fault in one shows only then.
        for module in node.directory.modules:
            list(module.requirements())
        definitions.runs_of(node)
        problems = map(unreadable, tree.problems_in(node, package))
        faults = [tree.relocated(problem, node, self._project.policy) for problem in problems]
        if package.checkout:
            return faults
        if node.starts_package:
            faults += tree.escaping_links(node, package)
        may_be_cloned = node.starts_package and not package.copy and not is_archive(package.source)
        if may_be_cloned and package.contents.tree.exists(f"{package.contents.root}/.git"):
            predicate = "brings a .git of its own, which cannot be told from a clone's"
            faults.append(tree.about("escapes-package", node, predicate, "use a release without it"))
        return faults

    def _distrust(self, node: Node) -> None:
        if node.package:
            self.unsound.setdefault(node.package.identity, set()).add(node.subdir)

    def report(self, node: Node, findings: list[Finding]) -> bool:
        """Says whether one of them is an error, which fails the node's root."""
        self.findings_by_owner.setdefault(self._owners[node], []).extend(findings)
        if is_error := bool(findings) and self._triage.has_error(findings):
            self.failed.add(self._owners[node])
        return is_error

    def note_failure(self, node: Node, failure: Failure) -> None:
        self.failed.add(self._owners[node])
        if isinstance(failure, NotLocked):
            failure.fix = self._fix_for_unseen(node) or failure.fix
        if isinstance(failure, Untrusted):
            self.report(node, failure.findings)
        elif isinstance(failure, Fault):
            finding = tree.of_fault(node, failure, self._project.policy)
            is_hook_rule = failure.rule in ("dynamic-source", "invalid-source")
            self.report(node, [finding._replace(is_nested=is_hook_rule and bool(node.within))])
            if failure.rule == "escapes-package" and node.parent and node.within:
                self._distrust(node.parent)
        else:
            cause = tree.without_secrets_of(node, str(failure))
            self.failures[f"{self._place(node)}: {node.title}: {cause}"] = None

    def _fix_for_unseen(self, node: Node) -> str:
        """A plain `tfward lock` does not see a call that only an ignored file, or a checkout, leads to."""
        project = self._project
        if node.within and node.within.checkout:
            return "replace that too, or lock it through a call in this repository"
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
    def of_roots(self) -> list[tuple[Root, list[Node]]]:
        return [(owner, nodes) for owner, nodes in self.by_owner.items() if isinstance(owner, Root) and nodes]

    @property
    def nodes(self) -> list[Node]:
        return [node for nodes in self.by_owner.values() for node in nodes]

    @property
    def packages(self) -> list[tuple[Node, Package]]:
        """Each call that has downloaded a package, or leads into a vendored one."""
        return [
            (node, node.package)
            for node in self.nodes
            if node.is_loaded and node.package and node.starts_package
        ]
