"""Each list of actions that Terraform or OpenTofu can write."""

import pytest

from support.plans import change, findings, plan


@pytest.mark.parametrize(
    ("actions", "rules"),
    [
        *(([action], []) for action in ("no-op", "read", "open", "create", "update")),
        (["delete"], ["plan-destroys"]),
        (["delete", "create"], ["plan-replaces"]),
        (["create", "delete"], ["plan-replaces"]),
        (["forget"], ["plan-forgets"]),
        (["create", "forget"], ["plan-forgets"]),
        (["forget", "create"], ["plan-forgets"]),
    ],
)
def test_the_rule_for_each_action(folder, actions, rules):
    folder.write({"main.tf": "", "plan.json": plan(change("terraform_data.a", *actions))})
    assert [finding["rule"] for finding in findings(folder).values()] == rules


def test_an_ephemeral_resource_is_no_change_and_is_not_counted(folder):
    opened = change("ephemeral.random_password.a", "open") | {"mode": "ephemeral"}
    folder.write({"main.tf": "", "plan.json": plan(opened, change("terraform_data.a", "no-op"))})
    result = folder.tfward("check-plan", "plan.json", "--expect-no-changes")
    assert result.code == 0
    assert "Plan of 1 resource: none changes" in result.out
