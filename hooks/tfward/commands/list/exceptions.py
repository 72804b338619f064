"""The findings that a project has accepted: its suppressions and baseline entries."""

import posixpath
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from tfward.findings.suppressions import Suppression, Suppressions
from tfward.repository import records
from tfward.repository.index import Index
from tfward.repository.root import git_root
from tfward.system import clock, storage
from tfward.terraform.project import Project

# Each option after the format undoes a setting that would change the output.
_LOG = (
    *("log", "--patch", "-c", "--unified=0", "--format=%x00%ct%x00%P%x00%D%x00%s"),
    *("--root", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature"),
    *("--encoding=UTF-8", "--ignore-missing", "HEAD", "--"),
)
_FINGERPRINT = re.compile(r'"fingerprint":\s*"(\w+)"')


class ExceptionRow(NamedTuple):
    kind: str
    rule: str
    path: str
    line: int | None = None
    subject: str = ""
    status: str = ""
    added: str = ""
    until: str = ""
    reason: str = ""
    fingerprint: str = ""  # tells apart two entries that read the same


class _Addition(NamedTuple):
    day: str = ""
    subject: str = ""


def suppressions(project: Project) -> Iterator[ExceptionRow]:
    """Those in the files that the project's reader has read."""
    included = {
        path for root in project.inventory.units_reading(project.selection) for path in root.unit.included
    }
    for found in Suppressions(project.workspace.reader.annotated).all():
        path = found.span.path
        if (project.covers(path) or path in included) and not project.policy.is_exempt(path):
            row = ExceptionRow("suppression", found.rule, path, found.span.line, status=_status(found))
            yield row._replace(until=found.until or "", reason=found.reason)


def _status(suppression: Suppression) -> str:
    if suppression.until is not None and not suppression.last_day:
        return "invalid-date"
    if suppression.is_expired(clock.today()):
        return "expired"
    if not suppression.reason:
        return "no-reason"
    return "active"


def baseline_entries(project: Project) -> Iterator[ExceptionRow]:
    """An entry stores no date or reason, so those are from the commit that added it."""
    paths = {
        entry: posixpath.normpath(f"{project.policy.base}/{entry.path}") for entry in project.records.baseline
    }
    entries = [entry for entry, path in paths.items() if project.covers(path)]
    if not entries:
        return
    additions = _additions(project)
    for entry in entries:
        day, subject = additions.get(entry.fingerprint, _Addition())
        row = ExceptionRow("baseline", entry.rule, paths[entry], subject=entry.subject)
        yield row._replace(added=day, reason=subject, fingerprint=entry.fingerprint)


def _additions(project: Project) -> dict[str, _Addition]:
    """For each fingerprint, the last commit that added it."""
    path, top = project.record_path(records.BASELINE), project.git_root
    if not top or not storage.is_within(path, top):
        return {}
    index = Index(top, is_own=top == git_root(project.cwd))
    log = index.git(*_LOG, f":(literal){storage.relative(path, top)}").decode(errors="replace")
    additions: dict[str, _Addition] = {}
    for commit in re.split(r"(?m)^\0", log)[1:]:
        header, *patch = commit.split("\n")
        seconds, parents, decorations, subject = header.split("\0", 3)
        if "grafted" in decorations.split(", "):
            continue  # The oldest commit of a shallow clone seems to add everything.
        day = datetime.fromtimestamp(int(seconds), UTC).date().isoformat()
        for fingerprint in _added_by(patch, len(parents.split())):
            additions.setdefault(fingerprint, _Addition(day, subject))
    return additions


def _added_by(patch: list[str], parents: int) -> set[str]:
    """A patch has a column of signs for each parent. An entry that only moved is also removed."""
    columns = max(1, parents)
    added, removed = set(), set()
    for line in patch:
        if line[:columns] == "+" * columns:
            added.update(_FINGERPRINT.findall(line))
        elif "-" in line[:columns]:
            removed.update(_FINGERPRINT.findall(line))
    return added - removed
