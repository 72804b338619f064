"""Lets a baseline entry follow its file to a new name.

It needs no history, so a shallow clone gets the same verdict: an entry whose file is gone covers one finding
that differs from it only by its path.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tfward import storage
from tfward.model import Finding
from tfward.repository.records import BaselineEntry
from tfward.terraform.project import Project


class Renames(NamedTuple):
    followed: dict[str, BaselineEntry]  # by the fingerprint of the finding that it now covers
    # The findings that an entry would fit, if it did not cover another. Each has that other's path.
    copies: dict[str, str]


def _path(finding: Finding) -> str:
    return finding.identity[1]


def _at(finding: Finding, path: str) -> Finding:
    rule, _, *rest = finding.identity
    return finding._replace(identity=(rule, path, *rest))


def is_gone(project: Project, entry: BaselineEntry) -> bool:
    return not project.tree.exists(storage.joined(project.policy.base, entry.path))


def find(project: Project, entries: Iterable[BaselineEntry], findings: Iterable[Finding]) -> Renames:
    """Pairs the entries and the findings that are left after those that match where they stand."""
    alike: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        alike.setdefault(_at(finding, "").identity, []).append(finding)
    by_subject: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for identity, (first, *_) in alike.items():
        by_subject.setdefault((first.rule, first.subject), []).append(identity)
    fitting: dict[tuple[str, ...], list[BaselineEntry]] = {}
    for entry in entries:
        candidates = by_subject.get((entry.rule, entry.subject), [])
        if candidates and is_gone(project, entry):
            for identity in candidates:
                if _at(alike[identity][0], entry.path).fingerprint == entry.fingerprint:
                    fitting.setdefault(identity, []).append(entry)
    renames = Renames({}, {})
    for identity, gone in fitting.items():
        _pair(sorted(set(gone)), alike[identity], renames)
    return renames


def _pair(entries: list[BaselineEntry], findings: list[Finding], renames: Renames) -> None:
    """With too few entries, they cover the findings whose paths have most in common with the old ones."""
    old_parts = {part for entry in entries for part in _parts(entry.path)}

    def likeness(finding: Finding) -> int:
        return len(old_parts & _parts(_path(finding)))

    if len(findings) > len(entries):
        findings = sorted(findings, key=likeness, reverse=True)
    for entry, finding in zip(entries, findings, strict=False):
        renames.followed[finding.fingerprint] = entry
    for finding in findings[len(entries) :]:
        renames.copies[finding.fingerprint] = _path(findings[0])


def _parts(path: str) -> set[tuple[int, str]]:
    """Each name with its position, counted from both ends."""
    names = path.split("/")
    return {*enumerate(names), *enumerate(names, -len(names))}
