"""When each release of a module or provider appeared, and what its registry warns about.

The registry protocols have no dates, so each kind of registry is asked in its own way.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from tfward.addresses import versions
from tfward.addresses.refs import tag_name
from tfward.model import REGISTRY_OF, Address, ModuleSource, Provider, Tool
from tfward.packages.package import Package
from tfward.remote.git_remotes import Remote
from tfward.remote.http import NotFound
from tfward.remote.modules import ModuleLookup
from tfward.remote.parallel import Once
from tfward.remote.registry import NotOffered, Registries, protocol_errors

_Kind = Literal["module", "provider"]
_OPENTOFU_API = "https://api.opentofu.org/registry/docs"
# A `host` block that redirects OpenTofu's registry names the API under this service, which only tfward reads.
_OPENTOFU_API_SERVICE = "registry-docs.v1"


class History(NamedTuple):
    date: Callable[[str], datetime | None]  # of a version or a tag; None where the source gives none
    is_set_by_author: bool = False  # who could make a new release look old


class Notice(NamedTuple):
    version: str  # empty if it is about every version
    text: str
    link: str = ""


class ReleaseDates:
    """Each method can raise Failure. A source that has no dates is no failure."""

    def __init__(self, lookup: ModuleLookup) -> None:
        self._lookup = lookup
        self._once = Once()

    def of_module(self, source: ModuleSource, tool: Tool) -> History:
        if source.kind == "git":
            remote = self._lookup.remote(source)
            return History(lambda tag: self._tag_dates(remote).get(tag), is_set_by_author=True)
        if source.kind != "registry":
            return History(lambda _: None)
        return self._history(self._package("module", source, tool))

    def of_package(self, source: ModuleSource, package: Package, tool: Tool) -> datetime | None:
        """A commit with no tag goes by its own date."""
        if source.kind != "git":
            return self.of_module(source, tool).date(package.release)
        remote = self._lookup.remote(source)
        for tag in (tag_name(source.ref), package.release):
            if remote.tags.get(tag) == package.commit:
                return self._tag_dates(remote).get(tag)
        return self._once(package.commit, lambda: _parse_date(remote.commit_date(package.commit)))

    def of_provider(self, provider: Provider, tool: Tool) -> History:
        return self._history(self._provider(provider, tool))

    def provider_versions(self, provider: Provider, tool: Tool) -> list[str]:
        package = self._provider(provider, tool)
        return package.registries.provider_versions(package.address)

    def module_notices(self, source: ModuleSource, tool: Tool) -> list[Notice]:
        if source.kind != "registry":
            return []
        return self._package("module", source, tool).notices()

    def provider_notices(self, provider: Provider, tool: Tool) -> list[Notice]:
        return self._provider(provider, tool).notices()

    def _package(self, kind: _Kind, source: ModuleSource, tool: Tool) -> "_Package":
        return _Package(kind, *self._lookup.registry(source, tool))

    def _provider(self, provider: Provider, tool: Tool) -> "_Package":
        source = ModuleSource("registry", str(provider), address=provider.for_tool(tool).address)
        return self._package("provider", source, tool)

    def _history(self, package: "_Package") -> History:
        if package.address.host == REGISTRY_OF["terraform"]:
            listing = package.terraform_dates
        elif package.address.host == REGISTRY_OF["tofu"]:
            listing = package.opentofu_dates
        else:
            return History(package.hcp_date)
        # OpenTofu's registry indexes git tags, and nothing shows that its dates are not the tags' own.
        return History(
            lambda version: self._once(package, listing).get(_normalized(version)),
            is_set_by_author=package.address.host == REGISTRY_OF["tofu"],
        )

    def _tag_dates(self, remote: Remote) -> dict[str, datetime]:
        return self._once(remote, lambda: _read_tag_dates(remote))


class _Package(NamedTuple):
    """A module or provider in its registry."""

    kind: _Kind
    registries: Registries
    address: Address

    @property
    def path(self) -> str:
        return "/".join(self.address.segments)

    def _get(self, service: str, path: str) -> Any:
        return self.registries.get(self.address.host, service, path).json

    def notices(self) -> list[Notice]:
        with protocol_errors(self.address.host):
            listing = self._get(f"{self.kind}s.v1", f"{self.path}/versions")
            found = [Notice("", str(warning)) for warning in listing.get("warnings") or ()]
            if self.kind == "module":
                listing = listing["modules"][0]
            for release in listing["versions"]:
                if notice := release.get("deprecation"):
                    reason = str(notice.get("reason") or "deprecated")
                    found.append(Notice(str(release["version"]), reason, str(notice.get("link") or "")))
            return found

    def terraform_dates(self) -> dict[str, datetime]:
        # Service discovery does not name this API. It stands beside /v1/modules/ and /v1/providers/.
        route = f"../../v2/{self.kind}s/{self.path}?include={self.kind}-versions"
        with protocol_errors(self.address.host), suppress(NotFound):
            included = self._get(f"{self.kind}s.v1", route).get("included") or ()
            return _by_version((entry["attributes"] for entry in included), "version", "published-at")
        return {}

    def opentofu_dates(self) -> dict[str, datetime]:
        redirected = self.registries.config.services.get(self.address.host)
        if redirected is not None and _OPENTOFU_API_SERVICE not in redirected:
            return {}  # Someone who uses a mirror does not want the public service to be asked.
        route = f"{self.kind}s/{self.path.lower()}/index.json"
        with protocol_errors(self.address.host), suppress(NotFound):
            if redirected:
                index = self._get(_OPENTOFU_API_SERVICE, route)
            else:
                index = self.registries.client.get(f"{_OPENTOFU_API}/{route}").json
            return _by_version(index["versions"], "id", "published")
        return {}

    def hcp_date(self, version: str) -> datetime | None:
        """HCP Terraform and Terraform Enterprise answer for one version at a time."""
        route = f"organizations/{self.address.segments[0]}/registry-{self.kind}s/private/{self.path}"
        if self.kind == "module":
            route += f"/version?module_version={quote(version)}"
        else:
            route += f"/versions/{quote(version)}"
        try:
            with protocol_errors(self.address.host):
                return _parse_date(self._get("tfe.v2", route)["data"]["attributes"].get("created-at"))
        except (NotFound, NotOffered):
            return None


def _normalized(version: str) -> str:
    return str(versions.parse_version(version) or version)


def _by_version(entries: Iterable[Any], version_key: str, date_key: str) -> dict[str, datetime]:
    dates = {}
    for entry in entries:
        if date := _parse_date(entry.get(date_key)):
            dates[_normalized(entry[version_key])] = date
    return dates


def _parse_date(text: object) -> datetime | None:
    try:
        date = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    if date.year <= 1970:  # This is how a server writes a time that was never set.
        return None
    return date.replace(tzinfo=date.tzinfo or UTC)


def _read_tag_dates(remote: Remote) -> dict[str, datetime]:
    """For each tag, the later of its own date and its commit's."""
    dates = {}
    for tag, written in remote.tag_dates().items():
        if known := list(filter(None, map(_parse_date, written))):
            dates[tag] = max(known)
    return dates
