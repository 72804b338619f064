"""Lock the modules of every root, and prove or complete the provider locks. It needs no `init`."""

import os
from argparse import ArgumentParser, Namespace

from tfward.checking.locked_tree import LockedTrees, chosen_roots
from tfward.commands import common
from tfward.console.progress import Progress
from tfward.console.terminal import complain, say, show
from tfward.findings.formats import text
from tfward.findings.report import Report
from tfward.locking import module_report
from tfward.locking.module_report import ModuleReport
from tfward.locking.modules import ModuleLocking, Resolution
from tfward.locking.providers import ProviderOptions, lock_providers
from tfward.model import Failure, Lock
from tfward.packages.accepted import Accepted
from tfward.remote.cli_config import Method
from tfward.remote.locking import Mode
from tfward.rules import lock_platforms
from tfward.system import storage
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
    common.add_accept_options(parser, "record that you have reviewed what the new packages run and bring")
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
    locking = None if options.providers else _lock_modules(project, options)
    modules = ModuleReport(project, locking, verifies=options.check) if locking else None
    report = modules.report if modules else Report([])
    lines = list(module_report.changes(locking)) if locking and not options.check else []
    complaints = list(dict.fromkeys(locking.resolution.complaints)) if locking else []
    if locking and locking.is_saved:
        lines.append(f"Wrote {storage.relative(locking.path, project.cwd)}. Commit it.")
    if not options.modules:
        resolution = locking.resolution if locking else _for_providers_alone(project, options)
        provider_options = ProviderOptions(options.add, options.check, options.refresh, mirrors)
        providers = lock_providers(project, open_project, resolution.root_graphs, provider_options)
        if not locking:
            complaints += resolution.complaints
            report = Report([], failures=len(resolution.failures))
        if not (providers.report.files or providers.changes or report.module_calls):
            complain("there is no provider lock to check. One that git ignores counts only if you name it.")
        lines = [*providers.table, *lines, *providers.changes]
        complaints += providers.complaints
        report = report.joined(providers.report)
    for complaint in complaints:
        complain(complaint)
    if options.format != "text":
        return common.publish(report, project, options.format)
    say(*lines)
    if modules and modules.unreviewed:
        show(modules.review())
        how = "`terraform get` downloads them to .terraform/modules, and runs nothing"
        say("", f"Read those, and all that they run: {how}.", "Then run `tfward lock --accept`.", "")
        others = report._replace(findings=modules.without_reviews(report))
        show("\n".join([*text.render(others, project.cwd).splitlines()[:-1], text.summary(report)]))
        return report.exit_code
    return common.publish(report, project, options.format)


def _check_options(options: Namespace) -> None:
    if options.accept_changed and not options.accept:
        raise Failure("--accept-changed goes with --accept")
    for flag in ("accept", "upgrade"):
        if getattr(options, flag) and (options.check or options.providers):
            raise Failure(f"--{flag} changes the module lock, so it does not go with --check or --providers")
    if options.add and options.modules:
        raise Failure("--add writes provider locks, so it does not go with --modules")


def _lock_modules(project: Project, options: Namespace) -> ModuleLocking | None:
    if options.check and not project.needs_module_lock:
        if not options.modules:
            complain("there is no module lock, so only the providers are checked. `tfward lock` makes one.")
        elif _calls_remote_module(project):
            raise Failure("there is no module lock to check. Run `tfward lock`, and commit it")
        return None
    verifies = options.check or options.refresh or options.accept_changed
    mode = Mode(upgrades=options.upgrade, verifies=verifies, takes_changes=options.accept_changed)
    with Progress("Modules") as progress:
        locking = ModuleLocking(project, mode, progress.advance, repairs=not options.check)
    if options.accept:
        locking.update.accept()
    # Someone whose roots call no remote module has only asked for the providers.
    is_wanted = options.modules or project.needs_module_lock or os.path.lexists(locking.path)
    if not options.check and (locking.lock.entries or is_wanted):
        locking.save()
    return locking


def _calls_remote_module(project: Project) -> bool:
    trees, (roots, stacks) = LockedTrees(project), chosen_roots(project)
    graphs = *map(trees.of_root, roots), *map(trees.of_stack, stacks)
    return any(not node.is_loaded or node.package for nodes in graphs for node in nodes)


def _for_providers_alone(project: Project, options: Namespace) -> Resolution:
    """Without a module lock, modules are fetched only for the roots whose provider locks lack something."""
    resolution = Resolution(project, Accepted(project), Mode())
    if options.add:
        roots, _ = chosen_roots(project)
        wanted = [root for root in roots if project.needs_module_lock or _lacks_an_entry(root, project)]
        resolution.resolve(wanted, [], lambda done, total: None)
    return resolution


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
