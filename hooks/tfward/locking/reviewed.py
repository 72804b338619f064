"""The graphs that may be installed or mirrored: all of whose packages are locked, intact and reviewed."""

from collections.abc import Callable, Iterator

from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees
from tfward.console.progress import Progress
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.locking.modules import Resolution
from tfward.model import Finding
from tfward.packages.graph import Node
from tfward.packages.mirror import reader
from tfward.remote.locking import Mode
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


class ReviewedGraphs:
    def __init__(self, project: Project, mirror: str | None = None) -> None:
        self._project = project
        self._trees = LockedTrees(project)
        mode = Mode(installs=True, mirror=reader(mirror) if mirror else None)
        self.resolution = Resolution(project, self._trees.accepted, mode)
        self.accepted = self._trees.accepted

    def load(self, roots: list[Root], stacks: list[str]) -> None:
        with Progress("Modules") as progress:
            self.resolution.resolve(roots, stacks, progress.advance)

    def judge(self, more_findings: Callable[[Root], list[Finding]] = lambda root: []) -> None:
        project, trees, resolution = self._project, self._trees, self.resolution
        self.complaints = list(dict.fromkeys(resolution.complaints))
        findings: dict[Root | str, list[Finding]] = {}
        for owner, nodes in resolution.graphs.items():
            findings[owner] = [*resolution.findings_by_owner.get(owner, ()), *_judged(nodes, trees, project)]
            findings[owner] += more_findings(owner) if isinstance(owner, Root) else []
        calls = sum(node.call is not None for node in resolution.nodes)
        report = Triage(project).report(
            [found for own in findings.values() for found in own], module_calls=calls
        )
        errors = {tree.place_of(finding) for finding in report.findings if finding.severity == "error"}
        self.ready: dict[Root | str, list[Node]] = {}
        self.stopped: list[Root | str] = []
        unexplained = 0
        for owner, nodes in resolution.graphs.items():
            has_error = not errors.isdisjoint(map(tree.place_of, findings[owner]))
            has_problem = any(_is_unreadable(node, project) for node in nodes)
            if (
                has_error
                or has_problem
                or owner in resolution.failed
                or not all(node.is_loaded for node in nodes)
            ):
                self.stopped.append(owner)
                unexplained += not has_error
            else:
                self.ready[owner] = nodes
        # A comment can hide a finding, but it cannot make a package that is not locked installable.
        self.report: Report = report._replace(failures=max(len(resolution.failures), unexplained))


def _judged(nodes: list[Node], trees: LockedTrees, project: Project) -> Iterator[Finding]:
    yield from tree.of_nested_calls(nodes, project.policy)
    yield from trees.unsigned(nodes)
    for finding, package, _ in trees.code_rules.findings(nodes):
        if not package.copy:  # It is in the repository, and nothing of it is installed.
            yield finding


def _is_unreadable(node: Node, project: Project) -> bool:
    problems = project.workspace.reader.problems
    return (
        bool(problems)
        and node.is_loaded
        and any(p.rpartition("/")[0] == node.directory.path for p in problems)
    )
