"""The `denied-release` rule of `tfward-allowed-sources`: nothing uses what a `[[deny]]` bans."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.version_comments import is_prose, version_comment
from tfward.addresses.versions import Clause, Version
from tfward.model import Address, Finding, ModuleCall, Provider, Span
from tfward.policy.settings import Ban, Settings
from tfward.rules.wording import finding, version_syntax
from tfward.system import clock

RULE = "denied-release"
# After a ref, these name the same commit as the ref alone.
_SAME_COMMIT = r"(?:[~^]0|\^\{(?:commit)?\}){1,9}$"


class Resolved(NamedTuple):
    """What a call came to, which only an installed or vendored module can tell."""

    tags: tuple[str, ...] = ()  # or its version in a registry
    commit: str = ""
    is_vendored: bool = False
    nested_in: Address | None = None  # the origin of the vendored copy that leads to it


def version_of(tag: str) -> Version | None:
    name = refs.tag_name(tag)
    if release := refs.parse_release(name):
        return release.version
    if refs.is_full_commit(name) or refs.is_short_commit(name):
        return None
    return versions.parse_version(name)


def denied_module(call: ModuleCall, settings: Settings, resolved: Resolved) -> Iterator[Finding]:
    source = call.parsed
    if not source or source.is_local or not (bans := settings.bans_on(source.address, source.subdir)):
        return
    ref = re.sub(_SAME_COMMIT, "", source.ref)
    known = _known_versions(call, ref, settings, resolved)
    commit = resolved.commit or ref
    for ban in bans:
        if what := _what_is_denied(ban, call, known, commit):
            predicate = f"uses {what}, which {_is_denied(ban)}"
            fix = _fix(ban, call, known, resolved)
            yield _under(ban, finding(RULE, call, call.pinned_by or call.source, predicate, fix))
        elif not known and not ban.commits and _names_a_commit(ref):
            predicate = f"is pinned to a commit of unknown version, and some are denied: {ban.reason}"
            fix = "name its release in a comment after the source, as in: # v1.2.3"
            if not refs.is_full_commit(ref):
                fix = f"write the full commit id, and {fix}"
            doubt = _under(ban, finding(RULE, call, call.source, predicate, fix))
            yield doubt._replace(severity="warning")


def _names_a_commit(ref: str) -> bool:
    """By its id, or by counting back from another, as in v1.2.3~1."""
    return refs.is_full_commit(ref) or refs.is_short_commit(ref) or "~" in ref or "^" in ref


def _known_versions(call: ModuleCall, ref: str, settings: Settings, resolved: Resolved) -> list[Version]:
    source, names = call.parsed, list(resolved.tags)
    assert source
    if source.kind == "registry":
        exact = versions.only_candidate(versions.module_clauses(call.constraint or "") or ())
        names.append(str(exact or ""))
    elif refs.is_full_commit(ref):
        comment = version_comment(call, settings.tag_patterns)
        if comment and not is_prose(comment):
            names.append(comment.text)
    elif source.kind in ("git", "hg"):
        if not _names_a_commit(ref):
            names.append(ref)
    elif source.address:
        names += refs.versions_in_name("/".join((*source.address.segments, source.parameter("tag"))))[-1:]
    return list(filter(None, map(version_of, names)))


def _what_is_denied(ban: Ban, call: ModuleCall, known: list[Version], commit: str) -> str:
    """Empty if the ban does not cover the call."""
    assert call.parsed
    name = str(call.parsed.address)
    if ban.covers():
        return name
    for version in known:
        if ban.covers(version):
            return f"{name} {version}"
    if ban.covers(commit=commit):
        return f"{name} at {commit}"
    clauses = versions.module_clauses(call.constraint or "")
    if clauses and not known and ban.covers_all_of(clauses):
        return f"{name} {call.constraint}"
    return ""


def denied_provider(
    provider: Provider, constraint: str, span: Span, block: Span, settings: Settings
) -> Iterator[Finding]:
    """`constraint` is a requirement, or the version in a lock."""
    clauses = versions.provider_clauses(constraint) or ()
    for ban in settings.bans_on(provider.address):
        if ban.covers_all_of(clauses):
            name = f"{provider.short} {constraint}".rstrip()
            message = f"provider {name} {_is_denied(ban)}"
            subject, address = str(provider), provider.address
            fix = "remove it and all that needs it"
            if not ban.covers():
                fix = "require a version that is not denied. lock-outdated then says how to lock it"
            yield _under(ban, Finding(RULE, span, subject, message, fix, constraint, (block,), address))


def _is_pending(ban: Ban) -> bool:
    return ban.after is not None and clock.today() <= ban.after


def _is_denied(ban: Ban) -> str:
    if _is_pending(ban):
        return f"is denied after {ban.after}: {ban.reason}"
    return f"is denied: {ban.reason}"


def _fix(ban: Ban, call: ModuleCall, known: list[Version], resolved: Resolved) -> str:
    assert call.parsed
    if resolved.nested_in:
        command = f"tfward vendor --update --source {shlex.quote(str(resolved.nested_in))}"
        return f"move the module that calls it to a release that does not, as with `{command}`"
    if ban.covers():
        return "use another module"
    fix = "move to a release that is not denied"
    only = f"--source {shlex.quote(str(call.parsed.address))}"
    needs_major = any(_covers_rest_of_major(ban, version) for version in known)
    if call.parsed.kind not in ("git", "registry"):
        return fix
    if resolved.is_vendored and needs_major:
        return f"{fix}, as with `tfward vendor --update {only} --to X.Y.Z`"
    if resolved.is_vendored:
        return f"{fix}, as with `tfward vendor --update {only}`"
    if call.parsed.kind == "registry" and not known:  # `pin` stays within a range
        return f"{fix}, as in {version_syntax(call, 'X.Y.Z')}"
    if needs_major:
        return f"{fix}, as with `tfward pin --upgrade major {only}`"
    return f"{fix}, as with `tfward pin --upgrade minor {only}`"


def _covers_rest_of_major(ban: Ban, version: Version) -> bool:
    next_major = Version((version.padded[0] + 1, 0, 0))
    return ban.covers_all_of((Clause(">=", version), Clause("<", next_major)))


def _under(ban: Ban, found: Finding) -> Finding:
    """The reason is part of its identity, so a baselined ban does not cover a later one."""
    found = found._replace(offence=f"{found.offence} {ban.reason}", enforced_by=())
    if ban.shared_by:
        found = found._replace(enforced_by=(ban.shared_by,))
    if _is_pending(ban):
        found = found._replace(severity="warning")
    return found
