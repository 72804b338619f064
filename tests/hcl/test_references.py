import subprocess
import sys

import pytest

from tfward import hcl
from tfward.model import Document


def references(code, name="main.tf"):
    text = f'{{"a": {code}}}' if name.endswith(".json") else f"a = {code}\n"
    return hcl.references(hcl.outline(Document(name, text)).get("a"))


def dotted(found):
    return [".".join(part or "*" for part in reference.parts) for reference in found]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("module.m[k].id", ["module.m.*.id", "k"]),
        ('module.m["a"].list[0].1', ["module.m.a.list.0.1"]),
        ("module.m[*].id", ["module.m.*.id"]),
        ("module.m.*.id", ["module.m.*.id"]),
        ("(module.m).id", ["module.m.id"]),
        ('"module.m.id $${module.m.id} $${"', []),
        ('"${~ var.a ~}%{ if var.b }${var.c}%{ else }x%{ endif }"', ["var.a", "var.b", "var.c"]),
        ("<<-_E\n  %{ for e in var.a ~}\n  ${e.id}\n  %{ endfor }\n  _E", ["var.a", "var.a.*.id"]),
        ("[for e in module.m : e.id]", ["module.m", "module.m.*.id"]),
        ("[for e in module.m[*] : e.id]", ["module.m.*", "module.m.*.id"]),
        ("{ for k, e in values(module.m) : k => e.id... if k != 1 }", ["module.m", "module.m.*.id"]),
        ("[for module in f() : module.m]", []),
        ("{\n  key = var.a # var.b\n  (var.c) : -1\n  for_each = 2\n}", ["var.a", "var.c"]),
        ("(\n  var.a\n  # why\n  - 1 /* var.b */\n  ? var.é\n  : !!var.if\n)", ["var.a", "var.é", "var.if"]),
        ("provider::a::b(var.a...).id", ["var.a"]),
    ],
)
def test_references_are_found(code, expected):
    assert dotted(references(code)) == expected


def test_json_strings_are_templates():
    found = references('{"${var.k}": ["var.no", "${module.m[\\"a\\"].id}", 1]}', "main.tf.json")
    assert dotted(found) == ["var.k", "module.m.a.id"]


def test_try_guards_all_but_its_last_argument():
    assert [found.is_guarded for found in references("try(a, b, can(c) ? d : e)")] == [
        True,
        True,
        True,
        False,
        False,
    ]


def test_the_span_is_the_reference():
    assert references('"x ${upper(module.m[0].id)}"')[0].span.text == "module.m[0].id"


@pytest.mark.parametrize("code", ["a +", '"${a b}"', '"%{ if a }"'])
def test_broken_code_has_no_answer(code):
    assert references(code) is None


def test_a_plain_string_does_not_load_the_parser():
    program = (
        "import sys; from tfward import hcl, model;"
        "hcl.references(model.Span(model.Document('a.tf', '\"a\"'), 0, 3));"
        "sys.exit('lark' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
