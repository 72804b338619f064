"""The evaluator agrees with `terraform console` and `tofu console`."""

import random
import re

from support.consoles import guarded, ours, theirs
from support.generated_expressions import FORMS, LEAVES, expressions
from support.tools import need_version
from tfward.hcl.functions import PURE_FUNCTIONS

BY_HAND = [
    "<<-E\n    a\n\n      ${1}\n    b\n    E\n",
    "<<-E\n  a\n${1}\n  E\n",
    '<<-E\n    %{ for x in ["a", "b"] ~}\n    - ${x}\n    %{ endfor ~}\n    end\n    E\n',
    '<<E\n a \\n $${b}\n  ${~ "c" ~}  \n  d\nE\n',
    '{\n  a = 1 + 2\n  ("b") = -3 # c\n\n  c : [\n 1\n - 2,\n ]\n}',
    'substr("abc", -2, 0)',
    "true ? false ? 1 : 2 : 3",
    "false ? 1 : true ? 2 : 3",
    "[[1, [2]]].0[1]",
    "[{ a = [{ b = 1 }, { b = 2 }] }][*].a[*].b",
    r"""yamldecode("a: 1.10\nb: yes\nc: ~\nd: '1.10'\ne: v1")""",
    r'yamldecode("f: 1.2.3\ng: [n, Off, 1e3, .5]\nh: |\n  x\n")',
    'yamldecode("a: &x {b: 1, c: 2}\\nd:\\n  <<: *x\\n  c: 3\\n1: !!str 2\\n")',
    'jsondecode(" {\\"a\\": [1.50, null, \\"\\\\u00e9\\"]} ")',
]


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
