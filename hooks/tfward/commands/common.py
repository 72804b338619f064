"""The options and the output step that commands share."""

import os
from argparse import ArgumentParser, HelpFormatter, Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from tfward.console.terminal import show
from tfward.findings import shared
from tfward.findings.formats import text
from tfward.findings.report import Report
from tfward.model import Failure, Unreadable
from tfward.policy import configuration, values
from tfward.repository.root import top_directory
from tfward.system import storage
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
    options: Namespace,
    paths: Sequence[str],
    *,
    as_hook: bool = False,
    from_disk: bool = False,
    extends: str | None = None,
    pending: Mapping[str, bytes | None] | None = None,
) -> Project:
    if not paths and not as_hook:
        paths = [os.curdir]
    return Project(
        paths,
        as_hook=as_hook,
        from_disk=from_disk,
        config=options.config,
        extends=extends,
        pending=pending,
        **setting_flags(options),
    )


def setting_flags(options: Namespace) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    if options.pin:
        flags["pin"] = options.pin
    if options.platform:
        flags["platforms"] = values.platforms("--platform", options.platform)
    return flags


def publish(report: Report, project: Project, output_format: str, *, as_hook: bool = False) -> int:
    report = shared.merged(report, project.policy)
    if output_format == "text":
        show(text.render(report, project.cwd, as_hook=as_hook))
    else:
        _publish_for_machines(report, project.cwd, project.root, output_format)
    return report.exit_code


def publish_unreadable(problem: Unreadable, output_format: str) -> None:
    """A policy or record that cannot be read ends the run, but a CI system still waits for its report."""
    from tfward.findings.triage import unreadable

    if output_format != "text":
        cwd, root = storage.absolute(os.curdir), storage.absolute(top_directory())
        identity = "unreadable", storage.relative(problem.span.path, root)
        finding = unreadable(problem)._replace(severity="error", identity=identity)
        _publish_for_machines(Report([finding]), cwd, root, output_format)


def _publish_for_machines(report: Report, cwd: str, root: str, output_format: str) -> None:
    # CI systems count paths from the repository's root.
    start = cwd if output_format == "json" else root
    show(import_module(f"tfward.findings.formats.{_FORMATS[output_format]}").render(report, start))
