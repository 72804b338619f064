"""One configuration is applied and changed in many ways, and each tool makes the plan."""

import shlex

import pytest

from support.plans import IGNORED, apply, blamed_line, findings, save_plan
from support.repositories import Repository
from support.tools import need_version

pytestmark = [pytest.mark.xdist_group("real-plans"), pytest.mark.slow]

PACKAGE = {
    "main.tf": """
variable "name" {}
variable "ranges" {}
variable "queues" {}
variable "zone" { default = "a" }
locals {
  full_name = "${var.name}-${var.zone}"
}
resource "terraform_data" "db" {
  triggers_replace = local.full_name
}
resource "terraform_data" "subnet" {
  count            = length(var.ranges)
  triggers_replace = element(concat(var.ranges, [""]), count.index)
}
resource "terraform_data" "route" {
  count            = length(var.ranges)
  triggers_replace = element(reverse(terraform_data.subnet[*].id), count.index)
}
module "queue" {
  source   = "./queue"
  for_each = var.queues
  size     = each.value.size
}
output "db" { value = terraform_data.db.id }
""",
    "queue/main.tf": """
variable "size" {}
resource "terraform_data" "this" {
  triggers_replace = var.size
}
""",
}
ROOT = """
variable "region" {}
variable "tier" { default = "tier-1" }
variable "flag" { default = "off" }
variable "stage" { default = "none" }
variable "password" { sensitive = true }
locals {
  left     = "left-1"
  right    = "right"
  revision = "revision-1"
}
module "app" {
  source = "SOURCE"
  name   = "name-1"
  ranges = [
    "range-a",
    "range-1",
    "range-c",
  ]
  queues = {
    kept = { size = 5 }
    "a.b[0]" = {
      note = "same"
      size = "size-1"
    }
    dropped = { size = 5 }
  }
}
resource "terraform_data" "client" { triggers_replace = module.app.db }
resource "terraform_data" "regional" { triggers_replace = var.region }
resource "terraform_data" "tiered" { triggers_replace = var.tier }
resource "terraform_data" "flagged" { triggers_replace = var.flag }
resource "terraform_data" "staged" { triggers_replace = var.stage }
resource "terraform_data" "secret" { triggers_replace = { (var.password) = var.password } }
resource "terraform_data" "mixed" { triggers_replace = "${local.right}/${local.left}" }
resource "terraform_data" "keyed" { triggers_replace = { a = local.right, b = local.left } }
resource "terraform_data" "revision" { input = local.revision }
resource "terraform_data" "triggered" {
  lifecycle { replace_triggered_by = [terraform_data.revision] }
}
resource "terraform_data" "chained" {
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.tiered]
  }
}
resource "terraform_data" "requested" {}
"""
ONLY_BEFORE = """
resource "terraform_data" "deleted" {}
resource "terraform_data" "old_name" {}
"""
ONLY_AFTER = """
resource "terraform_data" "new_name" {}
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
resource "terraform_data" "imported" {}
import {
  to = terraform_data.imported
  id = "import-hunter2"
}
"""
QUEUE = 'module.app.module.queue["a.b[0]"].terraform_data.this'
DROPPED = 'module.app.module.queue["dropped"].terraform_data.this'


@pytest.fixture(scope="module", params=["terraform", "tofu"])
def planned(request, tmp_path_factory):
    tool = need_version(request.param, 1, 5)
    package = Repository(tmp_path_factory.mktemp("package"))
    package.commit(PACKAGE, tag="v1.0.0")
    before = {
        "main.tf": ROOT.replace("SOURCE", package.source("v1.0.0")),
        "terraform.tfvars": 'region = "overridden"\npassword = "hunter2-1"\n',
        "z.auto.tfvars": '# The region.\nregion = "region-1"\n',
        "env/prod.tfvars": 'stage = "stage-1"\n',
        "env/dev.tfvars": 'stage = "dev"\n',
    }
    repo = Repository(tmp_path_factory.mktemp("root"))
    repo.commit({**before, "more.tf": ONLY_BEFORE, ".gitignore": IGNORED})
    apply(repo, tool, "-var-file=env/prod.tfvars")
    after = {name: text.replace('-1"', '-2"') for name, text in before.items()}
    after["main.tf"] = after["main.tf"].replace("    dropped = { size = 5 }\n", "")
    repo.write({**after, "more.tf": ONLY_AFTER})
    save_plan(repo, tool, "-var-file=env/prod.tfvars", "-var=flag=on", "-replace=terraform_data.requested")
    return repo


@pytest.fixture(scope="module")
def found(planned):
    return findings(planned)


@pytest.fixture(scope="module")
def compared(planned):
    return findings(planned, "--base", "HEAD")


