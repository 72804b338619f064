"""Reads rewritten files as the hooks would, before they are saved."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tfward.addresses import versions
from tfward.model import REGISTRY_OF, Document, ModuleCall, Piece, Span, Unreadable, Value
from tfward.repository.trees import FileTree
from tfward.terraform.directories import Workspace
from tfward.terraform.rewriting import other_values, outlines
from tfward.terraform.rewriting.changes import CallEdit, CallKey, pieces_of
from tfward.terraform.rewriting.other_values import OtherValue
from tfward.terraform.rewriting.uses import Uses


class SideEffect(NamedTuple):
    """Code that would not read as intended."""

    span: Span
    pieces: list[Piece]  # of its value before the rewrite
    call: CallKey | None = None
    neighbours: Sequence[ModuleCall] = ()  # the calls of its module or unit


def keeps_the_rest(before: Document, after: Document) -> bool:
    """Whether a file still parses, and says the same apart from its calls' sources and versions."""
    try:
        return outlines.without_pins(before) == outlines.without_pins(after)
    except (Unreadable, RecursionError):
        return False


class ReadBack:
    """Some directories as they are, and as they would be if files, by their real paths, had other texts."""

    def __init__(self, tree: FileTree, texts: Mapping[str, str], directories: set[str]) -> None:
        self._real_path = cache(tree.resolve)
        self._old = Uses(Workspace(tree), directories)
        self._new = Uses(Workspace(_with_texts(tree, texts)), directories)

    def calls(self, changes: Mapping[CallKey, CallEdit]) -> Iterator[SideEffect]:
        before, results = _by_block(self._old), _by_block(self._new)
        # A call that was not chosen follows a chosen one if links make them one block with one pin.
        shared: dict[CallKey, CallEdit] = {}
        for key, change in changes.items():
            shared[self._without_links(key)] = change
        for block, calls in before.items():
            after = results.get(block, [])
            for index, call in enumerate(calls):
                key = CallKey.of(call)
                change = changes.get(key) or shared.get(self._without_links(key), CallEdit())
                if len(calls) != len(after) or not _is_as_intended(call, change, after[index]):
                    yield SideEffect(call.block, pieces_of(call), key)

    def _without_links(self, key: CallKey) -> CallKey:
        origins = tuple((self._real_path(path), offset) for path, offset in key.origins)
        return key._replace(path=self._real_path(key.path), origins=origins)

    def other_values(self, directories: set[str]) -> Iterator[SideEffect]:
        """Those in the Terraform code of the directories and of what they call, and in every unit."""
        reached: set[str] = set()
        for path in directories:
            for tool in REGISTRY_OF:
                reached.update(module.path for module in self._old.workspace.local_modules(path, tool))
        before, after = _other_values(self._old, reached), _other_values(self._new, reached)
        for old, new in zip(before, after, strict=False):
            if old.texts != new.texts:
                yield SideEffect(old.span, old.pieces, neighbours=old.neighbours)


def _with_texts(tree: FileTree, texts: Mapping[str, str]) -> FileTree:
    def read(path: str) -> bytes | None:
        text = texts.get(tree.resolve(path))
        if text is None:
            return tree.read(path)
        return text.encode("utf-8", "surrogateescape")

    edited = copy.copy(tree)
    edited.read = read  # type: ignore[method-assign]
    return edited


def _by_block(uses: Uses) -> dict[tuple[str, ...], list[ModuleCall]]:
    """Groups calls by what a rewrite does not change. A block has one call for each branch."""
    groups: dict[tuple[str, ...], list[ModuleCall]] = {}
    for directory, call in uses.all():
        groups.setdefault((directory, call.block.path, call.subject), []).append(call)
    return groups


def _other_values(uses: Uses, directories: Iterable[str]) -> Iterator[OtherValue]:
    for unit in uses.units:
        yield from other_values.of_unit(unit)
    for path in sorted(directories):
        for module in uses.instances(path):
            with uses.workspace.reader:
                yield from other_values.of_module(module)


def _is_as_intended(call: ModuleCall, change: CallEdit, result: ModuleCall) -> bool:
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
