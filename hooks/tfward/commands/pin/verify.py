"""Checks a pin against its repository or registry, which the offline rules cannot."""

import re
from collections.abc import Iterator

from tfward.addresses import refs, versions
from tfward.addresses.version_comments import version_comment
from tfward.commands.pin.jobs import Job
from tfward.commands.pin.registry_pins import exact_version
from tfward.model import Finding
from tfward.packages.accepted import ContentChanged
from tfward.remote.git_remotes import Remote
from tfward.remote.http import NotFound
from tfward.remote.modules import ModuleLookup
from tfward.rules.wording import finding, ref_syntax
from tfward.text.redaction import quote


def verify(job: Job, lookup: ModuleLookup) -> list[Finding]:
    if job.source.kind == "git":
        findings = list(_git(job, lookup.remote(job.source)))
    else:
        findings = list(_registry(job, lookup))
    try:
        if not any(found.rule == "pin-not-found" for found in findings):
            lookup.require_as_accepted(job.source, job.call.constraint, job.tool)
    except ContentChanged as changed:
        findings.append(finding("content-changed", job.call, job.call.source, changed.cause, changed.fix))
    return findings


def _registry(job: Job, lookup: ModuleLookup) -> Iterator[Finding]:
    call, source, constraint = job.call, job.source, job.call.constraint
    try:
        listed = lookup.listed(source, job.tool)
    except NotFound:
        yield finding("pin-not-found", call, call.source, "is not in its registry", "correct the address")
        return
    chosen = lookup.chosen_version(source, constraint, job.tool)
    named = exact_version(call)
    if not chosen:
        problem = "which its registry does not offer"
    elif chosen not in listed and not lookup.serves(source, job.tool, chosen):
        problem = f"which `init` downloads as {chosen}, a name that its registry does not answer to"
    elif named and named.build and str(named) != chosen:
        problem = f'but `init` ignores what follows "+", and installs {chosen}'
    else:
        return
    fix = "name a version that can be installed" if chosen else "name a version that exists"
    if newest := versions.newest_module_version(None, lookup.versions(source, job.tool)):
        fix += f"; the newest is {newest}"
    predicate = f"asks for {quote(constraint or 'any release')}, {problem}"
    yield finding("pin-not-found", call, call.pinned_by or call.source, predicate, fix)


def _git(job: Job, remote: Remote) -> Iterator[Finding]:
    call, ref = job.call, job.source.ref

    def about(rule: str, predicate: str, fix: str) -> Finding:
        return finding(rule, call, call.source, predicate, fix)

    is_commit = refs.is_full_commit(ref)
    looks_fixed = is_commit or refs.is_short_commit(ref) or refs.is_tag(ref, job.settings.tag_patterns)
    if ref in remote.branches and ref in remote.tags:
        as_tag, as_commit = ref_syntax(call, f"refs/tags/{ref}"), ref_syntax(call, remote.tags[ref])
        fix = f"write {as_tag} with no depth=, or the tag's commit: {as_commit}"
        yield about("ambiguous-ref", f"uses {quote(ref)}, which is both a tag and a branch", fix)
    elif ref in remote.branches and looks_fixed:
        fix = "use a real tag"
        if not is_commit:
            fix += f", or the branch's commit: {ref_syntax(call, remote.branches[ref])}"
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
