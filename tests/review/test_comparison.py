"""What the comparison finds. "!" marks a certain break; test_witnesses.py shows those with Terraform."""

import pytest

from support.releases import block, call, compare, moved, output, resource, summary, validation, variable
from support.repositories import module, requires
from tfward.model import Failure

A, B = "terraform_data.a", "terraform_data.b"


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("list(string)", "list( string ) # note", []),
        ("object({ a = string, b = bool })", 'object({\n b = bool\n "a" = string\n})', []),
        ("list", "list(any)", []),
        ("object({ n = optional(bool) })", "object({ n = optional(bool, null) })", []),
        ("any", "string", ["variable-retyped a"]),
        ("string", "number", ["variable-retyped a"]),
        ("list(string)", "set(string)", ["variable-retyped a"]),
        ("number", "string", ["variable-widened a"]),
        ("map(bool)", "any", ["variable-widened a"]),
        ("map(object({}))", "map(object({ n = bool }))", ["variable-retyped a[*].n!"]),
        ("map(object({}))", "map(object({ n = optional(bool, true) }))", ["variable-widened a[*].n"]),
        ("object({ n = bool })", "object({ n = optional(bool) })", ["variable-widened a.n"]),
        (
            "object({ n = optional(number, 4) })",
            "object({ n = optional(number, 8) })",
            ["variable-default a.n"],
        ),
        ("object({ n = list(bool) })", "map(string)", ["variable-retyped a.n!", "variable-retyped a"]),
        (
            "any",
            "map(object({ n = bool, m = optional(bool, true), o = optional(bool) }))",
            ["variable-retyped a", "variable-retyped a[*].n", "variable-default a[*].m"],
        ),
    ],
)
def test_types(old, new, changes):
    assert summary(variable(type=old), variable(type=new)) == changes


LONG = "x" * 200
OPTIONAL = "object({ n = optional(number, 4) })"


@pytest.mark.parametrize(
    ("old", "new", "details"),
    [
        (variable(default='"a b"'), variable(default='"a  b"'), ['a: "a b" -> "a  b"']),
        (
            variable(default="{ x = { y = 1, z = 2 } }"),
            variable(default="{ x = { z = 3, y = 1 } }"),
            ["a.x.z: 2 -> 3"],
        ),
        (variable(default="null"), variable(default='"null"'), ['a: null -> "null"']),
        (variable(default='"2"'), variable(default=2), []),
        (variable(default="<<E\nx\nE"), variable(default="<<F\r\nx\r\nF"), []),
        (variable(type="set(number)", default="[1, 2]"), variable(type="set(number)", default="[2, 1]"), []),
        (variable(type=OPTIONAL, default="{}"), variable(type=OPTIONAL, default="{ n = 4 }"), []),
        (variable(type=OPTIONAL), variable(type=OPTIONAL.replace("4", "8")), ["a.n: 4 -> 8"]),
        (
            variable(default=f'"{LONG}1"'),
            variable(default=f'"{LONG}2"'),
            [f'a: ...{LONG[:20]}1" -> ...{LONG[:20]}2"'],
        ),
        (variable(default=1, sensitive="true"), variable(default=2, sensitive="true"), ["a: *** -> ***"]),
        (variable("db_password", default=1), variable("db_password", default=2), ["db_password: *** -> ***"]),
        (variable(default="[]"), variable(default='[{ token = "t" }]'), ["a: [] -> [{token = ***}]"]),
        (
            variable(type="set(bool)", default="[true]"),
            {"a.tf.json": '{"variable": {"a": {"type": "set(bool)", "default": [ true ]}}}'},
            [],
        ),
    ],
)
def test_defaults(old, new, details):
    assert [f"{change.subject}: {change.detail}" for change in compare(old, new).changes] == details


