"""Finds the newest release for each row. Each source is asked once, however many checkouts use it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.versions import Version
from tfward.commands.list.checkouts import Checkout
from tfward.commands.list.rows import Row
from tfward.console.progress import Progress
from tfward.model import Address, Failure, ModuleSource, Provider, Tool
from tfward.remote import newest_release, parallel, provider_sources, registry, releases
from tfward.remote.http import Client
from tfward.remote.modules import ModuleLookup
from tfward.remote.registry import Registries
from tfward.remote.release_dates import History, Notice, ReleaseDates
from tfward.remote.releases import Offer
from tfward.remote.replies import NotFound


class Newest(NamedTuple):
    status: str = ""  # outdated, held-back, current or unknown; empty for a local module
    newest: str = ""
    age_days: int | None = None
    notices: str = ""
    note: str = ""


class _Releases(NamedTuple):
    offer: Offer
    current: str  # the one in use, or that `init` would install; empty if that is not known
    history: History
    notices: list[Notice]


class _Source(NamedTuple):
    kind: str  # git, module or provider
    address: Address


class Outdated:
    def __init__(self, rows: Mapping[Row, Checkout], config: str | None) -> None:
        self.answers: dict[Row, Newest] = {}
        self.problems: set[str] = set()
        self._checkouts = rows
        self._config = config
        self._lookup = ModuleLookup()
        self._dates = ReleaseDates(self._lookup)
        self._once = parallel.Once()
        self._rows: dict[_Source, list[Row]] = {}
        for row in rows:
            self._sort(row)
        with Progress("Sources") as progress:
            for done, (source, result) in enumerate(parallel.each(self._ask, self._rows), 1):
                progress.advance(done, len(self._rows))
                if isinstance(result, Failure):
                    self._fail(self._rows[source], result)

    def _sort(self, row: Row) -> None:
        package, address = row.package, row.address
        if not row.is_source_known:
            self.answers[row] = Newest("unknown")
        elif package is None or address is None:
            self.answers[row] = Newest()
        elif isinstance(package, Provider) or package.kind == "registry":
            try:
                self._rows.setdefault(_Source(row.kind, self._real_address(row, address)), []).append(row)
            except Failure as failure:
                self._fail([row], failure)
        elif package.kind == "git":
            self._rows.setdefault(_Source("git", address), []).append(row)
        else:
            self.answers[row] = Newest("unknown", note="this kind of source has no list of releases")

    def _real_address(self, row: Row, address: Address) -> Address:
        """`localterraform.com` can stand for another host in each checkout."""
        if address.host != registry.ALIAS:
            return address
        checkout = self._checkouts[row]
        registries = self._once(
            (checkout, row.tool), lambda: Registries(Client(), row.tool, checkout.open(self._config))
        )
        return address._replace(host=registries.real_host(address.host))

    def _fail(self, rows: list[Row], failure: Failure) -> None:
        self.problems.add(f"{rows[0].address}: {failure}")
        self.answers.update(dict.fromkeys(rows, Newest("unknown", note="the lookup failed")))

    def _ask(self, source: _Source) -> None:
        rows = self._rows[source]
        repository = None
        if source.kind == "git":
            repository = self._repository(rows)
        known: dict[Row, Newest] = {}
        for row in rows:
            question = row._replace(path="", line=0, name="", unit="", vendored="")
            if question not in known:
                if repository:
                    found = _in_repository(row, *repository)
                else:
                    found = self._in_registry(row, source.address)
                known[question] = self._newest(row, found)
            self.answers[row] = known[question]

    def _repository(self, rows: list[Row]) -> tuple[ModuleLookup, ModuleSource, History]:
        """One repository can have several URLs, such as SSH and HTTPS. The first that answers is used."""
        by_url = {row.package.url: row for row in rows if isinstance(row.package, ModuleSource)}
        *others, last = by_url.values()
        for row in others:
            with suppress(Failure):
                return self._open_repository(row)
        return self._open_repository(last)

    def _open_repository(self, row: Row) -> tuple[ModuleLookup, ModuleSource, History]:
        assert isinstance(row.package, ModuleSource)
        lookup = ModuleLookup(self._checkouts[row].open(self._config))  # for that checkout's git settings
        lookup.remote(row.package)
        return lookup, row.package, ReleaseDates(lookup).of_module(row.package, row.tool)

    def _in_registry(self, row: Row, address: Address) -> _Releases:
        dates, tool = self._dates, row.tool
        if isinstance(row.package, ModuleSource):
            source = row.package._replace(address=address, default_host=False)
            names = self._lookup.versions(source, tool)
            history, notices = dates.of_module(source, tool), dates.module_notices(source, tool)
        else:
            names, history, notices = self._provider_releases(Provider(address.host, *address.segments), tool)
        offer = releases.offer_of(names)
        return _Releases(offer, row.version or _installable(row, offer.versions), history, notices)

    def _provider_releases(self, provider: Provider, tool: Tool) -> tuple[list[str], History, list[Notice]]:
        """Only a registry has dates and notices, so a provider that comes from mirrors alone has neither."""
        as_source = ModuleSource("registry", str(provider), address=provider.address)
        registries, _ = self._lookup.registry(as_source, tool)
        sources = provider_sources.of(provider, registries.config.methods_for(provider))
        names = provider_sources.offered_versions(provider, sources, registries)
        if sources.is_direct:
            with suppress(NotFound):  # Only a mirror has it.
                notices = self._dates.provider_notices(provider, tool)
                return names, self._dates.of_provider(provider, tool), notices
        return names, History(lambda _: None), []

    def _newest(self, row: Row, found: _Releases) -> Newest:
        offer, current, history, notices = found
        offered = offer.versions
        release = refs.parse_numbered(current)
        version = release.version if release else None
        choice = newest_release.newest_allowed(offer, version, "major", row.bans, row.min_age, history)
        newest, notes = choice.name or current, choice.notes
        if not release:
            status = "unknown"
            notes.insert(0, _why_not_compared(row, offered))
        elif choice.name:
            status = "outdated"
        elif newest_release.candidates(offered, version):
            status = "held-back"
        elif later := _later_with_suffix(release.version, offered):
            status = "unknown"
            notes.insert(0, f"{later} may be newer, but a tag that ends in a name counts as a pre-release")
        elif current in offered:
            status = "current"
        else:
            status, newest = "unknown", ""
        if current in offered:
            _, own_denial = newest_release.not_denied([current], row.bans, offer)
            if own_denial:
                newest, notes = choice.name, notes + own_denial
        if release and current not in offered:
            notes.insert(0, f"its source has no release {current}")
        return Newest(
            status, newest, self._days(row, newest, history), _about(notices, current), "; ".join(notes)
        )

    def _days(self, row: Row, name: str, history: History) -> int | None:
        """Without `min-age`, the release is still worth showing when its date cannot be had."""
        if not name:
            return None
        try:
            age = newest_release.age_of(name, history)
        except Failure as failure:
            self.problems.add(f"{row.address}: {failure}")
            return None
        if age is None:
            return None
        return max(age, timedelta()).days


def _installable(row: Row, offered: Mapping[str, Version]) -> str:
    """The newest version that a constraint admits."""
    if not row.is_version_known:
        return ""
    if row.kind == "module":
        return versions.newest_module_version(row.constraint or None, offered) or ""
    clauses = versions.provider_clauses(row.constraint)
    if clauses is None:
        return ""
    fitting = [name for name, version in offered.items() if versions.provider_clauses_admit(clauses, version)]
    return max(fitting, key=lambda name: offered[name].order, default="")


def _in_repository(row: Row, lookup: ModuleLookup, reached: ModuleSource, history: History) -> _Releases:
    """`reached` has a URL at which the row's repository answers."""
    source, remote = row.package, lookup.remote(reached)
    assert isinstance(source, ModuleSource)
    current = refs.tag_name(row.version)
    if refs.is_full_commit(current):
        commit = current.lower()
        current = releases.release_on(commit, source, remote, hint=row.version_comment)
        current = current or releases.numbered_on(commit, source, remote)
    if not refs.parse_numbered(current) or current in remote.branches:
        current = ""
    line = current or refs.release_among(remote.releases, source)
    return _Releases(lookup.offer(reached, row.tool, line), current, history, [])


def _later_with_suffix(current: Version, offered: Mapping[str, Version]) -> str:
    """For tags such as v1.1.0-network, where what follows the number is a component."""
    if not current.prerelease or re.match(r"(?i)(?:alpha|beta|rc|pre|dev)(?![a-z])", current.prerelease):
        return ""
    same = [name for name, version in offered.items() if version.prerelease == current.prerelease]
    newest = max(same, key=lambda name: offered[name].order, default="")
    return newest if newest and offered[newest].order > current.order else ""


def _why_not_compared(row: Row, offered: Mapping[str, Version]) -> str:
    if not offered:
        return "its source has no release"
    if row.constraint and row.is_version_known:
        return "no release fits its constraint"
    return "it names no release to compare with"


def _about(notices: list[Notice], version: str) -> str:
    """What the registry says of the whole package, or of the version in use."""
    texts = []
    for notice in notices:
        if not notice.version or str(versions.parse_version(notice.version)) == version:
            texts.append(f"{notice.text} {notice.link}".strip())
    return "; ".join(texts)
