"""`tfward-pinned-modules`: a module call is valid, and names exactly one piece of code."""

import re
from collections.abc import Iterator

from tfward.addresses import refs, versions
from tfward.addresses.modules import has_checksum, is_archive, is_meant_as_git, is_shallow
from tfward.addresses.pinning import depth_hides, source_with_ref
from tfward.addresses.urls import Escaped, with_parameters
from tfward.model import SET_BY_CONSUMER, Finding, ModuleCall, ModuleSource, Value
from tfward.policy.settings import Settings
from tfward.rules.wording import finding, ref_syntax, source_syntax, version_syntax
from tfward.text.redaction import quote

_HOW_TO_PIN = {
    "http": "?checksum=sha256:<hex>",
    "s3": "?version=<object version>",
    "gcs": "#<generation>",
    "oci": "?digest=sha256:<hex>",
}
# Terragrunt puts the version into the registry's URL as it is written.
_FULL_VERSION = r"v?[0-9]++\.[0-9]++\.[0-9]++(?:[-+][0-9A-Za-z.+~-]++)?"
_VERSION_IN_NAME = r"(?<![0-9])[0-9]++\.[0-9]++\.[0-9]|(?<![0-9a-f])[0-9a-f]{40}"
# With a number after the word, as in 1.4.0-dev.3, it is one build.
_SNAPSHOT = r"(?i)[0-9][-_.+](?:snapshot|nightly|latest|dev|develop|main|master|head)(?![a-z]|[.-]?[0-9])"
_MOVING_NAME = r"(?i)(?<![a-z])(?:latest|snapshot|nightly|current|stable|main|master|head)(?![a-z])"
_GIT_HOSTS = ("github.com", "codeload.github.com", "api.github.com", "bitbucket.org", "codeberg.org")
_HOSTED_ARCHIVE = r"(?:repos/)?[^/]+/[^/]+/(?:archive|get|zip|zipball|tarball)/(.+?)(?:\.zip|\.tar\.\w+)?$"


