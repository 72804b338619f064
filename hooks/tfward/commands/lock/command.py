"""Learn which hash in the locks is which platform's, and record it in .tfward/platforms.json."""

import os
from argparse import ArgumentParser, Namespace

from tfward.commands import common
from tfward.commands.lock import coverage_table
from tfward.commands.lock.lookup import PlatformLookup
from tfward.commands.lock.run import LockRun
from tfward.console.progress import Progress
from tfward.console.terminal import complain, say
from tfward.model import Failure
from tfward.remote.cli_config import Method
from tfward.remote.http import Client
from tfward.repository import records
from tfward.system import storage


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "locks, or directories to search")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--add", action="store_true", help="put the missing h1: hashes into the locks")
    mode.add_argument(
        "--check", action="store_true", help="verify the record and every hash, and write nothing"
    )
    parser.add_argument("--refresh", action="store_true", help="ignore the cache and the committed record")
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
        lookup = PlatformLookup(
            project, Client(progress.received), _mirrors(options), refresh=options.refresh
        )
        lock_run = LockRun(project, lookup, progress.advance, resolve_conflicts=options.refresh)
        try:
            lock_run.learn(trust_committed=not (options.check or options.refresh))
            if options.add:
                added = lock_run.add_missing()
            if options.check:
                lock_run.compare_with_committed()
                lock_run.account_for_hashes()
        finally:
            # What was learned before a fault or Ctrl-C is kept.
            is_saved = not options.check and lock_run.save()
    if not lock_run.locks:
        complain("no valid lock was found. Locks that git ignores are left out, unless you name them.")
    if options.format == "text":
        say(*coverage_table.render(lock_run))
        say(*(f"Added {n} h1: to {storage.relative(path, project.cwd)}" for path, n in added.items()))
        if is_saved:
            say(f"Wrote {storage.relative(project.record_path(records.PLATFORMS), project.cwd)}. Commit it.")
    for (provider, version, platform), failure in sorted(lock_run.failures.items()):
        complain(f"{provider} {version} for {platform}: {failure}")
    code = common.publish(lock_run.report(shows_baselined=options.add), project, options.format)
    if options.add:
        for (lock, locked, platform), reason in lock_run.not_added():
            name = storage.relative(lock.document.path, project.cwd)
            complain(f"{name}: added no h1: of {locked.provider.short} for {platform}, because {reason}")
    return code


def _mirrors(options: Namespace) -> list[Method]:
    for directory in options.fs_mirror:
        if not os.path.isdir(directory):
            raise Failure(f"--fs-mirror {directory}: no such directory")
    directories = [Method("filesystem_mirror", directory) for directory in options.fs_mirror]
    servers = [Method("network_mirror", url) for url in options.net_mirror]
    return directories + servers
