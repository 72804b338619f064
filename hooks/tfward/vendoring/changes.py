"""Whether a vendored copy has changed: from its record, or from what the module lock has."""

import json
import shlex
from collections.abc import Iterable, Iterator

from tfward.model import REGISTRY_OF, Document, Finding, Identity, Span
from tfward.packages.accepted import Accepted
from tfward.packages.contents import describe_differences, differences, digests_of
from tfward.packages.package import Package
from tfward.repository import records
from tfward.repository.vendor_record import DELETED, Copy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.loader import download_identity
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


def since_accepted(package: Package, accepted: Accepted, *, only_enforced: bool = False) -> str:
    """How a package differs from what was accepted. Empty if it does not, or nothing was."""
    copy = package.copy
    if copy is None:
        return accepted.changes(package, only_enforced=only_enforced)
    edits = describe_differences(package.contents.expected(copy.files), package.contents.digests)
    downloads = [download_identity(copy, tool) for tool in REGISTRY_OF]
    for entry in (entry for identity in downloads for entry in accepted.enforced(identity)):
        if copy.hash not in ("", entry.hash):
            return "it was copied from other content than a shared policy has"
        if edits:
            return edits
    is_as_downloaded = _download_of(package, accepted) is not None
    if only_enforced or accepted.entry(package.identity):
        return accepted.changes(package, only_enforced=only_enforced or (is_as_downloaded and not edits))
    if is_as_downloaded:
        return edits
    is_locked = any(map(accepted.entry, downloads))
    return "it was copied from other content than the download has" if is_locked and copy.hash else ""


def is_recorded(package: Package, accepted: Accepted) -> bool:
    return bool(accepted.entry(package.identity) or _download_of(package, accepted))


def reviewed_names(package: Package, accepted: Accepted) -> set[str]:
    download = _download_of(package, accepted)
    return {
        name
        for identity in filter(None, (package.identity, download))
        for name in accepted.reviewed_names(identity)
    }


def _download_of(package: Package, accepted: Accepted) -> Identity | None:
    """The download that a copy was made from, if that has an entry."""
    for tool in REGISTRY_OF if package.copy else ():
        assert package.copy
        identity = download_identity(package.copy, tool)
        if (entry := accepted.entry(identity)) and entry.hash == package.copy.hash:
            return identity
    return None
