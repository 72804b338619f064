"""Chooses the ref for a module from git."""

import re
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.pinning import depth_hides
from tfward.addresses.version_comments import is_prose, names_a_tag, version_comment
from tfward.commands.pin.registry_pins import Upgrades
from tfward.commands.pin.selection import FloatsOnPurpose, Job, Pin, only_installed
from tfward.model import Refusal, Span
from tfward.remote import releases
from tfward.remote.git_remotes import Remote
from tfward.remote.modules import ModuleLookup
from tfward.text.redaction import quote


class Revision(NamedTuple):
    """A commit and its tag. Either is empty where there is none, or where it was not looked up."""

    tag: str = ""
    commit: str = ""


def fixed_or_upgraded(job: Job, lookup: ModuleLookup, upgrades: Upgrades | None) -> Pin | None:
    if job.rules == {"shallow-sha"} and not upgrades:
        return Pin(ref=job.source.ref)
    remote, ref = lookup.remote(job.source), job.source.ref
    if "version-on-non-registry" in job.rules:
        ref = ref_for_misplaced_version(job, remote)
    current = chosen = _revision_in_use(ref, job, remote)
    if upgrades:
        if refs.is_full_commit(ref):
            current = Revision(_tag_of_pinned_commit(job, remote), ref)
        chosen = _upgraded(current, job, lookup, upgrades)
    return _as_pin(chosen, current.tag, job)


def _wants_commit(job: Job) -> bool:
    return refs.is_full_commit(job.source.ref) or (job.settings.pin == "sha" and bool(job.rules))


def _revision_in_use(ref: str, job: Job, remote: Remote) -> Revision:
    if refs.is_full_commit(ref):
        return Revision(commit=ref)
    name, looks_like_tag = refs.tag_name(ref), refs.is_tag(ref, job.settings.tag_patterns)
    if looks_like_tag and not _wants_commit(job):
        return Revision(tag=name)
    if not job.rules:
        raise FloatsOnPurpose("it follows a branch on purpose, so there is no release to upgrade from")
    commit = _commit_for(ref, job, remote)
    is_tag = remote.tags.get(name) == commit
    if is_tag and looks_like_tag:
        return Revision(name, commit)
    tag = release_on(commit, job, remote)
    # A numbered tag such as v1.2 or 20240115 is a release, while one such as "latest" is meant to move.
    if not tag and is_tag and name not in remote.branches and re.search("[0-9]", name):
        tag = name
    return Revision(tag, commit)


def _commit_for(ref: str, job: Job, remote: Remote) -> str:
    if ref != job.source.ref:
        return remote.tags[refs.tag_name(ref)]
    if installed := only_installed(list(job.installed)):
        if commit := remote.commit_by_id(installed):
            return commit
        raise Refusal(f"the installed commit {installed} is no longer in the repository")
    if commit := remote.resolve(job.source):
        return commit
    raise Refusal(f"{quote(ref or 'HEAD')} is no tag, branch or single commit in the repository")


def _tag_of_pinned_commit(job: Job, remote: Remote) -> str:
    commit = job.source.ref.lower()
    if comment := version_comment(job.call, job.settings.tag_patterns):
        tag = remote.tag_called(comment.text)
        if remote.tags.get(tag) == commit:
            return tag
        if not is_prose(comment):
            raise Refusal(
                f"its commit is not {quote(comment.text)}, as its comment says: see `tfward pin --verify`"
            )
    return release_on(commit, job, remote) or releases.numbered_on(commit, job.source, remote)


def _upgraded(current: Revision, job: Job, lookup: ModuleLookup, upgrades: Upgrades) -> Revision:
    remote, line = lookup.remote(job.source), current.tag
    release = refs.parse_numbered(current.tag)
    if release and len(release.version.numbers) < 3:
        # A short tag such as v1 can be an alias, and the upgrade must start from the release behind it.
        behind = release_on(remote.tags.get(current.tag, ""), job, remote)
        release, line = refs.parse_release(behind) or release, behind or line
    if release is None:
        if not job.rules:
            raise Refusal("neither its ref nor a comment names a release to upgrade from. Move it with --to")
        return current
    if newer := upgrades.newest(job, release.version, lookup.offer(job.source, job.tool, line)):
        return Revision(newer, remote.tags[newer])
    return current


def written_revision(job: Job) -> Revision:
    """What the call itself says, with no lookup. It is empty if the call floats."""
    ref, patterns = job.source.ref, job.settings.tag_patterns
    if refs.is_full_commit(ref):
        comment = version_comment(job.call, patterns)
        if comment and not is_prose(comment):
            return Revision(refs.tag_name(comment.text), ref.lower())
        return Revision(commit=ref.lower())
    if refs.is_tag(ref, patterns):
        return Revision(tag=refs.tag_name(ref))
    return Revision()


