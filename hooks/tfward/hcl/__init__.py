"""The one way to read HCL, in its native and its JSON syntax.

Every file is outlined into blocks and attribute spans. Plain strings and dotted names are taken as
they stand, and python-hcl2 parses any other expression that a rule asks for.
"""

from tfward.hcl.native_syntax import NativeBody, function_call
from tfward.hcl.references import Reference, references
from tfward.hcl.scanner import block_end, comments, normalized
from tfward.hcl.structure import Block, Body
from tfward.hcl.values import (
    Dynamic,
    Lazy,
    Scope,
    as_native,
    elements,
    entries,
    lazy,
    pieces,
    plain_string,
    read_strings,
    read_value,
    text_of,
)
from tfward.model import Document

__all__ = [
    "Block",
    "Body",
    "Dynamic",
    "Lazy",
    "Reference",
    "Scope",
    "as_native",
    "block_end",
    "comments",
    "elements",
    "entries",
    "function_call",
    "lazy",
    "normalized",
    "outline",
    "pieces",
    "plain_string",
    "read_strings",
    "read_value",
    "references",
    "text_of",
]


def outline(document: Document) -> Body:
    """The top level of a file. Raises Unreadable, as does reading a broken block inside it."""
    if document.is_json:
        from tfward.hcl.json_syntax import JsonBody

        return JsonBody.of_file(document)
    return NativeBody.of_file(document)