LINES = {
    "module.app.terraform_data.db": 'name = "name-2"',
    "module.app.terraform_data.subnet[1]": '"range-2",',
    QUEUE: 'size = "size-2"',
    DROPPED: "queues = {",
    "terraform_data.regional": 'region = "region-2"',
    "terraform_data.tiered": 'variable "tier" { default = "tier-2" }',
    "terraform_data.staged": 'stage = "stage-2"',
    "terraform_data.keyed": 'left = "left-2"',
    "terraform_data.triggered": 'revision = "revision-2"',
}


@pytest.mark.parametrize(("address", "line"), LINES.items())
def test_a_change_is_traced_to_its_line(planned, found, address, line):
    assert blamed_line(planned, found[address]) == line


@pytest.mark.parametrize(("address", "line"), LINES.items())
def test_the_base_confirms_the_line(planned, compared, address, line):
    assert blamed_line(planned, compared[address]) == line
    assert "cause: the caller's value, which changed since HEAD" in compared[address]["message"]


def test_the_trace_names_the_attribute_and_each_definition(found):
    assert found["module.app.terraform_data.db"]["message"] == (
        "module.app.terraform_data.db is replaced, forced by triggers_replace; "
        "set by: triggers_replace of terraform_data.db (.terraform/modules/app/main.tf:10); "
        "from: local.full_name (.terraform/modules/app/main.tf:7); "
        "from: name of module.app (main.tf:14)"
    )


def test_every_candidate_is_named(found):
    assert "local.left" in found["terraform_data.mixed"]["message"]
    assert "local.right" in found["terraform_data.mixed"]["message"]


def test_the_base_narrows_the_candidates(compared):
    assert "local.left" in compared["terraform_data.mixed"]["message"]
    assert "local.right" not in compared["terraform_data.mixed"]["message"]


def test_a_member_that_stays_the_same_is_no_candidate(found):
    assert "local.right" not in found["terraform_data.keyed"]["message"]


def test_a_value_from_the_command_line_is_not_blamed_on_the_default(compared):
    message = compared["terraform_data.flagged"]["message"]
    assert "var.flag is given by -var" in message
    assert "This cannot be compared: var.flag" in message


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("terraform_data.client", "module.app.terraform_data.db"),
        ("module.app.terraform_data.route[1]", "module.app.terraform_data.subnet[1]"),
        ("terraform_data.chained", "terraform_data.tiered"),
    ],
)
def test_a_replacement_is_shown_under_the_one_that_it_follows_from(planned, address, cause):
    headlines = [
        line for line in planned.tfward("check-plan", "plan.json").out.splitlines() if "error[" in line
    ]
    position = next(index for index, line in enumerate(headlines) if f" {cause} is replaced" in line)
    assert f" {address} is replaced" in headlines[position + 1]
    assert headlines[position + 1].startswith("    ")


def test_a_requested_replacement_is_called_so(found):
    assert "`-replace` asks for it" in found["terraform_data.requested"]["message"]


def test_a_deleted_block_is_a_destroy(compared):
    assert compared["terraform_data.deleted"]["rule"] == "plan-destroys"
    assert "cause: the caller's code" in compared["terraform_data.deleted"]["message"]


@pytest.mark.parametrize("name", ["new_name", "imported", "revision"])
def test_moves_imports_and_updates_pass(found, name):
    assert f"terraform_data.{name}" not in found


def test_the_summary_counts_them(planned):
    assert planned.tfward("check-plan", "plan.json").out.endswith("2 to destroy, 1 to move, 1 to import.\n")


@pytest.mark.parametrize("output_format", ["text", "markdown", "json", "sarif", "github", "gitlab"])
def test_every_format_fails_without_a_secret(planned, output_format):
    result = planned.tfward("check-plan", "plan.json", "--base", "HEAD", "--format", output_format)
    assert "hunter2" in planned.read("plan.json")
    assert result.code == 1
    assert "terraform_data.secret" in result.out
    assert "hunter2" not in result.text


def test_the_printed_fixes_make_the_plan_pass(planned, found):
    arguments = [
        word for finding in found.values() for word in shlex.split(finding["fix"].partition(" with ")[2])
    ]
    assert planned.tfward("check-plan", "plan.json", *arguments).code == 0


def test_the_binary_plan_is_refused(planned):
    result = planned.tfward("check-plan", "tfplan")
    assert result.code == 2
    assert "is a binary plan file" in result.err


def test_the_state_file_is_refused(planned):
    result = planned.tfward("check-plan", "terraform.tfstate")
    assert result.code == 2
    assert "is state, not a plan" in result.err
