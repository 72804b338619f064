"""Reads rewritten files as the hooks would, before they are saved."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tfward import versions
from tfward.model import Document, ModuleCall, Unreadable, Value
from tfward.repository.filenames import kind_of
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Workspace
from tfward.terraform.rewriting import outlines
from tfward.terraform.rewriting.changes import Change


class CallKey(NamedTuple):
    """Names a call, however often its file is read."""

    path: str
    offset: int
    pin: tuple[str, ...]

    @classmethod
    def of(cls, call: ModuleCall) -> "CallKey":
        return cls(call.block.path, call.block.start, call.pin)


def keeps_the_rest(before: Document, after: Document) -> bool:
    """Whether a file still parses, and says the same apart from its calls' sources and versions."""
    try:
        return outlines.without_pins(before) == outlines.without_pins(after)
    except (Unreadable, RecursionError):
        return False


def surprises(
    tree: FileTree, texts: Mapping[str, str], directories: Iterable[str], changes: Mapping[CallKey, Change]
) -> Iterator[ModuleCall]:
    """The calls that would not read as intended if the files, by their real paths, had those texts."""
    old, new = Workspace(tree), Workspace(_with_texts(tree, texts))
    for path in directories:
        before, after = _calls(old, path), _calls(new, path)
        if len(before) != len(after):
            yield from before
            continue
        for call, result in zip(before, after, strict=True):
            if not _is_as_intended(call, changes.get(CallKey.of(call), Change()), result):
                yield call


def _with_texts(tree: FileTree, texts: Mapping[str, str]) -> FileTree:
    def read(path: str) -> bytes | None:
        text = texts.get(tree.resolve(path))
        if text is None:
            return tree.read(path)
        return text.encode("utf-8", "surrogateescape")

    edited = copy.copy(tree)
    edited.read = read  # type: ignore[method-assign]
    return edited


def _calls(workspace: Workspace, path: str) -> list[ModuleCall]:
    names = {name for name in workspace.tree.names(path) if kind_of(name)}
    return workspace.directory(path).calls_affected_by(names)


def _is_as_intended(call: ModuleCall, change: Change, result: ModuleCall) -> bool:
    if call.subject != result.subject:
        return False
    source = _reading(call.source)
    if change.source or change.parameters:
        source = ("known", change.source_of(call))
    if _reading(result.source) != source:
        return False
    if change.version:  # It may keep a "=" or "v" before it.
        return versions.module_clauses(result.constraint or "") == versions.module_clauses(change.version)
    if change.drops_version:
        return result.version is None
    return _reading(result.version) == _reading(call.version)


def _reading(value: Value | None) -> tuple[str, str] | None:
    if value is None:
        return None
    return value.state, value.text
