"""Say which modules and providers are used, at which versions and where, in one checkout or many."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.patterns import matches_any, problem_with
from tfward.commands import common
from tfward.commands.list import exceptions, rows
from tfward.commands.list.checkouts import Checkout, Scan, read_all
from tfward.commands.list.rows import Cell, Row, RowSet
from tfward.commands.list.usage import Usage
from tfward.console.terminal import complain, printable, show
from tfward.findings.report import CLEAN, COULD_NOT_CHECK
from tfward.model import Failure, Tool
from tfward.repository.filenames import STACK_NAME
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote

_WHAT = "kind", "source", "version", "constraint", "version_comment", "vendored"
_NEWEST = "status", "newest", "age_days"
_WHERE = "checkout", "path", "line", "name", "unit"


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "files, directories, checkouts, or directories of checkouts")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--outdated",
        action="store_true",
        help="add the newest releases, their age and the registry's notices",
    )
    mode.add_argument("--exceptions", action="store_true", help="list suppressions and baseline entries")
    mode.add_argument("--roots", action="store_true", help="list the roots: kind, tool and path")
    parser.add_argument(
        "--source", action="append", default=[], metavar="PATTERN", help="only these modules and providers"
    )
    parser.add_argument("--config", metavar="FILE", help="one configuration file (default: each checkout's)")
    parser.add_argument("--format", choices=list(rows.FORMATS), default="table", help="how to print it")


def run(options: Namespace) -> int:
    _check_patterns(options)
    options.paths = options.paths or [os.curdir]
    render = rows.FORMATS[options.format]
    if options.roots:
        listing = _roots(options)
        if options.format == "table":
            render = rows.as_lines
    elif options.exceptions:
        listing = _exceptions(options)
    else:
        listing = _uses(options)
    listing = listing._replace(problems=sorted(set(listing.problems)), notes=sorted(set(listing.notes)))
    show(render(listing))
    for note in listing.notes:
        complain(f"note: {note}")
    for problem in listing.problems:
        complain(problem)
    if listing.problems:
        return COULD_NOT_CHECK
    if not listing.rows:
        complain(f"found no {listing.name}")
    return CLEAN


def _check_patterns(options: Namespace) -> None:
    if options.source and (options.roots or options.exceptions):
        raise Failure("--source does not go with --roots or --exceptions")
    for pattern in options.source:
        problem = problem_with(pattern, "module")
        if problem and problem_with(pattern, "provider"):
            raise Failure(f"--source {quote(pattern)} can never match: {problem}")


def _cells(fields: Mapping[str, Any], checkout: Checkout, cwd: str) -> dict[str, Cell]:
    """Paths count from the working directory."""
    cells = {**fields, "checkout": checkout.top}
    for name in ("checkout", "path", "unit", "vendored"):
        if cells.get(name):
            cells[name] = storage.relative(cells[name], cwd)
    return cells


def _uses(options: Namespace) -> RowSet:
    patterns = tuple(options.source)

    def rows_of(project: Project, scan: Scan[Row]) -> Iterator[Row]:
        usage = Usage(project)
        scan.problems += map(scan.cause, usage.invalid_locks)
        for finding in usage.unseen:
            scan.notes.append(f"{storage.path_and_line(finding.span, scan.cwd)}: {finding.message}")
        is_remote = any(row.kind == "module" and row.address and not row.vendored for row in usage.rows)
        if patterns and is_remote and not project.has_locked_trees:
            scan.notes.append(
                f"{scan.relative(project.top)} has no module lock, so its nested modules are not listed"
            )
        for row in usage.rows:
            if not patterns or (row.address and matches_any(patterns, row.address)):
                yield row
            elif not row.is_source_known:
                scan.notes.append(
                    f"{scan.relative(row.path)}:{row.line}: {row.name} may match, but {row.note}"
                )

    scan = read_all(options.paths, options.config, rows_of)
    cells = {row: _cells(row._asdict(), scan.rows[row], scan.cwd) for row in sorted(scan.rows, key=_order)}
    columns: tuple[str, ...] = (*_WHAT, *_WHERE, "note")
    if options.outdated:
        from tfward.commands.list.outdated import Outdated

        outdated = Outdated(scan.rows, options.config)
        scan.problems += outdated.problems
        columns = (*_WHAT, *_NEWEST, *_WHERE, "notices", "note")
        for row, newest in outdated.answers.items():
            cells[row].update(newest._asdict(), note="; ".join(filter(None, (row.note, newest.note))))
    return RowSet("uses", columns, list(cells.values()), scan.problems, scan.notes)


def _order(row: Row) -> tuple[object, ...]:
    """The uses of one release stand together, with the oldest release first."""
    name = refs.tag_name(row.version_comment or row.version)
    release = refs.parse_numbered(name)
    version = release.version if release else versions.parse_version(name) or versions.Version(())
    return row.kind, row.source, version.order, row.version, row.constraint, row.path, row.line, row.unit


def _exceptions(options: Namespace) -> RowSet:
    def rows_of(project: Project, scan: Scan[exceptions.ExceptionRow]) -> Iterator[exceptions.ExceptionRow]:
        usage = Usage(project)  # reads the files, and finds those that are broken
        scan.problems += map(scan.cause, usage.invalid_locks)
        yield from exceptions.suppressions(project)
        yield from exceptions.baseline_entries(project)

    scan = read_all(options.paths, options.config, rows_of)
    ordered = sorted(scan.rows, key=lambda row: (row.path, row.line or 0, row.rule, row.subject))
    rows = [_cells(row._asdict(), scan.rows[row], scan.cwd) for row in ordered]
    columns = "kind", "rule", "checkout", "path", "line", "subject", "status", "added", "until", "reason"
    return RowSet("exceptions", columns, rows, scan.problems, scan.notes)


def _roots(options: Namespace) -> RowSet:
    def rows_of(project: Project, scan: Scan[RootRow]) -> Iterator[RootRow]:
        found = _find_roots(project)
        for path in found.uncertain:
            cause = "nothing calls it, but it has no backend, lock, provider block or tfvars file"
            scan.notes.append(f"{scan.relative(path)} is taken for a module: {cause}")
        for row in found.rows:
            name = scan.relative(row.path)
            if options.format == "table" and (printable(name) != name or "\t" in name):
                scan.problems.append(f"the root {quote(name)} cannot be named on a line. Use --format json")
            else:
                yield row

    scan = read_all(options.paths, options.config, rows_of)
    ordered = sorted(scan.rows, key=lambda row: (row.path, row.kind))
    rows = [_cells(row._asdict(), scan.rows[row], scan.cwd) for row in ordered]
    return RowSet("roots", ("kind", "tool", "checkout", "path"), rows, scan.problems, scan.notes)


class RootRow(NamedTuple):
    kind: str  # plain, terragrunt, terragrunt-stack or stack
    tool: Tool
    path: str


class Roots(NamedTuple):
    rows: list[RootRow]
    uncertain: list[str]  # directories that nothing calls, and that look like a module


def _find_roots(project: Project) -> Roots:
    inventory, selection = project.inventory, project.selection
    rows = [RootRow(root.kind, inventory.tool_of(root), root.path) for root in inventory.roots(selection)]
    for path in inventory.terragrunt_stacks:
        if STACK_NAME in selection.get(path, ()):
            rows.append(RootRow("terragrunt-stack", inventory.tool_in(path), path))
    uncertain = []
    for path in selection.keys() - {row.path for row in rows}:
        directory = project.workspace.directory(path)
        root = inventory.root_in(directory)
        if root and directory.names("config") and not root.marker and not inventory.is_called(path):
            uncertain.append(path)
    return Roots(rows, sorted(uncertain))
