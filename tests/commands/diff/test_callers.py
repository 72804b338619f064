"""The lines of a repository that an upgrade breaks."""

import json

import pytest

from support.releases import block, call, moved, output, resource, reviews, validation, variable
from support.repositories import LOCK, locked, requires
from support.upgrades import breaks


def test_the_lines_that_break_in_the_caller(repo, upgrade):
    old = (
        variable("gone")
        + variable("shape")
        + variable("maybe", type="string")
        + 'output "id" {}\n'
        + requires(version=">= 1")
    )
    new = (
        variable("needed", type="list(bool)")
        + variable("shape", type="list(string)")
        + variable("maybe", type="number")
    )
    uses = [
        "# module.m.id",
        "locals {",
        '  a = "was module.m.id"',
        "  b = [module.m.identity, module.mm.id]",
        '  c = "${module.m[local.k["a"]].id}"',
        '  d = module.m["id"]',
        "}",
    ]
    others = {"live/uses.tf": "\n".join(uses), "live/versions.tf": requires(version="~> 1.2")}
    arguments = '  gone = 1\n  shape = "a"\n  maybe = data.a.b.c\n'
    upgrade({"main.tf": old}, {"main.tf": new + requires(version=">= 2")}, "v1.1.0", arguments, others)
    result = repo.tfward("diff", "--format", "json")
    (review,) = reviews(result)
    assert [(found["place"], found["subject"], found["is_certain"]) for found in review["breaks"]] == [
        ("live/main.tf:3", "gone", True),
        ("live/main.tf:4", "shape", True),
        ("live/main.tf:5", "maybe", False),
        ("live/main.tf:1", "needed", True),
        ("live/uses.tf:5", "id", True),
        ("live/uses.tf:6", "id", True),
        ("live/versions.tf:3", "hashicorp/null", True),
    ]
    assert result.code == 1
    assert review["step"] == "minor"
    assert review["is_understated"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a = [for each in module.m : each.id]", ["2 id!"]),
        ("a = try(module.m.id, null)", ["2 id"]),
        ("a = try(\n  module.m.id,\n  null\n)", ["3 id"]),
        ("a = try(var.x, module.m.id)", ["2 id!"]),
        ('a = join("\\"", module.m.id)', ["2 id!"]),
        ("a = merge(try(var.x, {}), module.m.id)", ["2 id!"]),
        ("a = <<E\nsee module.m.id\nE", []),
        ("a = <<E\n${module.m.id}\nE", ["3 id!"]),
        ("a = module.m.kept.id", []),
        ("a = module.m\nb = local.a.id", ["3 id"]),
    ],
)
def test_uses_of_a_removed_output(repo, upgrade, code, expected):
    upgrade(output() + output("kept"), output("kept"), others={"live/uses.tf": f"locals {{\n{code}\n}}\n"})
    assert breaks(repo) == [f"live/uses.tf:{line}" for line in expected]


def test_an_instance_key_is_not_an_output(repo, upgrade):
    uses = block("locals", a='module.m["id"].kept', b='module.m["x"].id')
    upgrade(
        output() + output("kept"), output("kept"), extra="  for_each = var.x\n", others={"live/uses.tf": uses}
    )
    assert breaks(repo) == ["live/uses.tf:3 id!"]


def test_uses_in_json_and_in_nested_blocks(repo, upgrade):
    others = {
        "live/a.tf.json": json.dumps({"locals": {"a": ["${module.m.id}"]}}),
        "live/b.tf": resource(inner=block('dynamic "rule"', block("content", id="module.m.id"))),
    }
    upgrade(output(), "", others=others)
    assert breaks(repo) == ["live/a.tf.json:1 id!", "live/b.tf:4 id!"]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({"live/uses.tf": output(value="module.m.id")}, "id!"),
        ({"live/uses.tf": output(value="module.m.id", sensitive="true")}, "id"),
        ({"live/uses.tf": output(value="nonsensitive(module.m.id)")}, "id"),
        ({"live/uses.tf": output(value="module.m.id"), "main.tf": call(source="./live")}, "id"),
        ({"live/uses.tf": resource(for_each="module.m.id")}, "id!"),
    ],
)
def test_uses_of_an_output_that_turns_sensitive(repo, upgrade, others, expected):
    upgrade(output(), output(sensitive="true"), others=others)
    assert breaks(repo) == [f"live/uses.tf:2 {expected}"]


