"""`.tfward/reviews.json`: what a person has read and accepted. The same code stays accepted after a bump."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tfward.model import Identity
from tfward.repository import records, write_lock
from tfward.repository.trees import DISK, FileTree


class Acceptance(NamedTuple):
    address: str
    pin: str
    hash: str
    commit: str = ""
    by: str = ""  # empty if it comes from a record that named nobody
    at: str = ""
    note: str = ""
    runs: Mapping[str, str] = {}  # the digest of each block that runs something
    providers: tuple[str, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity(self.address, self.pin)


Acceptances = dict[str, Acceptance]  # by id


def load(path: str, tree: FileTree = DISK) -> Acceptances | None:
    saved = tree.read(path)
    return None if saved is None else _parse(path, saved)


def load_both_sides(path: str) -> Acceptances | None:
    """All that either side of a merge conflict has."""
    saved = DISK.read(path)
    if saved is None:
        return None
    found: Acceptances = {}
    for side in records.conflict_sides(saved):
        found = joined(_parse(path, side), found)
    return found


def joined(earlier: Acceptances, later: Acceptances) -> Acceptances:
    found = dict(earlier)
    for key, new in later.items():
        old = found.get(key, new)
        providers = tuple(sorted({*old.providers, *new.providers}))
        found[key] = new._replace(runs={**old.runs, **new.runs}, providers=providers)
    return found


def update(path: str, change: Callable[[Acceptances], Acceptances]) -> bool:
    """`change` is given the record as it is on disk now. It says whether it wrote."""
    with write_lock.held(path):
        current = load_both_sides(path)
        changed = change(current or {})
        if changed == current and len(records.conflict_sides(DISK.read(path) or b"")) == 1:
            return False
        content = {key: _fields(changed[key]) for key in sorted(changed)}
        return records.save(path, records.render("reviews", content))


def _fields(acceptance: Acceptance) -> dict[str, Any]:
    ordered = acceptance._replace(runs=dict(sorted(acceptance.runs.items())))
    return {name: value for name, value in ordered._asdict().items() if value}


def _parse(path: str, saved: bytes) -> Acceptances:
    def convert(content: Any) -> Acceptances:
        return {key: _acceptance(fields) for key, fields in content["reviews"].items()}

    return records.parse_whole(path, saved, convert, "run `tfward lock`, which keeps both sides")


def _acceptance(fields: dict[str, Any]) -> Acceptance:
    found = Acceptance(**fields)
    records.texts([found.address, found.pin, found.by, found.at, found.note, *found.runs.values()])
    records.require_content_id(found.hash, found.commit)
    return found._replace(providers=records.texts(found.providers))
