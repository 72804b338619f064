"""The provider, module and network mirror protocols."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urljoin

from tfward.addresses.urls import registry_host
from tfward.model import Address, Failure, Provider, Tool
from tfward.remote.cli_config import CliConfig
from tfward.remote.http import Client, NotFound, Reply, fault, host_of


class ProviderPackage(NamedTuple):
    url: str
    zh: str  # what the server says that the zip hashes to; a mirror may not say
    claims: dict[str, list[str]]  # the hashes that it lists, by platform


@contextmanager
def _protocol(where: str) -> Iterator[None]:
    """Turns an answer of the wrong shape into a message."""
    try:
        yield
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise Failure(f"{where}: its answer does not follow the registry protocol") from error


def claims_in(archives: object) -> dict[str, list[str]]:
    """The hashes in a registry's `packages` or a mirror's `archives`."""
    if not isinstance(archives, dict):
        return {}
    listed = {name: entry.get("hashes") for name, entry in archives.items() if isinstance(entry, dict)}
    return {name: list(map(str, hashes)) for name, hashes in listed.items() if isinstance(hashes, list)}


class Registries:
    """Every registry, as one tool's configuration reaches them."""

    def __init__(self, client: Client, tool: Tool) -> None:
        self.client = client
        self.config = CliConfig(tool)

    def _get(self, host: str, service: str, path: str) -> Reply:
        token, origin = self.config.token(host), f"https://{host}/.well-known/terraform.json"
        services = self.config.services.get(host)
        if services is None:
            try:
                reply = self.client.get(origin, token)
            except NotFound as error:
                raise fault(origin, "HTTP 404 for service discovery, so it is not a registry") from error
            origin, services = reply.url, reply.json
        if service not in services:
            raise Failure(f"{host}: it does not offer the service {service}")
        try:
            return self.client.get(f"{urljoin(origin, services[service]).rstrip('/')}/{path}", token)
        except Failure as failure:
            named = str(failure) if str(failure).startswith(f"{host}:") else f"{host} at {failure}"
            raise type(failure)(named) from failure

    def provider_package(self, provider: Provider, version: str, platform: str) -> ProviderPackage | None:
        """None if that version has no build for the platform."""
        path = f"{provider.namespace}/{provider.name}"
        with _protocol(provider.host):
            try:
                route = f"{path}/{version}/download/{platform.replace('_', '/')}"
                reply = self._get(provider.host, "providers.v1", route)
            except NotFound as absent:
                # An unknown version looks the same as an unpublished platform.
                offered = self._get(provider.host, "providers.v1", f"{path}/versions").json["versions"]
                releases = [release for release in offered if release["version"] == version]
                if not releases:
                    raise Failure(f"{absent}: it has no version {version}") from absent
                if any(f"{p['os']}_{p['arch']}" == platform for p in releases[0].get("platforms") or ()):
                    raise Failure(f"{absent}, though it lists a build for {platform}") from absent
                return None
            fields = reply.json
            url = urljoin(reply.url, fields["download_url"])
            return ProviderPackage(url, f"zh:{fields['shasum'].lower()}", claims_in(fields.get("packages")))

    def mirrored_package(
        self, mirror: str, provider: Provider, version: str, platform: str
    ) -> ProviderPackage | None:
        """None if the mirror does not hold it."""
        token = self.config.token(registry_host(host_of(mirror)) or "")
        with _protocol(host_of(mirror)):
            try:
                reply = self.client.get(f"{mirror.rstrip('/')}/{provider}/{version}.json", token)
            except NotFound:
                return None
            archives = reply.json["archives"]
            if platform not in archives:
                return None
            claims = claims_in(archives)
            zh = next((value for value in claims.get(platform, ()) if value.startswith("zh:")), "")
            return ProviderPackage(urljoin(reply.url, archives[platform]["url"]), zh, claims)

    def module_versions(self, address: Address) -> list[str]:
        with _protocol(address.host):
            reply = self._get(address.host, "modules.v1", "/".join((*address.segments, "versions")))
            return [str(release["version"]) for release in reply.json["modules"][0]["versions"]]

    def module_location(self, address: Address, version: str) -> str:
        """The source that a registry version stands for."""
        with _protocol(address.host):
            reply = self._get(address.host, "modules.v1", "/".join((*address.segments, version, "download")))
            location = reply.headers.get("X-Terraform-Get") or reply.json["location"]
            return str(urljoin(reply.url, location) if location.startswith(("/", "./", "../")) else location)
