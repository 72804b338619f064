"""Lets a baseline entry follow its file to a new name.

An entry whose file is gone covers one finding that differs from it only by its path, unless git's history
shows that the file was deleted and the other is a new one.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tfward.model import Finding
from tfward.repository.index import Index
from tfward.repository.records import BaselineEntry
from tfward.repository.root import git_root
from tfward.repository.snapshots import Snapshot
from tfward.system import storage
from tfward.terraform.project import Project

_MayCover = Callable[[BaselineEntry, Finding], bool]


class Renames(NamedTuple):
    followed: dict[str, BaselineEntry]  # by the fingerprint of the finding that it now covers
    # The findings that an entry fits and does not cover. Each has the path of any that it covers instead.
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
    if fitting:
        may_cover = _test_of_moves(project)
        for identity, gone in fitting.items():
            _pair(sorted(set(gone)), alike[identity], may_cover, renames)
    return renames


def _test_of_moves(project: Project) -> _MayCover:
    from tfward.repository.moves import Moves

    tree = project.tree
    if not project.git_root:
        return lambda entry, finding: True
    parents = ["HEAD", "MERGE_HEAD"]
    if isinstance(tree, Snapshot) and tree.name:
        parents = [tree.name]
    elif project.commit:
        parents = [parent.name for parent in project.commit.parents] or parents
    index = Index(project.git_root, is_own=project.git_root == git_root(project.cwd))
    moves = Moves(index, tree, parents)
    base = project.policy.base
    return lambda entry, finding: moves.may_have_moved(storage.joined(base, entry.path), finding.span.path)


def _pair(
    entries: list[BaselineEntry], findings: list[Finding], may_cover: _MayCover, renames: Renames
) -> None:
    """With too few entries, they cover the findings whose paths have most in common with the old ones."""
    old_parts = {part for entry in entries for part in _parts(entry.path)}

    def likeness(finding: Finding) -> int:
        return len(old_parts & _parts(_path(finding)))

    if len(findings) > len(entries):
        findings = sorted(findings, key=likeness, reverse=True)
    uncovered = list(findings)
    covered = []
    for entry in entries:
        for index, finding in enumerate(uncovered):
            if may_cover(entry, finding):
                renames.followed[finding.fingerprint] = entry
                covered.append(uncovered.pop(index))
                break
    for finding in uncovered:
        renames.copies[finding.fingerprint] = _path(covered[0]) if covered else ""


def _parts(path: str) -> set[tuple[int, str]]:
    """Each name with its position, counted from both ends."""
    names = path.split("/")
    return {*enumerate(names), *enumerate(names, -len(names))}