SIZE = "object({ size = optional(number) })"


@pytest.mark.parametrize(
    ("old", "new", "value", "expected"),
    [
        ("object({ n = optional(number) })", SIZE, "{\n    n = 8\n  }", ["main.tf:4 a.n!"]),
        ("object({ n = optional(number) })", SIZE, "local.settings", ["locals.tf:2 a.n!"]),
        ("object({ n = optional(number) })", SIZE, "{}", []),
        ("object({ n = optional(number) })", SIZE, "var.x", ["main.tf:3 a"]),
        ("any", SIZE, "{ size = 1, unknown = 2 }", ["main.tf:3 a.unknown"]),
        ("list(any)", "list(object({ n = bool }))", "[{ n = true }, {}]", ["main.tf:3 a[1].n!"]),
        ("string", "number", '"8"', []),
        ("string", "number", '"8 GB"', ["main.tf:3 a!"]),
        ("string", "list(string)", "null", []),
    ],
)
def test_values_against_a_new_type(repo, upgrade, old, new, value, expected):
    others = {"live/locals.tf": block("locals", settings="{ n = 8 }")}
    upgrade(variable(type=old), variable(type=new), extra=f"  a = {value}\n", others=others)
    assert breaks(repo) == [f"live/{line}" for line in expected]


def test_a_new_validation_is_a_line_to_check(repo, upgrade):
    upgrade(variable(), variable(inner=validation("var.a > 1")), extra="  a = 1\n")
    assert breaks(repo) == ["live/main.tf:3 a"]


def test_the_locks_of_the_roots_that_reach_the_call(repo, upgrade):
    def aws(version):
        return locked(provider="hashicorp/aws", version=version)

    others = {
        "between/main.tf": call(source="../live"),
        "behind/main.tf": call(source="../between"),
        f"behind/{LOCK}": aws("6.5.0"),
        "current/main.tf": call(source="../live"),
        f"current/{LOCK}": aws("6.22.0"),
        "unrelated/main.tf": "",
        f"unrelated/{LOCK}": aws("6.5.0"),
        f"live/{LOCK}": aws("6.21.9"),
    }
    upgrade(requires("hashicorp/aws", ">= 6.0"), requires("hashicorp/aws", ">= 6.22"), others=others)
    assert breaks(repo) == [
        f"live/{LOCK}:2 hashicorp/aws >= 6.22!",
        f"behind/{LOCK}:2 hashicorp/aws >= 6.22!",
    ]


def test_a_constraint_of_a_root_that_reaches_the_call(repo, upgrade):
    upgrade("", requires(version="< 1"), others={"main.tf": requires(version=">= 2") + call(source="./live")})
    assert breaks(repo) == ["main.tf:3 hashicorp/null!"]


def test_a_called_submodule_is_removed(repo, upgrade):
    upgrade({"modules/s/main.tf": ""}, {"modules/s/main.tf": None}, subdir="modules/s")
    assert breaks(repo) == ["live/main.tf:2 modules/s!"]


def test_a_change_to_another_submodule_leaves_the_caller_whole(repo, upgrade):
    old = {"main.tf": variable(), "modules/s/main.tf": variable()}
    upgrade(old, old | {"modules/s/main.tf": ""}, extra="  a = 1\n")
    assert breaks(repo) == []


def test_a_resource_that_the_caller_moves_itself_is_not_destroyed(repo, upgrade):
    move = moved("module.m.terraform_data.a", "terraform_data.a")
    upgrade(resource("a") + resource("b"), "", others={"live/moves.tf": resource() + move})
    assert breaks(repo) == ["live/main.tf:1 terraform_data.b"]


def test_a_callers_file_that_cannot_be_read_is_exit_2(repo, upgrade):
    upgrade(output(), "", others={"live/uses.tf": 'output "a" {\n  value module.m.id\n}\n'})
    result = repo.tfward("diff")
    assert result.code == 2
    assert "uses.tf:2" in result.err
