"""Regular expressions, common types and YAML escapes agree with the real `console`, or are unknown."""

import json

import pytest

from support.consoles import guarded, ours, theirs
from support.mutations import SCALE
from support.repositories import GIT
from support.tools import need_version

WORKED_OUT = [
    r'regex("(?im)^v[0-9.]+$", "main\nv1.0.0\nx")',
    r'replace("main\nV1\nx", "/(?sim)^v.$/", "y")',
    r'regexall("(?m:a$)|b$", "a\nb\n")',
    r'regexall("(?m)a(?-m)$", "a\na\n")',
    r'regexall("a(?i)b|c", "aB C AB")',
    r'regexall("(a(?i)b)c", "aBc aBC")',
    r'regex("(?U)v.+\\.", "v1.2.3")',
    r'regex("(?U)v.+?\\.", "v1.2.3")',
    r'regexall("\\(?m|a$", "a\n")',
    r'regexall("a{,2}\\z", "aa{,2}")',
    r'regexall("[\\s]|\\s", "a\u000b")',
    r'regex("(?P<major>\\d+)\\.(?P<minor>[[:digit:]]+)", "v1.20")',
    r'regex("(?P<major>\\d+)\\.(\\d+)", "v1.20")',
    r'regexall("[\\s-x]", "a-x")',
    r'regexall("(?i)[[:upper:]]{1,2}[^B]", "Ba ab")',
    r'replace("ab", "/|a/", "-")',
    '(true ? [1] : ["a"])[0]',
    '(true ? [1] : ["a"])[0] == "1" ? "main" : "v1.0.0"',
    'true ? [1, "a"] : [2, "b"]',
    'true ? [1, "a"] : []',
    "true ? [1, 2] : []",
    'false ? { a = "x" } : { a = true }',
    'true ? { a = 1 } : { b = "x" }',
    'true ? { a = [{ b = 1, c = 2 }] } : { a = [{ b = "x", c = "y" }, { b = "z", c = "z" }] }',
    'true ? toset([1]) : toset(["a"])',
    'tolist([[1], ["a"]])',
    'tomap({ a = { n = 1 }, b = { n = "x" } })',
    '"v${true ? 1 : tostring(null)}"',
]
MAY_BE_UNKNOWN = [
    r'regexall("(?i)k", "\u212a")',
    r'regexall("(?x)a b", "ab")',
    r'regexall("\\pL", "é")',
    r'regex("(a*)+", "aa")',
    "true ? 1 : tostring(null)",
    "true ? [1] : compact([])",
    'true ? ["b", "a", "a"] : toset(["c"])',
    'true ? ["b", "a", "a"] : toset([])',
    'true ? [1, "a"] : tolist([2, 3])',
    'true ? "a" : [1]',
    "true ? [1] : [true]",
    r'yamldecode("\"\\UFFFFFFFF\"")',
    r'yamldecode("\"\\U00110000\"")',
    r'yamldecode("a: \"\\ud800\"\nb: c").b',
]
ATOMS = ["a", "b", "A", ".", r"\n", "[^a]", "[a-b]", r"\S", r"[^\sB]", r"\w", "[[:upper:]]", "}", "[]a]"]
MARKS = ["^", "$", r"\b", r"\A", r"\z", "|", "(?i)", "(?m)", "(?s)", "(?U)", "(?im)", "(?-m)", "(?s-i)"]


def pattern(random, depth=2):
    parts = []
    for _ in range(random.randint(1, 4)):
        if random.random() < 0.4:
            parts.append(random.choice(MARKS))
            continue
        atom = random.choice(ATOMS)
        if depth and random.random() < 0.25:
            atom = f"{random.choice(['(', '(?:', '(?m:', '(?i:', '(?-s:'])}{pattern(random, depth - 1)})"
        parts.append(atom + random.choice(["", "", "", "*", "+", "?", "+?", "{1,2}"]))
    return "".join(parts)


def search(random):
    text = "".join(random.choices("aabAB\n\n ", k=random.randint(0, 8)))
    return f"regexall({json.dumps(pattern(random))}, {json.dumps(text)})"


def collection(random, kinds):
    if not kinds:
        return random.choice(["1", "2", '"a"', '"b"', "true"])
    members = [collection(random, kinds[1:]) for _ in range(random.choice([0, 1, 2, 2, 2]))]
    if kinds[0] == "list":
        literal = f"[{', '.join(members)}]"
    else:
        literal = (
            "{" + ", ".join(f"{key} = {member}" for key, member in zip("ab", members, strict=False)) + "}"
        )
    return f"to{kinds[0]}({literal})" if len(kinds) == 1 and members and random.random() < 0.2 else literal


def conditional(random):
    kinds = random.choices(["list", "map"], k=random.randint(1, 2))
    return f"true ? {collection(random, kinds)} : {collection(random, kinds)}"


def answers(folder, tool, expressions):
    codes = list(map(guarded, expressions))
    real = theirs(folder, need_version(tool, 1, 10), codes)
    return list(zip(expressions, map(ours, codes), real, strict=True))


def test_the_value_is_the_tools_own(folder, tool):
    assert [row for row in answers(folder, tool, WORKED_OUT) if row[1] != row[2]] == []


def test_what_cannot_be_matched_is_unknown(folder, tool):
    assert [row for row in answers(folder, tool, MAY_BE_UNKNOWN) if row[1] not in (None, row[2])] == []


@pytest.mark.parametrize(("generate", "share"), [(search, 0.85), (conditional, 0.5)])
def test_generated_expressions_agree(folder, tool, random, generate, share):
    rows = answers(folder, tool, [generate(random) for _ in range(200 * SCALE)])
    answered = [row for row in rows if row[1] is not None]
    assert [row for row in answered if row[1] != row[2]] == []
    assert len(answered) > share * len(rows)


@pytest.mark.parametrize(
    ("ref", "rules"),
    [
        ('(true ? [1] : ["a"])[0] == "1" ? "main" : "v1.0.0"', ["moving-ref"]),
        ('(true ? 1 : get_env("N")) == "1" ? "main" : "v1.0.0"', ["moving-ref"]),
        ('(true ? true : get_env("N")) ? "v1.0.0" : "main"', []),
        ('(true ? ["a", "b"] : [get_env("N", "")])[0] == "a" ? "v1.0.0" : "main"', []),
        (r'yamldecode("\"\\UFFFFFFFF\"")', ["dynamic-source"]),
    ],
)
def test_the_pin_that_is_judged(folder, ref, rules):
    unit = f'terraform {{\n  source = "{GIT}?ref=${{{ref}}}"\n}}\n'
    assert folder.write({"terragrunt.hcl": unit}).check("--select=tfward-pinned-modules").rules == rules
