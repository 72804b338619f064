"""Review the pins, locks and reviews that changed since a revision, or two directories of one module."""

import os
from argparse import ArgumentParser, Namespace

from tfward.commands.diff import changed_pins, upgrades
from tfward.commands.diff.changed_pins import ChangedPin
from tfward.commands.diff.locks import LockChanges
from tfward.console.progress import Progress
from tfward.console.terminal import complain, show
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, FOUND_ERRORS
from tfward.model import Failure
from tfward.remote.modules import ModuleLookup, RemoteLoader
from tfward.review import render, results
from tfward.review.call_sites import base_of, values_of
from tfward.review.results import Review
from tfward.system import storage
from tfward.terraform.data_files import is_data_file
from tfward.terraform.project import Project, top_directory
from tfward.vendoring.calls import named_copies


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="where to look for changed pins (default: the whole repository). "
        "Exactly two directories, with no --base, are OLD_DIR and NEW_DIR: two releases of a module",
    )
    parser.add_argument("--base", metavar="REV", help="the revision to compare with (default: HEAD)")
    parser.add_argument(
        "--fail-on",
        action="append",
        metavar="KIND",
        help="what makes the exit code 1: a kind of change, or caller, caller-possible, breaking, possible, "
        "understated, default or none; repeatable (default: code-execution,nested-refused,caller)",
    )
    parser.add_argument("--fetch", action="store_true", help="with two directories, fetch nested modules too")
    parser.add_argument("--all", action="store_true", help="print what the review otherwise only counts")
    parser.add_argument("--patch", action="store_true", help="include the full diff")
    parser.add_argument(
        "--format", choices=list(render.FORMATS), default="text", help="how to print the review"
    )
    parser.add_argument(
        "--config", metavar="FILE", help="the configuration file (default: the nearest .tfward.toml)"
    )


def run(options: Namespace) -> int:
    conditions = results.parse_gate(options.fail_on or ["default"])
    failures: list[str] = []
    locks = None
    if _names_two_releases(options):
        old, new = options.paths
        reviews = [upgrades.review_directories(old, new, options.config, fetches=options.fetch)]
    else:
        reviews, failures, locks = _review_changed_pins(options)
    reviews.sort(key=lambda review: not results.fails(review, conditions))
    if reviews or not failures or options.format == "json":
        layout = render.Options(
            storage.absolute(os.curdir),
            options.patch,
            options.all,
            lambda review: results.fails(review, conditions),
            locks.page() if locks else (),
            locks.fields() if locks else {},
        )
        show(render.FORMATS[options.format](reviews, layout))
    for review in reviews:
        failures += [
            f"{review.source or review.new}: {change.subject} was not reviewed: {change.detail}"
            for change in review.changes
            if change.kind == "not-reviewed"
        ]
    for message in sorted(failures):
        complain(message)
    if failures:
        return COULD_NOT_CHECK
    if any(results.fails(review, conditions) for review in reviews):
        return FOUND_ERRORS
    return CLEAN


def _names_two_releases(options: Namespace) -> bool:
    return len(options.paths) == 2 and not options.base and not any(map(os.path.isfile, options.paths))


def _review_changed_pins(options: Namespace) -> tuple[list[Review], list[str], LockChanges]:
    project = Project(options.paths or [top_directory()], config=options.config)
    reads_data = any(map(is_data_file, project.named_files))
    if options.paths and not project.selection and not reads_data and not named_copies(project):
        raise Failure(f"there is no configuration to review in {', '.join(options.paths)}")
    loader = RemoteLoader(project.workspace, ModuleLookup(project))
    base = options.base or "HEAD"
    if project.git_root is None:
        raise Failure("outside a git repository, name two directories: tfward diff OLD_DIR NEW_DIR")
    snapshot, files = base_of(project, base)
    changed, added = changed_pins.since(project, base, snapshot, files, loader)
    for site in added:
        source = site.call.parsed
        if (
            source
            and source.address
            and site.call.dialect in ("module", "terragrunt", "test")
            and not any(value.reason for value in values_of(site.call))
        ):
            changed.append(ChangedPin(None, site))
        else:
            complain(f"{upgrades.label(site, project.cwd)} is new, and is no module that can be reviewed")
    with Progress("Upgrades") as progress:
        reviews, failures = upgrades.review_all(project, changed, loader, progress.advance)
    locks = LockChanges(project.at(project.tree), snapshot, files)
    reviews = [
        review._replace(is_accepted=review.runs_more and locks.is_accepted(review)) for review in reviews
    ]
    return reviews, [*failures, *locks.failures], locks
