"""Rewrite floating module pins, move them to other releases, or verify them against their sources."""

import os
from argparse import ArgumentParser, Namespace
from functools import partial

from tfward.addresses import versions
from tfward.addresses.patterns import problem_with
from tfward.checking import impact
from tfward.checking.run import Check
from tfward.commands import common, shared_policy
from tfward.commands.pin import goals, output, policy_pin
from tfward.commands.pin.jobs import Job
from tfward.commands.pin.run import PinRun
from tfward.commands.pin.selection import PinSelection
from tfward.commands.pin.upgrades import Upgrades
from tfward.console.terminal import complain, say
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, FOUND_ERRORS
from tfward.findings.triage import Triage
from tfward.locking import refresh
from tfward.model import Failure, Refusal
from tfward.remote.modules import ModuleLookup
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "files or directories")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--upgrade", choices=versions.BUMPS[::-1], help="move to the newest release within this version bump"
    )
    mode.add_argument("--to", metavar="V", help="move the chosen modules to this version, tag or commit")
    mode.add_argument("--like", metavar="DIR", help="take the pins that DIR has for the same modules")
    mode.add_argument(
        "--verify", action="store_true", help="check each pin against its source; write nothing"
    )
    parser.add_argument("--source", action="append", default=[], metavar="PATTERN", help="only these modules")
    parser.add_argument("--dry-run", action="store_true", help="print a unified diff and write nothing")
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    _check_options(options)
    if not options.upgrade:
        return _run_on_modules(options, common.open_project(options, options.paths))
    if options.dry_run:
        project = common.open_project(options, options.paths)
    else:
        project = shared_policy.with_copy(lambda: common.open_project(options, options.paths))
    if job := policy_pin.selected(project, options.source):
        return _upgrade_with_policy(options, project, job)
    return _run_on_modules(options, project)


def _upgrade_with_policy(options: Namespace, project: Project, job: Job) -> int:
    """The policy moves first, so that its new bans apply to the modules."""
    lookup = ModuleLookup(project)
    upgrades = Upgrades(options.upgrade, lookup, project.tree)
    upgrade, code = None, CLEAN
    try:
        upgrade = policy_pin.upgraded(job, lookup, upgrades)
    except Refusal as reason:
        say(f"{storage.path_and_line(job.call.block, project.cwd)}: extends is left: {reason}")
    except Failure as failure:
        complain(str(failure))
        code = COULD_NOT_CHECK
    say(*(f"note: {note}" for note in sorted(upgrades.notes)))
    if upgrade is None:
        return max(code, _run_on_modules(options, project, has_policy=True))
    name = storage.relative(upgrade.file.before.path, project.cwd)
    if options.dry_run:
        output.show_diff(name, upgrade.file)
    else:
        upgrade.save()
        say(f"{name}: extends is now at {upgrade.pin}")
    project = common.open_project(options, options.paths, pending=upgrade.files)
    code = _run_on_modules(options, project, has_policy=True)
    if not project.policy.enforced:
        return code
    after = project.at(project.tree)
    report = Check(after, scope=impact.everything(after)).report()
    return max(code, shared_policy.list_what_is_enforced(report, after))


def _run_on_modules(options: Namespace, project: Project, *, has_policy: bool = False) -> int:
    selection = PinSelection(project, options.source, without=options.like)
    if options.to or options.like:
        _check_selection(options, selection)
    lookup = ModuleLookup(project)
    pins = PinRun(project, selection, lookup)
    if options.verify:
        code = common.publish(pins.verify(), project, options.format)
    else:
        code = _pin(options, project, pins, lookup)
    if options.source and not selection.calls and not has_policy:
        complain("no module here matches --source")
    for message in sorted(pins.failures):
        complain(message)
    if pins.failures:
        return COULD_NOT_CHECK
    return code


def _check_options(options: Namespace) -> None:
    if options.format != "text" and not options.verify:
        raise Failure("--format goes with --verify")
    if options.to == "":
        raise Failure("--to needs a version, a tag or a commit")
    if options.like is not None and not os.path.isdir(options.like):
        raise Failure(f"--like {quote(options.like)}: no such directory")
    for pattern in options.source:
        if problem := problem_with(pattern, "module"):
            raise Failure(f"--source {quote(pattern)} can never match: {problem}")


def _check_selection(options: Namespace, selection: PinSelection) -> None:
    packages = sorted({goals.package_of(job.source) for job in selection.jobs.values()})
    if not packages:
        raise Failure("there is nothing to move: no module from a registry or from git is selected")
    if options.to and not options.source and len(packages) > 1:
        raise Failure(
            f"--to would move {len(packages)} different modules, such as {packages[0]} and {packages[1]}. "
            "Choose with --source PATTERN, or name the paths of one module"
        )


def _like(options: Namespace) -> goals.Goal:
    model = common.open_project(options, [options.like])
    selection = PinSelection(model)
    for problem in model.workspace.reader.problems.values():
        raise problem  # The file could hold another pin of the same module.
    return goals.LikeDirectory(options.like, selection.jobs.values())


def _pin(options: Namespace, project: Project, pins: PinRun, lookup: ModuleLookup) -> int:
    upgrades = None
    if options.upgrade:
        upgrades = Upgrades(options.upgrade, lookup, project.tree)
    goal: goals.Goal = goals.FixOrUpgrade(upgrades)
    if options.to:
        goal = goals.ToRelease(options.to)
    elif options.like:
        goal = _like(options)
    outcome = pins.pin(goal)
    if upgrades:
        say(*(f"note: {note}" for note in sorted(upgrades.notes)))
    if options.dry_run:
        output.preview(outcome, project.cwd)
    else:
        pins.failures |= output.save(outcome, project.cwd)
    unreadable = Triage(project).report([])
    if unreadable.findings:
        return common.publish(unreadable, project, "text")
    code = FOUND_ERRORS if outcome.has_errors else CLEAN
    if outcome.files and not options.dry_run and project.needs_module_lock:
        changed = [file.before.path for file in outcome.files]
        open_project = partial(common.open_project, options)
        code = max(code, refresh.after_change(project.top, open_project, changed, "`tfward diff`"))
    return code
