"""Where one provider version can come from: mirrors on disk, network mirrors and its registry."""

import json
import os
from typing import NamedTuple

from tfward.model import Failure, Provider
from tfward.remote import provider_sources
from tfward.remote.cli_config import Method
from tfward.remote.provider_sources import names_in
from tfward.remote.registry import Claims, Registries, claims_in
from tfward.system import storage


class DirectoryMirror(NamedTuple):
    directory: str  # the provider's own, inside the mirror
    name: str
    version: str

    def packages(self) -> dict[str, list[str]]:
        """The zip and the unpacked directory of each platform, as far as they are there."""
        packages: dict[str, list[str]] = {}
        prefix = f"terraform-provider-{self.name}_{self.version}_"
        for name in names_in(self.directory):
            path = os.path.join(self.directory, name)
            if name.startswith(prefix) and name.endswith(".zip") and os.path.isfile(path):
                packages[name.removeprefix(prefix).removesuffix(".zip")] = [path]
        for platform in names_in(os.path.join(self.directory, self.version)):
            path = os.path.join(self.directory, self.version, platform)
            if any(name.startswith("terraform-provider-") for name in names_in(path)):
                packages.setdefault(platform, []).append(path)
        return packages

    def claims(self) -> Claims:
        index = os.path.join(self.directory, f"{self.version}.json")
        if not os.path.isfile(index):
            return {}
        try:
            return claims_in(json.loads(storage.read_bytes(index))["archives"])
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise Failure(f"{index} is not a mirror's list of archives") from error


class Sources(NamedTuple):
    registries: Registries
    directories: list[DirectoryMirror]
    network_mirrors: list[str]
    may_ask_registry: bool


def of(provider: Provider, version: str, registries: Registries, extra_mirrors: list[Method]) -> Sources:
    found = provider_sources.of(provider, [*extra_mirrors, *registries.config.methods])
    directories = [DirectoryMirror(path, provider.name, version) for path in found.directories]
    # Unlike `init`, `providers lock` asks the registry even where no `direct` block is written.
    return Sources(registries, directories, found.network_mirrors, not found.is_direct_excluded)
