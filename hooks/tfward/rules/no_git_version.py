"""`tfward-no-git-version`: only a registry source takes a `version`."""

import re
from collections.abc import Iterator

from tfward.addresses import refs, versions
from tfward.addresses.modules import is_meant_as_git, parse_source
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.urls import with_parameters
from tfward.model import Finding, ModuleCall, ModuleSource
from tfward.policy.settings import Settings
from tfward.rules.wording import finding, source_syntax

_KIND_NAMES = {"absolute-path": "local", "http": "HTTP", "s3": "S3", "gcs": "GCS", "oci": "OCI"}


def misplaced_version(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source, version = call.parsed, call.pinned_by
    if not source or not version or source.kind == "invalid":
        return
    if source.is_tfr:
        kind = "tfr://"
    elif source.kind == "registry":
        return
    else:
        kind = _KIND_NAMES.get(source.kind, source.kind)
    predicate = f"sets version, which only a registry source takes, on its {kind} source"
    yield finding("version-on-non-registry", call, version, predicate, _fix(call, source, version.text))


def _fix(call: ModuleCall, source: ModuleSource, version: str) -> str:
    without_scheme = re.sub("^https?://", "", source.written)
    if source.kind == "http" and parse_source(without_scheme).kind == "registry":
        return f"a registry address has no scheme: write {source_syntax(call, without_scheme)}"
    if source.is_tfr:
        release = source.parameter("version") or _only_release(version) or "X.Y.Z"
        pinned = with_parameters(source.written, version=release)
    elif source.kind in ("git", "hg") or is_meant_as_git(source):
        pinned = _with_ref(call, source, version)
    elif source.is_local:
        return "remove version: local code is versioned with this repository"
    else:
        return "remove version: the source itself selects the package"
    return f"remove version, and write {source_syntax(call, pinned)}"


def _with_ref(call: ModuleCall, source: ModuleSource, version: str) -> str:
    """The source, with a ref that says what the misplaced version says."""
    getter = "git::" if source.kind == "http" else ""
    if refs.is_tag(source.ref) or refs.is_full_commit(source.ref):
        return getter + source.written
    if release := _only_release(version):
        tag = f"v{release}"
    elif refs.is_tag(version):
        tag = version
    else:
        tag = "<tag>"
    return getter + source_with_ref(call, tag)


def _only_release(constraint: str) -> str:
    release = versions.only_candidate(versions.module_clauses(constraint) or ())
    return str(release or "")


CHECKS = (misplaced_version,)
