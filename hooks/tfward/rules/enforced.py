"""Runs a check under each shared policy's own settings too, so that no local setting hides a finding."""

from collections.abc import Callable, Iterable

from tfward.model import Finding
from tfward.policy.settings import Settings


def judged(check: Callable[[Settings], Iterable[Finding]], settings: Settings) -> list[Finding]:
    if not settings.enforcements:
        return list(check(settings))
    findings = {_key(finding): finding._replace(enforced_by=()) for finding in check(settings)}
    for policy, rules, shared in settings.enforcements:
        for finding in check(shared):
            if finding.rule in rules:
                # The repository's own wording is kept, since its fix also meets any stricter local setting.
                known = findings.get(_key(finding), finding)
                findings[_key(finding)] = known._replace(enforced_by=(*(known.enforced_by or ()), policy))
    return list(findings.values())


def _key(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.span.path, finding.span.start, finding.subject
