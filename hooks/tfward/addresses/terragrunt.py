"""Reads a Terragrunt `source`, whose grammar differs from Terraform's."""

import re

from tfward import limits, versions
from tfward.addresses.modules import invalid, parse_source, registry_source, remote_source, split_subdir
from tfward.addresses.urls import parse_query
from tfward.model import ModuleSource
from tfward.redaction import quote

_REMOTE = re.compile(
    r"[A-Za-z][A-Za-z0-9+.-]++:|git@|(?:github\.com|gitlab\.com|bitbucket\.org)/"
    r"|[^/]*(?:amazonaws|googleapis)\.com/"
)
# Terragrunt drops the scheme for these hosts, and so clones from them.
_SCHEME_OF_GIT_HOST = re.compile(r"\A(?i:https?)://(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)")
_READ_AS_PATH = "Terragrunt reads a source with no scheme as a local path"
_is_plainly_a_path = re.compile(r"[./\\]|[A-Za-z]:").match


def parse_terragrunt_source(written: str, *, in_stack: bool) -> ModuleSource:
    if len(written) > limits.VALUE_CHARS:
        return parse_source(written)
    if not _REMOTE.match(written):
        return _without_scheme(written)
    package, subdir = split_subdir(_SCHEME_OF_GIT_HOST.sub("", written))
    if written.startswith("tfr://"):
        if in_stack:
            return invalid(
                written, "a unit or stack cannot come from a registry", "use a git or local source"
            )
        return _registry(written, package, subdir)
    if package.startswith("gitlab.com/"):
        package = f"git::https://{package}"
    return remote_source(written, package, subdir)


def _without_scheme(written: str) -> ModuleSource:
    location, _, query = written.partition("?")
    if not query or _is_plainly_a_path(written):
        return ModuleSource("local", written, written)
    version = dict(parse_query(query)).get("version")
    remedy = version and _as_tfr(location, version)
    if not remedy:
        remedy = f"for a git repository write source = {quote('git::https://' + written)}"
    return invalid(written, _READ_AS_PATH, remedy)


def mistaken_registry_address(source: ModuleSource, version: str) -> ModuleSource | None:
    """A registry address beside `version`, written as it would be for Terraform."""
    if source.kind != "local" or _is_plainly_a_path(source.written):
        return None
    clauses = versions.module_clauses(version)
    exact = clauses and versions.only_candidate(clauses)
    remedy = _as_tfr(source.written, str(exact or "1.2.3"))
    if not remedy:
        return None
    return invalid(source.written, _READ_AS_PATH, f"remove version, and write {remedy}")


def _as_tfr(location: str, version: str) -> str:
    """The argument that names a registry module in Terragrunt; empty if the location names none."""
    source = registry_source(location, *split_subdir(location))
    if source is None:
        return ""
    prefix = "tfr:///" if source.default_host else "tfr://"
    return f"source = {quote(f'{prefix}{location}?version={version}')}"


def _registry(written: str, package: str, subdir: str) -> ModuleSource:
    location, _, query = package.removeprefix("tfr://").partition("?")
    source = registry_source(written, location.removeprefix("/"), subdir)
    pairs = parse_query(query)
    if source is None or [key for key, _ in pairs].count("version") > 1:
        form = 'source = "tfr:///namespace/name/system?version=1.2.3"'
        return invalid(written, "it is not one registry address with one version", form)
    return source._replace(query=pairs)
