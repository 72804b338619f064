"""Code together with the locals and variable defaults that it draws on."""

from __future__ import annotations

import sys
from collections.abc import Mapping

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

    def text(self, code: Span, longest: int = sys.maxsize) -> str:
        """The code, then each definition that it reaches, nearest first, without comments and layout."""
        reached = [_Definition(code)]
        seen = set()
        length = 0
        for definition in reached:
            if length > longest:
                break
            if definition.uses is None:
                definition.uses = self._used_by(definition.code)
            for used in definition.uses:
                if used not in seen and length <= longest:
                    seen.add(used)
                    reached.append(used)
                    length += len(used.text) + 1
        return "\n".join([definition.text[:longest] for definition in reached])[:longest]

    def _used_by(self, code: Span) -> list[_Definition]:
        uses = []
        for reference in hcl.references_in(code):
            root, *keys = reference.parts
            if root in self._values and keys and (value := self._values[root].get(keys[0] or "")):
                if value not in self._known:
                    self._known[value] = _Definition(value)
                uses.append(self._known[value])
        return list(dict.fromkeys(uses))
