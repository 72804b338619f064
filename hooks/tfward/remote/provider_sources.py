"""Where the CLI configuration lets a provider come from, and the versions that are offered there."""

import os
import re
from typing import NamedTuple

from tfward.addresses.urls import registry_host
from tfward.model import Failure, Provider
from tfward.remote.cli_config import Method
from tfward.remote.registry import Registries, protocol_errors
from tfward.remote.replies import NotFound, host_of


class ProviderSources(NamedTuple):
    directories: list[str]  # the provider's own, inside each filesystem mirror
    network_mirrors: list[str]
    has_oci_mirror: bool
    is_direct: bool  # `init` asks the provider's registry
    is_direct_excluded: bool  # there are `direct` blocks, and each leaves the provider out


def of(provider: Provider, methods: list[Method]) -> ProviderSources:
    """A configuration that names any method of installation allows only those that it names."""
    directories, network_mirrors, kinds = [], [], set()
    for method in methods:
        if not method.serves(provider):
            continue
        kinds.add(method.kind)
        if method.kind == "filesystem_mirror":
            directories.append(os.path.join(method.location, *provider))
        elif method.kind == "network_mirror":
            network_mirrors.append(method.location)
    is_direct = "direct" in kinds
    is_direct_excluded = not is_direct and any(method.kind == "direct" for method in methods)
    return ProviderSources(directories, network_mirrors, "oci_mirror" in kinds, is_direct, is_direct_excluded)


def offered_versions(provider: Provider, sources: ProviderSources, registries: Registries) -> list[str]:
    """The versions that `init` would choose from, which are those of all the sources together."""
    if sources.has_oci_mirror:
        raise Failure("the CLI configuration installs it from an OCI mirror, which tfward cannot list")
    versions = mirrored_versions(provider, sources, registries)
    if sources.is_direct:
        try:
            versions += registries.provider_versions(provider.address)
        except NotFound:
            if not versions:
                raise
    elif not versions:
        raise Failure("no mirror has it, and the CLI configuration does not let its registry be asked")
    return versions


def mirrored_versions(provider: Provider, sources: ProviderSources, registries: Registries) -> list[str]:
    versions: list[str] = []
    for directory in sources.directories:
        versions += _versions_in_directory(directory, provider)
    for mirror in sources.network_mirrors:
        versions += _versions_in_network_mirror(mirror, provider, registries)
    return versions


def _versions_in_directory(directory: str, provider: Provider) -> list[str]:
    """A mirror has a zip for each build, or a directory for each version."""
    zip_name = rf"terraform-provider-{re.escape(provider.name)}_(?P<version>[^_]+)_\w+\.zip"
    versions = []
    for name in names_in(directory):
        packed = re.fullmatch(zip_name, name)
        if packed:
            versions.append(packed["version"])
        elif names_in(os.path.join(directory, name)):
            versions.append(name)
    return versions


def _versions_in_network_mirror(mirror: str, provider: Provider, registries: Registries) -> list[str]:
    token = registries.config.token(registry_host(host_of(mirror)) or "")
    with protocol_errors(host_of(mirror)):
        try:
            reply = registries.client.get(f"{mirror.rstrip('/')}/{provider}/index.json", token)
        except NotFound:
            return []
        return list(reply.json["versions"].keys())


def names_in(directory: str) -> list[str]:
    if not os.path.isdir(directory):
        return []
    return sorted(os.listdir(directory))
