"""Keeps both kinds of lock true after `pin` or `vendor` has changed a call."""

import os
from collections.abc import Callable, Iterable, Sequence

from tfward.console.terminal import complain, say, show
from tfward.findings.formats import text
from tfward.locking import earlier_reviews, lock_writer, module_report
from tfward.locking.providers import ProviderOptions, lock_providers
from tfward.locking.resolving import resolve
from tfward.repository import module_lock, records
from tfward.repository.vendor_record import Copy
from tfward.terraform.project import Project

OpenProject = Callable[[Sequence[str]], Project]


def after_change(
    top: str,
    open_project: OpenProject,
    changed: Iterable[str],
    next_step: str = "",
    copies: Sequence[Copy] = (),
) -> int:
    """`copies` are those that have changed. A review that is now due is the next step, and no error."""
    project = open_project([top])
    project.records.require_migrated()
    path = project.record_path(records.MODULE_LOCK)
    before = module_lock.load_both_sides(path)
    moved = earlier_reviews.moved(project, before, resolve(project, before, new_copies=copies))
    resolved = moved.resolved
    modules = module_report.ModuleReport(project, before, moved, verifies=False)
    earlier_reviews.save(project, before, moved)
    lock_writer.save(path, before, resolved.lock)
    report = modules.report._replace(findings=module_report.without_reviews(modules.report))
    say(*module_report.changes(before, resolved.lock), *modules.awaiting_lines())
    selection: dict[str, set[str]] = {}
    for directory, name in map(os.path.split, changed):
        selection.setdefault(directory, set()).add(name)
    affected = {root.runs_in for root in project.inventory.runners(selection)}
    graphs = [(root, nodes) for root, nodes in resolved.graphs.of_roots if root.runs_in in affected]

    def with_their_locks() -> Project:
        paths = [root.lock_directory.lock_path for root, _ in graphs]
        return open_project([path, *filter(os.path.exists, paths)])

    providers = lock_providers(with_their_locks(), with_their_locks, graphs, ProviderOptions(adds=True))
    say(*providers.changes)
    report = report.joined(providers.report)
    for complaint in (*resolved.complaints, *providers.complaints):
        complain(complaint)
    if report.exit_code:
        show(text.render(report, project.cwd))
    say(*providers.warnings)
    steps = [next_step] if next_step else []
    if modules.pending.awaiting:
        steps.append("`tfward review`")
    if steps:
        say(f"Next: {', and then '.join(steps)}.")
    return report.exit_code
