"""Reads rewritten files as the hooks would, before they are saved."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from tfward import hcl
from tfward.addresses import versions
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import Dynamic, Lazy, as_map
from tfward.model import REGISTRY_OF, Document, ModuleCall, Piece, Span, Unreadable, Value
from tfward.repository.filenames import kind_of
from tfward.repository.trees import FileTree
from tfward.terraform.dialects import kubernetes
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.rewriting.changes import CallEdit, CallKey, pieces_of
from tfward.terraform.rewriting.uses import Uses
from tfward.terraform.terragrunt.units import Unit

_MOST_PIECES = 10_000
_PIN_ARGUMENTS = ("source", "version")
_HOLDERS_OF_CALLS = ("module", "run", "terraform", "unit", "stack", "component", "autoinclude")


class OtherValue(NamedTuple):
    span: Span
    pieces: list[Piece]  # of all the text in its value, as far as that can be worked out
    neighbours: list[ModuleCall]  # the calls of its module or unit

    @property
    def texts(self) -> list[str]:
        return [piece.text for piece in self.pieces]


def _of_unit(unit: Unit) -> Iterator[OtherValue]:
    for key, value in unit.inputs.values():
        yield OtherValue(key, _pieces(value), unit.calls)
    for generated in unit.generated:
        if generated.document:
            yield OtherValue(generated.block, [Piece(generated.document.text)], unit.calls)


def _of_module(module: Module) -> Iterator[OtherValue]:
    """Each use of a local or variable, apart from those in pins and in locals that only pins use."""
    pending = [reference for code in _code_besides_pins(module) for reference in hcl.references_in(code)]
    followed = set()
    for reference in pending:
        root, name, *_ = *reference.parts, None
        if root not in ("local", "var"):
            continue
        pieces = _pieces(partial(_look_up, module._scope.names, reference.parts))
        yield OtherValue(reference.span, pieces, module.calls)
        # A local that is not fully known can still draw on one that is.
        is_unknown = any(piece.reason for piece in pieces)
        if is_unknown and root == "local" and name in module.local_values and name not in followed:
            followed.add(name)
            pending += hcl.references_in(module.local_values[name])


def _code_besides_pins(module: Module) -> Iterator[Span]:
    for file in module.files:
        for kind in file.body.block_kinds():
            if kind not in ("locals", "variable", "module"):
                yield from (block.whole for block in file.body.blocks(kind, None))
    local_calls = {call.name for call in module.calls if call.parsed and call.parsed.kind == "local"}
    for block in module.blocks("module", 1):
        call_name = block.labels[0]
        for name, attribute in block.body.attributes().items():
            if name in ("source", "version"):
                continue
            # A known argument of a local module is judged where that module uses it, which may be in a pin.
            is_handed_on = call_name in local_calls and name not in ("count", "for_each")
            if not is_handed_on or any(piece.reason for piece in _pieces(module.arguments[call_name][name])):
                yield attribute.value


def _look_up(names: Mapping[str, Lazy], keys: Iterable[str | None]) -> object:
    """The value at those keys. A computed key, or a list, can stand for anything below it."""
    value: object = dict(names)
    for key in keys:
        if key is None or not isinstance(value, dict) or key not in value:
            break
        value = as_map(value)[key]()
    return value


def _pieces(lazy: Lazy) -> list[Piece]:
    pieces: list[Piece] = []
    pending = [lazy]
    for member in pending:
        if len(pending) > _MOST_PIECES:  # Locals that contain each other can multiply without bound.
            return [*pieces, Piece("", reason="it is too large")]
        for option in options_of(Deferred(member).outcome().value):
            match option.value:
                case hcl.String() as text:
                    pieces += text.pieces
                case dict() as members:
                    pending += members.values()
                case list() as items:
                    pending += items
                case Dynamic() as problem:
                    pieces.append(Piece("", reason=problem.reason))
                case other:
                    pieces.append(Piece(str(other)))
    return pieces


class SideEffect(NamedTuple):
    """Code that would not read as intended."""

    span: Span
    pieces: list[Piece]  # of its value before the rewrite
    call: CallKey | None = None
    neighbours: Sequence[ModuleCall] = ()  # the calls of its module or unit


def keeps_the_rest(before: Document, after: Document) -> bool:
    """Whether a file still parses, and says the same apart from its calls' sources and versions."""
    try:
        return _without_pins(before) == _without_pins(after)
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
        yield from _of_unit(unit)
    for path in sorted(directories):
        for module in uses.instances(path):
            with uses.workspace.reader:
                yield from _of_module(module)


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


def _without_pins(document: Document) -> object:
    """A value to compare. Raises Unreadable if the file does not parse."""
    if kind_of(document.path.rpartition("/")[2]) == "yaml":
        pins: list[tuple[str, ...]] = [("spec", "module", name) for name in _PIN_ARGUMENTS]
        pins += [("items", *path) for path in pins]
        return [root.digest(ignoring=pins) for root in kubernetes.documents(document)]
    body = hcl.outline(document)
    if document.is_json:
        # Numbers stay text, since Python refuses to convert very long ones.
        return json.loads(document.text, object_pairs_hook=_json_members, parse_int=str, parse_float=str)
    return list(_native(body))


def _json_members(members: list[tuple[str, object]]) -> object:
    return [(name, value) for name, value in members if name not in _PIN_ARGUMENTS or isinstance(value, list)]


def _native(body: hcl.Body) -> Iterator[object]:
    for name, attribute in body.attributes().items():
        if name not in _PIN_ARGUMENTS:
            yield name, hcl.normalized(attribute.value)
    for kind in body.block_kinds():
        for block in body.blocks(kind, None):
            if kind in _HOLDERS_OF_CALLS:
                yield kind, block.labels, list(_native(block.body))
            else:
                yield hcl.normalized(block.whole)
