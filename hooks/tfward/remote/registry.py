"""The provider, module and network mirror protocols."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import urljoin

from tfward import hcl
from tfward.addresses.urls import registry_host
from tfward.model import Address, Failure, Provider, Tool
from tfward.remote.cli_config import CliConfig
from tfward.remote.http import Client
from tfward.remote.parallel import Once
from tfward.remote.replies import NotFound, Reply, fault, host_of
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.project import Project

# platform -> the hashes that a server lists for it
Claims = dict[str, list[str]]
ALIAS = "localterraform.com"
_DEFAULT_HOST = "app.terraform.io"


class NotOffered(Failure):
    """The host is a registry, but lacks the service that was asked for."""


class ProviderPackage(NamedTuple):
    url: str
    zh: str  # what the server says that the zip hashes to; a mirror may not say
    claims: Claims
    checksums_url: str = ""  # of the version's SHA256SUMS
    signature_url: str = ""
    keys: tuple[str, ...] = ()
    filename: str = ""
    protocols: tuple[str, ...] = ()

    def require_usable(self, provider: Provider, version: str) -> None:
        majors = {protocol.partition(".")[0] for protocol in self.protocols}
        if majors and majors.isdisjoint(("5", "6")):
            cause = "speaks neither plugin protocol 5 nor 6, so `init` refuses it. Require another version"
            raise Failure(f"{provider.short} {version} {cause}")


class ModuleLocation(NamedTuple):
    source: str
    is_archive: bool = False  # the URL is the package, whatever its name ends in
    token: str = ""  # to send with the download


@contextmanager
def protocol_errors(host: str) -> Iterator[None]:
    """Turns an answer of the wrong shape into a message."""
    try:
        yield
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise Failure(f"{host}: its answer does not follow the registry protocol") from error


def claims_in(archives: object) -> Claims:
    """The hashes in a registry's `packages` or a mirror's `archives`."""
    if not isinstance(archives, dict):
        return {}
    listed = {name: entry.get("hashes") for name, entry in archives.items() if isinstance(entry, dict)}
    return {name: list(map(str, hashes)) for name, hashes in listed.items() if isinstance(hashes, list)}


def checksums_in(content: bytes, url: str) -> dict[str, str]:
    """The `zh:` of each file that a SHA256SUMS names."""
    rows = re.findall(r"(?m)^([0-9A-Fa-f]{64})[ \t]+\*?(\S+)", content.decode("utf-8-sig", "replace"))
    if not rows:
        raise fault(url, "its SHA256SUMS holds no checksum")
    return {name: f"zh:{digest.lower()}" for digest, name in rows}


class Registries:
    """Every registry, as one tool's configuration reaches them."""

    def __init__(self, client: Client, tool: Tool, project: Project | None = None, token: str = "") -> None:
        """`token` is for a host for which the configuration has none."""
        self.client = client
        self._token = token
        self.config = CliConfig(tool)
        self.tool = tool
        self._project = project
        self._once = Once()

    def real_host(self, host: str) -> str:
        """The same host, unless it is `localterraform.com`."""
        if host != ALIAS or host in self.config.services:
            return host
        if found := self._once(host, lambda: _backend_host(self._project or Project(["."]))):
            return found
        cause = "it stands for the host of a cloud or remote backend, and none was found"
        raise Failure(f"{host}: {cause}. Add one, or a host block for it to the CLI configuration")

    def get(self, host: str, service: str, path: str) -> Reply:
        host = self.real_host(host)
        token, origin = self.config.token(host) or self._token, f"https://{host}/.well-known/terraform.json"
        services = self.config.services.get(host)
        if services is None:
            try:
                reply = self.client.get(origin, token)
            except NotFound as error:
                raise fault(origin, "HTTP 404 for service discovery, so it is not a registry") from error
            origin, services = reply.url, reply.json
        if service not in services:
            raise NotOffered(f"{host}: it does not offer the service {service}")
        try:
            return self.client.get(f"{urljoin(origin, services[service]).rstrip('/')}/{path}", token)
        except Failure as failure:
            if str(failure).startswith(f"{host}:"):
                raise
            raise type(failure)(f"{host} at {failure}") from failure

    def provider_versions(self, address: Address) -> list[str]:
        with protocol_errors(address.host):
            reply = self.get(address.host, "providers.v1", "/".join((*address.segments, "versions")))
            listed = [str(release["version"]) for release in reply.json["versions"]]
        usable = [version for version in listed if not version.startswith("v")]
        if self.tool == "tofu" and usable != listed:  # Terraform passes over such a version.
            raise Failure(f'{address.host}: it lists a version with a "v" before it, which OpenTofu refuses')
        return usable

    def provider_platforms(self, provider: Provider, version: str) -> list[str]:
        """The platforms that the registry lists for a version. The protocol lets it list none."""
        with protocol_errors(provider.host):
            reply = self.get(provider.host, "providers.v1", f"{provider.namespace}/{provider.name}/versions")
            for release in reply.json["versions"]:
                if release["version"] == version:
                    return [f"{build['os']}_{build['arch']}" for build in release.get("platforms") or ()]
        raise Failure(f"{provider.host}: HTTP 404, it has no version {version}")

    def provider_package(self, provider: Provider, version: str, platform: str) -> ProviderPackage | None:
        """None if that version has no build for the platform."""
        return self._once((provider, version, platform), lambda: self._package(provider, version, platform))

    def _package(self, provider: Provider, version: str, platform: str) -> ProviderPackage | None:
        route = f"{provider.namespace}/{provider.name}/{version}/download/{platform.replace('_', '/')}"
        with protocol_errors(provider.host):
            try:
                reply = self.get(provider.host, "providers.v1", route)
            except NotFound as absent:
                # An unknown version looks the same as an unpublished platform.
                if platform in self.provider_platforms(provider, version):
                    raise Failure(f"{absent}, though it lists a build for {platform}") from absent
                return None
            fields = reply.json
            url = urljoin(reply.url, fields["download_url"])
            package = ProviderPackage(
                url, f"zh:{fields['shasum'].lower()}", claims_in(fields.get("packages"))
            )
            keys = (fields.get("signing_keys") or {}).get("gpg_public_keys") or ()
            sums, signature = (fields.get(name) for name in ("shasums_url", "shasums_signature_url"))
            return package._replace(
                checksums_url=urljoin(reply.url, sums) if sums else "",
                signature_url=urljoin(reply.url, signature) if signature else "",
                keys=tuple(str(key["ascii_armor"]) for key in keys),
                filename=str(fields.get("filename", "")),
                protocols=tuple(map(str, fields.get("protocols") or ())),
            )

    def mirrored_packages(self, mirror: str, provider: Provider, version: str) -> dict[str, ProviderPackage]:
        """What a network mirror holds of one version, by platform."""
        token = self.config.token(registry_host(host_of(mirror)) or "")
        with protocol_errors(host_of(mirror)):
            try:
                reply = self.client.get(f"{mirror.rstrip('/')}/{provider}/{version}.json", token)
            except NotFound:
                return {}
            archives = reply.json["archives"]
            claims = claims_in(archives)
            packages = {}
            for platform, archive in archives.items():
                zh = next((value for value in claims.get(platform, ()) if value.startswith("zh:")), "")
                packages[platform] = ProviderPackage(urljoin(reply.url, archive["url"]), zh, claims)
            return packages

    def module_versions(self, address: Address) -> list[str]:
        with protocol_errors(address.host):
            reply = self.get(address.host, "modules.v1", "/".join((*address.segments, "versions")))
            return [str(release["version"]) for release in reply.json["modules"][0]["versions"]]

    def module_location(self, address: Address, version: str) -> ModuleLocation:
        """The source that a registry version stands for."""
        with protocol_errors(address.host):
            reply = self.get(address.host, "modules.v1", "/".join((*address.segments, version, "download")))
            fields = _json_object(reply)
            # With this field, true or false, OpenTofu takes the location to be the archive itself.
            use_credentials = fields.get("use_registry_credentials")
            if self.tool == "tofu" and isinstance(use_credentials, bool):
                location = ModuleLocation(urljoin(reply.url, fields["location"]), is_archive=True)
                if use_credentials:
                    return location._replace(token=self.config.token(self.real_host(address.host)))
                return location
            source = reply.headers.get("X-Terraform-Get") or reply.json["location"]
            return ModuleLocation(resolved_location(source, reply.url))


