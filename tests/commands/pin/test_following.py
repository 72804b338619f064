"""`tfward pin` changes a pin in the file that holds it."""

import json

import pytest

from support.pins import VPC, block, expand
from support.repositories import module
from support.tools import need, need_variables_in_sources

LOCALS = 'locals {\n  ref = "%s"\n}\n'
BY_LOCAL = module("<git>?ref=${local.ref}")
BY_VARIABLE = module("<git>?ref=${var.ref}")
ENVIRONMENT = 'locals {\n  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n}\n'
COMMON = ENVIRONMENT + 'terraform {\n  source = "<git>?ref=${local.env.locals.ref}"\n}\n'
INCLUDE = 'include "common" {\n  path = find_in_parent_folders("common.hcl")\n}\n'
STACK = 'unit "a" {\n  source = "../../units/a"\n  path   = "a"\n  values = { ref = "%s" }\n}\n'
TEMPLATE = 'terraform {\n  source = "<git>?ref=${values.ref}"\n}\n'


def write(repo, remote, files):
    return repo.stage({name: expand(text, remote) for name, text in files.items()})


def data(function):
    return f"locals {{\n  ref = {function}\n}}\n" + BY_LOCAL


@pytest.mark.parametrize(
    ("name", "holder", "others"),
    [
        ("locals.tf", LOCALS, {"main.tf": BY_LOCAL + BY_LOCAL.replace('"m"', '"n"')}),
        ("locals.tf", 'locals {\n  s = "<git>?ref=%s"\n}\n', {"main.tf": block("source = local.s")}),
        ("a.tf.json", '{"locals": {"ref": "%s"}}', {"main.tf": BY_LOCAL}),
        ("variables.tf", 'variable "ref" {\n  default = "%s"\n}\n', {"main.tf": BY_VARIABLE}),
        ("terraform.tfvars", 'ref = "%s"\r\n', {"main.tf": 'variable "ref" {}\n' + BY_VARIABLE}),
        ("refs.yaml", "net: %s # why\n", {"main.tf": data('yamldecode(file("refs.yaml")).net')}),
        ("refs.json", '{"net": "%s"}', {"main.tf": data('jsondecode(file("refs.json")).net')}),
        ("ref.txt", "%s\n", {"main.tf": data('trimspace(file("ref.txt"))')}),
        ("env.hcl", LOCALS, {"a/terragrunt.hcl": COMMON, "b/terragrunt.hcl": COMMON}),
        ("prod/env.hcl", LOCALS, {"common.hcl": COMMON, "prod/a/terragrunt.hcl": INCLUDE}),
        ("live/prod/terragrunt.stack.hcl", STACK, {"units/a/terragrunt.hcl": TEMPLATE}),
    ],
)
def test_only_the_literal_changes(repo, remote, name, holder, others):
    expected = write(repo, remote, {**others, name: holder % "v1.1.0"}).snapshot()
    assert write(repo, remote, {name: holder % "stable"}).tfward("pin").code == 0
    assert repo.snapshot() == expected


@pytest.mark.parametrize(
    ("flags", "call", "before", "after"),
    [
        ([], block(VPC, "version = local.ref"), "~> 1.0", "1.1.0"),
        (["--upgrade=major"], module("<git>?ref=v${local.ref}"), "1.0.0", "2.0.0"),
        (["--to=1.0.5"], module("<git>//dns?ref=dns/${local.ref}"), "v1.0.0", "v1.0.5"),
    ],
)
def test_a_version_or_a_part_of_a_tag(repo, remote, vpc, flags, call, before, after):
    assert write(repo, remote, {"main.tf": LOCALS % before + call}).tfward("pin", *flags).code == 0
    assert repo.read("main.tf") == expand(LOCALS % after + call, remote)


def test_terragrunts_version_attribute(repo, vpc):
    unit = f'terraform {{\n  source  = "tfr:///{vpc}"\n  version = "%s"\n}}\n'
    repo.stage({"terragrunt.hcl": unit % "1.0.0"}).tfward("pin", "--upgrade=minor")
    assert repo.read("terragrunt.hcl") == unit % "1.1.0"


def test_each_branch_of_a_condition(repo, remote):
    call = 'variable "x" {}\n' + module('<git>?ref=${var.x ? "%s" : "%s"}')
    write(repo, remote, {"main.tf": call % ("stable", "main")}).tfward("pin")
    assert repo.read("main.tf") == expand(call % ("v1.1.0", "<main>"), remote)


def test_the_version_comment_goes_with_the_literal(repo, remote):
    files = {"locals.tf": LOCALS % "v1.0.0", "main.tf": module("<git>?ref=${local.ref}&depth=1")}
    write(repo, remote, files).tfward("pin", "--pin=sha")
    assert repo.read("main.tf") == expand(BY_LOCAL, remote)
    assert expand('ref = "<v1.0.0>" # v1.0.0\n', remote) in repo.read("locals.tf")
    repo.tfward("pin", "--upgrade=patch")
    assert expand('ref = "<v1.0.1>" # v1.0.1\n', remote) in repo.read("locals.tf")


def environments(staging, prod):
    files = {"common.hcl": COMMON, "staging/env.hcl": LOCALS % staging, "prod/env.hcl": LOCALS % prod}
    return files | {f"{name}/a/terragrunt.hcl": INCLUDE for name in ("staging", "prod")}


