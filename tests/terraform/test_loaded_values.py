"""A source is judged with exactly the values that the tools would load."""

import json

import pytest

from support.repositories import GIT, module
from support.tools import need_variables_in_sources

TAG, BRANCH = 'ref = "v1.0.0"\n', 'ref = "main"\n'


def by_variable(default, source=GIT):
    return f'variable "ref" {{\n  default = "{default}"\n}}\n' + module(f"{source}?ref=${{var.ref}}")


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"main.tf": by_variable("v1.0.0"), ".auto.tfvars": BRANCH}, ["moving-ref"]),
        ({"main.tf": by_variable("v1.0.0"), ".prod.auto.tfvars.json": '{"ref": "main"}'}, ["moving-ref"]),
        ({"c/main.tf": by_variable("main"), "c/terraform.tfvars": TAG}, []),
        (
            {"main.tf": module("./c"), "c/main.tf": by_variable("main"), "c/terraform.tfvars": TAG},
            ["moving-ref"],
        ),
        ({"main.tf": module("./c"), "c/main.tf": by_variable("v1.0.0"), "c/terraform.tfvars": BRANCH}, []),
        ({"main.tf": module("./c", extra=BRANCH), "c/main.tf": by_variable("v1.0.0")}, ["moving-ref"]),
        ({"main.tf": module("./c", extra=TAG), "c/main.tf": by_variable("main")}, []),
        (
            {
                "main.tf": module("./b", extra=BRANCH),
                "b/main.tf": 'variable "ref" {}\n' + module("../c", extra="ref = var.ref\n"),
                "c/main.tf": by_variable("v1.0.0"),
            },
            ["moving-ref"],
        ),
        (
            {
                "u/terragrunt.hcl": 'terraform {\n  source = "../c"\n}\ninputs = { ref = "main" }\n',
                "c/main.tf": by_variable("v1.0.0"),
            },
            ["moving-ref"],
        ),
    ],
)
def test_variables(repo, files, rules):
    assert repo.stage(files).check().rules == rules


def test_a_commit_that_changes_only_what_a_caller_passes(repo):
    repo.commit({"main.tf": module("./c", extra=TAG), "c/main.tf": by_variable("main")})
    assert repo.stage({"main.tf": module("./c")}).check("--hook", "main.tf").rules == ["moving-ref"]


def test_a_commit_that_changes_only_the_data_file_that_a_source_reads(repo):
    source = f'{GIT}?ref=${{jsondecode(file("../refs.json")).dns}}'
    repo.commit({"live/main.tf": module(source), "refs.json": '{"dns": "v1.0.0"}'})
    assert repo.stage({"refs.json": '{"dns": "main"}'}).check("--hook", "refs.json").rules == ["moving-ref"]


PINNED = module(f"{GIT}?ref=v1.0.0")


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"main.tf": 'variable "s" {}\n' + module("${var.s}"), "main.tofu": PINNED}, ["dynamic-source"]),
        ({"main.tf": module("${local.s}"), "locals.tofu": 'locals {\n  s = "./c"\n}\n'}, []),
    ],
)
def test_terraforms_view_is_judged_unless_it_needs_the_tofu_files(folder, files, rules):
    assert folder.write(files).check().rules == rules


def test_a_null_version_in_an_override_removes_the_pin_as_in_the_real_tool(folder, registry, tool):
    need_variables_in_sources(tool)  # Terraform 1.11 still keeps the pin
    for version in ("1.0.0", "2.0.0"):
        registry.add_module("acme/vpc/aws", version, {"main.tf": ""})
    override = 'module "m" {\n  version = null\n}\n'
    folder.write({"main.tf": module("acme/vpc/aws", "1.0.0"), "override.tf": override}).run(tool, "get")
    entries = json.loads(folder.read(".terraform/modules/modules.json"))["Modules"]
    assert [entry["Version"] for entry in entries if entry["Key"]] == ["2.0.0"]
    assert folder.check().rules == ["floating-version"]