def readable_source(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, parsed = call.source, call.parsed
    if source is None or source.state == "null":
        yield finding("invalid-source", call, source, "has no source", "add a source, or remove the block")
    elif source.state == "not-a-string":
        predicate = "has a source that is not a string"
        yield finding("invalid-source", call, source, predicate, "write it in quotes")
    elif source.state == "dynamic" and source.is_invalid and call.dialect == "terragrunt":
        predicate = f"has a source that Terragrunt cannot evaluate: {source.reason}"
        yield finding("invalid-source", call, source, predicate, "correct the expression, or what it reads")
    elif source.state == "dynamic":
        yield _dynamic(call, source, "source")
    elif parsed and parsed.problem:
        predicate = f"cannot be installed from {quote(source.text)}: {parsed.problem}"
        yield finding("invalid-source", call, source, predicate, parsed.remedy)


def _dynamic(call: ModuleCall, value: Value, argument: str) -> Finding:
    if call.has_unknown_path:  # A local module counts as pinned, whichever it is.
        predicate = f"has a path that cannot be worked out, so its providers were not checked: {value.reason}"
        fix = "give the variable a default, or write above the block: # tfward: ignore[not-checked] <reason>"
        return finding("not-checked", call, value, predicate, fix)
    if value.reason == SET_BY_CONSUMER:
        predicate = f"has a {argument} that was not checked: {value.reason}"
        fix = "use it in a stack here, or write above the block: # tfward: ignore[not-checked] <reason>"
        return finding("not-checked", call, value, predicate, fix)
    predicate = f"has a {argument} that cannot be worked out from the files, so its pin is unknown"
    if value.reason:
        predicate += f": {value.reason}"
    if call.dialect in ("terragrunt", "stack"):
        fix = "end it in a ?ref= or ?version= that is written in this repository"
        if value.reason and not value.reason.startswith("it depends on"):
            fix = f"correct that, or {fix}"
    elif call.dialect == "module":
        fix = "write it as a string, or build it only from locals and variables with defaults"
    else:
        fix = "write it as a string"
    return finding("dynamic-source", call, value, predicate, fix)


def exact_version(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, version = call.parsed, call.pinned_by
    if not source or source.kind != "registry":
        return
    if source.is_tfr and call.source:
        if named := source.parameter("version"):
            yield from _constraint(call, call.source._replace(text=named), is_tfr=True)
        else:
            predicate = "has no version, so it takes the newest release, or fails before Terragrunt 1.0.7"
            yield finding("floating-version", call, call.source, predicate, _pin_or_name_one(call))
    elif version is None:
        predicate = "has no version, so it takes the newest release"
        if call.dialect == "component":
            predicate = "has no version, which a Stack requires of a registry source"
        yield finding("floating-version", call, call.version, predicate, _pin_or_name_one(call))
    elif version.state == "dynamic":
        yield _dynamic(call, version, "version")
    else:
        yield from _constraint(call, version, is_tfr=False)


def _name_one_release(call: ModuleCall) -> str:
    """It suggests no number, since any but the installed one could be a downgrade."""
    return f"write the one release that you use, as in {version_syntax(call, 'X.Y.Z')}"


def _pin_or_name_one(call: ModuleCall) -> str:
    return f"run `tfward pin`, or {_name_one_release(call)}"


def _constraint(call: ModuleCall, version: Value, *, is_tfr: bool) -> Iterator[Finding]:
    written = quote(version.text if version.state == "known" else version.span.text)
    clauses = versions.module_clauses(version.text)
    if not clauses:
        predicate = f"has {written}, which is not a version constraint"
        yield finding("invalid-version", call, version, predicate, _name_one_release(call))
        return
    release = versions.only_candidate(clauses)
    if release is None:
        predicate = f"accepts any release that fits {written}"
        yield finding("floating-version", call, version, predicate, _pin_or_name_one(call))
    elif not versions.module_clauses_admit(clauses, release):
        predicate = f"has {written}, which no release can meet"
        yield finding("invalid-version", call, version, predicate, _name_one_release(call))
    elif is_tfr and not re.fullmatch(_FULL_VERSION, version.text):
        predicate = f"has {written}, but tfr:// takes a full version and no constraint"
        fix = f"write {version_syntax(call, str(release))}"
        yield finding("invalid-version", call, version, predicate, fix)
    elif not is_tfr and release.prerelease and not versions.names_prerelease(version.text, release):
        predicate = f"has {written}, but Terraform installs a pre-release only by its bare name"
        fix = f"write {version_syntax(call, str(release))}"
        yield finding("invalid-version", call, version, predicate, fix)


def fixed_ref(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if not source or source.kind not in ("git", "hg") or source.problem:
        return
    ref = source.ref
    if refs.is_full_commit(ref):
        yield from _hidden_by_depth(call, ref)
    elif refs.is_tag(ref, settings.tag_patterns):
        if settings.pin == "sha":
            predicate = f'is pinned to the tag {quote(ref)}, but pin = "sha"'
            comment = f"keep the tag in a comment after it: # {refs.tag_name(ref)}"
            fix = f"{_use_a_commit(call, source)}, and {comment}"
            yield finding("sha-required", call, call.source, predicate, fix)
        else:
            yield from _hidden_by_depth(call, ref)
    elif refs.is_short_commit(ref):
        predicate = (
            f"uses the short commit id {quote(ref)}, which a tag or branch of that name would override"
        )
        yield finding("short-sha", call, call.source, predicate, _use_a_commit(call, source))
    else:
        yield _moving_ref(call, source, settings)


def _hidden_by_depth(call: ModuleCall, ref: str) -> Iterator[Finding]:
    if not depth_hides(call, ref):
        return
    predicate = "cannot be installed: depth= needs a tag or branch, not a commit"
    if call.dialect in ("terragrunt", "stack"):
        predicate = (
            "cannot be installed once its repository moves on: "
            "with depth=, Terragrunt clones only the newest commits of the default branch"
        )
    fix = f"write {source_syntax(call, source_with_ref(call, ref))}"
    yield finding("shallow-sha", call, call.source, predicate, fix)


def _moving_ref(call: ModuleCall, source: ModuleSource, settings: Settings) -> Finding:
    ref = source.ref
    if ref:
        predicate = f"follows {quote(ref)}, which can move"
    else:
        predicate = f"has no {source.ref_parameter}, so it follows the default branch, which can move"
    fix = f"use a release tag or a full commit SHA, as in {_ref_advice(call, 'v1.2.3')}"
    if settings.pin == "sha":
        fix = _use_a_commit(call, source)
    elif source.kind == "git" and refs.parse_numbered(ref):
        fix = f"if {ref} is a tag, write {_ref_advice(call, f'refs/tags/{ref}')}; otherwise {fix}"
    elif source.kind == "git":
        fix = f"run `tfward pin`, or {fix}"
    return finding("moving-ref", call, call.source, predicate, fix)


def _ref_advice(call: ModuleCall, ref: str) -> str:
    if depth_hides(call, ref):
        return f"{ref_syntax(call, ref)}, and remove depth="
    return ref_syntax(call, ref)


def _use_a_commit(call: ModuleCall, source: ModuleSource) -> str:
    fix = f"use the full commit SHA, as in {ref_syntax(call, Escaped('<40 hex digits>'))}"
    if is_shallow(source):
        return f"{fix}, and remove depth="
    return fix


def fixed_archive(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if not source or source.kind not in _HOW_TO_PIN or source.problem:
        return
    if source.kind == "http" and not is_archive(source):
        yield _web_page(call, source)
        return
    if _names_its_content(source) or (settings.pin == "tag" and _names_a_version(source)):
        return
    fix = f"add {_HOW_TO_PIN[source.kind]}"
    if settings.pin == "tag" and source.kind == "oci":
        fix += ", or use ?tag=1.2.3"
    elif settings.pin == "tag":
        fix += ", or use a release with the version in its name or directory"
    predicate = f"downloads {quote(source.written)}, whose content can change"
    yield finding("unpinned-archive", call, call.source, predicate, fix)


def _web_page(call: ModuleCall, source: ModuleSource) -> Finding:
    if is_meant_as_git(source):
        pinned = source.written if source.ref else with_parameters(source.written, ref="<tag>")
        predicate = 'has no "git::" prefix, so its source is plain HTTP, where ?ref= pins nothing'
        fix = f"write {source_syntax(call, f'git::{pinned}')}"
    else:
        predicate = "uses an HTTP page, which can send Terraform to any source and pins nothing"
        fix = "use the source that the page points to, or an archive with ?checksum=sha256:<hex>"
    return finding("unpinned-archive", call, call.source, predicate, fix)


def _names_its_content(source: ModuleSource) -> bool:
    if has_checksum(source):
        return True
    if source.kind == "s3":
        return source.parameter("version") not in ("", "null")
    if source.kind == "gcs":
        _, _, generation = source.url.partition("#")
        return generation.isdigit()
    return source.kind == "oci" and bool(source.parameter("digest"))


def _names_a_version(source: ModuleSource) -> bool:
    """Whether a version stands in the tag, or in the name of the file or of a directory above it."""
    if source.kind == "oci":
        names = [source.parameter("tag")]
    else:
        names = list(source.address.segments) if source.address else []
    path = "/".join(names)
    if ref := _archived_ref(source, path):
        return refs.is_tag(ref) or refs.is_full_commit(ref)
    versions_at = [at for at, name in enumerate(names) if re.search(_VERSION_IN_NAME, name)]
    if not versions_at or ".." in names or re.search(_SNAPSHOT, path):
        return False
    # "1.4.0/latest.zip" moves, and "latest/net-1.4.0.zip" does not.
    return not any(re.search(_MOVING_NAME, name) for name in names[versions_at[-1] + 1 :])


def _archived_ref(source: ModuleSource, path: str) -> str:
    """The ref that a git host makes the archive from, as GitHub, GitLab and Bitbucket spell it."""
    if source.kind != "http" or source.address is None:
        return ""
    if found := re.search(r"/-/archive/(.+)/[^/]+$", path):
        return found[1]
    found = re.match(_HOSTED_ARCHIVE, path)
    if found and (source.address.host in _GIT_HOSTS or found[1].startswith("refs/")):
        return found[1]
    return source.parameter("sha") or source.parameter("ref") or source.parameter("at")


CHECKS = (readable_source, exact_version, fixed_ref, fixed_archive)
