"""Where one provider version can come from: mirrors on disk, network mirrors and its registry."""

import json
import os
from typing import NamedTuple

from tfward import storage
from tfward.model import Failure, Provider
from tfward.remote.cli_config import Method
from tfward.remote.registry import Claims, Registries, claims_in


class DirectoryMirror(NamedTuple):
    directory: str  # the provider's own, inside the mirror
    name: str
    version: str

    def packages(self) -> dict[str, list[str]]:
        """The zip and the unpacked directory of each platform, as far as they are there."""
        packages: dict[str, list[str]] = {}
        prefix = f"terraform-provider-{self.name}_{self.version}_"
        for name in _names_in(self.directory):
            path = os.path.join(self.directory, name)
            if name.startswith(prefix) and name.endswith(".zip") and os.path.isfile(path):
                packages[name.removeprefix(prefix).removesuffix(".zip")] = [path]
        for platform in _names_in(os.path.join(self.directory, self.version)):
            path = os.path.join(self.directory, self.version, platform)
            if any(name.startswith("terraform-provider-") for name in _names_in(path)):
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
    methods = [*extra_mirrors, *registries.config.methods]
    serving = [method for method in methods if method.serves(provider)]
    directories = [
        DirectoryMirror(os.path.join(method.location, *provider), provider.name, version)
        for method in serving
        if method.kind == "filesystem_mirror"
    ]
    network_mirrors = [method.location for method in serving if method.kind == "network_mirror"]
    direct = [method for method in methods if method.kind == "direct"]
    may_ask_registry = not direct or any(method in serving for method in direct)
    return Sources(registries, directories, network_mirrors, may_ask_registry)


def _names_in(directory: str) -> list[str]:
    if not os.path.isdir(directory):
        return []
    return sorted(os.listdir(directory))
