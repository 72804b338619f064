"""A hook that was given only file names, which is the run that must start fastest."""

from collections.abc import Sequence

from tfward.hints import TYPE_CHECKING
from tfward.reports import text
from tfward.reports.terminal import show
from tfward.workspace.project import Project

if TYPE_CHECKING:
    from tfward.engine.check import Check


def run(paths: Sequence[str], rules: frozenset[str]) -> int:
    project = Project(paths, as_hook=True)
    report = start(project, rules).report()
    show(text.render(report, project.cwd, as_hook=True))
    return report.exit_code


def start(project: Project, rules: frozenset[str]) -> "Check":
    """Loads the engine while git lists the files."""
    project.tree.prefetch()
    from tfward.engine.check import Check

    return Check(project, rules)
