"""Reads a Terragrunt `source`, whose grammar differs from Terraform's."""

import re

from tfward import limits
from tfward.addresses.modules import invalid, parse_source, registry_source, remote_source, split_subdir
from tfward.addresses.urls import parse_query
from tfward.model import ModuleSource

_REMOTE = re.compile(
    r"[A-Za-z][A-Za-z0-9+.-]++:|git@|(?:github\.com|gitlab\.com|bitbucket\.org)/"
    r"|[^/]*(?:amazonaws|googleapis)\.com/"
)


def parse_terragrunt_source(written: str, *, in_stack: bool) -> ModuleSource:
    if len(written) > limits.VALUE_CHARS:
        return parse_source(written)
    if not _REMOTE.match(written):
        return ModuleSource("local", written, written)
    package, subdir = split_subdir(written)
    if written.startswith("tfr://"):
        if in_stack:
            return invalid(
                written, "a unit or stack cannot come from a registry", "use a git or local source"
            )
        return _registry(written, package, subdir)
    if package.startswith("gitlab.com/"):
        package = f"git::https://{package}"
    return remote_source(written, package, subdir)


def _registry(written: str, package: str, subdir: str) -> ModuleSource:
    location, _, query = package.removeprefix("tfr://").partition("?")
    source = registry_source(written, location.removeprefix("/"), subdir)
    pairs = parse_query(query)
    if source is None or [key for key, _ in pairs].count("version") > 1:
        form = 'source = "tfr:///namespace/name/system?version=1.2.3"'
        return invalid(written, "it is not one registry address with one version", form)
    return source._replace(query=pairs)
