"""Walks the tree of an expression for its references. It is apart so that the parser loads late."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from tfward.hcl import json_syntax, nodes
from tfward.hcl.literals import entries, plain_string
from tfward.hcl.native_syntax import NativeBody
from tfward.hcl.parsing import parse
from tfward.hcl.structure import Body, Reference
from tfward.model import Span, Unreadable

_Parts = tuple[str | None, ...]
_Bound = Mapping[str, _Parts]  # a loop variable -> what it stands for, which is empty if that has no name
_KEEP_ELEMENTS = ("values", "tolist", "toset", "tomap")


class _Unparsed(Exception):
    pass


def search(value: Span) -> list[Reference] | None:
    if plain_string(value) is not None:
        return []
    try:
        if value.document.is_json:
            return _in_json(value)
        return _in_native(value)
    except (_Unparsed, RecursionError):
        return None


def search_all(code: Span) -> list[Reference]:
    values = [code]
    if not code.document.is_json:
        with suppress(Unreadable):  # it is a value, and not a body
            values = sorted(_values_in(NativeBody(*code)), key=lambda value: value.start)
    return [reference for value in values for reference in search(value) or ()]


def _values_in(body: Body) -> Iterator[Span]:
    for attribute in body.attributes().values():
        yield attribute.value
    for kind in body.block_kinds():
        for block in body.blocks(kind, None):
            yield from _values_in(block.body)


def _in_native(value: Span) -> list[Reference]:
    if plain_string(value) is not None:
        return []
    # The outline splits a long table far faster than the parser does.
    if (members := entries(value)) is not None:
        return [reference for member in members.values() for reference in _in_native(member)]
    return _Search(value).run(parse(value))


def _in_json(value: Span) -> list[Reference]:
    opener = value.document.text[value.start]
    if opener in "[{":
        return [reference for child in json_syntax.children(value) for reference in _in_json(child)]
    if opener != '"':
        return []
    content = json_syntax.content_of(value)
    return _Search(content).run(parse(content, is_template=True))


def _key(step: nodes.Step) -> str | None:
    match step.key:
        case nodes.Text(value):
            return value
        case nodes.Constant(value) if value is not None:
            return str(value).lower()
        case nodes.Template(parts):
            texts = [part.value for part in parts if isinstance(part, nodes.Text)]
            if len(texts) == len(parts):
                return "".join(texts)
    return None


def _parts(node: nodes.Node, bound: _Bound) -> _Parts:
    """What a node names; empty if it is not a name with keys after it."""
    if isinstance(node, nodes.Name):
        return bound.get(node.name, (node.name,))
    if isinstance(node, nodes.Traversal) and (root := _parts(node.root, bound)):
        return (*root, *map(_key, node.steps))
    return ()


def _element_of(collection: nodes.Node, bound: _Bound) -> _Parts:
    while isinstance(collection, nodes.Call) and collection.name in _KEEP_ELEMENTS and collection.arguments:
        collection = collection.arguments[0]
    parts = _parts(collection, bound)
    is_splat = isinstance(collection, nodes.Traversal) and any(step.key is None for step in collection.steps)
    if is_splat or not parts:  # a splat already names each element
        return parts
    return (*parts, None)


def _children(node: nodes.Node) -> Iterable[nodes.Node | None]:
    match node:
        case nodes.Template(parts):
            return [part.expression for part in parts if isinstance(part, nodes.Interpolation)]
        case nodes.Repetition(loop):
            return [loop]
        case nodes.Operation(_, operands):
            return operands
        case nodes.Conditional(condition, if_true, if_false, _):
            return [condition, if_true, if_false]
        case nodes.Sequence(items):
            return items
        case nodes.Object(members):
            return [part for member in members for part in (member.key, member.value)]
        case nodes.Unparsed():
            raise _Unparsed
    return []


class _Search:
    def __init__(self, code: Span) -> None:
        self._code = code
        self._found: list[Reference] = []

    def run(self, tree: nodes.Node) -> list[Reference]:
        self._visit([tree], {}, is_guarded=False)
        return self._found

    def _visit(self, trees: Iterable[nodes.Node | None], bound: _Bound, is_guarded: bool) -> None:
        for node in trees:
            if isinstance(node, nodes.Name | nodes.Traversal):
                self._visit_traversal(node, bound, is_guarded)
            elif isinstance(node, nodes.Call):
                self._visit(node.arguments[:-1], bound, is_guarded or node.name in ("can", "try"))
                self._visit(node.arguments[-1:], bound, is_guarded or node.name == "can")
            elif isinstance(node, nodes.For):
                self._visit([node.collection], bound, is_guarded)
                inside = {**bound, node.value_name: _element_of(node.collection, bound)}
                if node.key_name:
                    inside[node.key_name] = ()
                self._visit([node.result_key, node.result, node.condition], inside, is_guarded)
            elif node is not None:
                self._visit(_children(node), bound, is_guarded)

    def _visit_traversal(self, node: nodes.Name | nodes.Traversal, bound: _Bound, is_guarded: bool) -> None:
        root: nodes.Node = node
        steps: tuple[nodes.Step, ...] = ()
        while isinstance(root, nodes.Traversal):
            steps = (*root.steps, *steps)
            root = root.root
        if not isinstance(root, nodes.Name):
            self._visit([root], bound, is_guarded)
        elif parts := _parts(node, bound):
            end = steps[-1].end if steps else root.end
            span = Span(self._code.document, self._code.start + root.start, self._code.start + end)
            self._found.append(Reference(parts, span, is_guarded))
        self._visit([step.key for step in steps], bound, is_guarded)
