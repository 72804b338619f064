"""Finds the tag that a version, or `--to`, means for a call."""

import re

from tfward import versions
from tfward.addresses import refs
from tfward.commands.pin.jobs import CannotPin, Job
from tfward.model import ModuleSource
from tfward.redaction import quote
from tfward.remote import module_tags
from tfward.remote.git_remotes import Remote
from tfward.versions import Version


def release_on(commit: str, job: Job, remote: Remote) -> str:
    return module_tags.release_on(commit, job.source, remote, job.settings.tag_patterns)


def _own_tags_of(version: Version | None, source: ModuleSource, remote: Remote) -> list[str]:
    return [
        name
        for name, release in remote.releases.items()
        if version and release.version.order == version.order and refs.is_own_tag(name, source)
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
    if component := refs.component(release.prefix):
        is_current = current and refs.component(current.prefix) == component
        if not is_current and not refs.is_own_tag(wanted, job.source):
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
        if found.version == release.version and refs.component(found.prefix) == refs.component(current.prefix)
    ]
    return _only_one(names, same_style, job.source, remote)
