"""The settings that apply to a file and an address."""

import posixpath
from collections.abc import Callable, Collection, Mapping
from datetime import date, timedelta
from functools import cache
from typing import Any, NamedTuple

from tfward.addresses import versions
from tfward.addresses.patterns import matches_any
from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.addresses.repositories import Repositories
from tfward.addresses.versions import Clause, Version
from tfward.model import Address, Span
from tfward.policy.catalogue import RULES, strictest
from tfward.system import storage

PathTest = Callable[[str], bool]


class Ban(NamedTuple):
    sources: tuple[str, ...]
    reason: str
    clauses: tuple[Clause, ...] = ()
    commits: tuple[str, ...] = ()  # in lower case
    after: date | None = None  # the last day on which it is only a warning
    shared_by: str = ""  # the name of the shared policy that has it

    def is_about(self, address: Address) -> bool:
        """A server may resolve "." and "..", and ignore case, so no such spelling escapes a ban."""
        path = posixpath.normpath("/".join(("", *filter(None, address.segments))))
        resolved = address._replace(segments=tuple(path.lower().split("/")[1:]))
        return matches_any(self.sources, address) or matches_any(
            tuple(map(str.lower, self.sources)), resolved
        )

    def covers(self, version: Version | None = None, commit: str = "") -> bool:
        """Whether a release is denied, going by as much as is known of it."""
        if not self.clauses and not self.commits:
            return True
        if version and self.clauses and versions.module_clauses_admit(self.clauses, version):
            return True
        if is_full_commit(commit) or is_short_commit(commit):
            return any(denied.startswith(commit.lower()) for denied in self.commits)
        return False

    def covers_all_of(self, clauses: tuple[Clause, ...]) -> bool:
        """Whether a constraint admits denied versions only."""
        return self.covers() or (bool(self.clauses) and versions.is_subset(clauses, self.clauses))


class Settings(NamedTuple):
    platforms: tuple[str, ...] = ("linux_amd64", "darwin_arm64")
    pin: str = "tag"
    tag_patterns: tuple[str, ...] = ()
    allow_modules: tuple[str, ...] | None = None
    allow_providers: tuple[str, ...] | None = None
    min_age: timedelta | None = None
    rules: Mapping[str, str] = {}
    signers: tuple[str, ...] = ()  # the paths of their files
    bans: tuple[Ban, ...] = ()
    repositories: Callable[[], Repositories] = Repositories  # read from the locks when a ban needs them
    enforcements: tuple["Enforcement", ...] = ()

    def severity(self, rule: str) -> str:
        return self.rules.get(rule, RULES[rule].severity)

    def enforcers(self, rule: str) -> list["Enforcement"]:
        return [enforcement for enforcement in self.enforcements if rule in enforcement.rules]

    def bans_on(self, address: Address | None, subdir: str = "") -> list[Ban]:
        if not self.bans or address is None or self.severity("denied-release") == "off":
            return []
        addresses = list(self.repositories().addresses_of(address, subdir))
        return [ban for ban in self.bans if any(map(ban.is_about, addresses))]


class Enforcement(NamedTuple):
    """The rules that a shared policy enforces in one place, and its own settings there."""

    policy: str
    rules: frozenset[str]
    settings: Settings


class Override(NamedTuple):
    sources: tuple[str, ...] | None
    paths: PathTest | None
    changes: Mapping[str, Any]

    def applies_to(self, path: str, address: Address | None) -> bool:
        if self.sources is not None and not (address and matches_any(self.sources, address)):
            return False
        return self.paths is None or self.paths(path)


