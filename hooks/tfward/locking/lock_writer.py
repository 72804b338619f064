"""Writes the module lock as sorted JSON. Empty fields are left out, and a call or command takes one line."""

import json
from collections.abc import Mapping
from typing import Any

from tfward.model import Identity
from tfward.repository import records, write_lock
from tfward.repository.module_lock import (
    Entry,
    LockedCall,
    LockedModule,
    LockedNeed,
    ModuleLock,
    Run,
    load_both_sides,
)

_Texts = Mapping[Identity, str]


def save(path: str, before: ModuleLock, after: ModuleLock) -> bool:
    """Writes what has changed from `before`. What another run has written since then stays."""
    with write_lock.held(path):
        current = load_both_sides(path)
        entries = {
            identity: entry
            for identity, entry in current.entries.items()
            if identity in after.entries or entry != before.entries.get(identity)
        }
        for identity, entry in after.entries.items():
            other = entries.get(identity)
            if other is None or other == before.entries.get(identity):
                entries[identity] = entry
            elif entry != before.entries.get(identity):
                entries[identity] = entry.over(other) if other.hash == entry.hash else entry
        ranges = _with_added(after.ranges, before.ranges, current.ranges)
        repositories = _with_added(after.repositories, before.repositories, current.repositories)
        return records.save(path, _text_of(ModuleLock(entries, ranges, repositories)))


def _with_added(after: _Texts, before: _Texts, current: _Texts) -> _Texts:
    return {key: text for key, text in current.items() if key not in before} | dict(after)


def _text_of(lock: ModuleLock) -> str:
    content: dict[str, object] = {"format": records.FORMAT}
    for name, texts in (("ranges", lock.ranges), ("repositories", lock.repositories)):
        if texts:
            content[name] = {_key(identity): texts[identity] for identity in sorted(texts)}
    content["packages"] = {_key(identity): lock.entries[identity] for identity in sorted(lock.entries)}
    return _rendered(content, "") + "\n"


def _filled(record: Any) -> dict[str, Any]:
    fields = {}
    for name, value in record._asdict().items():
        if value != record._field_defaults.get(name):
            fields[name] = dict(sorted(value.items())) if isinstance(value, Mapping) else value
    return fields


def _rendered(value: object, indent: str) -> str:
    if isinstance(value, LockedCall | LockedNeed | Run):
        return json.dumps(_filled(value))
    if isinstance(value, Entry | LockedModule):
        value = _filled(value)
    inner = f"{indent}  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(key)}: {_rendered(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, tuple):
        return "[\n" + ",\n".join(inner + _rendered(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)


def _key(identity: Identity) -> str:
    """The first plain space ends the address."""
    address = identity.address.replace(" ", "\u00a0")
    return f"{address} {identity.pin}"
