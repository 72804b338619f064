"""The findings about a release, and the summary of it."""

from collections.abc import Iterator

from tfward.addresses import versions
from tfward.addresses.versions import BUMPS, Version
from tfward.commands.release import unmoved
from tfward.commands.release.candidate import ReleaseCandidate
from tfward.commands.release.tags import Tag
from tfward.model import Finding, Span
from tfward.review.results import KINDS, Change, breaking_bump, bump_for, is_smaller
from tfward.system import storage

_MOST_REASONS = 3


def findings(candidate: ReleaseCandidate) -> Iterator[Finding]:
    yield from _changelog_missing(candidate)
    last, comparison, version = candidate.last, candidate.comparison, candidate.version
    if last is None or comparison is None:
        return
    yield from _not_judged(candidate)
    if version is None:
        yield from _undeclared(candidate, last)
        for finding in unmoved.findings(comparison, candidate.anchor, may_remove=False):
            yield finding._replace(severity="warning")
        return
    yield from _understated(candidate, last, version)
    may_remove = not is_smaller(_bump(last, version), breaking_bump(last.version))
    yield from unmoved.findings(comparison, candidate.anchor, may_remove=may_remove)


def _bump(last: Tag, version: Version) -> str:
    return versions.bump_between(last.version, version)


def _changes(candidate: ReleaseCandidate) -> list[Change]:
    return candidate.comparison.changes if candidate.comparison else []


def _least_version(candidate: ReleaseCandidate, last: Tag) -> Version:
    position = BUMPS.index(bump_for(_changes(candidate), last.version))
    numbers = last.version.padded
    return Version((*numbers[:position], numbers[position] + 1))


def _reasons(candidate: ReleaseCandidate, last: Tag) -> list[Change]:
    """The changes that set the bump."""
    changes = _changes(candidate)
    needed = bump_for(changes, last.version)
    return [change for change in changes if bump_for([change], last.version) == needed]


def _describe(change: Change) -> str:
    heading = KINDS[change.kind].heading
    details = ": ".join(filter(None, (change.subject, change.message, change.detail)))
    return f"{heading[0].lower()}{heading[1:]}: {details}"


def _subject(candidate: ReleaseCandidate) -> str:
    return candidate.release.subdir or "."


def _not_judged(candidate: ReleaseCandidate) -> Iterator[Finding]:
    for change in _changes(candidate):
        if change.kind == "not-compared" or (
            change.kind == "nested-module" and change.message.startswith("changed")
        ):
            message = f"whether this breaks a caller could not be judged ({_describe(change)})"
            fix = "compare the last release with this one, as with `tfward diff --fetch OLD_DIR NEW_DIR`"
            yield Finding(
                "not-checked", change.span or candidate.anchor, change.subject, message, fix, change.detail
            )


def _undeclared(candidate: ReleaseCandidate, last: Tag) -> Iterator[Finding]:
    needed = bump_for(_changes(candidate), last.version)
    if needed == "patch":
        return
    reasons = _reasons(candidate, last)
    listed = "; ".join(map(_describe, reasons[:_MOST_REASONS]))
    if len(reasons) > _MOST_REASONS:
        listed += f"; and {len(reasons) - _MOST_REASONS:,} more"
    least = _least_version(candidate, last)
    yield Finding(
        "understated-release",
        reasons[0].span or candidate.anchor,
        _subject(candidate),
        f"the changes since {last.name} call for a {needed} release ({listed})",
        f"release them as {least} or higher",
        str(least),
        severity="warning",
    )


def _understated(candidate: ReleaseCandidate, last: Tag, version: Version) -> Iterator[Finding]:
    least = _least_version(candidate, last)
    fix = f"release it as {least} or higher"
    if candidate.taken_by or version.order <= last.version.order:
        message = f"{version} is not higher than the last release, {last.name}"
        if candidate.taken_by:
            message = f"{version} is already released, as {candidate.taken_by.name}"
            fix = f"choose a version that has no tag, {least} or higher"
        yield Finding(
            "understated-release", candidate.anchor, _subject(candidate), message, fix, str(version)
        )
        return
    bump = _bump(last, version)
    # A pre-release promises nothing about the release that it leads to.
    if last.version.prerelease and last.version.padded == version.padded:
        return
    overall = bump_for(_changes(candidate), last.version)
    for change in _changes(candidate):
        needed = bump_for([change], last.version)
        if is_smaller(bump, needed):
            yield Finding(
                "understated-release",
                change.span or candidate.anchor,
                change.subject,
                f"{version} is a {bump} release after {last.name}, but this needs a {needed} one "
                f"({_describe(change)})",
                f"{fix}, or undo the change"
                if needed == overall
                else f"{fix}, since another change needs a {overall} one",
                f"{change.kind} {version}",
            )


def _changelog_missing(candidate: ReleaseCandidate) -> Iterator[Finding]:
    version, entry = candidate.version, candidate.entry
    if candidate.changelog is None or version is None or (entry and entry.has_text):
        return
    name = storage.relative(candidate.changelog.path, candidate.release.root)
    span = Span(candidate.changelog)
    message, fix = f"{name} has no entry for {version}", f"add a heading for {version}, and say what changed"
    if entry:
        span, message, fix = entry.span, f"the entry for {version} in {name} is empty", "say what changed"
    yield Finding("changelog-missing", span, _subject(candidate), message, fix, str(version))


def summary(name: str, candidate: ReleaseCandidate) -> Iterator[str]:
    """What the next version must be, and why."""
    last = candidate.last
    if last is None:
        yield f"{name}: there is no release tag to compare with, so this is the first release."
        return
    if not candidate.is_changed:
        yield f"{name}: nothing has changed since {last.name}."
        return
    needed = bump_for(_changes(candidate), last.version)
    least = _least_version(candidate, last)
    yield f"{name}: the changes since {last.name} call for a {needed} release, {least} or higher."
    skipped = [change for change in _changes(candidate) if change.kind in ("nested-module", "not-compared")]
    for change in dict.fromkeys(_reasons(candidate, last) + skipped):
        yield f"  {_describe(change)}"
