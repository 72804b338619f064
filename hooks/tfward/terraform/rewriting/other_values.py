"""The values other than pins that a literal can flow into: resource arguments, outputs, a unit's inputs."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import Dynamic, Lazy, as_map
from tfward.model import ModuleCall, Piece, Span
from tfward.terraform.modules import Module
from tfward.terraform.terragrunt.units import Unit

_MOST_PIECES = 10_000


class OtherValue(NamedTuple):
    span: Span
    pieces: list[Piece]  # of all the text in its value, as far as that can be worked out
    neighbours: list[ModuleCall]  # the calls of its module or unit

    @property
    def texts(self) -> list[str]:
        return [piece.text for piece in self.pieces]


def of_unit(unit: Unit) -> Iterator[OtherValue]:
    for key, value in unit.inputs.values():
        yield OtherValue(key, _pieces(value), unit.calls)
    for generated in unit.generated:
        if generated.document:
            yield OtherValue(generated.block, [Piece(generated.document.text)], unit.calls)


def of_module(module: Module) -> Iterator[OtherValue]:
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
