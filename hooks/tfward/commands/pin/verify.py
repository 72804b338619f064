"""Checks a pin against its repository or registry, which the offline rules cannot."""

import re
from collections.abc import Iterator

from tfward import versions
from tfward.addresses import refs
from tfward.addresses.version_comments import version_comment
from tfward.commands.pin.jobs import Job
from tfward.model import Finding
from tfward.redaction import quote
from tfward.remote.git_remotes import Remote
from tfward.remote.http import NotFound
from tfward.remote.modules import ModuleLookup
from tfward.rules.wording import finding


def verify(job: Job, lookup: ModuleLookup) -> list[Finding]:
    if job.source.kind == "git":
        return list(_git(job, lookup.remote(job.source)))
    call, constraint = job.call, job.call.constraint
    try:
        offered = lookup.versions(job.source, job.tool)
    except NotFound:
        return [finding("pin-not-found", call, call.source, "is not in its registry", "correct the address")]
    if versions.newest_module_version(constraint, offered):
        return []
    predicate = f"asks for {quote(constraint or 'any release')}, which its registry does not offer"
    newest = versions.newest_module_version(None, offered)
    fix = "name a version that exists"
    if newest:
        fix += f"; the newest is {newest}"
    return [finding("pin-not-found", call, call.pinned_by or call.source, predicate, fix)]


def _git(job: Job, remote: Remote) -> Iterator[Finding]:
    call, ref = job.call, job.source.ref

    def about(rule: str, predicate: str, fix: str) -> Finding:
        return finding(rule, call, call.source, predicate, fix)

    is_commit = refs.is_full_commit(ref)
    looks_fixed = is_commit or refs.is_short_commit(ref) or refs.is_tag(ref, job.settings.tag_patterns)
    if ref in remote.branches and ref in remote.tags:
        fix = f"write ?ref=refs/tags/{ref} with no depth=, or the tag's commit: ?ref={remote.tags[ref]}"
        yield about("ambiguous-ref", f"uses {quote(ref)}, which is both a tag and a branch", fix)
    elif ref in remote.branches and looks_fixed:
        fix = "use a real tag"
        if not is_commit:
            fix += f", or the branch's commit: ?ref={remote.branches[ref]}"
        yield about("ref-is-branch", f"uses {quote(ref)}, which looks fixed but is a branch", fix)
    elif not remote.resolve(job.source._replace(query=(("ref", re.split("[~^]", ref)[0]),))):
        yield about(
            "pin-not-found",
            f"uses {quote(ref or 'HEAD')}, which its repository does not have",
            "correct the ref",
        )
    elif is_commit and (comment := version_comment(call, job.settings.tag_patterns)):
        target = remote.tags.get(remote.tag_called(comment.text))
        if target != remote.resolve(job.source):
            truth = "there is no such tag"
            if target:
                truth = f"that tag is at {target}"
            predicate = f"says in a comment that {ref} is {quote(comment.text)}, but {truth}"
            yield about(
                "comment-mismatch",
                predicate,
                "correct the commit or the comment, or find out who moved the tag",
            )
