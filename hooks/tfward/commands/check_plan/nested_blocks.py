"""Finds the arguments that an attribute path means, through nested and dynamic blocks."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfward import hcl
from tfward.commands.check_plan.code import Blocks
from tfward.commands.check_plan.steps import Loop
from tfward.commands.check_plan.values import Selector
from tfward.model import Span
from tfward.terraform.modules import argument


class Argument(NamedTuple):
    name: str
    value: Span
    selector: Selector  # what is left of the path
    loops: Mapping[str, Loop]


def arguments_at(blocks: Blocks, path: Selector, loops: Mapping[str, Loop]) -> list[Argument]:
    """An override that has the path's first name replaces all that the blocks before it say about it."""
    for block in reversed(blocks):
        if found := list(_in_body(block.body, "", path, loops)):
            return found
    return []


def _in_body(body: hcl.Body, prefix: str, path: Selector, loops: Mapping[str, Loop]) -> Iterator[Argument]:
    if not path or path[0] is None:
        for name in _names_in(body):
            yield from _in_body(body, prefix, (name,), loops)
        return
    name, rest = path[0], path[1:]
    if value := body.get(name):
        yield Argument(prefix + name, value, rest, loops)
        return
    static = body.blocks(name, None)
    dynamic = [block for block in body.blocks("dynamic", 1) if block.labels[0] == name]
    index = None
    if rest and (rest[0] is None or rest[0].isdecimal()):
        index, rest = rest[0], rest[1:]
    for position, block in enumerate([*static, *dynamic]):
        numbered = prefix + name
        if len(static) + len(dynamic) > 1:
            numbered += f"[{position}]"
        if position >= len(static):
            yield from _in_dynamic(block, numbered, rest, loops)
        elif dynamic or index in (None, str(position)):  # a dynamic block shifts the positions
            yield from _in_body(block.body, f"{numbered}.", rest, loops)


def _names_in(body: hcl.Body) -> list[str]:
    generated = [block.labels[0] for block in body.blocks("dynamic", 1)]
    names = dict.fromkeys([*body.attributes(), *body.block_kinds(), *generated])
    return [name for name in names if name != "dynamic"]


def _in_dynamic(block: hcl.Block, name: str, path: Selector, loops: Mapping[str, Loop]) -> Iterator[Argument]:
    collection = argument([block], "for_each")
    if collection is None:
        return
    iterator = block.labels[0]
    if renamed := block.body.get("iterator"):
        iterator = renamed.text.strip('"')
    loop = Loop(f"{name}.for_each", collection, loops)
    inside = {**loops, iterator: loop}
    found = [
        inner
        for content in block.body.blocks("content")
        for inner in _in_body(content.body, f"{name}.", path, inside)
    ]
    yield from found
    # Where the iterator is used, the trace reaches the collection through it, and more precisely.
    code = [inner.value for inner in found]
    code += [nested.collection for inner in found for nested in inner.loops.values()]
    if not path or not any(_uses(value, iterator) for value in code):
        yield Argument(loop.name, collection, (), loops)


def _uses(value: Span, name: str) -> bool:
    return any(reference.parts[0] == name for reference in hcl.references(value) or [])
