"""Puts a review together, for changed pins or for two directories."""

import os
from collections.abc import Callable

from tfward import storage, versions
from tfward.addresses import refs
from tfward.model import Failure, ModuleCall, Tool
from tfward.pinning.choice import constraint_of
from tfward.pinning.version_comments import version_comment
from tfward.redaction import quote
from tfward.remote import parallel
from tfward.remote.modules import ModuleLookup
from tfward.review import changed_pins, files, interface, supply_chain
from tfward.review.callers import Caller
from tfward.review.changed_pins import ChangedPin
from tfward.review.release import Release
from tfward.review.results import KINDS, Review
from tfward.rules.calls import title
from tfward.workspace import revisions
from tfward.workspace.project import Project


def _compare(source: str, old: Release, new: Release) -> Review:
    changed = list(files.changed(old, new))
    changes = [*supply_chain.changes(old, new, changed), *interface.changes(old, new)]
    old.require_readable()
    new.require_readable()
    changes.sort(key=lambda change: (list(KINDS).index(change.kind), change.subject))
    since, until = (found and found.version for found in map(refs.parse_release, (old.name, new.name)))
    step = ""
    if since and until and since.order != until.order:
        step = versions.step_between(since, until) if until.order > since.order else "downgrade"
    notes = files.changelog(new, changed, since, until)
    return Review(source, old.name, new.name, [], changes, [], step, changed, notes)


def of_directories(old: str, new: str) -> Review:
    def release(directory: str) -> Release:
        if not os.path.isdir(directory):
            raise Failure(f"{directory}: no such directory")
        return Release(directory, revisions.from_directory(directory), "", "tofu")

    return _compare("", release(old), release(new))


def of_changed_pins(
    project: Project, base: str, progress: Callable[[int, int], None]
) -> tuple[list[Review], list[Failure]]:
    """Callers that make the same upgrade share one review."""
    upgrades: dict[object, list[ChangedPin]] = {}
    for pin in changed_pins.since(project, base):
        upgrades.setdefault((*map(changed_pins.pin_of, pin[:2]), pin.directory.tool), []).append(pin)
    lookup, reviews, failures = ModuleLookup(), [], []

    def fetch_and_compare(pins: list[ChangedPin]) -> tuple[Review, Release]:
        old, new = (_release(call, pins[0].directory.tool, lookup) for call in pins[0][:2])
        source = pins[0].new.parsed
        assert source
        return _compare(str(source.address) + f"//{source.subdir}" * bool(source.subdir), old, new), new

    for done, (pins, result) in enumerate(parallel.each(fetch_and_compare, upgrades.values()), 1):
        progress(done, len(upgrades))
        places = [f"{storage.relative(pin.new.block.path, project.cwd)}:{pin.new.block.line}" for pin in pins]
        if isinstance(result, Failure):
            failures.append(Failure(f"{places[0]}: {title(pins[0].new)} was not reviewed: {result}"))
            continue
        review, new = result
        callers = (
            Caller(pin.directory.module, pin.new, project.cwd) for pin in pins if pin.new.dialect == "module"
        )
        breaks = [found for caller in callers for found in caller.breaks(new, review.changes)]
        reviews.append(review._replace(callers=places, breaks=breaks))
    return sorted(reviews, key=_seriousness), failures


def _seriousness(review: Review) -> tuple[object, ...]:
    first = min((list(KINDS).index(change.kind) for change in review.changes), default=len(KINDS))
    return not review.fails, first, review.callers


def _release(call: ModuleCall, tool: Tool, lookup: ModuleLookup) -> Release:
    source = call.parsed
    if not source or not source.address or (call.pinned_by and call.pinned_by.state != "known"):
        raise Failure(f"{quote(' '.join(changed_pins.pin_of(call)))} names no fixed remote source")
    tree, subdir, version = lookup.fetch(source, constraint_of(call), tool)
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
