"""`tfward audit` on the units that a `terragrunt.stack.hcl` generates."""

import pytest

from support.audited import PLAIN
from support.repositories import requires
from support.tools import posix_only
from support.units import Live, source, stack_unit

pytestmark = posix_only

STACK = "prod/terragrunt.stack.hcl"
VALUES = '{ ref = "v1.0.0" }'


@pytest.fixture
def live(tmp_path, monkeypatch):
    live = Live(tmp_path, monkeypatch)
    template = source(live.upstream.source("${values.ref}", "net"))
    live.publish({"net/main.tf": PLAIN, "template/terragrunt.hcl": template})
    return live.write({"template/terragrunt.hcl": template, STACK: stack_unit("a", "../template", VALUES)})


def installed(live):
    live.run("terragrunt", "stack", "run", "init", cwd="prod")
    return live


def test_a_stack_is_audited_at_its_template(live):
    result = live.audit("prod")
    assert result.code == 2
    assert result.findings[0]["fix"] == "run `terragrunt stack run init` in prod first"
    (finding,) = installed(live).audit("prod").findings
    assert finding["rule"] == "not-recorded"
    assert finding["path"] == "template/terragrunt.hcl"
    assert live.accept("prod").findings == []


@pytest.mark.parametrize("named", ["prod", "prod/.terragrunt-stack/a"])
def test_new_values_make_the_generated_unit_stale(live, named):
    installed(live).publish({"net/more.tf": ""}, "v1.1.0")
    live.write({STACK: live.read(STACK).replace("v1.0.0", "v1.1.0")})
    assert "stale-install" in live.audit(named).rules
    assert installed(live).accept(named).findings == []


def test_a_nested_stack(live):
    inner = stack_unit("a", "${get_repo_root()}/template", "{ ref = values.ref }")
    live.write({"inner/terragrunt.stack.hcl": inner, STACK: stack_unit("s", "../inner", VALUES, "stack")})
    message = installed(live).messages("prod")["not-recorded"]
    assert message.startswith("unit prod/.terragrunt-stack/s/.terragrunt-stack/a installs")


def test_a_unit_that_the_stack_has_dropped_is_still_run_and_so_audited(live):
    installed(live).write({STACK: stack_unit("b", "../template", VALUES)})
    assert ".terragrunt-stack/a" in live.run("terragrunt", "stack", "run", "init", cwd="prod").text
    assert live.audit("prod").rules == ["not-recorded"] * 2


def test_a_remote_template(live):
    live.write({STACK: stack_unit("a", live.upstream.source("v1.0.0", "template"), VALUES)})
    result = live.audit("prod")
    assert result.code == 2
    assert "this unit has not been generated. In prod/, run `terragrunt stack run init`" in result.err
    assert installed(live).audit("prod").rules == ["not-recorded"] * 2
    by_commit = live.upstream.source(live.upstream.git("rev-parse", "HEAD"), "template")
    assert installed(live.write({STACK: stack_unit("a", by_commit, VALUES)})).accept("prod").findings == []


def test_a_generated_unit_is_asked_for_a_lock_that_git_would_ignore(live, registry):
    registry.add_provider()
    live.publish({"net/main.tf": requires()})
    assert sorted(installed(live).audit("prod").rules) == ["lock-ignored", "not-recorded"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('unit "a" {\n  source = "../template"\n  path = run_cmd("pwd")\n}\n', "it depends on run_cmd()"),
        (stack_unit("a", "${get_repo_root()}/prod", keyword="stack"), "the stack contains itself"),
    ],
)
def test_a_unit_that_cannot_be_found_is_never_a_pass(live, text, cause):
    result = live.write({STACK: text}).audit("prod")
    assert result.code == 2
    assert cause in result.err
