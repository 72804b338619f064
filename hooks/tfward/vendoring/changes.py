"""`vendored-changed`: a copy is not what its record says."""

import json
import shlex
from collections.abc import Iterable, Iterator

from tfward.model import Document, Finding, Span
from tfward.packages.contents import differences, digests_of
from tfward.repository import records
from tfward.repository.vendor_record import DELETED, Copy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.origins import describe, source_of


def findings(project: Project, copies: Iterable[Copy]) -> Iterator[Finding]:
    """They are in the record, since a hook is not given a deleted file or a script."""
    contents = CopyFiles(project.tree)
    for copy in copies:
        found = digests_of(contents.files(copy))
        if not found:
            fix = "run `tfward vendor` to restore it, or `tfward vendor --accept` if nothing calls it"
            yield finding(project, copy, "", f"is missing, or git ignores it ({_whose(copy)})", fix)
            continue
        accepted = copy.accepted
        for name, fingerprint in differences(accepted, found).items():
            predicate = f"{_what_happened(accepted.get(name), fingerprint)} ({_whose(copy)})"
            fix = f"undo that, or keep it as a patch with {_accept(project, copy)}"
            if fingerprint == DELETED:
                fix = f"run `tfward vendor` to restore it, or {_accept(project, copy)} to do without it"
            yield finding(project, copy, name, predicate, fix)._replace(offence=fingerprint)


def finding(project: Project, copy: Copy, name: str, predicate: str, fix: str) -> Finding:
    """About one file of a copy, or with no name about all of it."""
    subject = project.policy.relative(f"{copy.path}/{name}".rstrip("/"))
    span = _entry(project.records.document(records.VENDOR), project.policy.relative(copy.path), name)
    address = source_of(copy.origin).address
    return Finding("vendored-changed", span, subject, f"{subject} {predicate}", fix, address=address)


def _whose(copy: Copy) -> str:
    return f"a vendored copy of {describe(copy.origin)}"


def _accept(project: Project, copy: Copy) -> str:
    return f"`tfward vendor --accept {shlex.quote(storage.relative(copy.path, project.cwd))}`"


def _what_happened(expected: str | None, found: str) -> str:
    if expected is None:
        return "was added"
    if found == DELETED:
        return "was deleted"
    if expected == f"{found} executable":
        return "lost its run bit"
    if found == f"{expected} executable":
        return "got a run bit"
    return "was edited"


def _entry(record: Document, directory: str, name: str) -> Span:
    """The line of a file's fingerprint, or else the first line of its copy."""
    key = json.dumps(directory)
    start = max(record.text.find(f"{key}: {{"), record.start)
    end_of_copy = record.text.find("\n    }", start)
    if name and (line := record.text.find(f'{json.dumps(name)}: "sha256:', start, end_of_copy)) >= 0:
        start, key = line, json.dumps(name)
    return Span(record, start, start + len(key))
