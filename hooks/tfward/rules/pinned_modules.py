"""`tfward-pinned-modules`: a module call is valid, and names exactly one piece of code."""

import re
from collections.abc import Iterator

from tfward import versions
from tfward.addresses import refs
from tfward.addresses.modules import has_checksum, is_archive, is_meant_as_git, is_shallow
from tfward.addresses.urls import with_parameters
from tfward.model import Finding, ModuleCall, Value
from tfward.policy.settings import Settings
from tfward.redaction import quote
from tfward.rules.wording import finding, source_syntax, version_syntax

_VERSION_IN_NAME = r"(?<![0-9])[0-9]++\.[0-9]++\.[0-9]|(?<![0-9a-f])[0-9a-f]{40}"


def readable_source(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, parsed = call.source, call.parsed
    if source is None or source.state == "null":
        yield finding("invalid-source", call, source, "has no source", "add a source, or remove the block")
    elif source.state == "not-a-string":
        yield finding(
            "invalid-source", call, source, "has a source that is not a string", "write it in quotes"
        )
    elif source.state == "dynamic":
        yield _dynamic(call, source, "source")
    elif parsed and parsed.problem:
        predicate = f"cannot be installed from {quote(source.text)}: {parsed.problem}"
        yield finding("invalid-source", call, source, predicate, parsed.remedy)


def _dynamic(call: ModuleCall, value: Value, argument: str) -> Finding:
    predicate = f"has a {argument} that cannot be worked out from the files, so its pin is unknown"
    fix = "write it as a string, or build it only from literal locals and variables with defaults"
    if call.dialect in ("terragrunt", "stack"):
        fix = "write it as a string, or build it only from literal locals, here or in an included file"
    return finding("dynamic-source", call, value, predicate, fix)


def exact_version(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, version = call.parsed, call.pinned_by
    if not source or source.kind != "registry":
        return
    if source.is_tfr and call.source:
        named = source.parameter("version")
        version = call.source._replace(text=named) if named else None
    example = f"name one release, as in {version_syntax(call, '1.2.3')}"
    if version is None:
        at = call.source if source.is_tfr else call.version
        outcome = "which tfr:// requires" if source.is_tfr else "so it takes the newest release"
        yield finding("floating-version", call, at, f"has no version, {outcome}", example)
    elif version.state == "dynamic":
        yield _dynamic(call, version, "version")
    elif not (clauses := versions.module_clauses(version.text)):
        shown = quote(version.text if version.state == "known" else version.span.text)
        yield finding(
            "invalid-version", call, version, f"has {shown}, which is not a version constraint", example
        )
    elif not (only := versions.only_candidate(clauses)):
        floor = versions.lowest_admitted(version.text)
        fix = (
            f"name the release that you use, as in {version_syntax(call, str(floor))}"
            if any(floor.numbers)
            else example
        )
        yield finding(
            "floating-version", call, version, f"accepts any release that fits {quote(version.text)}", fix
        )
    elif not versions.module_clauses_admit(clauses, only):
        yield finding(
            "invalid-version", call, version, f"has {quote(version.text)}, which no release can meet", example
        )
    elif source.is_tfr and not versions.is_normalized(version.text.removeprefix("v")):
        predicate = f"has {quote(version.text)}, but tfr:// takes a full version and no constraint"
        yield finding("invalid-version", call, version, predicate, f"write {version_syntax(call, str(only))}")


def fixed_ref(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if not source or source.kind not in ("git", "hg") or source.problem:
        return
    ref, parameter = source.ref, source.ref_parameter
    depth = ", and remove depth=" if is_shallow(source) else ""
    commit = f"use the full commit SHA, as in ?{parameter}=<40 hex digits>{depth}"
    if refs.is_full_commit(ref):
        if depth:
            fix = f"write {source_syntax(call, with_parameters(source.written, depth=None))}"
            yield finding(
                "shallow-sha",
                call,
                call.source,
                "cannot be installed: depth= needs a tag or branch, not a commit",
                fix,
            )
    elif refs.is_tag(ref, settings.tag_patterns):
        if settings.pin == "sha":
            fix = f"{commit}, and keep the tag in a comment after it: # {refs.tag_name(ref)}"
            yield finding(
                "sha-required", call, call.source, f'is pinned to the tag {quote(ref)}, but pin = "sha"', fix
            )
    elif refs.is_short_commit(ref):
        predicate = (
            f"uses the short commit id {quote(ref)}, which a tag or branch of that name would override"
        )
        yield finding("short-sha", call, call.source, predicate, commit)
    else:
        fix = f"use a release tag or a full commit SHA, as in ?{parameter}=v1.2.3"
        if source.kind == "git" and re.fullmatch(r"v?[0-9]++(?:\.[0-9]++)?", ref):
            fix = f"if {ref} is a tag, write ?ref=refs/tags/{ref}{depth}; otherwise {fix}"
        predicate = (
            f"follows {quote(ref)}" if ref else f"has no {parameter}, so it follows the default branch"
        )
        yield finding(
            "moving-ref",
            call,
            call.source,
            f"{predicate}, which can move",
            commit if settings.pin == "sha" else fix,
        )


def fixed_archive(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if not source or source.kind not in ("http", "s3", "gcs", "oci") or source.problem:
        return
    if source.kind == "http" and not is_archive(source):
        if is_meant_as_git(source):
            pinned = source.written if source.ref else with_parameters(source.written, ref="<tag>")
            predicate = 'has no "git::" prefix, so its source is plain HTTP, where ?ref= pins nothing'
            fix = f"write {source_syntax(call, f'git::{pinned}')}"
        else:
            predicate = "uses an HTTP page, which can send Terraform to any source and pins nothing"
            fix = "use the source that the page points to, or an archive with ?checksum=sha256:<hex>"
        yield finding("unpinned-archive", call, call.source, predicate, fix)
        return
    is_fixed, how = {
        "http": (False, "?checksum=sha256:<hex>"),
        "s3": (source.parameter("version") not in ("", "null"), "?version=<object version>"),
        "gcs": (source.url.partition("#")[2].isdigit(), "#<generation>"),
        "oci": (bool(source.parameter("digest")), "?digest=sha256:<hex>"),
    }[source.kind]
    name = (
        source.parameter("tag")
        if source.kind == "oci"
        else re.split("[?#]", source.url)[0].rpartition("/")[2]
    )
    if is_fixed or has_checksum(source) or (settings.pin == "tag" and re.search(_VERSION_IN_NAME, name)):
        return
    alternative = (
        ", or use ?tag=1.2.3" if source.kind == "oci" else ", or use a file with the version in its name"
    )
    predicate = f"downloads {quote(source.written)}, whose content can change"
    yield finding(
        "unpinned-archive", call, call.source, predicate, f"add {how}" + alternative * (settings.pin == "tag")
    )


CHECKS = (readable_source, exact_version, fixed_ref, fixed_archive)
