"""Lock the modules of every root, and prove or complete the provider locks. It needs no `init`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.checking.locked_tree import LockedTrees, chosen_roots
from tfward.commands import common
from tfward.console.terminal import complain, say, show
from tfward.findings.formats import text
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, Report
from tfward.locking import earlier_reviews, lock_writer, migration, module_report
from tfward.locking.base import Base
from tfward.locking.graphs import Graphs
from tfward.locking.module_report import ModuleReport
from tfward.locking.pending import require_own_reviews
from tfward.locking.providers import ProviderOptions, lock_providers
from tfward.locking.resolving import Resolved
from tfward.locking.sources import Flags, Sources
from tfward.model import Failure, Lock
from tfward.packages.accepted import Accepted
from tfward.remote.cli_config import Method
from tfward.repository import module_lock, records, write_lock
from tfward.repository.module_lock import ModuleLock
from tfward.rules import lock_platforms
from tfward.system import git, storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "roots or locks, or directories to search")
    half = parser.add_mutually_exclusive_group()
    half.add_argument("--modules", action="store_true", help="only the module lock")
    half.add_argument("--providers", action="store_true", help="only the provider locks")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--add", action="store_true", help="write missing provider locks, entries and hashes")
    mode.add_argument(
        "--check", action="store_true", help="verify all against the sources, and write nothing"
    )
    parser.add_argument(
        "--base", metavar="REF", help="only what differs from this revision, if it is not empty"
    )
    parser.add_argument(
        "--accept", action="store_true", help="accept all that an earlier run locked and showed"
    )
    parser.add_argument("--accept-changed", action="store_true", help="lock other content under the same pin")
    parser.add_argument("--table", action="store_true", help="show every provider's platforms, gap or not")
    parser.add_argument("--upgrade", action="store_true", help="resolve nested branches and ranges again")
    parser.add_argument("--refresh", action="store_true", help="ignore the cache and the platform record")
    parser.add_argument(
        "--fs-mirror", action="append", default=[], metavar="DIR", help="try this provider mirror first"
    )
    parser.add_argument(
        "--net-mirror", action="append", default=[], metavar="URL", help="try this provider mirror first"
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    _check_options(options)
    mirrors = _mirrors(options)

    def open_project() -> Project:
        return common.open_project(options, options.paths)

    project = open_project()
    base = _base(project, options)
    modules, graphs, lines, complaints = None, None, list[str](), list[str]()
    if not options.providers and (not options.check or _has_lock_to_check(project, options)):
        if not project.is_whole and _has_old_records(project):  # Any root may use one.
            project = common.open_project(options, [project.top])
        modules, resolved, lines = _lock_modules(project, options, base)
        graphs, complaints = resolved.graphs, resolved.complaints
    report, warnings = modules.report if modules else Report([]), list[str]()
    if not options.modules:
        if graphs is None:
            graphs = _for_providers_alone(project, options, base)
            report, complaints = Report([], failures=len(graphs.failures)), list(graphs.failures)
        provider_options = ProviderOptions(
            options.add, options.check, options.refresh, mirrors, options.table, base
        )
        roots = [(root, nodes) for root, nodes in graphs.of_roots if not base or base.touches(root)]
        providers = lock_providers(project, open_project, roots, provider_options)
        has_news = (
            providers.report.files
            or providers.changes
            or providers.complaints
            or providers.warnings
            or complaints
        )
        if not (base or has_news or report.module_calls):
            complain("there is no provider lock to check. One that git ignores counts only if you name it.")
        lines = [*providers.table, *lines, *providers.changes]
        complaints += providers.complaints
        warnings = providers.warnings
        report = report.joined(providers.report)
    for complaint in complaints:
        complain(complaint)
    if options.format != "text":
        for warning in warnings:
            complain(warning)
        return common.publish(report, project, options.format)
    awaiting = modules.awaiting_lines() if modules else []
    say(*lines, *awaiting)
    show(
        "\n".join([*text.findings(module_report.without_reviews(report), project.cwd), text.summary(report)])
    )
    say(*warnings, *_next_step(report, lines, is_awaiting=bool(awaiting)))
    return report.exit_code


def _next_step(report: Report, lines: list[str], *, is_awaiting: bool) -> Iterator[str]:
    if is_awaiting:
        yield "Next: `tfward review`, which shows the code."
    elif report.exit_code == CLEAN and any(line.startswith(("Wrote", "Added", "Accepted")) for line in lines):
        yield "Next: commit what was written."
        if os.environ.get("PRE_COMMIT"):
            yield 'It has worked. pre-commit says "Failed" of any hook that changes a file.'


def _base(project: Project, options: Namespace) -> Base | None:
    """Old records are moved over all at once."""
    if not options.base or (not options.check and _has_old_records(project)):
        return None
    return Base(project, options.base)


def _has_old_records(project: Project) -> bool:
    lock = module_lock.load_both_sides(project.record_path(records.MODULE_LOCK))
    return bool(project.records.migration_advice) or earlier_reviews.are_left(project, lock)


def _check_options(options: Namespace) -> None:
    for flag in ("accept", "accept-changed", "upgrade"):
        if getattr(options, flag.replace("-", "_")) and (options.check or options.providers):
            raise Failure(f"--{flag} changes the module lock, so it does not go with --check or --providers")
    for flag in ("accept", "accept-changed", "upgrade", "refresh"):
        if getattr(options, flag.replace("-", "_")) and options.base:
            raise Failure(f"--{flag} is about all that is locked, so it does not go with --base")
    if options.add and options.modules:
        raise Failure("--add writes provider locks, so it does not go with --modules")


def _has_lock_to_check(project: Project, options: Namespace) -> bool:
    if project.needs_module_lock:
        project.records.require_migrated()
        return True
    if (options.modules or _was_committed(project)) and _calls_remote_module(project):
        project.records.require_migrated()
        raise Failure("there is no module lock to check. Run `tfward lock`, or check only with --providers")
    if not options.modules:
        complain("there is no module lock, so only the providers are checked. `tfward lock` makes one.")
    return False


def _was_committed(project: Project) -> bool:
    if project.git_root is None:
        return False
    history = "--literal-pathspecs", "rev-list", "-1", "HEAD", "--", project.record_path(records.MODULE_LOCK)
    return bool(git.run_elsewhere(project.git_root, *history, accept=(0, 128)))


def _lock_modules(
    project: Project, options: Namespace, base: Base | None
) -> tuple[ModuleReport, Resolved, list[str]]:
    """Also gives what there is to tell."""
    path = project.record_path(records.MODULE_LOCK)
    write_lock.require_on_disk(path)
    before = (module_lock.load(path) or ModuleLock()) if options.check else module_lock.load_both_sides(path)
    flags = Flags(
        options.upgrade, options.check or options.refresh or options.accept_changed, options.accept_changed
    )
    resolved, may_save = migration.resolve_with_old_records(project, before, flags, base)
    if options.accept:
        require_own_reviews(project)
    moved = earlier_reviews.moved(project, before, resolved)
    resolved, modules = moved.resolved, ModuleReport(project, before, moved, verifies=options.check)
    # Someone whose roots call no remote module has only asked for the providers.
    is_wanted = options.modules or project.records.migration_advice or os.path.lexists(path)
    if options.check or not (resolved.lock.entries or is_wanted or project.policy.requires_module_lock):
        return modules, resolved, []
    if not may_save:
        return (
            modules,
            resolved,
            ["The old records stay, and nothing is locked, until each has been verified."],
        )
    lines = module_report.changes(before, resolved.lock)
    if earlier_reviews.save(project, before, moved):
        lines.append(f"Wrote {storage.relative(project.record_path(records.REVIEWS), project.cwd)}.")
    if lock_writer.save(path, before, resolved.lock):
        has_failed = resolved.graphs.failed or modules.report.exit_code == COULD_NOT_CHECK
        lines.append(f"Wrote {storage.relative(path, project.cwd)}{', in part' if has_failed else ''}.")
    if options.accept:
        lines += modules.accept_what_was_shown(Accepted(project, before))
    if migration.finish(project):
        lines.append(f"Moved the records of {records.OLD_PACKAGES} over, and deleted it.")
    return modules, resolved, lines


def _calls_remote_module(project: Project) -> bool:
    graphs = LockedTrees(project).of_chosen_roots().values()
    return any(not node.is_loaded or node.package for nodes in graphs for node in nodes)


def _for_providers_alone(project: Project, options: Namespace, base: Base | None) -> Graphs:
    """Without a module lock, modules are fetched only for the roots whose provider locks lack something."""
    sources = Sources(project, Accepted(project), Flags())
    graphs = Graphs(project, sources.identify, sources.package_for)
    if options.add:
        roots = [root for root in chosen_roots(project)[0] if not base or base.touches(root)]
        graphs.add(
            [root for root in roots if project.needs_module_lock or _lacks_an_entry(root, project)], []
        )
    return graphs


def _lacks_an_entry(root: Root, project: Project) -> bool:
    if not isinstance(root.lock, Lock):
        return root.lock is None and (
            project.inventory.expects_lock(root) or root.path in project.named_directories
        )
    needs = list(root.requirements())
    return root.shows_all_requirements or any(lock_platforms.unmet(root.lock, needs, needs))


def _mirrors(options: Namespace) -> tuple[Method, ...]:
    for directory in options.fs_mirror:
        if not os.path.isdir(directory):
            raise Failure(f"--fs-mirror {directory}: no such directory")
    directories = [Method("filesystem_mirror", directory) for directory in options.fs_mirror]
    return *directories, *(Method("network_mirror", url) for url in options.net_mirror)
