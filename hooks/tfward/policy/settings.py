"""The settings that apply to a file and an address."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from tfward import storage
from tfward.addresses.patterns import matches_any
from tfward.model import Address
from tfward.policy.catalogue import RULES

PathTest = Callable[[str], bool]


class Settings(NamedTuple):
    platforms: tuple[str, ...] = ("linux_amd64", "darwin_arm64")
    pin: str = "tag"
    tag_patterns: tuple[str, ...] = ()
    allow_modules: tuple[str, ...] | None = None
    allow_providers: tuple[str, ...] | None = None
    min_age: timedelta | None = None
    rules: Mapping[str, str] = {}

    def severity(self, rule: str) -> str:
        return self.rules.get(rule, RULES[rule].severity)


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

    def relative(self, path: str) -> str:
        return storage.relative(path, self.base)

    def excludes(self, path: str) -> bool:
        return self.exclude is not None and self.exclude(self.relative(path))

    def can_be_error(self, rule: str) -> bool:
        """Whether a rule is an error for any file or address."""
        overridden = [override.changes.get("rules", {}).get(rule) for override in self.overrides]
        return "error" in (self.defaults.severity(rule), *overridden)

    def settings(self, path: str, address: Address | None = None) -> Settings:
        settings = self.defaults
        for override in self.overrides:
            if override.applies_to(self.relative(path), address):
                rules = {**settings.rules, **override.changes.get("rules", {})}
                settings = settings._replace(**override.changes)._replace(rules=rules)
        return settings
