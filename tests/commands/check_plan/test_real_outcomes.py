"""What else the real tools print: state, logs, and plans that fail, forget or leave things out."""

import pytest

from support.plans import apply, findings, save_plan
from support.tools import need_version

TWO = 'resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}\n'
FAILING = """
resource "terraform_data" "c" {
  lifecycle {
    precondition {
      condition     = path.module == "elsewhere"
      error_message = "No."
    }
  }
}
"""
FORGETTING = """
resource "terraform_data" "a" {}
removed {
  from = terraform_data.b
  lifecycle { destroy = false }
}
"""


@pytest.fixture
def applied(folder, tool):
    need_version(tool, 1, 4)
    apply(folder.write({"main.tf": TWO}), tool)
    return folder


def test_what_is_not_a_good_plan_is_refused(applied, tool):
    need_version(tool, 1, 6)
    outputs = {"is state, not a plan": applied.run(tool, "show", "-json").out}
    outputs["is the log that `plan -json` prints"] = applied.run(tool, "plan", "-json").out
    applied.write({"main.tf": TWO + FAILING}).run(tool, "plan", "-out=tfplan", check=False)
    outputs["is a plan that failed"] = applied.run(tool, "show", "-json", "tfplan").out
    for cause, output in outputs.items():
        result = applied.write({"plan.json": output}).tfward("check-plan", "plan.json")
        assert result.code == 2
        assert cause in result.err


def test_a_plan_without_changes_meets_the_expectation(applied, tool):
    save_plan(applied, tool)
    result = applied.tfward("check-plan", "plan.json", "--expect-no-changes")
    assert result.code == 0
    assert result.out.endswith("No findings. Plan of 2 resources: none changes.\n")


def test_a_forgotten_resource_is_a_warning(applied, tool):
    need_version(tool, 1, 10)
    save_plan(applied.write({"main.tf": FORGETTING}), tool)
    assert findings(applied)["terraform_data.b"]["rule"] == "plan-forgets"
    assert applied.tfward("check-plan", "plan.json").code == 0


@pytest.mark.slow
def test_a_targeted_plan_is_called_incomplete(folder):
    need_version("terraform", 1, 8)
    save_plan(folder.write({"main.tf": TWO}), "terraform", "-target=terraform_data.a")
    assert "The plan is incomplete" in folder.tfward("check-plan", "plan.json").out
