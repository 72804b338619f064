"""A hook that was given only file names, which is the run that must start fastest."""

from collections.abc import Sequence

from tfward.reports import text
from tfward.reports.terminal import show
from tfward.workspace.project import Project


def run(paths: Sequence[str], rules: frozenset[str]) -> int:
    project = Project(paths, as_hook=True)
    project.tree.prefetch()
    # Imported here, so that it loads while git reads the index.
    from tfward.engine.check import Check

    report = Check(project, rules).report()
    show(text.render(report, project.cwd, as_hook=True))
    return report.exit_code
