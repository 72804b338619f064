"""One answer to which directories are roots, and what follows from it for their locks."""

import json

import pytest

from support.repositories import GIT, LOCK, locked, module, requires
from support.units import source, stack_unit

DEPLOYED = requires() + 'provider "null" {}\n'
COVERED = locked("h1:a", "h1:b")
NO_COUNT_WARNING = {".tfward.toml": 'rules.lock-unproven = "off"\n'}
FROM_TEMPLATE = (
    'generate "p" {\n  path = "p.tf"\n  if_exists = "overwrite"\n  contents = file("../shared/p.tf")\n}\n'
)


def roots(repo, field="path"):
    return [row[field] for row in json.loads(repo.tfward("list", "--roots", "--format", "json").out)["roots"]]


def found(result):
    return [(finding["rule"], finding["path"]) for finding in result.findings]


@pytest.mark.parametrize(
    ("files", "listed", "unlocked"),
    [
        ({"a/main.tf": DEPLOYED}, ["a"], ["a/main.tf"]),
        ({"a/main.tf": requires(), "a/terraform.tfvars": ""}, ["a"], ["a/main.tf"]),
        ({"envs/test/main.tf": DEPLOYED}, ["envs/test"], ["envs/test/main.tf"]),
        ({"a/main.tf": requires()}, [], []),
        ({"a/main.tf": DEPLOYED, "b/main.tf": module("../a")}, [], []),
        ({"examples/a/main.tf": DEPLOYED}, ["examples/a"], []),
        ({"tests/a/main.tf": DEPLOYED}, ["tests/a"], []),
        ({"m/main.tf": "", "m/test/a/main.tf": DEPLOYED}, ["m/test/a"], []),
        ({"examples/a/main.tf": requires(backend=True)}, ["examples/a"], ["examples/a/main.tf"]),
        ({f"a/{LOCK}": COVERED}, [], []),
        ({"shared/p.tf": DEPLOYED, "u/terragrunt.hcl": FROM_TEMPLATE, f"u/{LOCK}": COVERED}, ["u"], []),
    ],
)
def test_the_list_and_the_lock_hook_agree_on_the_roots(repo, files, listed, unlocked):
    repo.stage(files | NO_COUNT_WARNING)
    assert roots(repo) == listed
    assert found(repo.check()) == [("lock-missing", path) for path in unlocked]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a/main.tf": DEPLOYED, "b/main.tf": module("../a")}, {"b/main.tf": None}),
        ({"m/main.tf": "", "m/test/main.tf": DEPLOYED}, {"m/main.tf": None}),
    ],
)
def test_a_commit_that_turns_another_directory_into_a_root_is_refused(repo, before, after):
    repo.commit(before)
    assert repo.check().rules == []
    assert repo.stage(after).check("--hook").rules == ["lock-missing"]


@pytest.mark.parametrize(
    ("files", "tool"),
    [
        ({"a/main.tf": requires("registry.opentofu.org/hashicorp/null", backend=True)}, "tofu"),
        ({".tool-versions": "python 3.11.0\nopentofu 1.11.5\n"}, "tofu"),
        ({".tool-versions": "opentofu 1.11.5\nterraform 1.15.5\n"}, "terraform"),
        ({".tool-versions": "opentofu 1.11.5\n", "a/.terraform-version": "1.15.5\n"}, "terraform"),
    ],
)
def test_the_advice_and_the_list_name_the_same_tool(repo, files, tool):
    (finding,) = repo.stage({"a/main.tf": requires(backend=True), **files}).check().findings
    assert f"run: {tool} get && {tool} providers lock" in finding["fix"]
    assert roots(repo, "tool") == [tool]


@pytest.mark.parametrize(
    ("files", "is_surplus"),
    [
        ({"main.tf": ""}, True),
        ({"main.tf": module("./m"), "m/main.tf": ""}, True),
        ({"terragrunt.hcl": source("./m"), "m/main.tf": ""}, True),
        ({"main.tf": 'resource "null_resource" "a" {}\n'}, False),
        ({"main.tf": module("./m"), "m/main.tf": requires()}, False),
        ({"main.tf": module("./m"), "m/main.tf": module(f"{GIT}?ref=v1.0.0")}, False),
        ({"main.tf": module("./absent")}, False),
        ({"main.tf": module("./m"), "m/main.tf": "", "m/broken.tf": "a {"}, False),
        ({"terragrunt.hcl": source(f"{GIT}?ref=v1.0.0")}, False),
        ({"main.tf": "", "u/terragrunt.hcl": source("..")}, False),
    ],
)
def test_an_entry_is_surplus_only_where_every_module_is_known(repo, files, is_surplus):
    findings = repo.stage({LOCK: COVERED, **files}).check().findings
    severities = [finding["severity"] for finding in findings if finding["rule"] == "lock-surplus"]
    assert severities == ["warning"] * is_surplus


def test_removing_a_childs_last_remote_call_shows_the_surplus_of_its_root(repo):
    files = {"main.tf": module("./m"), "m/main.tf": module(f"{GIT}?ref=v1.0.0"), LOCK: COVERED}
    repo.commit(files | NO_COUNT_WARNING)
    assert repo.stage({"m/main.tf": ""}).check("--hook", "m/main.tf").rules == ["lock-surplus"]


VARIABLE = 'variable "ref" {\n  default = "v1.0.0"\n}\n'


@pytest.mark.parametrize("name", ["a/prod.tfvars", "a/envs/prod.tfvars", "a/envs/prod/terraform.tfvars"])
def test_a_var_file_that_sets_a_branch_is_refused(repo, name):
    repo.commit({"a/main.tf": VARIABLE + module(GIT + "?ref=${var.ref}")})
    repo.stage({name: 'size = 1\nref = "main"\n'})
    for result in (repo.check(), repo.check(name), repo.check("--hook", name)):
        assert result.rules == ["moving-ref"]
    if name.endswith("prod.tfvars"):
        assert [(finding["path"], finding["line"]) for finding in result.findings] == [(name, 2)]


def test_the_var_file_of_another_directory_does_not_count(repo):
    files = {
        "main.tf": VARIABLE + module(GIT + "?ref=${var.ref}"),
        "b/main.tf": "",
        "b/x.tfvars": 'ref = "main"\n',
    }
    assert repo.stage(files).check().rules == []


def test_a_units_own_tfvars_file_reaches_its_source(repo):
    files = {"m/main.tf": VARIABLE + module(GIT + "?ref=${var.ref}"), "u/terragrunt.hcl": source("../m")}
    assert repo.stage(files | {"u/terraform.tfvars": 'ref = "main"\n'}).check().rules == ["moving-ref"]


@pytest.mark.parametrize("start", ["./mods", "../mods", "${path.module}/mods"])
def test_a_local_path_with_a_variable_is_only_not_checked(repo, start):
    result = repo.stage({"a/main.tf": 'variable "env" {}\n' + module(start + "/${var.env}")}).check()
    assert (result.code, result.rules) == (0, ["not-checked"])


def test_a_template_that_no_stack_uses_is_no_error(repo):
    template = source(GIT + "?ref=${values.version}")
    stack = stack_unit("a", GIT + "//a?ref=${values.version}")
    result = repo.stage({"units/a/terragrunt.hcl": template, "stacks/s/terragrunt.stack.hcl": stack}).check()
    assert (result.code, result.rules) == (0, ["not-checked"] * 2)
    assert roots(repo) == []
    repo.stage({"live/terragrunt.stack.hcl": stack_unit("a", "../units/a")})
    assert "dynamic-source" in repo.check().rules
