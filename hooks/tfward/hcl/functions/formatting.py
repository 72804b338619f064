"""`format` and `formatlist`."""

import re

from tfward.hcl.branching import across, attempt
from tfward.hcl.deferred import spend
from tfward.hcl.functions.encoding import jsonencode
from tfward.hcl.functions.strings import countable
from tfward.hcl.values import (
    Dynamic,
    Function,
    Invalid,
    String,
    as_bool,
    as_integer,
    as_string,
    as_text,
    concatenate,
    is_text,
    known,
)

_verbs = re.compile(
    r"%(?P<flags>[-+# 0]*+)(?P<width>[0-9]*+)(?P<precision>\.[0-9]*+)?"
    r"(?:\[(?P<index>[0-9]{1,4})\])?(?P<verb>.?)"
).finditer


def _format(template: object, *arguments: object) -> String:
    string = as_string(template)
    parts: list[object] = []
    position = index = used = 0
    for verb in _verbs(string.text):
        spend(len(string.pieces))
        parts.append(string.slice(position, verb.start()))
        position = verb.end()
        if verb[0] == "%%":
            parts.append("%")
            continue
        index = int(verb["index"] or index + 1)
        if not 0 < index <= len(arguments):
            raise Invalid("it gives format() too few arguments")
        used = max(used, index)
        parts.append(_formatted(verb, arguments[index - 1]))
    if used < len(arguments):
        raise Invalid("it gives format() too many arguments")
    return concatenate([*parts, string.slice(position, len(string.text))])


def _formatted(verb: re.Match[str], value: object) -> object:
    if isinstance(value, Dynamic) or (isinstance(value, String) and value.problem and verb["verb"] in "sv"):
        return value
    if verb["precision"] or verb["flags"] not in ("", "-", "0") or len(verb["width"]) > 3:
        raise Dynamic("it gives format() a flag or precision that is not worked out")
    result = _converted(verb["verb"], value)
    if not verb["width"] or verb["verb"] == "t":
        return result
    text, width = countable(result), int(verb["width"])
    if verb["flags"] == "-":
        return text.ljust(width)
    if verb["flags"] == "0" and verb["verb"] == "d":
        return text.zfill(width)
    return text.rjust(width, verb["flags"] or " ")


def _converted(verb: str, value: object) -> object:
    if verb == "s" or (verb == "v" and is_text(value)):
        return as_string(value)
    if verb == "d":
        return str(as_integer(value))
    if verb == "t":
        return as_text(as_bool(value))
    if verb == "q":
        return jsonencode(as_string(value))
    if verb == "v":
        encoded = jsonencode(value)
        # Very large and very small numbers would be written with an exponent.
        if not re.fullmatch(r"-?(?:[0-9]{7,}.*|0\.0000.*)", encoded.text):
            return encoded
    raise Dynamic("it gives format() a verb that is not worked out")


def _formatlist(template: object, *arguments: object) -> object:
    lengths = {len(argument) for argument in arguments if isinstance(argument, list)}
    if len(lengths) > 1:
        raise Invalid("it gives formatlist() lists of different lengths")
    results = []
    for index in range(max(lengths, default=1)):
        row = [attempt(value[index]) if isinstance(value, list) else value for value in arguments]
        results.append(known(across(row, lambda values: _format(template, *values))))
    return results


FUNCTIONS: dict[str, Function] = {"format": _format, "formatlist": _formatlist}
