"""The files under `.tfward/` that users commit: sorted JSON in which an entry has lines of its own."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from tfward.model import Document, PlatformEntry, PlatformRecord, Unreadable
from tfward.repository import write_lock
from tfward.repository.trees import DISK, FileTree
from tfward.system import storage
from tfward.text.redaction import quote

FORMAT = 1
PLATFORMS = "platforms.json"
BASELINE = "baseline.json"
MODULE_LOCK = "modules.lock"
REVIEWS = "reviews.json"
VENDOR = "vendor.json"
# What `tfward audit --accept` wrote. `locking.migration` reads those, and all else only points to it.
OLD_PACKAGES = "modules.json"
AUDIT_ONLY = re.compile(rb'"audit_only"\s*:\s*true')
PARTIAL_ENTRY = re.compile(rb'"unseen"\s*:\s*\[')
SHARED = (PLATFORMS, MODULE_LOCK, REVIEWS, OLD_PACKAGES)  # those that a shared policy brings with it
ALL = (*SHARED, BASELINE, VENDOR)

_RESTORE = "correct it, or restore it from git"
_LAYOUT_ERRORS = (AttributeError, KeyError, RecursionError, TypeError, ValueError)
_T = TypeVar("_T")
_CONFLICT = re.compile(
    rb"""(?msx)
    ^<{7}[^\n]*\n (?P<ours>.*?)
    (?:^\|{7}[^\n]*\n .*?)?  # the common ancestor, in the diff3 styles
    ^={7,}\r?\n (?P<theirs>.*?)
    ^>{7}[^\n]*\n?
    """
)


class BaselineEntry(NamedTuple):
    path: str
    rule: str
    subject: str
    fingerprint: str


def load(path: str, tree: FileTree, key: str, convert: Callable[[Any], _T]) -> _T:
    return _parse(path, tree.read(path), key, convert)


class Contradiction(Exception):
    pass


def _parse(path: str, saved: bytes | None, key: str, convert: Callable[[Any], _T]) -> _T:
    if saved is None:
        return convert({})
    merge_fix = "finish the merge"
    if key == "providers":
        merge_fix += ", or run `tfward lock --refresh`, which keeps both sides"
    return parse_whole(path, saved, lambda content: convert(content[key]), merge_fix)


def parse_whole(
    path: str,
    saved: bytes,
    convert: Callable[[Any], _T],
    merge_fix: str,
    read_object: Callable[[list[tuple[str, Any]]], Any] | None = None,
) -> _T:
    document = storage.decode(path, saved)
    try:
        content = json.loads(document.text[document.start :], object_pairs_hook=read_object)
        if content["format"] > FORMAT:
            cause = f"it has format {content['format']}, which a newer tfward wrote"
            raise Unreadable(document, 0, cause, "Upgrade tfward.")
        return convert(content)
    except json.JSONDecodeError as error:
        offset = document.start + error.pos
        if document.text.startswith("<<<<", offset):
            raise Unreadable(document, offset, "it has a merge conflict marker", merge_fix) from error
        raise Unreadable(document, offset, f"it is not valid JSON ({error.msg})", _RESTORE) from error
    except Contradiction as error:
        raise Unreadable(document, 0, str(error), "find out which is right, and delete the other") from error
    except _LAYOUT_ERRORS as error:
        cause, key = "it does not have the layout that tfward writes", _misfit(document, convert)
        offset = max(0, document.text.find(json.dumps(key))) if key else 0
        if key:
            cause += f", at {quote(key)}"
        if isinstance(error, KeyError):
            cause += f": {quote(str(error.args[0]))} is missing"
        elif unknown := re.search("unexpected keyword argument '(.*)'", str(error)):
            cause += f": {quote(unknown[1])} is no field of it"
        raise Unreadable(document, offset, cause, _RESTORE) from error


def _misfit(document: Document, convert: Callable[[Any], object]) -> str:
    """The key of the first entry that cannot be read by itself, if there is one."""
    key = ""
    with suppress(*_LAYOUT_ERRORS):
        content = json.loads(document.text[document.start :])
        sections = {name: entries for name, entries in content.items() if isinstance(entries, dict)}
        empty = content | {name: {} for name in sections}
        convert(empty)
        for name, entries in sections.items():
            for key in entries:
                convert(empty | {name: {key: entries[key]}})
        return ""
    return key


def render(key: str, content: object) -> str:
    return json.dumps({"format": FORMAT, key: content}, indent=2) + "\n"


def save(path: str, text: str) -> bool:
    """Writes unless nothing would change, and says whether it wrote."""
    if os.path.lexists(path):
        current = storage.read_document(path)
        text = text.replace("\n", current.newline)
        if current.text == text:
            return False
    storage.write(path, text)
    return True


def texts(values: Iterable[object]) -> tuple[str, ...]:
    found = tuple(value for value in values if isinstance(value, str))
    if isinstance(values, str) or len(found) != len(list(values)):
        raise TypeError
    return found


def require_content_id(content_hash: str, commit: str) -> None:
    """These two become a file's name and an argument of git."""
    if not re.fullmatch("sha256:[0-9a-f]{64} (?:[0-9a-f]{40,64})?", f"{content_hash} {commit}"):
        raise ValueError


