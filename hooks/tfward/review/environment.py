"""How Terraform reads a TF_VAR_ variable, which is how Terragrunt passes an input.

A string arrives as it is, and any other value as JSON. Terraform keeps that text for a variable with a
primitive type or with none, and parses it as HCL for any other, `any` included.
"""

from tfward import hcl
from tfward.model import Piece, Span
from tfward.review import types
from tfward.review.interface import Variable
from tfward.terraform.terragrunt import GeneratedDocument


def is_parsed(variable: Variable) -> bool:
    return variable.has_type and variable.type.name not in types.PRIMITIVES


def is_known(value: Span) -> bool:
    return value.text.startswith(("[", "{")) or hcl.read_value(value).state != "dynamic"


def received(value: Span, variable: Variable) -> Span | None:
    """The value that Terraform converts to the variable's type. None if it refuses the text."""
    if value.text == "null" or not is_known(value):
        return value
    if not is_parsed(variable):
        if value.text.startswith('"'):
            return value
        if value.text.startswith(("[", "{")):
            return code_at(value, '"JSON"')
        return code_at(value, f'"{value.text}"')
    if not value.text.startswith('"'):
        return value
    parsed = code_at(value, hcl.text_of(value).strip())
    if parsed.text and hcl.references(parsed) == [] and is_known(parsed):
        return parsed
    return None


def code_at(place: Span, text: str) -> Span:
    """Code that stands in no file. Every part of it is reported at one place."""
    return Span(GeneratedDocument("input", (Piece(text),), place), 0, len(text))
