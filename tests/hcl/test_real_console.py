"""The evaluator agrees with `terraform console` and `tofu console`."""

import base64
import json
import random
import re

from support.generated_expressions import FORMS, LEAVES, expressions
from support.tools import need_version
from tfward import hcl
from tfward.hcl.functions import PURE_FUNCTIONS
from tfward.model import Document, Span

SCOPE = hcl.Scope({}, PURE_FUNCTIONS.get)
BY_HAND = [
    "<<-E\n    a\n\n      ${1}\n    b\n    E\n",
    "<<-E\n  a\n${1}\n  E\n",
    '<<-E\n    %{ for x in ["a", "b"] ~}\n    - ${x}\n    %{ endfor ~}\n    end\n    E\n',
    '<<E\n a \\n $${b}\n  ${~ "c" ~}  \n  d\nE\n',
    '{\n  a = 1 + 2\n  ("b") = -3 # c\n\n  c : [\n 1\n - 2,\n ]\n}',
    "true ? false ? 1 : 2 : 3",
    "false ? 1 : true ? 2 : 3",
    "[[1, [2]]].0[1]",
    "[{ a = [{ b = 1 }, { b = 2 }] }][*].a[*].b",
    "yamldecode(\"a: 1.10\\nb: yes\\nc: ~\\nd: '1.10'\\ne: v1\\nf: 1.2.3\\ng: [n, Off, 1e3, .5]\\nh: |\\n  x\\n\")",
    'yamldecode("a: &x {b: 1, c: 2}\\nd:\\n  <<: *x\\n  c: 3\\n1: !!str 2\\n")',
    'jsondecode(" {\\"a\\": [1.50, null, \\"\\\\u00e9\\"]} ")',
]


def guarded(expression):
    return f'try(jsonencode((\n{expression}\n)), "error")'


def ours(code):
    value = hcl.read_value(Span(Document("main.tf", code), 0, len(code)), SCOPE)
    return value.text if value.state == "known" else None


def theirs(folder, tool, codes):
    folder.write({"main.tf": "locals {\n  all = [\n" + ",\n".join(codes) + "\n]\n}\n"})
    printed = folder.run(tool, "console", input=b"base64encode(jsonencode(local.all))\n").out
    return json.loads(base64.b64decode(json.loads(printed)))


def compare(folder, tool, seed, each):
    """The differences, and the share of the expressions that tfward works out."""
    codes = [guarded(code) for code in (*BY_HAND, *expressions(random.Random(seed), each))]
    rows = [(code, ours(code), real) for code, real in zip(codes, theirs(folder, tool, codes), strict=True)]
    answered = [(code, value, real) for code, value, real in rows if value is not None]
    return [(code, value, real) for code, value, real in answered if value != real], len(answered) / len(rows)


def test_expressions_agree_with_the_real_tool(folder, tool):
    differences, share = compare(folder, need_version(tool, 1, 10), seed=1, each=6)
    assert differences == []
    assert share > 0.95


def test_the_handwritten_expressions_are_all_worked_out():
    assert [code for code in BY_HAND if ours(guarded(code)) in (None, "error")] == []


def test_every_function_is_compared():
    compared = str((FORMS, LEAVES))
    assert [name for name in PURE_FUNCTIONS if not re.search(rf"\b{name}\(", compared)] == []
