"""Functions on text. Where the result is a part of the argument, it still knows where it was written."""

import re
from collections.abc import Callable

from tfward.hcl.branching import attempt, join_parts
from tfward.hcl.deferred import spend
from tfward.hcl.values import (
    MOST_CHARS,
    Dynamic,
    Function,
    String,
    as_integer,
    as_list,
    as_string,
    as_text,
    concatenate,
    gap,
    known,
    too_long,
)
from tfward.system import storage


def countable(value: object) -> str:
    """Text in which each code point is one character, as the tools count them."""
    text = as_text(value)
    if "\r\n" in text or max(text, default="") >= "\u0300":
        raise Dynamic("it counts characters in text where several can join into one")
    return text


def _recased(value: object, change: Callable[[str], str]) -> object:
    text = as_text(value)
    # The tools map each character to one character, so that "ß" stays as it is.
    changed = "".join(change(char) if len(change(char)) == 1 else char for char in text)
    return as_string(value) if changed == text else changed


def _title(value: object) -> str:
    return re.sub(
        r"(?<![\w\x80-\U0010ffff])\w", lambda first: as_text(_recased(first[0], str.title)), as_text(value)
    )


def _trim(value: object, characters: str | None) -> String:
    text = as_text(value)
    return as_string(value).slice(len(text) - len(text.lstrip(characters)), len(text.rstrip(characters)))


def _trimprefix(value: object, prefix: object) -> String:
    text = as_text(value)
    return as_string(value).slice(len(text) - len(text.removeprefix(as_text(prefix))), len(text))


def _trimsuffix(value: object, suffix: object) -> String:
    return as_string(value).slice(0, len(as_text(value).removesuffix(as_text(suffix))))


def _substr(value: object, offset: object, length: object) -> String:
    size = len(countable(value))
    start, count = as_integer(offset), as_integer(length)
    if start < 0:
        start = max(0, start + size)
        count = count or -1  # here the tools read a length of 0 as "all the rest"
    return as_string(value).slice(start, size if count < 0 else start + count)


def split(separator: object, value: object) -> list[String]:
    string, mark = as_string(value), as_text(separator)
    texts = string.text.split(mark) if mark else list(string.text)
    spend(len(texts) * len(string.pieces))
    parts = []
    start = 0
    for text in texts:
        parts.append(string.slice(start, start + len(text)))
        start += len(text) + len(mark)
    return parts


def join(separator: object, parts: list[object]) -> object:
    spend(len(parts))
    mark = as_string(separator)
    separated = [item for part in parts for item in (mark, part)]
    return join_parts(separated[1:])


def _join(separator: object, first: object, *others: object) -> object:
    return join(separator, [attempt(item) for items in (first, *others) for item in as_list(items)])


def _indent(width: object, value: object) -> object:
    if not 0 <= as_integer(width) <= MOST_CHARS:
        raise too_long()
    return join("\n" + " " * as_integer(width), list(split("\n", value)))


def _basename(value: object) -> object:
    text = as_text(value)
    path = text.rstrip("/")
    if not path:
        return "/" if text else "."
    return as_string(value).slice(path.rfind("/") + 1, len(path))


def _dirname(value: object) -> object:
    if isinstance(value, String) and value.problem and storage.is_absolute(value.text):
        return concatenate(["/", gap(value.problem)])  # still an absolute path
    return storage.normalized(storage.parent(as_text(value)))


FUNCTIONS: dict[str, Function] = {
    "basename": _basename,
    "chomp": lambda value: as_string(value).slice(0, len(as_text(value).rstrip("\r\n"))),
    "dirname": _dirname,
    "endswith": lambda value, suffix: as_text(value).endswith(as_text(suffix)),
    "indent": _indent,
    "join": _join,
    "lower": lambda value: _recased(value, str.lower),
    "split": lambda separator, value: [known(part) for part in split(separator, value)],
    "startswith": lambda value, prefix: as_text(value).startswith(as_text(prefix)),
    "strcontains": lambda value, part: as_text(part) in as_text(value),
    "strrev": lambda value: countable(value)[::-1],
    "substr": _substr,
    "title": _title,
    "trim": lambda value, characters: _trim(value, as_text(characters)),
    "trimprefix": _trimprefix,
    "trimspace": lambda value: _trim(value, None),
    "trimsuffix": _trimsuffix,
    "upper": lambda value: _recased(value, str.upper),
}
