"""Decides what one call should be pinned to."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfward import versions
from tfward.addresses import refs
from tfward.addresses.modules import is_shallow
from tfward.model import ModuleCall, ModuleSource, Span, Tool
from tfward.policy.settings import Settings
from tfward.redaction import quote
from tfward.remote.git_remotes import Remote
from tfward.remote.modules import ModuleLookup
from tfward.terraform.version_comments import is_prose, version_comment
from tfward.versions import Version

MENDABLE = {
    "floating-version",
    "moving-ref",
    "short-sha",
    "shallow-sha",
    "sha-required",
    "version-on-non-registry",
}


class CannotPin(Exception):
    """Why a call is left as it is."""


class Job(NamedTuple):
    call: ModuleCall
    source: ModuleSource
    settings: Settings
    tool: Tool
    rules: frozenset[str]  # what the hooks report about it
    installed: frozenset[str]  # the versions or commits that roots have on disk for it


class Pin(NamedTuple):
    """Empty fields stay as they are."""

    version: str = ""
    ref: str = ""
    comment: str = ""
    old_comment: Span | None = None  # the one to replace
    drops_version: bool = False

    def __str__(self) -> str:
        return (self.version or self.ref) + f" ({self.comment})" * (self.comment not in ("", self.ref))


def choose(job: Job, lookup: ModuleLookup, step: str | None) -> Pin | None:
    if job.source.kind == "registry":
        return _registry_pin(job, lookup, step)
    if job.rules == {"shallow-sha"} and not step:
        return Pin(ref=job.source.ref)
    return _git_pin(job, lookup.remote(job.source), step)


def _in_use(installed: Iterable[str]) -> str | None:
    found = sorted(installed)
    if len(found) > 1:
        raise CannotPin(f"roots have different code installed for it ({' and '.join(found)})")
    return found[0] if found else None


def _newest_within(current: Version, step: str, offered: dict[str, Version]) -> str | None:
    kept = versions.BUMPS.index(step)
    fitting = [
        name
        for name, version in offered.items()
        if version.order > current.order
        and not version.prerelease
        and version.padded[:kept] == current.padded[:kept]
    ]
    return max(fitting, key=lambda name: offered[name].order, default=None)


def _registry_pin(job: Job, lookup: ModuleLookup, step: str | None) -> Pin | None:
    if "version-on-non-registry" in job.rules:
        raise CannotPin("tfr:// takes its version in the address")
    constraint, chosen = job.call.constraint, None
    if "floating-version" in job.rules:
        chosen = _in_use(name for name in job.installed if versions.newest_module_version(constraint, [name]))
        chosen = chosen or versions.newest_module_version(constraint, lookup.versions(job.source, job.tool))
        if chosen is None:
            raise CannotPin(f"the registry has no version that fits {quote(constraint or '')}")
    current = versions.only_candidate(versions.module_clauses(chosen or constraint or "") or ())
    if step and current:
        offered = filter(None, map(versions.parse_version, lookup.versions(job.source, job.tool)))
        chosen = _newest_within(current, step, {str(version): version for version in offered}) or chosen
    return Pin(version=chosen) if chosen else None


def _git_pin(job: Job, remote: Remote, step: str | None) -> Pin | None:
    source, drops_version = job.source, "version-on-non-registry" in job.rules
    ref = _ref_for_version(job, remote) if drops_version else source.ref
    is_commit, is_tag = refs.is_full_commit(ref), refs.is_tag(ref, job.settings.tag_patterns)
    wants_commit = is_commit or (job.settings.pin == "sha" and bool(job.rules))
    comment = version_comment(job.call, job.settings.tag_patterns)
    if is_commit:
        commit, tag = ref, _release_of_pinned(job, remote, comment) if step else ""
    elif is_tag and not wants_commit:
        commit, tag = "", refs.tag_name(ref)
    elif job.rules:
        commit = _commit_for(ref, job, remote)
        tag = refs.tag_name(ref) if remote.tags.get(refs.tag_name(ref)) == commit and is_tag else ""
        tag = tag or _release_on(commit, job, remote)
    else:
        raise CannotPin("it follows a branch on purpose, so there is no release to upgrade from")
    if comment and is_prose(comment) and remote.tag_called(comment.text) != tag:
        comment = None
    if step and (newer := _upgrade(tag, remote, step, is_required=not job.rules)):
        commit, tag = remote.tags[newer], newer
    marker = ref.removesuffix(refs.tag_name(ref)) if is_tag else ""
    target = commit if wants_commit or not tag else marker + tag
    pin = Pin(ref=target, drops_version=drops_version)
    if target == source.ref:
        return pin if drops_version or (is_commit and is_shallow(source)) else None
    if comment:  # it must not go on naming a release that the pin is not
        return pin._replace(comment=tag or f"was {comment.text}", old_comment=comment)
    return pin._replace(comment=tag) if target == commit else pin


def _release_of_pinned(job: Job, remote: Remote, comment: Span | None) -> str:
    commit, named = job.source.ref.lower(), remote.tag_called(comment.text) if comment else ""
    if remote.tags.get(named) == commit:
        return named
    if comment and not is_prose(comment):
        raise CannotPin(
            f"its commit is not {quote(comment.text)}, as its comment says: see `tfward pin --verify`"
        )
    return _release_on(commit, job, remote)


def _commit_for(ref: str, job: Job, remote: Remote) -> str:
    if ref != job.source.ref:
        return remote.tags[refs.tag_name(ref)]
    installed = _in_use(job.installed)
    commit = remote.commit_by_id(installed) if installed else remote.resolve(job.source)
    if installed and not commit:
        raise CannotPin(f"the installed commit {installed} is no longer in the repository")
    if not commit:
        raise CannotPin(f"{quote(ref or 'HEAD')} is no tag, branch or single commit in the repository")
    return commit


def _releases_for(source: ModuleSource, remote: Remote) -> dict[str, refs.ReleaseTag]:
    """The release tags that can be this module's: not another component's, and not also a branch."""
    found, repository = {}, source.address.segments[-1] if source.address else ""
    for name, release in remote.releases.items():
        component = re.sub("[/@_-]?[vV]?$", "", release.prefix).rpartition("/")[2]
        if component in ("", *source.subdir.split("/")) or f"-{repository}".endswith(f"-{component}"):
            found[name] = release
    return found


def _release_on(commit: str, job: Job, remote: Remote) -> str:
    names = [name for name, target in remote.tags.items() if target == commit and name not in remote.branches]
    releases = _releases_for(job.source, remote) if names else {}

    def rank(name: str) -> tuple[object, ...]:
        prefix, version = releases[name]
        # A module in a subdirectory goes by its component's tags, and one at the top by the plain ones.
        return (len(prefix) > 1) == bool(job.source.subdir), not version.prerelease, version.order, name

    patterned = (
        name
        for name in names
        if not refs.parse_release(name) and refs.is_tag(name, job.settings.tag_patterns)
    )
    return max(releases.keys() & names, key=rank, default="") or max(patterned, default="")


def _upgrade(tag: str, remote: Remote, step: str, *, is_required: bool) -> str | None:
    current = refs.parse_release(tag)
    if current is None:
        if is_required:
            raise CannotPin("neither its ref nor a comment names a release to upgrade from")
        return None
    line = {name: found.version for name, found in remote.releases.items() if found.prefix == current.prefix}
    return _newest_within(current.version, step, line)


def _ref_for_version(job: Job, remote: Remote) -> str:
    """The ref that says what the misplaced `version` says."""
    source, written = job.source, job.call.constraint or ""
    clauses, named = versions.module_clauses(written) or (), refs.parse_release(refs.tag_name(source.ref))
    if clauses and named and versions.module_clauses_admit(clauses, named.version):
        if remote.resolve(source):
            return source.ref
        raise CannotPin(f"the repository has no tag {quote(source.ref)}")
    wanted = versions.only_candidate(clauses)
    releases = _releases_for(source, remote).items()
    tags = (
        [written]
        if written in remote.tags
        else [name for name, found in releases if wanted and found.version.order == wanted.order]
    )
    if source.ref:
        if remote.resolve(source) not in [remote.tags[name] for name in tags]:
            raise CannotPin(f"version {quote(written)} and ref {quote(source.ref)} disagree")
        return source.ref
    own = [name for name in tags if source.subdir and not re.match("[vV]?[0-9]", name)]
    tags = own or tags
    if len({remote.tags[name] for name in tags}) != 1:
        raise CannotPin(
            f"the repository has {'several tags' if tags else 'no tag'} for version {quote(written)}"
        )
    return min(tags) if refs.is_tag(min(tags), job.settings.tag_patterns) else f"refs/tags/{min(tags)}"