POSITIVE = variable(inner=validation("var.a > 0"))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("", variable(default="null"), ["added var.a"]),
        (variable(), variable(default=1), ["variable-widened a"]),
        (variable(default=1), variable(default=1, nullable="false"), ["variable-nullable a"]),
        (variable(nullable="false"), variable(), ["variable-widened a"]),
        (variable(), variable(sensitive="true"), ["variable-sensitive a"]),
        (variable(), variable(ephemeral="true"), ["variable-widened a"]),
        (variable(), POSITIVE, ["variable-validation a"]),
        (POSITIVE, POSITIVE.replace("0", "1"), ["variable-validation a"]),
        (POSITIVE, POSITIVE.replace("No.", "Too small.").replace(" > ", ">"), []),
        (POSITIVE, variable(), ["variable-widened a"]),
        (output("a"), output("b"), ["output-removed a!", "added output.b"]),
        (output(sensitive="true"), output(), ["output-sensitive id"]),
        (output(), {"main.tf": output(), "override.tf": output(sensitive="true")}, ["output-sensitive id!"]),
    ],
)
def test_variables_and_outputs(old, new, changes):
    assert summary(old, new) == changes


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (">= 1.0", ">= 2.0", ["requirement-raised hashicorp/null!"]),
        (">= 1.0", ">= 1.9", ["requirement-raised hashicorp/null"]),
        (None, ">= 2.0", ["requirement-raised hashicorp/null"]),
        (">= 2.0", ">= 1.0", []),
        (">= 1.0", ">= 1.0, < 3", ["requirement-capped hashicorp/null"]),
        ("~> 1.0", ">= 1.0.0, < 2.0.0", []),
        ("~> 2.0", "~> 1.0", ["requirement-capped hashicorp/null!"]),
    ],
)
def test_requirements(old, new, changes):
    assert summary(requires(version=old), requires(version=new)) == changes


def test_a_requirement_that_a_child_already_had_is_not_raised():
    child = {"c/main.tf": requires(version=">= 2")}
    old = child | {"main.tf": call() + requires(version=">= 1")}
    assert summary(old, child | {"main.tf": call() + requires(version=">= 2")}) == []


def test_declaring_the_implied_source_of_a_provider_changes_nothing():
    implied = block('resource "null_resource" "a"')
    assert summary(implied, implied + requires()) == []


REMOTE = module("a/b/c", "1.0.0")


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (resource(count="var.n"), resource(), [f"resource-rekeyed {A}"]),
        (
            resource(count="var.n"),
            resource(for_each="var.m") + moved(f"{A}[0]", f'{A}["x"]'),
            [f"resource-rekeyed {A}"],
        ),
        (resource(count="var.n"), resource(for_each="var.m"), [f"resource-rekeyed {A}!"]),
        (resource(count=0), "", []),
        (resource("b") + moved(A, B), resource("b"), [f"moved-removed {A}"]),
        (resource(), resource() + moved(A, B) + moved(B, A), []),
        (resource() + moved(A, B), resource() + moved(A, B), []),
        (REMOTE, "", ["resource-removed module.m!"]),
        (REMOTE, REMOTE.replace('"m"', '"n"') + moved("module.m", "module.n"), []),
        (REMOTE, resource() + moved(f"module.m.{A}", A), ["resource-removed module.m"]),
        (REMOTE + resource(), REMOTE + moved(A, f"module.m.{A}"), []),
        (REMOTE, module("a/b/c", "1.0.1"), ["nested-module module.m"]),
        (call(source="./") + resource(), call(source="./"), [f"resource-removed {A}!"]),
    ],
)
def test_resources(old, new, changes):
    assert summary(old, new) == changes


@pytest.mark.parametrize(
    ("directory", "others", "changes"),
    [
        ("modules/s", {}, ["variable-removed modules/s: a!"]),
        (
            "modules/s",
            {"main.tf": call(source="./modules/s"), "modules/s/README.md": ""},
            ["variable-removed modules/s: a!"],
        ),
        ("modules/s", {"main.tf": call(source="./modules/s")}, ["variable-removed modules/s: a"]),
        ("modules/_s", {}, ["variable-removed modules/_s: a"]),
        ("part", {"main.tf": call(source="./part")}, []),
        ("examples/s", {}, []),
    ],
)
def test_only_a_public_submodule_certainly_has_callers(directory, others, changes):
    main = f"{directory}/main.tf"
    assert summary(others | {main: variable(default=1)}, others | {main: ""}) == changes


def test_calls_that_multiply_past_the_limit_are_refused():
    files = {f"{n}/main.tf": call("a", f"../{n + 1}") + call("b", f"../{n + 1}") for n in range(20)}
    files["main.tf"] = call(source="./0")
    with pytest.raises(Failure, match="limit of 10,000 module calls"):
        compare(files, files)


def test_a_wrapper_does_not_repeat_what_its_module_loses():
    wrapper = {"wrappers/main.tf": call(source="../")}
    assert summary(wrapper | {"main.tf": resource()}, wrapper) == [f"resource-removed {A}!"]


def test_a_broken_submodule_is_named_and_does_not_end_the_review():
    old, new = {"modules/s/main.tf": variable()}, {"modules/s/main.tf": "variable {"}
    assert summary(old, new) == ["not-compared modules/s"]
