"""Shapes that the built-in provider cannot plan. The line to blame ends in `# here`."""

import json

import pytest

from support.plans import blamed_line, change, findings, plan, replacement

DISKS = """
locals {
  other = "no"
  disks = [{
    size      = 1
    encrypted = true # here
  }]
}
"""
CASES = {
    "nested block": (
        ("disk", 1, "encrypted"),
        """resource "a_b" "c" {
  disk { encrypted = false }
  disk {
    size      = 1
    encrypted = true # here
  }
}""",
    ),
    "dynamic block": (
        ("disk", 0, "encrypted"),
        DISKS
        + """resource "a_b" "c" {
  dynamic "disk" {
    for_each = local.disks
    iterator = item
    content {
      name      = local.other
      encrypted = item.value.encrypted
    }
  }
}""",
    ),
    "dynamic block in another": (
        ("group", 0, "disk", 0, "encrypted"),
        """locals {
  groups = [{
    disks = [{
      encrypted = true # here
    }]
  }]
}
resource "a_b" "c" {
  dynamic "group" {
    for_each = local.groups
    content {
      dynamic "disk" {
        for_each = group.value.disks
        content { encrypted = lookup(disk.value, "encrypted", false) }
      }
    }
  }
}""",
    ),
    "whole block": (("disk",), 'resource "a_b" "c" {\n  disk {\n    size = 1 # here\n  }\n}'),
    "unset": (("name",), 'resource "a_b" "c" { # here\n}'),
    "merged map": (
        ("tags", "b"),
        """locals {
  a = "no"
  common = {
    b = "yes" # here
  }
}
resource "a_b" "c" { tags = merge({ a = local.a }, local.common) }""",
    ),
    "data source": (("name",), 'data "a_b" "d" { # here\n}\nresource "a_b" "c" { name = data.a_b.d.id }'),
}


def traced(folder, files, *entries):
    folder.write({**files, "plan.json": plan(*entries)})
    return findings(folder)[entries[0]["address"]]


@pytest.mark.parametrize(("path", "code"), CASES.values(), ids=CASES)
def test_the_line_is_found(folder, path, code):
    finding = traced(folder, {"main.tf": code + "\n"}, replacement("a_b.c", *path))
    assert blamed_line(folder, finding).endswith("# here")


@pytest.mark.parametrize(
    ("address", "arguments"),
    [
        ("a_b.c[1]", "count = 2\n name = local.list[count.index]"),
        ("a_b.c[1]", "count = 2\n name = element(local.list, count.index)"),
        ('a_b.c["é"]', "for_each = local.map\n name = each.value"),
        ('a_b.c["é"]', "for_each = local.map\n name = local.map[each.key]"),
    ],
)
def test_an_instance_key_selects_the_element(folder, address, arguments):
    values = 'locals {\n list = [\n 1,\n 2, # here\n ]\n map = {\n a = 1\n "é" = 2 # here\n }\n}\n'
    code = f'\ufeff{values}resource "a_b" "c" {{\n {arguments}\n}}\n'.replace("\n", "\r\n")
    finding = traced(folder, {"main.tf": code}, replacement(address, "name"))
    assert blamed_line(folder, finding).endswith("# here")


def test_json_syntax_is_traced(folder):
    content = {"locals": {"size": 5}, "resource": {"a_b": {"c": {"disk": {"size": "${local.size}"}}}}}
    files = {"main.tf.json": json.dumps(content, indent=1)}
    finding = traced(folder, files, replacement("a_b.c", "disk", 0, "size"))
    assert blamed_line(folder, finding) == '"size": 5'


def test_a_local_that_refers_to_itself_ends_the_trace(folder):
    code = 'locals {\n  a = local.a.b\n}\nresource "a_b" "c" { name = local.a }\n'
    assert (
        "from: local.a (main.tf:2)"
        in traced(folder, {"main.tf": code}, replacement("a_b.c", "name"))["message"]
    )


def test_the_last_tfvars_file_wins(folder):
    files = dict.fromkeys(("terraform.tfvars", "a.auto.tfvars", "b.auto.tfvars"), 'v = "x"\n')
    files["main.tf"] = 'variable "v" {}\nresource "a_b" "c" { name = var.v }\n'
    assert traced(folder, files, replacement("a_b.c", "name"))["path"] == "b.auto.tfvars"


def test_an_override_wins(folder):
    files = dict.fromkeys(("main.tf", "a_override.tf"), 'resource "a_b" "c" { name = "x" }\n')
    assert traced(folder, files, replacement("a_b.c", "name"))["path"] == "a_override.tf"


def test_the_candidate_that_holds_the_planned_value_comes_first(folder):
    code = 'locals {\n on = true\n a = "new"\n}\nresource "a_b" "c" { name = local.on ? local.a : "" }\n'
    entry = replacement("a_b.c", "name", before={"name": "old"}, after={"name": "new"})
    finding = traced(folder, {"main.tf": code}, entry)
    assert "from: local.a (main.tf:3); or from: local.on (main.tf:2)" in finding["message"]


def with_new_id(address, old):
    return replacement(address, "id", before={"id": old}, after={}, after_unknown={"id": True})


def test_a_computed_index_means_the_instance_whose_id_was_held(folder):
    files = {
        "main.tf": 'module "m" {\n source = "./m"\n count = 2\n}\n',
        "user.tf": 'resource "a_b" "c" { id = one(module.m[*].id) }\n',
        "m/main.tf": 'resource "a_b" "d" {}\noutput "id" { value = a_b.d.id }\n',
    }
    others = with_new_id("module.m[0].a_b.d", "first"), with_new_id("module.m[1].a_b.d", "second")
    finding = traced(folder, files, with_new_id("a_b.c", "second"), *others)
    assert "follows from: module.m[1].a_b.d" in finding["message"]


def test_a_known_value_does_not_follow_from_an_unknown_one(folder):
    code = 'resource "a_b" "d" {}\nresource "a_b" "c" { name = false ? a_b.d.id : "new" }\n'
    entry = replacement("a_b.c", "name", before={"name": "old"}, after={"name": "new"})
    assert (
        "follows from" not in traced(folder, {"main.tf": code}, entry, with_new_id("a_b.d", "x"))["message"]
    )


def test_a_value_from_a_new_resource_names_it(folder):
    code = 'resource "a_b" "d" {}\nresource "a_b" "c" { id = a_b.d.id }\n'
    created = change("a_b.d", "create", after_unknown={"id": True})
    finding = traced(folder, {"main.tf": code}, with_new_id("a_b.c", "x"), created)
    assert "from: a new instance of a_b.d (main.tf:1)" in finding["message"]


def test_replacements_that_seem_to_follow_from_each_other_are_both_reported(folder):
    code = 'resource "a_b" "d" { id = a_b.c.id }\nresource "a_b" "c" { id = a_b.d.id }\n'
    folder.write({"main.tf": code, "plan.json": plan(with_new_id("a_b.c", "x"), with_new_id("a_b.d", "y"))})
    assert set(findings(folder)) == {"a_b.c", "a_b.d"}


def test_an_expression_that_cannot_be_parsed_is_named(folder):
    finding = traced(folder, {"main.tf": 'resource "a_b" "c" { name = 1 + }\n'}, replacement("a_b.c", "name"))
    assert "cannot be traced: the expression at main.tf:1 cannot be parsed" in finding["message"]
