"""Puts a review together, for changed pins or for two directories."""

import os
from collections.abc import Callable

from tfward import storage, versions
from tfward.addresses import refs
from tfward.addresses.modules import parse_source
from tfward.addresses.urls import with_parameters
from tfward.commands.diff import files, interface, supply_chain
from tfward.commands.diff.callers import Caller
from tfward.commands.diff.changed_pins import ChangedPin
from tfward.commands.diff.release import Release
from tfward.commands.diff.results import KINDS, Change, Review
from tfward.installed.in_use import InUse
from tfward.model import Failure, ModuleCall, Tool, Value
from tfward.policy.settings import Policy
from tfward.redaction import quote
from tfward.remote import parallel
from tfward.remote.modules import ModuleLookup
from tfward.repository import revisions
from tfward.rules.wording import title
from tfward.terraform.project import Project
from tfward.terraform.version_comments import version_comment


def _compare(source: str, old: Release, new: Release, *known: Change) -> Review:
    changed = list(files.changed(old, new))
    changes = [*known, *supply_chain.changes(old, new, changed), *interface.changes(old, new)]
    old.require_readable()
    new.require_readable()
    changes.sort(key=lambda change: (change.rank, change.subject))
    since, until = (found and found.version for found in map(refs.parse_release, (old.name, new.name)))
    step = ""
    if since and until and since.order != until.order:
        step = versions.bump_between(since, until) if until.order > since.order else "downgrade"
    notes = files.changelog(new, changed, since, until)
    return Review(source, old.name, new.name, [], changes, [], step, changed, notes)


def of_directories(old: str, new: str) -> Review:
    def release(directory: str) -> Release:
        if not os.path.isdir(directory):
            raise Failure(f"{directory}: no such directory")
        return Release(
            directory.rstrip("/\\") or directory, revisions.from_directory(directory), "", "terraform"
        )

    return _compare("", release(old), release(new))


def of_changed_pins(
    project: Project, changed: list[ChangedPin], progress: Callable[[int, int], None]
) -> tuple[list[Review], list[Failure]]:
    """Callers that make the same upgrade share one review."""
    upgrades: dict[object, list[ChangedPin]] = {}
    in_use = InUse(project)
    for old, new, directory in changed:
        old = _as_in_use(old, in_use, project.policy)
        upgrades.setdefault((old.pin, new.pin, directory.tool), []).append(ChangedPin(old, new, directory))
    lookup, reviews, failures = ModuleLookup(), [], []

    def fetch_and_compare(pins: list[ChangedPin]) -> tuple[Review, Release]:
        old, new = (_release(call, pins[0].directory.tool, lookup) for call in pins[0][:2])
        was, now = (_name_of(call) for call in pins[0][:2])
        moved = [Change("source-changed", now, "was", was)] * (was != now)
        return _compare(now, old, new, *moved), new

    for done, (pins, result) in enumerate(parallel.each(fetch_and_compare, upgrades.values()), 1):
        progress(done, len(upgrades))
        places = [storage.path_and_line(pin.new.block, project.cwd) for pin in pins]
        if isinstance(result, Failure):
            failures.append(Failure(f"{places[0]}: {title(pins[0].new)} was not reviewed: {result}"))
            continue
        review, release = result
        callers = (
            Caller(pin.directory.module, pin.new, project.cwd) for pin in pins if pin.new.dialect == "module"
        )
        breaks = [found for caller in callers for found in caller.breaks(release, review.changes)]
        reviews.append(review._replace(callers=places, breaks=breaks))
    return sorted(reviews, key=_seriousness), failures


def _as_in_use(call: ModuleCall, in_use: InUse, policy: Policy) -> ModuleCall:
    """A floating pin stands for the code that is installed, where that is known."""
    source, (found, *others) = call.parsed, sorted(in_use.of(call)) or [""]
    if not (source and call.source and found) or others:
        return call
    if source.kind == "registry":
        fits = versions.newest_module_version(call.constraint, [found])
        return call._replace(version=Value(call.block, "known", found)) if fits else call
    if refs.is_tag(source.ref, policy.settings(call.block.path, source.address).tag_patterns):
        return call
    written = with_parameters(source.written, ref=found)
    return call._replace(source=call.source._replace(text=written), parsed=parse_source(written))


def _name_of(call: ModuleCall) -> str:
    assert call.parsed
    return str(call.parsed.address) + f"//{call.parsed.subdir}" * bool(call.parsed.subdir)


def _seriousness(review: Review) -> tuple[object, ...]:
    first = min((change.rank for change in review.changes), default=len(KINDS))
    return not review.fails, first, review.callers


def _release(call: ModuleCall, tool: Tool, lookup: ModuleLookup) -> Release:
    source = call.parsed
    if not source or not source.address or (call.pinned_by and call.pinned_by.state != "known"):
        raise Failure(f"{quote(' '.join(call.pin))} names no fixed remote source")
    tree, subdir, version = lookup.fetch(source, call.constraint, tool)
    name = (
        version
        or refs.tag_name(source.ref)
        or ("HEAD" if source.kind == "git" else source.address.segments[-1])
    )
    if source.kind == "git" and refs.is_full_commit(source.ref):
        # The repository's word counts, and the comment only picks among the tags on that commit.
        tags = sorted(
            tag for tag, commit in lookup.remote(source).tags.items() if commit == source.ref.lower()
        )
        comment = version_comment(call, ())
        name = (
            comment.text if comment and comment.text in tags else next(filter(refs.parse_release, tags), name)
        )
    return Release(name, tree, subdir, tool)