def published(job: Job, lookup: ModuleLookup, wanted: str) -> Revision:
    """The repository's revision of that name: a version, a tag or a full commit id."""
    remote = lookup.remote(job.source)
    if refs.is_full_commit(wanted):
        commit = remote.commit_by_id(wanted)
        if not commit:
            raise Refusal(f"the repository has no commit {wanted}")
        return Revision(release_on(commit, job, remote), commit)
    current = written_revision(job)
    tag = releases.tag_named(
        wanted, current.tag or release_on(current.commit, job, remote), job.source, remote
    )
    return Revision(tag, remote.tags[tag])


def moved_to(job: Job, lookup: ModuleLookup, wanted: Revision, *, as_commit: bool) -> Pin | None:
    current = written_revision(job)
    if current == Revision() and not job.rules:
        raise FloatsOnPurpose("it follows a branch on purpose")
    if _wants_commit(job) and not wanted.commit:
        commit = lookup.remote(job.source).tags.get(wanted.tag)
        if not commit:
            raise Refusal(f"the repository has no tag {quote(wanted.tag)}")
        wanted = Revision(wanted.tag, commit)
    pin = _as_pin(wanted, current.tag, job, as_commit=as_commit)
    if not pin or not refs.parse_numbered(wanted.tag):
        return pin
    old_tags = [current.tag]
    if not current.tag:  # Only the repository knows which release an installed commit is.
        old_tags = [release_on(commit, job, lookup.remote(job.source)) for commit in job.installed]
    newer = [tag for tag in old_tags if _is_downgrade(tag, wanted.tag)]
    return pin._replace(downgrades=max(newer, default=""))


def _is_downgrade(old_tag: str, new_tag: str) -> bool:
    old, new = refs.parse_numbered(old_tag), refs.parse_numbered(new_tag)
    return bool(old and new and new.version.order < old.version.order)


def _as_pin(revision: Revision, old_tag: str, job: Job, *, as_commit: bool = False) -> Pin | None:
    source, drops_version = job.source, "version-on-non-registry" in job.rules
    if as_commit or _wants_commit(job) or not revision.tag:
        ref = revision.commit
    elif marker := source.ref.removesuffix(refs.tag_name(source.ref)):
        ref = marker + revision.tag
    else:
        ref = as_ref(revision.tag, job)
    pin = Pin(ref=ref, drops_version=drops_version)
    if ref == source.ref:
        if drops_version or depth_hides(job.call, ref):
            return pin
        return None
    text = revision.tag
    if text and not names_a_tag(text, job.settings.tag_patterns):
        text = f"refs/tags/{text}"
    if comment := _comment_on_release(job, old_tag):  # It must not go on naming the old release.
        return pin._replace(comment=text or f"was {comment.text}", old_comment=comment)
    if ref == revision.commit:
        return pin._replace(comment=text)
    return pin


def _comment_on_release(job: Job, tag: str) -> Span | None:
    """The version comment, unless it is a sentence about some other release."""
    comment = version_comment(job.call, job.settings.tag_patterns)
    if comment and is_prose(comment) and tag not in (refs.tag_name(comment.text), f"v{comment.text}"):
        return None
    return comment


def release_on(commit: str, job: Job, remote: Remote) -> str:
    return releases.release_on(commit, job.source, remote, job.settings.tag_patterns)


def ref_for_misplaced_version(job: Job, remote: Remote) -> str:
    """The ref that says what a `version` beside a git source says."""
    source, written = job.source, job.call.constraint or ""
    clauses = versions.module_clauses(written) or ()
    named = refs.parse_release(refs.tag_name(source.ref))
    if clauses and named and versions.module_clauses_admit(clauses, named.version):
        if not remote.resolve(source):
            raise Refusal(f"the repository has no tag {quote(source.ref)}")
        return source.ref
    names = [written]
    if written not in remote.tags:
        names = releases.tags_of(versions.only_candidate(clauses), source, remote)
    if not source.ref:
        return as_ref(releases.only_one(names, written, source, remote), job)
    if remote.resolve(source) not in [remote.tags[name] for name in names]:
        raise Refusal(f"version {quote(written)} and ref {quote(source.ref)} disagree")
    return source.ref


def as_ref(tag: str, job: Job) -> str:
    """The tag, written so that the hooks see that it is one."""
    if refs.is_tag(tag, job.settings.tag_patterns):
        return tag
    return f"refs/tags/{tag}"
