"""Reads HCL 1 and its JSON form, in which only the CLI configuration is still written.

It has no expressions, and makes no difference between `a "b" {}`, `a { b {} }` and `a = { b = {} }`.
"""

import json
import re
from collections.abc import Iterator

from tfward import limits
from tfward.model import Document, Unreadable

_TOKEN = r"""(?x)
    [\s,]+ | \#.* | //.* | /\*(?s:.*?)\*/
    | (?P<token> "(?:[^"\\\n]|\\.)*" | [\w.+-]+ | . )
"""


class Table:
    """The members of an object in order. A key can repeat, and a list gives its key once for each item."""

    def __init__(self) -> None:
        self.members: list[tuple[str, Table | str]] = []

    def tables(self, *keys: str) -> Iterator[tuple[str, "Table"]]:
        """Those with one of the keys, or all."""
        for key, value in self.members:
            if isinstance(value, Table) and (key in keys or not keys):
                yield key, value

    def labelled(self, key: str) -> Iterator[tuple[str, "Table"]]:
        for _, outer in self.tables(key):
            yield from outer.tables()

    def texts(self, key: str) -> list[str]:
        return [value for name, value in self.members if name == key and isinstance(value, str)]

    def text(self, key: str) -> str:
        return "".join(self.texts(key)[-1:])


def read(document: Document) -> Table:
    return _Reader(document).file()


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._tokens = (found for found in re.finditer(_TOKEN, document.text) if found["token"])
        self._token, self._offset = "", 0
        self._take()
        if self._token == "\ufeff":
            self._take()

    def _take(self) -> str:
        taken, found = self._token, next(self._tokens, None)
        self._token = found["token"] if found else ""
        self._offset = found.start() if found else self._offset
        return taken

    def file(self) -> Table:
        if self._token == "{":
            self._take()
            return self._table("}", 0)
        return self._table("", 0)

    def _table(self, end: str, depth: int) -> Table:
        table = Table()
        while self._token != end:
            self._member(table, depth)
        self._take()
        return table

    def _member(self, table: Table, depth: int) -> None:
        key = self._text(depth)
        if self._token in ("=", ":"):
            self._take()
        elif self._token != "{":  # a label
            inner = Table()
            self._member(inner, depth + 1)
            table.members.append((key, inner))
            return
        table.members += [(key, value) for value in self._values(depth + 1)]

    def _values(self, depth: int) -> list[Table | str]:
        if self._token not in ("{", "[") or depth > limits.NESTING:
            return [self._text(depth)]
        if self._take() == "{":
            return [self._table("}", depth)]
        values = []
        while self._token != "]":
            values += self._values(depth + 1)
        self._take()
        return values

    def _text(self, depth: int) -> str:
        """The message quotes nothing, since the file holds tokens."""
        if depth > limits.NESTING:
            raise Unreadable(self._document, self._offset, f"it nests deeper than {limits.NESTING} levels")
        if re.match(r"[\w.+-]", self._token):
            return self._take()
        try:
            text = str(json.loads(self._token, strict=False))
        except ValueError:
            raise Unreadable(self._document, self._offset, "expected a name or a valid string") from None
        self._take()
        return text