class Policy(NamedTuple):
    base: str  # the directory that holds `.tfward.toml` and `.tfward/`, and that paths count from
    defaults: Settings = Settings()
    overrides: tuple[Override, ...] = ()
    exclude: PathTest | None = None
    shared: tuple["SharedPolicy", ...] = ()  # those that it extends, each as it is by itself
    requires_module_lock: bool = False
    accepts_own_reviews: bool = True

    def with_repositories(self, read: Callable[[], Repositories]) -> "Policy":
        return self._replace(defaults=self.defaults._replace(repositories=cache(read)))

    def relative(self, path: str) -> str:
        return storage.relative(path, self.base)

    def excludes(self, path: str) -> bool:
        return self.exclude is not None and self.exclude(self.relative(path))

    def is_exempt(self, path: str, rules: Collection[str] = RULES) -> bool:
        """Whether none of the rules applies to a path. Only a shared policy can exclude an enforced one."""
        if not self.excludes(path):
            return False
        enforcing = (shared for shared in self.shared if not shared.enforced.isdisjoint(rules))
        return all(shared.policy.excludes(path) for shared in enforcing)

    @property
    def enforced(self) -> frozenset[str]:
        """The rules that are enforced anywhere."""
        return frozenset(rule for shared in self.shared for rule in shared.enforced)

    @property
    def key_files(self) -> set[str]:
        listed = (override.changes.get("signers", ()) for override in self.overrides)
        return {*self.defaults.signers, *(path for paths in listed for path in paths)}

    def can_be_error(self, rule: str) -> bool:
        """Whether a rule is an error for any file or address."""
        overridden = [override.changes.get("rules", {}).get(rule) for override in self.overrides]
        if "error" in (self.defaults.severity(rule), *overridden):
            return True
        return any(shared.policy.can_be_error(rule) for shared in self.shared if rule in shared.enforced)

    def settings(self, path: str, address: Address | None = None, unit: str = "") -> Settings:
        """For a file that a Terragrunt unit includes, an override can name that file or the unit."""
        settings = self.defaults
        for override in self.overrides:
            if any(override.applies_to(self.relative(name), address) for name in (path, unit) if name):
                rules = {**settings.rules, **override.changes.get("rules", {})}
                settings = settings._replace(**override.changes)._replace(rules=rules)
        for shared in self.shared:
            if enforcement := shared.enforcement(path, address, unit):
                settings = _tightened(settings, enforcement)
        return settings


class PolicyOrigin(NamedTuple):
    """Where a shared policy comes from."""

    name: str  # for findings
    source: str  # as it is written
    base: str  # the directory that its paths count from
    named_at: Span | None = None  # the value of `extends`, unless a flag imposed it


class SharedPolicy(NamedTuple):
    origin: PolicyOrigin
    policy: Policy
    enforced: frozenset[str]

    def enforcement(self, path: str, address: Address | None, unit: str) -> Enforcement | None:
        if not self.enforced or any(self.policy.excludes(name) for name in (path, unit) if name):
            return None
        settings = self.policy.settings(path, address, unit)
        rules = frozenset(rule for rule in self.enforced if settings.severity(rule) != "off")
        return Enforcement(self.origin.name, rules, settings)


def _tightened(settings: Settings, enforcement: Enforcement) -> Settings:
    """Takes back what would weaken an enforced rule. `rules.enforced` does so for the allowlists."""
    _, enforced, shared = enforcement
    severities = {rule: strictest([settings.severity(rule), shared.severity(rule)]) for rule in enforced}
    settings = settings._replace(
        rules={**settings.rules, **severities}, enforcements=(*settings.enforcements, enforcement)
    )
    fixed = {RULES[rule].setting for rule in enforced}
    if "pin" in fixed and shared.pin == "sha":
        settings = settings._replace(pin="sha")
    if "signers" in fixed and shared.signers:
        settings = settings._replace(signers=shared.signers)
    if "min-age" in fixed and shared.min_age:
        settings = settings._replace(min_age=max(shared.min_age, settings.min_age or shared.min_age))
    if "tag-patterns" in fixed:
        kept = tuple(pattern for pattern in settings.tag_patterns if pattern in shared.tag_patterns)
        settings = settings._replace(tag_patterns=kept)
    if "platforms" in fixed:
        settings = settings._replace(platforms=tuple(dict.fromkeys(shared.platforms + settings.platforms)))
    return settings
