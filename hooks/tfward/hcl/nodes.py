"""The tree of an expression. Offsets count from the start of the text that was parsed."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple


class Constant(NamedTuple):
    value: Decimal | bool | None


class Text(NamedTuple):
    """Literal text. It is written exactly like this where `value` is as long as its extent."""

    value: str
    start: int
    end: int


class Interpolation(NamedTuple):
    expression: Node
    start: int
    end: int


class Template(NamedTuple):
    parts: tuple[Text | Interpolation, ...]
    keeps_type: bool = False  # a lone "${x}" is x itself, whatever its type


class Repetition(NamedTuple):
    """A `%{ for }` directive."""

    loop: For


class Name(NamedTuple):
    name: str
    start: int
    end: int


class Step(NamedTuple):
    """`.key` or `[key]`. Without a key it is a splat: `.*` or `[*]`."""

    key: Node | None
    is_dotted: bool
    end: int


class Traversal(NamedTuple):
    root: Node
    steps: tuple[Step, ...]


class Call(NamedTuple):
    name: str
    arguments: tuple[Node, ...]
    expands_last: bool


class Operation(NamedTuple):
    operator: str
    operands: tuple[Node, ...]


class Conditional(NamedTuple):
    condition: Node
    if_true: Node
    if_false: Node
    question: str  # the condition's code, by which two uses of one condition are recognised


class Sequence(NamedTuple):
    items: tuple[Node, ...]


class Member(NamedTuple):
    key: Node
    value: Node
    start: int  # of the value
    end: int


class Object(NamedTuple):
    members: tuple[Member, ...]


class For(NamedTuple):
    key_name: str | None
    value_name: str
    collection: Node
    result: Node
    result_key: Node | None = None  # set when it builds an object
    condition: Node | None = None
    groups: bool = False


class Unparsed(NamedTuple):
    """Code that python-hcl2 rejects, or that is not given to it."""

    reason: str = "it is not a valid expression"


Node = (
    Constant
    | Text
    | Template
    | Repetition
    | Name
    | Traversal
    | Call
    | Operation
    | Conditional
    | Sequence
    | Object
    | For
    | Unparsed
)
