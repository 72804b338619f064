"""Plans that are made through the real Terragrunt."""

import shutil

import pytest

from support.plans import IGNORED, blamed_line, findings, save_plan
from support.repositories import Repository
from support.tools import need, need_version

pytestmark = [pytest.mark.xdist_group("plan-terragrunt"), pytest.mark.slow]

MODULE = """
variable "name" {}
variable "region" {}
variable "size" {}
resource "terraform_data" "named" { triggers_replace = var.name }
resource "terraform_data" "regional" { triggers_replace = var.region }
resource "terraform_data" "sized" { triggers_replace = "${var.size}-old" }
"""
SHARED = """
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/terraform.tfstate" }
}
locals {
  region = "region-1"
}
inputs = {
  name   = "overridden"
  region = local.region
}
"""
UNIT = """
include "root" {
  path = find_in_parent_folders("root.hcl")
}
terraform {
  source = "SOURCE"
}
inputs = merge({ size = "small" }, {
  name = "name-1"
})
"""


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The unit `remote` moves to a new release, and `local` has its module in the repository."""
    need("terragrunt")
    package = Repository(tmp_path_factory.mktemp("package"))
    package.commit({"db/main.tf": MODULE}, tag="v1.0.0")
    package.commit({"db/main.tf": MODULE.replace("-old", "-new")}, tag="v2.0.0")
    before = {
        "root.hcl": SHARED,
        "remote/terragrunt.hcl": UNIT.replace("SOURCE", package.source("v1.0.0", "db")),
        "local/terragrunt.hcl": UNIT.replace("SOURCE", "${get_repo_root()}/modules//db"),
        "modules/db/main.tf": MODULE,
    }
    repo = Repository(tmp_path_factory.mktemp("live"))
    repo.commit({**before, ".gitignore": IGNORED})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TG_TF_PATH", need_version("terraform", 1, 4))
        for unit in ("remote", "local"):
            repo.run("terragrunt", "apply", "-auto-approve", cwd=unit)
        for name, text in before.items():
            repo.write({name: text.replace('-1"', '-2"').replace("v1.0.0", "v2.0.0").replace("-old", "-new")})
        for unit in ("remote", "local"):
            save_plan(repo, "terragrunt", cwd=unit)
    return repo


@pytest.mark.parametrize("unit", ["remote", "local"])
@pytest.mark.parametrize(
    ("name", "line"), [("named", 'name = "name-2"'), ("regional", 'region = "region-2"')]
)
def test_an_input_is_traced_to_its_line(planned, unit, name, line):
    finding = findings(planned, cwd=unit)[f"terraform_data.{name}"]
    assert blamed_line(planned, finding, unit) == line


def test_the_unit_is_found_beside_its_plan(planned):
    assert (
        "from: input name (remote/terragrunt.hcl:9)" in planned.tfward("check-plan", "remote/plan.json").out
    )


def test_a_new_release_of_the_units_module_is_the_cause(planned):
    finding = findings(planned, "--base", "HEAD", cwd="remote")["terraform_data.sized"]
    assert "cause: the module's new release" in finding["message"]
    assert "?ref=v2.0.0" in blamed_line(planned, finding, "remote")


def test_a_local_module_is_traced_in_the_repository_and_not_in_the_cache(planned):
    finding = findings(planned, "--base", "HEAD", cwd="local")["terraform_data.sized"]
    assert finding["path"] == "../modules/db/main.tf"


def test_a_unit_without_its_cache_is_still_reported(planned, tmp_path):
    no_cache = shutil.ignore_patterns(".terragrunt-cache")
    copy = Repository(shutil.copytree(planned.path, tmp_path / "copy", ignore=no_cache))
    message = findings(copy, cwd="remote")["terraform_data.named"]["message"]
    assert "cannot be traced: the unit has no working directory" in message


def test_the_working_directory_of_another_release_is_not_read(planned):
    unit = planned.read("remote/terragrunt.hcl")
    planned.write({"remote/terragrunt.hcl": unit.replace("v2.0.0", "v3.0.0")})
    message = findings(planned, cwd="remote")["terraform_data.named"]["message"]
    planned.write({"remote/terragrunt.hcl": unit})
    assert "cannot be traced: another release of the unit's module is installed" in message


def test_a_stacks_unit_is_traced_to_its_template(repo, monkeypatch):
    monkeypatch.setenv("TG_TF_PATH", need_version("terraform", 1, 4))
    template = UNIT.replace("SOURCE", "${get_repo_root()}/modules//db")
    stack = 'unit "db" {\n  source = "../template"\n  path = "db"\n}\n'
    files = {"root.hcl": SHARED, "modules/db/main.tf": MODULE, "live/terragrunt.stack.hcl": stack}
    repo.commit({**files, "template/terragrunt.hcl": template, ".gitignore": f"{IGNORED}\n.terragrunt-stack"})
    unit = "live/.terragrunt-stack/db"
    repo.run(need("terragrunt"), "stack", "generate", cwd="live")
    repo.run("terragrunt", "apply", "-auto-approve", cwd=unit)
    for directory in ("template", unit):
        repo.write({f"{directory}/terragrunt.hcl": template.replace("name-1", "name-2")})
    save_plan(repo, "terragrunt", cwd=unit)
    finding = findings(repo, "--base", "HEAD", cwd=unit)["terraform_data.named"]
    assert finding["path"] == "../../../template/terragrunt.hcl"
    assert "cause: the caller's value" in finding["message"]


def test_a_broken_unit_is_named(planned, folder):
    folder.write({"plan.json": planned.read("remote/plan.json"), "terragrunt.hcl": "inputs = {\n"})
    assert "terragrunt.hcl:1 cannot be read" in findings(folder)["terraform_data.named"]["message"]
