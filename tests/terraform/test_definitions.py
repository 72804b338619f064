"""The text of a dynamic value, which baseline entries are made from."""

import pytest

from tfward.model import Document, Span
from tfward.terraform.modules import Definitions


def code(text):
    return Span(Document("/main.tf", text), 0, len(text))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"a": "local.b", "b": "local.c", "c": "1"}, ["local.b", "local.c", "1"]),
        (
            {"a": "local.b", "b": "[local.c,local.d]", "c": "1", "d": "2"},
            ["local.b", "[ local.c local.d ]", "1", "2"],
        ),
        ({"a": "local.b", "b": "local.a"}, ["local.b", "local.a"]),
    ],
)
@pytest.mark.parametrize("longest", [12, 1000])
def test_it_has_each_definition_once_whatever_was_asked_before(values, expected, longest):
    definitions = Definitions({name: code(text) for name, text in values.items()}, {})
    definitions.text(code("local.b"), longest)
    assert definitions.text(code("local.a"), longest) == "\n".join(["local.a", *expected])[:longest]