def flatten(nested: Any, convert: Callable[[Any], _T]) -> dict[tuple[str, str], _T]:
    return {
        (name, version): convert(entry)
        for name, versions in nested.items()
        for version, entry in versions.items()
    }


def _nest(flat: dict[tuple[str, str], _T], convert: Callable[[_T], object]) -> dict[str, dict[str, object]]:
    nested: dict[str, dict[str, object]] = {}
    for name, version in sorted(flat):
        nested.setdefault(name, {})[version] = convert(flat[name, version])
    return nested


def _platform_entry(fields: dict[str, Any]) -> PlatformEntry:
    h1, zh = texts([fields.get("h1", ""), fields.get("zh", "")])
    evidence = fields["evidence"]
    has_hash = evidence in ("computed", "claimed") and h1.startswith("h1:")
    if not has_hash and evidence != "unpublished":
        raise ValueError
    return PlatformEntry(evidence, h1, zh)


def _platform_record(nested: Any) -> PlatformRecord:
    def platforms(entries: dict[str, Any]) -> dict[str, PlatformEntry]:
        return {platform: _platform_entry(fields) for platform, fields in entries.items()}

    return flatten(nested, platforms)


def load_platforms(path: str, tree: FileTree = DISK, *, resolve_conflicts: bool = False) -> PlatformRecord:
    saved = tree.read(path)
    if saved is None or not resolve_conflicts:
        return _parse(path, saved, "providers", _platform_record)
    return _union([_parse(path, side, "providers", _platform_record) for side in conflict_sides(saved)])


def _union(sides: list[PlatformRecord]) -> PlatformRecord:
    """Where the sides give one platform different hashes, neither is believed, and it needs a new lookup."""
    candidates: dict[tuple[tuple[str, str], str], list[PlatformEntry]] = {}
    for side in sides:
        for key, entries in side.items():
            for platform, entry in entries.items():
                candidates.setdefault((key, platform), []).append(entry)
    union: PlatformRecord = {}
    for (key, platform), found in candidates.items():
        if len({entry.h1 for entry in found}) == 1:
            union.setdefault(key, {})[platform] = max(found, key=lambda entry: entry.evidence == "computed")
    return union


def save_platforms(path: str, record: PlatformRecord) -> bool:
    def fields(entry: PlatformEntry) -> object:
        return {name: value for name, value in entry._asdict().items() if value}

    def platforms(entries: dict[str, PlatformEntry]) -> object:
        return {platform: fields(entries[platform]) for platform in sorted(entries)}

    filled = {key: entries for key, entries in record.items() if entries}
    return save(path, render("providers", _nest(filled, platforms)))


def load_baseline(path: str, tree: FileTree = DISK) -> list[BaselineEntry]:
    def entries(listed: Any) -> list[BaselineEntry]:
        # Checked in one pass, since a hook reads them all.
        rows = list(map(itemgetter(*BaselineEntry._fields), listed))
        texts([text for row in rows for text in row])
        return list(map(BaselineEntry._make, rows))

    return load(path, tree, "findings", entries)


def render_baseline(entries: Iterable[BaselineEntry]) -> str:
    return render("findings", [entry._asdict() for entry in sorted(set(entries))])


def save_baseline(path: str, entries: Iterable[BaselineEntry]) -> bool:
    return save(path, render_baseline(entries))


# Each `change` is given the record as it is on disk now, which another run may have written since this
# one started, and returns the new record. Each function returns whether it wrote.


def update_platforms(
    path: str, change: Callable[[PlatformRecord], PlatformRecord], *, resolve_conflicts: bool = False
) -> bool:
    with write_lock.held(path):
        current = load_platforms(path, resolve_conflicts=resolve_conflicts)
        copy = {key: dict(entries) for key, entries in current.items()}
        changed = {key: entries for key, entries in change(copy).items() if entries}
        has_conflict = len(conflict_sides(DISK.read(path) or b"")) > 1
        if changed == current and not has_conflict:
            return False
        return save_platforms(path, changed)


def update_baseline(path: str, change: Callable[[list[BaselineEntry]], Iterable[BaselineEntry]]) -> bool:
    with write_lock.held(path):
        return save_baseline(path, change(load_baseline(path)))


def conflict_sides(content: bytes) -> list[bytes]:
    """The file as each side of the merge has it. A file with no conflict has one side."""
    if not _CONFLICT.search(content):
        return [content]
    return [_CONFLICT.sub(rb"\g<ours>", content), _CONFLICT.sub(rb"\g<theirs>", content)]
