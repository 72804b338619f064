"""A `[[deny]]` table: modules and providers, or some of their releases, that must not be used."""

import posixpath
from datetime import date
from typing import NamedTuple

from tfward.addresses import versions
from tfward.addresses.patterns import matches_any
from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.addresses.versions import Clause, Version
from tfward.model import Address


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
