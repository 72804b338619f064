"""Code together with the locals and variable defaults that it draws on."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping

from tfward import hcl
from tfward.model import Span


class _Definition:
    def __init__(self, code: Span) -> None:
        self.code = code
        self.text = hcl.normalized(code)
        self.uses: list[_Definition] | None = None  # those that it names, once they are looked up


class Definitions:
    def __init__(self, local_values: Mapping[str, Span], defaults: Mapping[str, Span | None]) -> None:
        self._values: dict[str | None, Mapping[str, Span | None]] = {"local": local_values, "var": defaults}
        self._known: dict[Span, _Definition] = {}
        self._chains: dict[tuple[_Definition, int], str] = {}

    def text(self, code: Span, longest: int = sys.maxsize) -> str:
        """The code, then each definition that it reaches, nearest first, without comments and layout."""
        first = _Definition(code)
        if (chain := self._chain_text(first, longest)) is not None:
            return chain
        texts, length = [], 0
        for definition in self._reached([first]):
            texts.append(definition.text[:longest])
            length += len(definition.text) + 1
            if length > longest:
                break
        return "\n".join(texts)[:longest]

    def any_mentions(self, word: str, codes: Iterable[Span]) -> bool:
        return any(word in definition.text for definition in self._reached(list(map(_Definition, codes))))

    def _reached(self, starts: list[_Definition]) -> Iterator[_Definition]:
        reached, seen = list(starts), set()
        for definition in reached:
            yield definition
            for used in self._uses(definition):
                if used not in seen:
                    seen.add(used)
                    reached.append(used)

    def _chain_text(self, first: _Definition, longest: int) -> str | None:
        """Calls along one chain of locals share its end. None if the definitions fork or form a cycle."""
        links, last = {first: None}, first
        while (last, longest) not in self._chains and self._uses(last):
            last, *others = self._uses(last)
            if others or last in links:
                return None
            links[last] = None
        text = self._chains.get((last, longest), last.text[:longest])
        del links[last]
        for link in reversed(links):
            text = f"{link.text}\n{text}"[:longest]
            if link is not first:
                self._chains[link, longest] = text
        return text

    def _uses(self, definition: _Definition) -> list[_Definition]:
        if definition.uses is None:
            definition.uses = self._used_by(definition.code)
        return definition.uses

    def _used_by(self, code: Span) -> list[_Definition]:
        uses = []
        for reference in hcl.references_in(code):
            root, *keys = reference.parts
            if root in self._values and keys and (value := self._values[root].get(keys[0] or "")):
                if value not in self._known:
                    self._known[value] = _Definition(value)
                uses.append(self._known[value])
        return list(dict.fromkeys(uses))
