"""The graph of references: which expressions feed which, in a module and across its local calls."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.walks import reachable


class Expression(NamedTuple):
    """The value of one attribute, and the top-level block that it is in."""

    module: Module
    kind: str  # of the block
    block: hcl.Block
    path: tuple[str, ...]  # the nested blocks that it is in, and its own name
    value: Span
    is_nested: bool

    @property
    def name(self) -> str:
        return self.path[-1]


_LABELS = {"resource": 2, "data": 2, "ephemeral": 2, "action": 2, "module": 1, "output": 1, "variable": 1}
_LABELS |= {"provider": 1, "check": 1, "locals": 0, "import": 0}


def expressions(module: Module) -> list[Expression]:
    """Each that can refer to something, in the order of the files."""
    found = []
    for kind, labels in _LABELS.items():
        for block in module.blocks(kind, labels):
            with module.reader:
                for path, value, is_nested in _attributes(block.body, (), is_nested=False):
                    found.append(Expression(module, kind, block, path, value, is_nested))
    return sorted(found, key=lambda expression: (expression.value.path, expression.value.start))


def _attributes(
    body: hcl.Body, path: tuple[str, ...], *, is_nested: bool
) -> Iterator[tuple[tuple[str, ...], Span, bool]]:
    attributes = body.attributes()
    for name, attribute in attributes.items():
        yield (*path, name), attribute.value, is_nested
    for kind in body.block_kinds():
        if kind in attributes:  # In JSON a nested block is also an attribute.
            continue
        for block in body.blocks(kind, None):
            inner = {"content": (), "dynamic": block.labels}.get(kind, (kind,))
            yield from _attributes(block.body, (*path, *inner), is_nested=True)


class References:
    def __init__(self, workspace: Workspace, modules: Iterable[Module], opaque: Collection[str] = ()) -> None:
        """What goes into the first argument of an `opaque` function does not come out of it."""
        self._opaque = opaque
        self.expressions: list[Expression] = []
        self._named: dict[tuple[str, ...], list[Expression]] = {}  # by directory, kind of block and name
        self._children: dict[tuple[str, str], set[str]] = {}
        self._passed: dict[tuple[str, str], list[Expression]] = {}  # by the directory and its variable
        for module in modules:
            for call in module.calls:
                if child := workspace.local_target(call):
                    self._children.setdefault((module.path, call.name), set()).add(child)
            for expression in expressions(module):
                self._add(expression)

    def _add(self, expression: Expression) -> None:
        self.expressions.append(expression)
        directory, labels = expression.module.path, expression.block.labels
        self._named.setdefault((directory, expression.kind, *(labels or expression.path)), []).append(
            expression
        )
        if expression.kind == "module":
            for child in self._children.get((directory, labels[0]), ()):
                self._passed.setdefault((child, expression.name), []).append(expression)
        elif expression.kind == "output" and expression.path == ("value",):
            self._named.setdefault((directory, "outputs"), []).append(expression)

    def names_in(self, expression: Expression) -> list[tuple[str | None, ...]]:
        """Where the parser refuses the code, the names are taken from its text, so that it hides nothing."""
        from tfward.hcl.arguments import references_outside  # which loads python-hcl2

        found = references_outside(expression.value, self._opaque)
        if found is None:
            return hcl.names_in_text(expression.value)
        return [reference.parts for reference in found]

    def sources(self, expression: Expression, *, by_attribute: bool = False) -> Iterator[Expression]:
        """The expressions that one names. A resource stands for all its arguments, unless `by_attribute`."""
        for parts in self.names_in(expression):
            if parts[0] == "each":
                siblings = self._at(expression.module.path, expression.kind, *expression.block.labels)
                yield from (found for found in siblings if found.path == ("for_each",))
            elif len(parts) > 1:
                yield from self._definitions(expression.module.path, parts, by_attribute)

    def _at(self, *key: str | None) -> list[Expression]:
        return self._named.get(tuple(map(str, key)), [])

    def _definitions(
        self, directory: str, parts: tuple[str | None, ...], by_attribute: bool
    ) -> list[Expression]:
        root, name = parts[:2]
        if root == "local":
            return self._at(directory, "locals", name)
        if root == "var":
            defaults = [
                found for found in self._at(directory, "variable", name) if found.path == ("default",)
            ]
            return defaults + self._passed.get((directory, str(name)), [])
        if root != "module" and root not in ("data", "ephemeral"):
            parts = ("resource", *parts)
        keys = {key for key in parts[2 if root == "module" else 3 :] if key and not key.isdigit()}
        if root == "module":
            children = sorted(self._children.get((directory, str(name)), ()))
            outputs = [output for child in children for output in self._at(child, "outputs")]
            return [output for output in outputs if not keys or output.block.labels[0] in keys]
        arguments = self._at(directory, *parts[:3])
        return [found for found in arguments if not (by_attribute and keys) or found.path[0] in keys]

    def feeding(
        self, starts: Iterable[Expression], follows: Callable[[Expression], bool]
    ) -> list[Expression]:
        """The expressions, and all that feeds them through those that it `follows`."""
        return reachable(starts, lambda expression: filter(follows, self.sources(expression)))

    def fed_by(self, starts: Iterable[Expression], follows: Callable[[Expression], bool]) -> list[Expression]:
        """The expressions, and all that their values reach through those that it `follows`."""
        return reachable(starts, lambda held: self.users(held, follows))

    def users(
        self, held: Expression, follows: Callable[[Expression], bool] = bool, *, by_attribute: bool = True
    ) -> Iterator[Expression]:
        """The expressions that name one."""
        word = held.name if held.kind in ("locals", "module") else "".join(held.block.labels[-1:])
        if held.path == ("for_each",):
            word = "each"
        elif held.kind == "output":
            word = "module."
        # Parsing is slow, and few values mention the name.
        for candidate in self.expressions:
            is_possible = word in candidate.value.text and follows(candidate)
            if is_possible and held in self.sources(candidate, by_attribute=by_attribute):
                yield candidate
