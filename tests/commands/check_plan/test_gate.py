"""What fails, what accepts it, and what must not."""

import json

import pytest

from support.plans import change, findings, plan, replacement
from support.policies import under

CODE = 'resource "a_b" "c" {\n  name = "x"\n}\n'


def run(folder, *entries, arguments=(), **fields):
    folder.write({"plan.json": plan(*entries, **fields)})
    return folder.tfward("check-plan", "plan.json", *arguments)


@pytest.mark.parametrize(
    ("actions", "rules", "strict_rules"),
    [
        ("no-op", [], []),
        ("create", [], ["plan-not-empty"]),
        ("update", [], ["plan-not-empty"]),
        ("delete", ["plan-destroys"], ["plan-destroys"]),
        ("delete create", ["plan-replaces"], ["plan-replaces"]),
        ("create delete", ["plan-replaces"], ["plan-replaces"]),
        ("forget", ["plan-forgets"], ["plan-not-empty"]),
        ("create forget", ["plan-forgets"], ["plan-not-empty"]),
        ("forget create", ["plan-forgets"], ["plan-not-empty"]),
    ],
)
def test_the_actions_decide(folder, actions, rules, strict_rules):
    entry = change("a_b.c", *actions.split(), reason="delete_because_no_resource_config", previous="a_b.old")
    assert run(folder, entry, arguments=["--format=json"]).rules == rules
    assert run(folder, entry, arguments=["--format=json", "--expect-no-changes"]).rules == strict_rules


def test_a_data_source_is_not_judged(folder):
    assert run(folder, {**change("data.a_b.c", "delete"), "mode": "data"}).code == 0


def test_a_deposed_object_is_reported_beside_the_current_one(folder):
    run(folder, replacement("a_b.c", "name"), {**change("a_b.c", "delete"), "deposed": "00aa"})
    assert set(findings(folder)) == {"a_b.c", "a_b.c (deposed object 00aa)"}


@pytest.mark.parametrize(
    "fields",
    [
        {"output_changes": {"url": {"actions": ["update"]}}},
        {"action_invocations": [{"address": "action.a_b.c"}]},
        {"deferred_changes": [{"resource_change": change("a_b.c", "create")}]},
    ],
)
def test_other_changes_fail_only_where_none_are_expected(folder, fields):
    assert run(folder, **fields).code == 0
    assert run(folder, arguments=["--expect-no-changes"], **fields).code == 1


@pytest.mark.parametrize("output_format", ["text", "markdown", "json", "gitlab"])
def test_an_incomplete_plan_is_called_so(folder, output_format):
    assert "The plan is incomplete" in run(folder, arguments=["--format", output_format], complete=False).text


@pytest.mark.parametrize(
    ("allowed", "code"),
    [
        ('module.m.a_b.c["x.example.com"]', 0),
        ("module.m.a_b.c[*]", 0),
        ("module.m.*", 0),
        ("module.m", 1),
        ("module.m.a_b.c", 1),
        ("module.m.a_b[*]", 1),
        ('module.m.a_b.c["*.example.com"]', 1),
    ],
)
def test_allow_takes_an_address_or_an_explicit_wildcard(folder, allowed, code):
    entry = change('module.m.a_b.c["x.example.com"]', "delete")
    assert run(folder, entry, arguments=["--allow", allowed]).code == code


def test_a_plan_that_cannot_say_whether_it_failed_gets_a_notice(folder):
    folder.write({"plan.json": '{"format_version": "1.2", "planned_values": {}}'})
    assert "does not record whether it failed" in folder.tfward("check-plan", "plan.json").out


def test_an_allowance_that_is_not_needed_is_named(folder):
    assert "--allow a_b.typo matches nothing" in run(folder, arguments=["--allow", "a_b.typo"]).out


@pytest.mark.parametrize(
    "files",
    [
        {
            "main.tf": "# tfward: ignore[plan-replaces] once\n"
            + CODE.replace('"x"', '"x" # tfward: ignore[plan-replaces] once')
        },
        {".tfward.toml": 'exclude = ["*.tf"]\n'},
    ],
)
def test_a_comment_or_an_exclusion_hides_nothing(folder, files):
    assert run(folder.write({"main.tf": CODE, **files}), replacement("a_b.c", "name")).code == 1


def test_a_baseline_hides_nothing(folder):
    run(folder.write({"main.tf": CODE}), replacement("a_b.c", "name"))
    entry = {name: findings(folder)["a_b.c"][name] for name in ("rule", "path", "subject", "fingerprint")}
    folder.write({".tfward/baseline.json": json.dumps({"format": 1, "findings": [entry]})})
    assert folder.tfward("check-plan", "plan.json").code == 1


@pytest.mark.parametrize(("paths", "severity"), [("dev/**", "warning"), ("modules/**", "error")])
def test_the_severity_is_that_of_the_root_wherever_the_trace_ends(repo, paths, severity):
    repo.write(
        {
            ".tfward.toml": f'[[override]]\npaths = ["{paths}"]\nrules = {{ plan-replaces = "warning" }}\n',
            "dev/main.tf": 'module "m" { source = "../modules/m" }\n',
            "modules/m/main.tf": CODE,
            "plan.json": plan(replacement("module.m.a_b.c", "name")),
        }
    )
    finding = findings(repo, "dev")["module.m.a_b.c"]
    assert finding["path"] == "modules/m/main.tf"
    assert finding["severity"] == severity


def test_a_rule_that_is_off_is_counted(folder):
    result = run(
        folder.write({".tfward.toml": '[rules]\nplan-destroys = "off"\n'}), change("a_b.c", "delete")
    )
    assert result.code == 0
    assert "The configuration turns off 1 finding." in result.out


def test_a_rule_that_is_off_does_not_weaken_the_expectation(folder):
    folder.write({".tfward.toml": '[rules]\nplan-destroys = "off"\n'})
    assert run(folder, change("a_b.c", "delete"), arguments=["--expect-no-changes"]).code == 1


@pytest.mark.parametrize(
    ("enforced", "expected"), [("plan-destroys", ["plan-destroys"]), ("plan-replaces", [])]
)
def test_allow_does_not_count_against_an_enforced_rule(folder, enforced, expected):
    folder.write(under(f'enforce = ["{enforced}"]'))
    assert (
        run(folder, change("a_b.c", "delete"), arguments=["--format=json", "--allow=a_b.c"]).rules == expected
    )
