"""Rewrite floating module pins, move them to other releases, or verify them against their sources."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.patterns import matches_any, problem_with
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.policies import git_source
from tfward.checking import impact
from tfward.checking.run import Check
from tfward.commands import common, shared_policy
from tfward.commands.pin import git_pins, goals
from tfward.commands.pin.registry_pins import Upgrades
from tfward.commands.pin.run import PinOutcome, PinRun
from tfward.commands.pin.selection import Job, Pin, PinSelection
from tfward.console import patch
from tfward.console.terminal import complain, counted, say, show
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, FOUND_ERRORS
from tfward.findings.triage import Triage
from tfward.locking import refresh
from tfward.model import Failure, ModuleCall, Refusal, Span, Value
from tfward.policy import configuration
from tfward.policy.settings import PolicyOrigin
from tfward.remote.modules import ModuleLookup
from tfward.repository import policy_copy
from tfward.repository.policy_copy import PolicyCopy
from tfward.rules.wording import title
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.rewriting import RewrittenFile
from tfward.text import edits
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
    if job := _selected(project, options.source):
        return _upgrade_with_policy(options, project, job)
    return _run_on_modules(options, project)


def _upgrade_with_policy(options: Namespace, project: Project, job: Job) -> int:
    """The policy moves first, so that its new bans apply to the modules."""
    lookup = ModuleLookup(project)
    upgrades = Upgrades(options.upgrade, lookup, project.tree)
    upgrade, code = None, CLEAN
    try:
        upgrade = _upgraded(job, lookup, upgrades)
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
        _show_diff(name, upgrade.file)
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
        _preview(outcome, project.cwd)
    else:
        pins.failures |= save_files(outcome, project.cwd)
    unreadable = Triage(project).report([])
    if unreadable.findings:
        return common.publish(unreadable, project, "text")
    code = FOUND_ERRORS if outcome.has_errors else CLEAN
    if outcome.files and not options.dry_run and project.needs_module_lock:
        changed = [file.before.path for file in outcome.files]
        open_project = partial(common.open_project, options)
        code = max(code, refresh.after_change(project.top, open_project, changed, "`tfward diff`"))
    return code


def _show_diff(name: str, file: RewrittenFile) -> None:
    text, is_exact = patch.applicable(name, file.before.text, file.after.text)
    show(text)
    if not is_exact:
        complain(f"the diff of {name} will not apply: it hides a secret or escapes a character")


def _preview(outcome: PinOutcome, cwd: str) -> None:
    for file in outcome.files:
        _show_diff(storage.relative(file.before.path, cwd), file)
    lines = _left(outcome, [], cwd)
    for call, pin in outcome.pins.items():
        if pin.downgrades and call not in outcome.left:
            lines[call] = f"{storage.path_and_line(call.block, cwd)}: {title(call)} would be at {pin}"
    _say(lines, f"Would change {counted(len(outcome.files), 'file')}", outcome)


def save_files(outcome: PinOutcome, cwd: str) -> set[str]:
    """Returns a message for each file that could not be saved."""
    saved, failures = [], set()
    for file in outcome.files:
        try:
            storage.save_edited(file.before, file.after)
            saved.append(file)
        except Failure as failure:
            failures.add(str(failure))
    lines = _left(outcome, saved, cwd)
    for file in saved:
        name = storage.relative(file.before.path, cwd)
        for call in file.calls:
            lines[call] = f"{name}: {title(call)} is now at {outcome.pins[call]}"
    _say(lines, f"Changed {counted(len(saved), 'file')}", outcome)
    return failures


def _left(outcome: PinOutcome, saved: list[RewrittenFile], cwd: str) -> dict[ModuleCall, str]:
    files = {file.before.path: file for file in saved}
    lines = {}
    for call, reason in outcome.left.items():
        line = call.block.line
        if file := files.get(call.block.path):
            line = file.line_of(call.block)
        lines[call] = f"{storage.relative(call.block.path, cwd)}:{line}: {title(call)} is left: {reason}"
    return lines


def _say(lines: dict[ModuleCall, str], summary: str, outcome: PinOutcome) -> None:
    if outcome.left:
        summary += f", and left {counted(len(outcome.left), 'call')}"
    in_order = sorted(lines, key=lambda call: (call.block.path, call.block.start))
    say(*dict.fromkeys(lines[call] for call in in_order), summary)


class PolicyUpgrade(NamedTuple):
    base: str
    file: RewrittenFile
    pin: Pin
    copy: PolicyCopy

    @property
    def files(self) -> dict[str, bytes | None]:
        after = self.file.after
        return policy_copy.contents(self.base, self.copy) | {after.path: storage.encode(after.text)}

    def save(self) -> None:
        storage.save_edited(self.file.before, self.file.after)
        shared_policy.save(self.base, self.copy)


def _selected(project: Project, patterns: Sequence[str]) -> Job | None:
    """The pin of the project's own policy, if the paths and `--source` take it in."""
    for origin in shared_policy.fetched_origins(project):
        job = _job(origin, project)
        is_named = job.call.block.path == project.config_path and project.covers(job.call.block.path)
        if is_named and (
            not patterns or (job.source.address and matches_any(tuple(patterns), job.source.address))
        ):
            return job
    return None


def _job(origin: PolicyOrigin, project: Project) -> Job:
    source, text = git_source(origin.source), origin.named_at
    assert source
    assert text
    with_quote = text._replace(end=text.end + 1)  # a version comment follows that
    call = ModuleCall("module", "extends", "", text, Value(with_quote, "known", origin.source), None, source)
    return Job(call, source, project.policy.settings(text.path, source.address), "terraform", origin.base)


def _upgraded(job: Job, lookup: ModuleLookup, upgrades: Upgrades) -> PolicyUpgrade | None:
    """None if it is at the newest release. Raises Refusal."""
    pin = git_pins.fixed_or_upgraded(job, lookup, upgrades)
    if pin is None:
        return None
    text = job.call.block
    extends = source_with_ref(job.call, pin.ref)
    file = RewrittenFile(text.document)
    for edit in (edits.Edit(text.start, text.end, extends), *_comment(pin, text)):
        file.authors[edit] = [job.call]
    if text.text != job.source.written or configuration.parse(file.after).extends != extends:
        raise Refusal("its value is not one plain string")
    return PolicyUpgrade(job.directory, file, pin, shared_policy.fetch(extends, lookup))


def _comment(pin: Pin, text: Span) -> list[edits.Edit]:
    if pin.old_comment:
        return [edits.Edit(pin.old_comment.start, pin.old_comment.end, pin.comment)]
    line = text.document.line_around(text.end)
    if pin.comment and "#" not in text.document.text[text.end : line.end]:
        return [edits.Edit(line.end, line.end, f" # {pin.comment}")]
    return []
