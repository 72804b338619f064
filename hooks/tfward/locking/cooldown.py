"""`release-too-new`: a release must be as old as `min-age` when it is first locked."""

import json
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta

from tfward.checking import tree
from tfward.findings.triage import Triage
from tfward.model import Finding, Identity, ModuleSource
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.remote.newest_release import in_words
from tfward.terraform.project import Project
from tfward.vendoring.loader import download_identity

RULE = "release-too-new"


class Cooldown:
    """A `blank` is the finding that a call or provider would get. It says which exceptions apply.

    Its message names the release, and its fix the place for an ignore comment.
    """

    def __init__(self, project: Project) -> None:
        self._policy = project.policy
        self._triage = Triage(project)

    def min_age(self, blank: Finding) -> timedelta | None:
        """None if none is set, or if this one is excepted."""
        return max((age for age, _ in self._limits(blank)), default=None)

    def _limits(self, blank: Finding) -> Iterator[tuple[timedelta, Finding]]:
        settings = self._policy.settings(blank.span.path, blank.address, *blank.units)
        limits = [(found.settings.min_age, (found.policy,)) for found in settings.enforcers(RULE)]
        for age, enforced_by in (*limits, (settings.min_age, ())):
            finding = blank._replace(enforced_by=enforced_by)
            if age and self._triage.standing([finding]):
                yield age, finding

    def judge(self, blank: Finding, date: datetime | None) -> list[Finding]:
        for min_age, finding in self._limits(blank):
            if date is None:
                cause = "its source gives no date to check min-age by"
                sources = json.dumps([str(blank.address)])
                fix = f'add to .tfward.toml an [[override]] with sources = {sources} and min-age = "0d"'
            elif not is_old_enough(date, min_age):
                cause = f"it is {in_words(datetime.now(UTC) - date)} old, and min-age is {in_words(min_age)}"
                fix = "use an older release, or wait until it is old enough"
            else:
                continue
            comment = f"# tfward: ignore[{blank.ignore_name}] <reason>"
            fix += f". For an urgent fix, write above {blank.fix}: {comment}"
            return [finding._replace(message=f"{blank.message}, but {cause}", fix=fix)]
        return []


def is_old_enough(date: datetime | None, min_age: timedelta) -> bool:
    return date is not None and datetime.now(UTC) - date >= min_age


def blank_for_call(node: Node, source: ModuleSource, release: object = "") -> Finding:
    blank = tree.about(RULE, node, f"calls {release}", "your block", str(release))
    return blank._replace(address=source.address, is_nested=bool(node.within))


class LockedBefore:
    """A package that is locked for any root stays, however young it is."""

    def __init__(self, accepted: Accepted, others: Collection[Identity]) -> None:
        self._hashes = {entry.hash for _, entry in accepted.all_entries}
        self._others = others  # those of old records, which have no such hash
        self.pins = {*others, *(identity for identity, _ in accepted.all_entries)}

    def has_package(self, package: Package) -> bool:
        """A moved tag or branch is a new release under a pin that is locked."""
        if package.copy:
            return not self.pins.isdisjoint(
                (package.identity, download_identity(package.copy, package.copy.tool))
            )
        return package.contents.hash in self._hashes or package.identity in self._others
