"""The one way to read HCL, in its native and its JSON syntax.

Every file is outlined into blocks and attribute spans. Plain strings are taken as they stand. python-hcl2
parses any other expression that a rule asks for, and one evaluator walks its tree.
"""

from tfward.hcl.literals import as_native, elements, entries, members, plain_string
from tfward.hcl.native_syntax import NativeBody, function_call
from tfward.hcl.reading import (
    lazy,
    lazy_members,
    plain_value,
    read_branches,
    read_strings,
    read_value,
    text_of,
)
from tfward.hcl.references import names_in_text, references, references_in
from tfward.hcl.scanner import block_end, comments, normalized
from tfward.hcl.structure import Attribute, Block, Body, Reference
from tfward.hcl.values import Dynamic, Lazy, Scope, String
from tfward.model import Document

__all__ = [
    "Attribute",
    "Block",
    "Body",
    "Dynamic",
    "Lazy",
    "Reference",
    "Scope",
    "String",
    "as_native",
    "block_end",
    "comments",
    "elements",
    "entries",
    "function_call",
    "lazy",
    "lazy_members",
    "members",
    "names_in_text",
    "normalized",
    "outline",
    "plain_string",
    "plain_value",
    "read_branches",
    "read_strings",
    "read_value",
    "references",
    "references_in",
    "text_of",
]


def outline(document: Document) -> Body:
    """The top level of a file. Raises Unreadable, as does reading a broken block inside it."""
    if document.is_json:
        from tfward.hcl.json_syntax import JsonBody

        return JsonBody.of_file(document)
    return NativeBody.of_file(document)
