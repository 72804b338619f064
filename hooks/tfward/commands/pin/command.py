"""Rewrite floating module pins, upgrade them, or verify them against their sources."""

from argparse import ArgumentParser, Namespace

from tfward import edits, storage, versions
from tfward.commands import common
from tfward.commands.pin.run import PinRun
from tfward.console import patch
from tfward.console.progress import Progress
from tfward.console.terminal import complain, counted, say
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, FOUND_ERRORS
from tfward.findings.triage import Triage
from tfward.model import Failure
from tfward.rules.wording import title
from tfward.terraform.project import Project


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "files or directories")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--upgrade", choices=versions.BUMPS[::-1], help="move to the newest release within this step"
    )
    mode.add_argument(
        "--verify", action="store_true", help="check each pin against its source; write nothing"
    )
    parser.add_argument("--source", action="append", default=[], metavar="PATTERN", help="only these modules")
    parser.add_argument("--dry-run", action="store_true", help="print a unified diff and write nothing")
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    if options.format != "text" and not options.verify:
        raise Failure("--format goes with --verify")
    project = common.open_project(options, options.paths)
    with Progress("Sources") as progress:
        pins = PinRun(project, options.source, progress.advance)
        report = pins.verify() if options.verify else None
        if report is None:
            pins.choose(options.upgrade)
    code = (
        common.publish(report, project, options.format) if report else _apply(pins, project, options.dry_run)
    )
    if options.source and pins.is_empty:
        complain("no module here matches --source")
    for message in sorted(set(map(str, pins.failures))):
        complain(message)
    return COULD_NOT_CHECK if pins.failures else code


def _apply(pins: PinRun, project: Project, is_dry_run: bool) -> int:
    written = set()
    for before, after in pins.rewritten():
        try:
            if is_dry_run:
                # One line of context, because the lines further away can hold anything, secrets included.
                say(
                    *patch.unified(
                        storage.relative(before.path, project.cwd), before.text, after.text, context=1
                    )
                )
            else:
                edits.save(before, after)
            written.add(before.path)
        except Failure as failure:
            pins.failures.append(failure)
    lines = []
    for call, pin, reason, _, path in pins.outcomes:
        name = storage.relative(path or call.block.path, project.cwd)
        if not pin:
            line = call.block.line if is_dry_run else pins.line_after_edits(call)
            lines.append(f"{name}:{line}: {title(call)} is left: {reason}")
        elif not is_dry_run and path in written:
            lines.append(f"{name}: {title(call)} is now at {pin}")
    left = sum(not outcome.pin for outcome in pins.outcomes)
    verb = "Would change" if is_dry_run else "Changed"
    say(
        *lines, f"{verb} {counted(len(written), 'file')}" + f", and left {counted(left, 'call')}" * bool(left)
    )
    unreadable = Triage(project).report([])
    if unreadable.findings:
        return common.publish(unreadable, project, "text")
    return FOUND_ERRORS if any(outcome.is_error for outcome in pins.outcomes) else CLEAN
