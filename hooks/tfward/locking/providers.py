"""The half of `tfward lock` that is about providers."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tfward.console import pages
from tfward.console.progress import Progress
from tfward.console.terminal import counted, first_few
from tfward.findings.report import Report
from tfward.locking.base import Base
from tfward.locking.lookup import PlatformLookup
from tfward.locking.module_report import shortened
from tfward.locking.platforms import LockRun
from tfward.locking.provider_cooldown import ProviderCooldown
from tfward.locking.provider_entries import EntryWriter
from tfward.model import LockedProvider, PlatformEntry
from tfward.packages.graph import Node
from tfward.remote.cli_config import Method
from tfward.remote.http import Client
from tfward.repository import records
from tfward.rules import lock_platforms
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root

_PATHS_NAMED = 3


class ProviderOptions(NamedTuple):
    adds: bool = False
    verifies: bool = False
    refreshes: bool = False
    mirrors: tuple[Method, ...] = ()
    shows_all: bool = False  # in the table, which otherwise has only the providers with a gap
    base: Base | None = None


class ProviderOutcome(NamedTuple):
    report: Report
    table: list[str]
    changes: list[str]
    complaints: list[str]
    warnings: list[str]  # about what was written, to be shown last


def lock_providers(
    project: Project,
    reopen: Callable[[], Project],
    graphs: Iterable[tuple[Root, list[Node]]],
    options: ProviderOptions,
) -> ProviderOutcome:
    """`reopen` gives the project with the locks that have been written."""

    def named(path: str) -> str:
        return storage.relative(path, project.cwd)

    added: dict[str, int] = {}
    with Progress("Providers") as progress:
        lookup = PlatformLookup(project, Client(), list(options.mirrors), refresh=options.refreshes)
        cooldown = ProviderCooldown(project, lookup, options.base.project if options.base else project)
        writer = EntryWriter(project, lookup, cooldown)
        if options.adds:
            writer.write(graphs, progress.advance)
        current = reopen() if writer.written else project
        lock_run = LockRun(
            current, lookup, progress.advance, resolve_conflicts=options.refreshes, base=options.base
        )
        try:
            lock_run.learn(trust_committed=not (options.verifies or options.refreshes))
            if options.adds:
                added = lock_run.add_missing(leaving={*writer.failures, *writer.refusals})
            if options.verifies:
                lock_run.compare_with_committed()
                lock_run.account_for_hashes()
            if options.base:
                lock_run.judge_ages(cooldown)
        finally:
            # What was learned before a fault or Ctrl-C is kept.
            is_saved = not options.verifies and lock_run.save()
    changes = [f"Wrote {named(path)}: {', '.join(what)}" for path, what in sorted(writer.written.items())]
    changes += [f"Added {count} h1: to {named(path)}" for path, count in added.items()]
    changes = shortened(changes, "provider locks")
    if is_saved:
        changes.append(f"Wrote {named(project.record_path(records.PLATFORMS))}.")
    left = sorted({**writer.failures, **writer.refusals}.items())
    complaints = [
        f"{named(path)} is {'left as it was' if os.path.exists(path) else 'not written'}: {why}"
        for path, why in left
    ]
    for (provider, version, platform), failure in sorted(lock_run.failures.items()):
        complaints.append(f"{provider} {version} for {platform}: {failure}")
    for (lock, locked, platform), reason in lock_run.not_added() if options.adds else ():
        what = f"added no h1: of {locked.provider.short} for {platform}"
        complaints.append(f"{named(lock.document.path)}: {what}, because {reason}")
    if lock_run.left_out:
        complaints.append(f"note: left out {counted(lock_run.left_out, 'provider')} that the base had locked")
    report = lock_run.report(writer.findings, shows_baselined=options.adds)
    report = report._replace(failures=report.failures + len(writer.failures))
    table = _coverage_table(lock_run, options.shows_all)
    return ProviderOutcome(report, table, changes, complaints, list(_warnings(writer, project)))


def _warnings(writer: EntryWriter, project: Project) -> Iterator[str]:
    def listed(paths: Iterable[str]) -> str:
        return first_few(sorted(storage.relative(path, project.cwd) for path in paths), _PATHS_NAMED)

    if writer.taken_for_modules:
        yield (
            f"Taken for a module, and given no provider lock: {listed(writer.taken_for_modules)}. "
            "If it is a root, give it a backend block, or name it to `tfward lock --add`."
        )
    for move, paths in sorted(writer.major_moves.items()):
        yield f"Moved across a major version, so read its upgrade guide: {move} in {listed(paths)}"
    if ignored := project.tree.ignored(path for path in writer.written if not project.tree.is_tracked(path)):
        count = counted(len(ignored), "lock")
        yield f"Git ignores {count} that this wrote, so no commit will pin those providers: {listed(ignored)}"


def _coverage_table(lock_run: LockRun, shows_all: bool) -> list[str]:
    states: dict[str, dict[str, list[str]]] = {}
    for _, locked, platform in lock_run.needs():
        row = states.setdefault(f"{locked.provider} {locked.version}", {})
        row.setdefault(platform, []).append(_state(locked, lock_run.entry_of(locked, platform)))
    if not shows_all:
        states = {name: row for name, row in states.items() if _has_gap(row)}
    if not states:
        return []
    platforms = list(dict.fromkeys(platform for row in states.values() for platform in row))
    rows = []
    for name, row in sorted(states.items()):
        rows.append([name, *(_cell(row.get(platform, [])) for platform in platforms)])
    return [*pages.as_text([pages.Table(["provider", *platforms], rows)]).split("\n"), ""]


def _has_gap(row: dict[str, list[str]]) -> bool:
    return any(not state.startswith("covered") for states in row.values() for state in states)


def _state(locked: LockedProvider, entry: PlatformEntry | None) -> str:
    if entry is None:
        return "failed"
    state = lock_platforms.coverage(locked, entry)
    if state == "covered" and entry.evidence == "claimed":
        return "covered (claimed)"
    return state


def _cell(states: list[str]) -> str:
    """Sums up one platform over all the locks that have the provider."""
    if not states:
        return "-"
    if "missing" in states and len(states) > 1:
        return f"missing in {states.count('missing')} of {counted(len(states), 'lock')}"
    return states[0]
