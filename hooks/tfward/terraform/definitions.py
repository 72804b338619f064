"""Code together with the locals and variable defaults that it draws on."""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span


class _Definition(NamedTuple):
    text: str  # without comments and layout
    uses: list[Span]  # the values of the locals and variables that it names


class Definitions:
    def __init__(self, local_values: Mapping[str, Span], defaults: Mapping[str, Span | None]) -> None:
        self._values: dict[str | None, Mapping[str, Span | None]] = {"local": local_values, "var": defaults}
        self._known: dict[Span, _Definition] = {}

    def text(self, code: Span, longest: int = sys.maxsize) -> str:
        """The code, then each definition that it reaches, nearest first, one to a line."""
        reached, seen = [code], set()
        texts = []
        length = 0
        for span in reached:
            text, uses = self._known.get(span) or self._define(span)
            texts.append(text[:longest])
            length += len(text) + 1
            if length > longest:
                break
            for used in uses:
                if used not in seen:
                    seen.add(used)
                    reached.append(used)
        return "\n".join(texts)[:longest]

    def _define(self, code: Span) -> _Definition:
        uses = []
        for reference in hcl.references_in(code):
            root, *keys = reference.parts
            if root in self._values and keys and (value := self._values[root].get(keys[0] or "")):
                uses.append(value)
        self._known[code] = _Definition(hcl.normalized(code), list(dict.fromkeys(uses)))
        return self._known[code]
