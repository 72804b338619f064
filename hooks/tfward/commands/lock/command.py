"""Learn which hash in the locks is which platform's, and record it in .tfward/platforms.json."""

import os
from argparse import ArgumentParser, Namespace

from tfward import storage
from tfward.commands import common
from tfward.commands.lock.lookup import Labeller
from tfward.commands.lock.run import LockRun
from tfward.console.progress import Progress
from tfward.console.terminal import complain, counted, say, table
from tfward.model import Failure
from tfward.remote.cli_config import Method
from tfward.remote.http import Client
from tfward.repository import records
from tfward.rules import lock_platforms


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "locks, or directories to search")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--add", action="store_true", help="put the missing h1: hashes into the locks")
    mode.add_argument("--check", action="store_true", help="distrust the committed labels, and write nothing")
    parser.add_argument("--refresh", action="store_true", help="ignore the cache and the committed labels")
    parser.add_argument(
        "--fs-mirror", action="append", default=[], metavar="DIR", help="try this mirror first"
    )
    parser.add_argument(
        "--net-mirror", action="append", default=[], metavar="URL", help="try this mirror first"
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    project = common.open_project(options, options.paths)
    added: dict[str, int] = {}
    with Progress("Platforms") as progress:
        labeller = Labeller(Client(progress.received), _mirrors(options), refresh=options.refresh)
        lookup = LockRun(project, labeller, progress.advance)
        try:
            lookup.learn(trust_committed=not (options.check or options.refresh))
            if options.add:
                added = lookup.add_missing()
        finally:  # what was learned before a fault or Ctrl-C is kept
            is_saved = not options.check and lookup.save()
    if not lookup.locks:
        complain("no valid lock was found. Locks that git ignores are left out, unless you name them.")
    if options.check:
        lookup.compare_with_committed()
    if options.format == "text":
        say(*_coverage_table(lookup))
        say(*(f"Added {n} h1: to {storage.relative(path, project.cwd)}" for path, n in added.items()))
        if is_saved:
            say(f"Wrote {storage.relative(project.record_path(records.PLATFORMS), project.cwd)}. Commit it.")
    for (provider, version, platform), failure in sorted(lookup.failures.items()):
        complain(f"{provider} {version} for {platform}: {failure}")
    return common.publish(lookup.report(), project, options.format)


def _mirrors(options: Namespace) -> list[Method]:
    for directory in options.fs_mirror:
        if not os.path.isdir(directory):
            raise Failure(f"--fs-mirror {directory}: no such directory")
    return [Method("filesystem_mirror", directory) for directory in options.fs_mirror] + [
        Method("network_mirror", url) for url in options.net_mirror
    ]


def _coverage_table(lookup: LockRun) -> list[str]:
    cells: dict[str, dict[str, list[str]]] = {}
    for _, locked, platform in lookup.needs():
        label = lookup.label_of(locked, platform)
        state = lock_platforms.coverage(locked, label) if label else "failed"
        is_claim = state == "covered" and label and label.evidence == "claimed"
        row = cells.setdefault(f"{locked.provider} {locked.version}", {})
        row.setdefault(platform, []).append("covered (claimed)" if is_claim else state)

    def cell(states: list[str]) -> str:
        if "missing" in states and len(states) > 1:
            return f"missing in {states.count('missing')} of {counted(len(states), 'lock')}"
        return states[0] if states else "-"

    platforms = list(dict.fromkeys(platform for row in cells.values() for platform in row))
    rows = [
        [name, *(cell(cells[name].get(platform, [])) for platform in platforms)] for name in sorted(cells)
    ]
    return [*table([["provider", *platforms], *rows]), ""] if rows else []
