"""Resource addresses, and the `moved` and `removed` blocks that carry state from one to another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span, Tool
from tfward.review.interface import is_set_to
from tfward.terraform.modules import Module

# These stand for whichever keys a block with `count` or `for_each` has.
ANY_INDEX, ANY_KEY = "<index>", '"<key>"'

_STEP = re.compile(r'([\w-]+)\s*\.\s*([\w-]+)\s*(?:\[\s*("(?:[^"\\]|\\.)*"|\d+)\s*\])?')


class AddressStep(NamedTuple):
    name: str  # "module.network" or "aws_vpc.this"
    key: str = ""  # as written between the brackets

    def __str__(self) -> str:
        if self.key:
            return f"{self.name}[{self.key}]"
        return self.name

    @property
    def is_call(self) -> bool:
        return self.name.startswith("module.")

    @property
    def is_open(self) -> bool:
        return self.key in (ANY_INDEX, ANY_KEY)

    @property
    def repetition(self) -> str:
        """The argument that gives a block keys such as this one."""
        if not self.key:
            return ""
        if self.key.startswith('"'):
            return "for_each"
        return "count"


StateAddress = tuple[AddressStep, ...]
Names = tuple[str, ...]  # an address without its keys


def names(address: StateAddress) -> Names:
    return tuple(step.name for step in address)


def spell(address: StateAddress) -> str:
    return ".".join(map(str, address))


def _parse(value: Span | None) -> StateAddress:
    if value is None:
        return ()
    return tuple(
        AddressStep(f"{kind}.{name}", key) for kind, name, key in _STEP.findall(hcl.as_native(value).text)
    )


class Move(NamedTuple):
    """A `moved` block. Its addresses count from the module that holds it."""

    origin: StateAddress
    target: StateAddress

    @property
    def is_whole(self) -> bool:
        """With no key on either side, the block moves every instance and keeps their keys."""
        return not self.origin[-1].key and not self.target[-1].key

    def apply(self, address: StateAddress, depth: int) -> StateAddress | None:
        """Where it puts an address, whose first `depth` steps lead to the block's module."""
        end = depth + len(self.origin)
        matched = address[depth:end]
        pairs = list(zip(self.origin, matched, strict=True))
        target = self.target
        if self.is_whole:
            pairs.pop()
            target = (*target[:-1], AddressStep(target[-1].name, matched[-1].key))
        if all(_selects(written, step) for written, step in pairs):
            return (*address[:depth], *target, *address[end:])
        return None


def _selects(written: AddressStep, step: AddressStep) -> bool:
    if step.is_open:
        return written.repetition == step.repetition
    return written.key == step.key


def moves_in(module: Module) -> Iterator[Move]:
    for block in module.blocks("moved"):
        with module.reader:
            move = Move(_parse(block.body.get("from")), _parse(block.body.get("to")))
            if move.origin and move.target:
                yield move


def removals_in(module: Module, tool: Tool) -> dict[Names, bool]:
    """What each `removed` block names, and whether the block destroys it."""
    found = {}
    for block in module.blocks("removed"):
        with module.reader:
            lifecycle = block.body.blocks("lifecycle")
            if tool == "tofu":
                destroys = is_set_to(lifecycle, "destroy", "true")
            else:
                destroys = not is_set_to(lifecycle, "destroy", "false")
            found[names(_parse(block.body.get("from")))] = destroys
    return found
