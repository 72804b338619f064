"""The options and the output step that commands share."""

from argparse import ArgumentParser, HelpFormatter, Namespace
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NoReturn

from tfward.console.terminal import show
from tfward.findings.formats import text
from tfward.findings.report import Report
from tfward.model import Failure
from tfward.policy import configuration
from tfward.terraform.project import Project

_FORMATS = {"text": "text", "json": "json_report", "sarif": "sarif", "github": "github", "gitlab": "gitlab"}


class Parser(ArgumentParser):
    def __init__(self, program: str, description: str | None) -> None:
        # Left to find the width itself, argparse imports shutil and with it three compression libraries.
        layout = partial(HelpFormatter, width=100)
        super().__init__(program, description=description, allow_abbrev=False, formatter_class=layout)

    def error(self, message: str) -> NoReturn:
        raise Failure(f"{message} (see `{self.prog} --help`)")


def add_paths(parser: ArgumentParser, what: str, metavar: str = "PATH") -> None:
    parser.add_argument("paths", nargs="*", metavar=metavar, help=f"{what} (default: this directory)")


def add_policy_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", help="the configuration file (default: the nearest .tfward.toml)"
    )
    add_setting_options(parser)


def add_setting_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--platform", action="append", metavar="OS_ARCH", help="a required platform; repeatable"
    )
    parser.add_argument("--pin", choices=configuration.PIN_POLICIES, help="what counts as pinned")


def add_format_option(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=list(_FORMATS), default="text", help="how to print findings")


def open_project(
    options: Namespace, paths: Sequence[str], *, as_hook: bool = False, from_disk: bool = False
) -> Project:
    flags: dict[str, object] = {"pin": options.pin} if options.pin else {}
    if options.platform:
        flags["platforms"] = configuration.platforms("--platform", options.platform)
    return Project(
        paths if paths or as_hook else ["."],
        as_hook=as_hook,
        from_disk=from_disk,
        config=options.config,
        **flags,
    )


def publish(report: Report, project: Project, output_format: str, *, as_hook: bool = False) -> int:
    if output_format == "text":
        show(text.render(report, project.cwd, as_hook=as_hook))
    else:
        # CI systems count paths from the repository's root.
        start = project.cwd if output_format == "json" else project.root
        show(import_module(f"tfward.findings.formats.{_FORMATS[output_format]}").render(report, start))
    return report.exit_code
