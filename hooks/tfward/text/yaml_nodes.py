"""YAML as nodes with positions, for findings and for edits that keep every other byte."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import yaml

from tfward.model import Document, Span, Unreadable

KeyPath = tuple[str, ...]


class YamlNode(NamedTuple):
    """A node, or the absence of one, so that lookups can be chained."""

    raw: yaml.Node | None
    key: Span

    @property
    def is_absent(self) -> bool:
        return self.raw is None

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode)

    @property
    def is_null(self) -> bool:
        return self.raw is not None and self.raw.tag.endswith(":null")

    @property
    def is_list(self) -> bool:
        return isinstance(self.raw, yaml.SequenceNode)

    @property
    def is_flow(self) -> bool:
        """Whether it is a mapping that is written with braces."""
        return isinstance(self.raw, yaml.MappingNode) and bool(self.raw.flow_style)

    @property
    def text(self) -> str:
        if isinstance(self.raw, yaml.ScalarNode):
            return str(self.raw.value)
        return ""

    @property
    def span(self) -> Span:
        if self.raw is None:
            return self.key
        return _span(self.key.document, self.raw)

    @property
    def items(self) -> list[YamlNode]:
        if not isinstance(self.raw, yaml.SequenceNode):
            return []
        return [YamlNode(item, self.key) for item in self.raw.value]

    def get(self, name: str) -> YamlNode:
        """A member of a mapping, or of the mappings that it merges with `<<`."""
        pending, seen = [self.raw], set()
        while pending:
            node = pending.pop()
            if node is None or id(node) in seen:
                continue
            seen.add(id(node))
            if isinstance(node, yaml.SequenceNode) and node is not self.raw:
                pending += reversed(node.value)
            if not isinstance(node, yaml.MappingNode):
                continue
            for key, value in reversed(node.value):
                if key.value == name:
                    return YamlNode(value, _span(self.key.document, key))
                if key.value == "<<":
                    pending.append(value)
        return YamlNode(None, self.key)

    def digest(self, ignoring: Iterable[KeyPath] = ()) -> int:
        """A hash of what the node says, whatever its layout, without the members at those paths of keys."""
        return _digest(self.raw, frozenset(ignoring), {})


def _digest(node: yaml.Node | None, ignored: frozenset[KeyPath], known: dict[object, int]) -> int:
    # Aliases let a node stand in many places, and inside itself.
    identity = id(node), ignored
    if identity in known:
        return known[identity]
    known[identity] = 0
    parts: list[object] = []
    if isinstance(node, yaml.ScalarNode):
        parts += [node.tag, node.value]
    elif isinstance(node, yaml.SequenceNode):
        parts += [_digest(item, ignored, known) for item in node.value]
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            below = frozenset(path[1:] for path in ignored if path[0] == key.value)
            if () not in below:
                parts.append((_digest(key, frozenset(), known), _digest(value, below, known)))
    known[identity] = hash((type(node), *parts))
    return known[identity]


def _span(document: Document, node: yaml.Node) -> Span:
    return Span(document, node.start_mark.index, node.end_mark.index)


def absent(document: Document) -> YamlNode:
    return YamlNode(None, Span(document))


def documents(document: Document, start: int = 0, end: int | None = None) -> Iterator[YamlNode]:
    """The documents in a file, or in a stretch of it."""
    # Stray bytes become one placeholder each, which keeps the offsets.
    text = re.sub("[\udc80-\udcff]", "\ufffd", document.text[start:end])
    try:
        loader = yaml.SafeLoader(text)
        loader.index = start  # so that positions count from the start of the file
        while loader.check_node():
            yield YamlNode(loader.get_node(), Span(document))
    except yaml.MarkedYAMLError as error:
        offset = error.problem_mark.index if error.problem_mark else 0
        raise Unreadable(document, offset, f"it is not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise Unreadable(document, start, "it has a character that YAML forbids") from error
    except (ValueError, OverflowError) as error:
        raise Unreadable(document, start, "it has an escape or a number that is out of range") from error
    except RecursionError as error:
        raise Unreadable(document, start, "it nests too deeply") from error
