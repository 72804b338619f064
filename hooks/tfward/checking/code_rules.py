"""`code-execution` and `new-provider`: what the packages under a root run or bring, with no review."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from tfward.checking import tree
from tfward.model import Finding
from tfward.packages import behaviour
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.packages.reviewed import HARMLESS_PROVIDERS, review_name
from tfward.rules import allowed_sources
from tfward.terraform.project import Project


class CodeFinding(NamedTuple):
    finding: Finding
    package: Package
    name: str  # of the run or provider that needs a review. It is empty where a review would not help.


class CodeRules:
    def __init__(
        self,
        project: Project,
        accepted: Accepted,
        also_reviewed: Callable[[Package], set[str]] = lambda package: set(),
    ) -> None:
        self._project = project
        self._accepted = accepted
        self._also_reviewed = also_reviewed

    def findings(self, nodes: list[Node]) -> Iterator[CodeFinding]:
        """For the nodes of one root."""
        modules = [node for node in nodes if node.is_loaded]
        if not any(node.package for node in modules):
            return
        own = {name for node in modules for name in behaviour.own_providers(node)}
        for node in modules:
            if package := node.package:
                for finding, name in (*self._providers(node, own), *self._runs(node, package)):
                    # The call of a copy has no address, and overrides go by the origin's.
                    addressed = finding._replace(address=finding.address or package.source.address)
                    yield CodeFinding(addressed, package, name)

    def _runs(self, node: Node, package: Package) -> Iterator[tuple[Finding, str]]:
        for run in behaviour.runs_in_use(node):
            name = review_name(node.locked_subdir, run.name)
            if not self._accepted.is_reviewed(package, name, run.digest) and name not in self._also_reviewed(
                package
            ):
                predicate = f"{run.effect} at {run.phase}: {run.name} ({run.place})"
                yield tree.about("code-execution", node, predicate, tree.REVIEW_FIX, run.name), name

    def _providers(self, node: Node, own: set[str]) -> Iterator[tuple[Finding, str]]:
        policy, path = self._project.policy, tree.anchor_of(node).block.path
        for name, need in behaviour.remote_providers(node).items():
            is_settled = name in own or name in HARMLESS_PROVIDERS or name in self._accepted.reviews.providers
            if not is_settled and name not in self._own_providers:
                where = tree.place(need.span, policy)
                predicate = f"brings in the provider {name}, which your own code never asks for ({where})"
                yield tree.about("new-provider", node, predicate, tree.REVIEW_FIX, name), name
            settings = policy.settings(path, need.provider.address, tree.unit_file(node))
            judged = allowed_sources.judge_provider(
                need.provider, need.constraint, need.span, need.block, settings
            )
            yield from ((tree.relocated(finding, node, policy), "") for finding in judged)

    @cached_property
    def _own_providers(self) -> set[str]:
        """Anywhere in the repository."""
        project = self._project.at(self._project.tree)  # so that what cannot be read there is not reported
        paths = project.directories()
        directories = [project.workspace.directory(path) for path in paths]
        directories += [unit.over(unit.directory) for unit in project.inventory.units if unit.path in paths]
        return {name for directory in directories for name in directory.providers}
