"""The committed copy of a shared policy that comes from git, under `.tfward/shared/`."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfward.model import Failure, Span, Unreadable
from tfward.repository import records
from tfward.repository.filenames import RECORDS_DIRECTORY
from tfward.repository.trees import FileTree
from tfward.system import storage
from tfward.text.redaction import quote

POLICY = "policy.toml"
NAMES = (POLICY, *records.SHARED)
_RECORD = "source.json"


class PolicyCopy(NamedTuple):
    source: str  # as `extends` has it
    commit: str
    files: Mapping[str, bytes]  # by one of NAMES, or the path of a file of signers


class Provenance(NamedTuple):
    source: str
    commit: str
    hashes: dict[str, str]


class CopyNeeded(Unreadable):
    """The copy is missing, edited or of another pin."""

    def __init__(self, extends: Span, source: str, cause: str) -> None:
        fix = f"run `tfward vendor`, and commit {RECORDS_DIRECTORY}/shared/"
        super().__init__(extends.document, extends.start, cause, fix)
        self.source = source


def directory(base: str) -> str:
    return f"{base}/{RECORDS_DIRECTORY}/shared"


def paths(base: str) -> list[str]:
    return [f"{directory(base)}/{name}" for name in (*NAMES, _RECORD)]


def _hash(content: bytes) -> str:
    return f"sha256:{storage.digest_of_text(content)}"


def provenance(tree: FileTree, base: str) -> Provenance | None:
    def convert(fields: dict[str, Any]) -> Provenance | None:
        if not fields:
            return None
        return Provenance(str(fields["source"]), str(fields["commit"]), dict(fields["files"]))

    return records.load(f"{directory(base)}/{_RECORD}", tree, "policy", convert)


def verify(tree: FileTree, base: str, source: str, extends: Span) -> None:
    """Raises CopyNeeded unless the copy is what was fetched for this source."""
    try:
        recorded = provenance(tree, base)
    except Unreadable as problem:
        cause = f"{_RECORD} of the shared policy's copy is damaged: {problem.cause}"
        raise CopyNeeded(extends, source, cause) from problem
    if recorded is None:
        raise CopyNeeded(extends, source, "the repository has no copy of the shared policy")
    if recorded.source != source:
        cause = f"the copy of the shared policy is of another pin, {quote(recorded.source)}"
        raise CopyNeeded(extends, source, cause)
    for name in dict.fromkeys((*NAMES, *recorded.hashes)):
        content = tree.read(f"{directory(base)}/{name}")
        if content is None and (name == POLICY or name in recorded.hashes):
            raise CopyNeeded(extends, source, f"{name} is missing from the copy of the shared policy")
        if content is not None and _hash(content) != recorded.hashes.get(name):
            raise CopyNeeded(extends, source, f"{name} in the copy of the shared policy was edited")


def contents(base: str, copy: PolicyCopy) -> dict[str, bytes | None]:
    """What each path must hold. None is for a file that must not be there."""
    hashes = {name: _hash(copy.files[name]) for name in sorted(copy.files)}
    record = records.render("policy", {"commit": copy.commit, "files": hashes, "source": copy.source})
    files = {f"{directory(base)}/{name}": copy.files.get(name) for name in (*NAMES, *copy.files)}
    return files | {f"{directory(base)}/{_RECORD}": record.encode()}


def save(base: str, copy: PolicyCopy) -> None:
    """The record comes last, so a run that is cut short leaves a copy that is seen to be wrong."""
    records_directory = os.path.dirname(directory(base))
    for path, content in contents(base, copy).items():
        if storage.absolute(path) != storage.absolute(records_directory) + path.removeprefix(
            records_directory
        ):
            raise Failure(f"{path} is behind a symbolic link, so it is not written. Remove the link.")
        if content is not None:
            storage.write(path, content)
        elif os.path.exists(path):
            os.unlink(path)