@pytest.mark.parametrize(
    ("arguments", "staging"),
    [
        (["prod", "--to=1.1.0"], "v1.0.0"),
        (["prod/env.hcl", "--to=1.1.0"], "v1.0.0"),
        (["--like=staging"], "v1.1.0"),
    ],
)
def test_one_environment_moves_alone(repo, remote, arguments, staging):
    expected = write(repo, remote, environments(staging, "v1.1.0")).snapshot()
    assert write(repo, remote, environments(staging, "v1.0.0")).tfward("pin", *arguments).code == 0
    assert repo.snapshot() == expected


def output(value):
    return f'output "o" {{\n  value = {value}\n}}\n'


@pytest.mark.parametrize(
    ("arguments", "files", "reason"),
    [
        (
            [],
            {"main.tf": LOCALS % "stable" + BY_LOCAL + output("local.ref")},
            "its pin is at main.tf:2, and main.tf:8 would change too",
        ),
        (
            [],
            {
                "main.tf": LOCALS % "stable"
                + BY_LOCAL
                + "locals {\n  n = f(a.b.id, local.ref)\n}\n"
                + output("local.n")
            },
            "main.tf:8 would change too",
        ),
        (
            [],
            {
                "main.tf": LOCALS % "stable"
                + BY_LOCAL
                + "locals {\n  n = upper(local.ref)\n}\n"
                + output("local.n")
            },
            "main.tf:11 would change too",
        ),
        (
            [],
            {
                "main.tf": LOCALS % "stable"
                + BY_LOCAL
                + "# tfward: ignore[moving-ref] why\n"
                + BY_LOCAL.replace('"m"', '"n"')
            },
            "main.tf:8 would change too",
        ),
        (
            ["--upgrade=patch"],
            {"main.tf": LOCALS % "v1.0.0" + BY_LOCAL + module("<git>//dns?ref=dns/${local.ref}", name="n")},
            "calls that share main.tf:2 need different pins",
        ),
        (
            ["--pin=sha"],
            {"main.tf": LOCALS % "1.0.0" + module("<git>?ref=v${local.ref}")},
            "no single literal",
        ),
        (
            [],
            {
                "env.hcl": LOCALS % "stable",
                "a/terragrunt.hcl": COMMON + "inputs = { r = local.env.locals.ref }\n",
            },
            "a/terragrunt.hcl:7 would change too",
        ),
        (
            ["a"],
            {"env.hcl": LOCALS % "stable", "a/terragrunt.hcl": COMMON, "b/terragrunt.hcl": COMMON},
            "b/terragrunt.hcl:4 would change too",
        ),
        (
            ["a"],
            {
                "env.hcl": LOCALS % "stable",
                "common.hcl": COMMON,
                "a/terragrunt.hcl": INCLUDE,
                "b/terragrunt.hcl": INCLUDE,
            },
            "b has the same pin, and was not chosen",
        ),
        (
            [],
            {
                ".tfward.toml": 'exclude = ["env.hcl"]\n',
                "env.hcl": LOCALS % "stable",
                "a/terragrunt.hcl": COMMON,
            },
            "env.hcl, which is excluded",
        ),
    ],
)
def test_a_literal_that_something_else_needs_is_left(repo, remote, arguments, files, reason):
    before = write(repo, remote, files).snapshot()
    assert reason in repo.tfward("pin", *arguments).out
    assert repo.snapshot() == before


def test_other_keys_of_a_map_do_not_hold_a_pin_back(repo, remote):
    text = 'locals {\n  all = { a = "%s", b = "%s", name = "x" }\n}\n' + output(
        "[local.all.name, local.all.b]"
    )
    text += module("<git>?ref=${local.all.a}", name="a") + module("<git>?ref=${local.all.b}", name="b")
    assert write(repo, remote, {"main.tf": text % ("stable", "stable")}).tfward("pin").code == 1
    assert repo.read("main.tf") == expand(text % ("v1.1.0", "stable"), remote)


def test_a_hidden_use_holds_back_only_its_own_directory(repo, remote):
    text = LOCALS % "stable" + BY_LOCAL
    hidden = "locals {\n  n = upper(local.ref)\n}\n" + output("local.n")
    write(repo, remote, {"a/main.tf": text + hidden, "b/main.tf": text}).tfward("pin")
    assert '"stable"' in repo.read("a/main.tf")
    assert '"v1.1.0"' in repo.read("b/main.tf")


def test_a_broken_unit_elsewhere_stops_nothing(repo, remote):
    files = {"a/env.hcl": LOCALS % "stable", "a/x/terragrunt.hcl": COMMON, "b/terragrunt.hcl": "{"}
    assert write(repo, remote, files).tfward("pin", "a").code == 0
    assert repo.tfward("pin").code != 0


def test_opentofu_installs_the_same_code_afterwards(repo, remote):
    write(repo, remote, {"main.tf": LOCALS % "stable" + BY_LOCAL}).tfward("pin", "--pin=sha")
    repo.run(need_variables_in_sources("tofu"), "get")
    assert repo.git("rev-parse", "HEAD", cwd=".terraform/modules/m") == remote.at["v1.1.0"]


def test_terragrunt_renders_the_new_pin(repo, remote):
    write(repo, remote, environments("v1.0.0", "stable")).tfward("pin")
    rendered = repo.run(need("terragrunt"), "render", "--json", cwd="prod/a").out
    assert json.loads(rendered)["terraform"]["source"] == remote.source("v1.1.0")