def _json_object(reply: Reply) -> dict[str, Any]:
    """A registry that answers in a header may send any body, or none."""
    try:
        return dict(reply.json)
    except (Failure, TypeError, ValueError):
        return {}


def _backend_host(project: Project) -> str | None:
    """The host of the selected roots. A child module has no backend, so the rest of the project is next."""
    # This runs in a worker thread, which must not share the project's own workspace.
    workspace = Workspace(project.tree)
    hosts = _hosts_in(workspace, project.selection) or _hosts_in(workspace, project.directories())
    if len(hosts) > 1:
        listed = " and ".join(sorted(hosts))
        raise Failure(f"{ALIAS} could be {listed}, so name only the roots that use one of them")
    return next(iter(hosts), None)


def _hosts_in(workspace: Workspace, directories: Iterable[str]) -> set[str]:
    hosts = set()
    for path in directories:
        # An override file comes last, and its backend replaces the other.
        if written := list(_backend_hosts(workspace.directory(path).module)):
            hosts.add(registry_host(written[-1] or _DEFAULT_HOST))
    return {host for host in hosts if host}


def _backend_hosts(module: Module) -> Iterator[str]:
    for settings in module.settings_blocks:
        with module.reader:
            for cloud in settings.body.blocks("cloud"):
                yield hcl.text_of(cloud.body.get("hostname")) or os.environ.get("TF_CLOUD_HOSTNAME", "")
            for backend in settings.body.blocks("backend", 1):
                if backend.labels == ("remote",):
                    yield hcl.text_of(backend.body.get("hostname"))


class _MetaTags(HTMLParser):
    source = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "meta" and attributes.get("name") == "terraform-get" and not self.source:
            self.source = attributes.get("content") or ""


def source_named_by(client: Client, url: str) -> str:
    base, _, query = url.partition("#")[0].partition("?")
    parameters = "&".join(filter(None, (query, "terraform-get=1")))
    reply = client.get(f"{base}?{parameters}", use_netrc=True)
    source = reply.headers.get("X-Terraform-Get") or _from_meta_tag(reply.body)
    if not source:
        raise fault(url, "the source is no archive, and it names none by X-Terraform-Get or a meta tag")
    try:
        return resolved_location(source, reply.url)
    except ValueError as error:
        raise fault(url, "the source that it names is not a valid URL") from error


def resolved_location(source: str, base: str) -> str:
    if source.startswith(("/", "./", "../")):
        return urljoin(base, source)
    return source


def _from_meta_tag(page: bytes) -> str:
    tags = _MetaTags()
    try:
        tags.feed(page.decode(errors="replace"))
    except AssertionError:  # This is how the parser refuses a malformed declaration.
        return tags.source
    return tags.source
