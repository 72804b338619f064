"""`tfward-no-git-version`: only a registry source takes a `version`."""

import re
from collections.abc import Iterator

from tfward import versions
from tfward.addresses import refs
from tfward.addresses.modules import is_meant_as_git, parse_source
from tfward.addresses.urls import with_parameters
from tfward.model import Finding, ModuleCall, ModuleSource, Value
from tfward.policy.settings import Settings
from tfward.rules.wording import finding, source_syntax

_KIND_NAMES = {"absolute-path": "local", "http": "HTTP", "s3": "S3", "gcs": "GCS", "oci": "OCI"}


def misplaced_version(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, version = call.parsed, call.pinned_by
    if not source or not version or source.kind == "invalid":
        return
    if source.kind == "registry" and not source.is_tfr:
        return
    kind = "tfr://" if source.is_tfr else _KIND_NAMES.get(source.kind, source.kind)
    predicate = f"sets version, which only a registry source takes, on its {kind} source"
    yield finding(
        "version-on-non-registry", call, version, predicate, _instead_of_version(call, source, version)
    )


def _instead_of_version(call: ModuleCall, source: ModuleSource, version: Value) -> str:
    clauses = versions.module_clauses(version.text)
    wanted = versions.only_candidate(clauses) if clauses else None
    bare = re.sub("^https?://", "", source.written)
    if source.kind == "http" and parse_source(bare).kind == "registry":
        return f"a registry address has no scheme: write {source_syntax(call, bare)}"
    if source.is_tfr:
        pinned = with_parameters(
            source.written, version=source.parameter("version") or str(wanted or "1.2.3")
        )
    elif source.kind in ("git", "hg") or is_meant_as_git(source):
        pinned = source.written if source.kind != "http" else f"git::{source.written}"
        if not (refs.is_tag(source.ref) or refs.is_full_commit(source.ref)):
            tag = f"v{wanted}" if wanted else version.text if refs.is_tag(version.text) else "<tag>"
            pinned = with_parameters(pinned, **{source.ref_parameter: tag})
    else:
        return "remove version: " + (
            "local code is versioned with this repository"
            if source.is_local
            else "the source itself selects the package"
        )
    return f"remove version, and write {source_syntax(call, pinned)}"


CHECKS = (misplaced_version,)
