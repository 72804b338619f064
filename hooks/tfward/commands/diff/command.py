"""Review the module pins that changed since a revision, or two directories of one module."""

from argparse import ArgumentParser, Namespace

from tfward import storage
from tfward.commands.diff import changed_pins, render
from tfward.commands.diff.run import of_changed_pins, of_directories
from tfward.console.progress import Progress
from tfward.console.terminal import complain, show
from tfward.findings.report import CLEAN, COULD_NOT_CHECK, FOUND_ERRORS
from tfward.model import Failure
from tfward.rules.wording import title
from tfward.terraform.project import Project, top_directory


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("directories", nargs="*", metavar="OLD_DIR NEW_DIR", help="two releases of a module")
    parser.add_argument("--base", metavar="REV", help="the revision to compare with (default: HEAD)")
    parser.add_argument("--patch", action="store_true", help="include the full diff")
    parser.add_argument(
        "--format", choices=list(render.FORMATS), default="text", help="how to print the review"
    )
    parser.add_argument("--config", metavar="FILE", help="the configuration file, for its exclude list")


def run(options: Namespace) -> int:
    failures: list[Failure] = []
    if not options.directories:
        project = Project([top_directory()], config=options.config)
        changed, added = changed_pins.since(project, options.base or "HEAD")
        for call in added:
            place = storage.path_and_line(call.block, project.cwd)
            complain(
                f"{place}: {title(call)} is new, so it has no upgrade to review. `tfward audit` checks it."
            )
        with Progress("Upgrades") as progress:
            reviews, failures = of_changed_pins(project, changed, progress.advance)
    elif len(options.directories) == 2 and not options.base:
        reviews = [of_directories(*options.directories)]
    else:
        raise Failure("name either two directories or a --base revision (see `tfward diff --help`)")
    if reviews or not failures or options.format == "json":
        show(render.FORMATS[options.format](reviews, options.patch))
    for message in sorted(map(str, failures)):
        complain(message)
    return COULD_NOT_CHECK if failures else FOUND_ERRORS if any(review.fails for review in reviews) else CLEAN
