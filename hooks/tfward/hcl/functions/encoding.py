"""JSON, YAML and Base64. A decoded string knows where it stands in the text that was decoded."""

import base64
import json
from functools import lru_cache, partial

from tfward.hcl import json_syntax, literals
from tfward.hcl.branching import attempt
from tfward.hcl.deferred import Deferred, spend
from tfward.hcl.values import (
    MOST_CHARS,
    Choice,
    Dynamic,
    Function,
    Invalid,
    String,
    as_string,
    as_text,
    concatenate,
    gap,
    is_text,
    too_long,
)
from tfward.model import Document, Piece, Span

_ALSO_ESCAPED = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


def jsonencode(value: object) -> String:
    return concatenate(_json_parts(value))


def _json_parts(value: object) -> list[object]:
    spend()
    if isinstance(value, Choice):
        value = value.problem
    if isinstance(value, Dynamic):
        value = gap(value)
    if isinstance(value, String):
        return ['"', value._replace(pieces=tuple(map(_escaped, value.pieces))), '"']
    if is_text(value):
        return _json_parts(as_string(value))
    if isinstance(value, list):
        return _bracketed("[", [_json_parts(attempt(item)) for item in value], "]")
    if isinstance(value, dict):
        members = [[*_json_parts(key), ":", *_json_parts(attempt(value[key]))] for key in sorted(value)]
        return _bracketed("{", members, "}")
    return ["null" if value is None else value]


def _bracketed(opener: str, members: list[list[object]], closer: str) -> list[object]:
    separated = [part for member in members for part in (",", *member)]
    return [opener, *separated[1:], closer]


def _escaped(piece: Piece) -> Piece:
    return piece._replace(text=json.dumps(piece.text, ensure_ascii=False)[1:-1].translate(_ALSO_ESCAPED))


@lru_cache(maxsize=64)
def _jsondecode(source: String) -> object:
    text = source.text
    try:
        json.loads(text, parse_int=str, parse_float=str, parse_constant=int)
    except ValueError:
        raise Invalid("it decodes text that is not valid JSON") from None
    whole = Span(Document(".json", text), len(text) - len(text.lstrip()), len(text.rstrip()))
    return _from_json(whole, source)


def _from_json(value: Span, source: String) -> object:
    if (members := literals.entries(value)) is not None:
        return {key: Deferred(partial(_from_json, member, source)) for key, member in members.items()}
    if (items := literals.elements(value)) is not None:
        return [Deferred(partial(_from_json, item, source)) for item in items]
    if not value.text.startswith('"'):
        return json_syntax.constant(value.text)
    if "\\" in value.text:
        return json.loads(value.text)
    return source.slice(value.start + 1, value.end - 1)


def _yamldecode(value: object) -> object:
    from tfward.hcl.functions.yaml_data import decode

    return decode(as_string(value))


def _base64encode(value: object) -> str:
    text = as_text(value)
    if len(text) > MOST_CHARS:
        raise too_long()
    return base64.b64encode(text.encode("utf-8", "replace")).decode()


def _base64decode(value: object) -> str:
    text = as_text(value).replace("\r", "").replace("\n", "")
    try:
        return base64.b64decode(text, validate=True).decode()
    except ValueError:
        raise Invalid("it decodes text that is not valid Base64") from None


FUNCTIONS: dict[str, Function] = {
    "base64decode": _base64decode,
    "base64encode": _base64encode,
    "jsondecode": lambda value: _jsondecode(as_string(value)),
    "jsonencode": jsonencode,
    "yamldecode": _yamldecode,
}
