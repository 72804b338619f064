"""Finds a module's own tags in a repository, which may hold several components."""

import re

from tfward import versions
from tfward.addresses import refs
from tfward.commands.pin.jobs import CannotPin, Job
from tfward.model import ModuleSource
from tfward.redaction import quote
from tfward.remote.git_remotes import Remote
from tfward.versions import Version


def _component(prefix: str) -> str:
    """The part of a tag that names a component: "modules/vpc" in "modules/vpc/v1.2.3"."""
    return re.sub("[/@_-]?[vV]?$", "", prefix)


def _can_be_own(source: ModuleSource, release: refs.ReleaseTag) -> bool:
    assert source.address
    name = _component(release.prefix).rpartition("/")[2]
    repository = "".join(source.address.segments[-1:])
    return name in ("", *source.subdir.split("/")) or f"-{repository}".endswith(f"-{name}")


def release_on(commit: str, job: Job, remote: Remote) -> str:
    """The module's best tag on that commit, or nothing."""
    names = [name for name, target in remote.tags.items() if target == commit and name not in remote.branches]

    def rank(name: str) -> tuple[object, ...]:
        prefix, version = remote.releases[name]
        # A module in a subdirectory goes by its component's tags, and one at the top by the plain ones.
        is_own_style = bool(_component(prefix)) == bool(job.source.subdir)
        return is_own_style, not version.prerelease, version.order, name

    releases = [name for name in names if name in remote.releases]
    if own := [name for name in releases if _can_be_own(job.source, remote.releases[name])]:
        return max(own, key=rank)
    patterned = [
        name for name in names if name not in releases and refs.is_tag(name, job.settings.tag_patterns)
    ]
    return max(patterned, default="")


def same_line(current: refs.ReleaseTag, remote: Remote) -> dict[str, Version]:
    """The releases that have the same prefix."""
    return {name: found.version for name, found in remote.releases.items() if found.prefix == current.prefix}


def _own_tags_of(version: Version | None, source: ModuleSource, remote: Remote) -> list[str]:
    return [
        name
        for name, release in remote.releases.items()
        if version and release.version.order == version.order and _can_be_own(source, release)
    ]


def _only_one(names: list[str], written: str, source: ModuleSource, remote: Remote) -> str:
    if source.subdir:  # Its component's tag wins over a plain one.
        names = [name for name in names if not re.match("[vV]?[0-9]", name)] or names
    if not names:
        raise CannotPin(f"the repository has no tag for version {quote(written)}")
    if len({remote.tags[name] for name in names}) > 1:
        raise CannotPin(f"the repository has several tags for version {quote(written)}")
    return min(names)


def ref_for_misplaced_version(job: Job, remote: Remote) -> str:
    """The ref that says what a `version` beside a git source says."""
    source, written = job.source, job.call.constraint or ""
    clauses = versions.module_clauses(written) or ()
    named = refs.parse_release(refs.tag_name(source.ref))
    if clauses and named and versions.module_clauses_admit(clauses, named.version):
        if not remote.resolve(source):
            raise CannotPin(f"the repository has no tag {quote(source.ref)}")
        return source.ref
    names = [written]
    if written not in remote.tags:
        names = _own_tags_of(versions.only_candidate(clauses), source, remote)
    if not source.ref:
        return as_ref(_only_one(names, written, source, remote), job)
    if remote.resolve(source) not in [remote.tags[name] for name in names]:
        raise CannotPin(f"version {quote(written)} and ref {quote(source.ref)} disagree")
    return source.ref


def as_ref(tag: str, job: Job) -> str:
    """The tag, written so that the hooks see that it is one."""
    if refs.is_tag(tag, job.settings.tag_patterns):
        return tag
    return f"refs/tags/{tag}"


def named(wanted: str, current_tag: str, job: Job, remote: Remote) -> str:
    """The tag that `--to` means for this call. A bare version keeps the component of the current tag."""
    wanted = refs.tag_name(wanted)
    current, release = refs.parse_release(current_tag), refs.parse_release(wanted)
    if release is None:
        tag = remote.tag_called(wanted)
        if not tag or tag in remote.branches:
            raise CannotPin(f"the repository has no tag {quote(wanted)} that is not also a branch")
        return tag
    if component := _component(release.prefix):
        is_current = current and _component(current.prefix) == component
        if not is_current and not _can_be_own(job.source, release):
            raise CannotPin(f"{quote(wanted)} is a tag of another component")
        return _only_one([wanted] if wanted in remote.releases else [], wanted, job.source, remote)
    if current is None:
        return _only_one(_own_tags_of(release.version, job.source, remote), wanted, job.source, remote)
    same_style = current.prefix + wanted.removeprefix(release.prefix)
    if same_style in remote.releases:
        return same_style
    names = [
        name
        for name, found in remote.releases.items()
        if found.version == release.version and _component(found.prefix) == _component(current.prefix)
    ]
    return _only_one(names, same_style, job.source, remote)
