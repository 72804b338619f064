"""`install --replace`: real plans with a checkout in place of a package."""

import pytest

from support.deployments import HOOK, INCLUDE
from support.locked_estates import PROVISIONER, commit_locked, for_tool, installed, says
from support.repositories import Repository, module
from support.reviewing import RUNNER
from support.tools import posix_only
from support.units import source as unit

pytestmark = posix_only
NET = "acme/net/aws"


@pytest.fixture
def checkout(tmp_path):
    checkout = Repository(tmp_path / "checkout")
    checkout.commit(
        {"main.tf": module("./part", name="part") + says("mine", "part"), "part/main.tf": says("one")}
    )
    return checkout.write({"notes.txt": "uncommitted", "run.tf": PROVISIONER})


@pytest.fixture
def site(repo, upstreams, tool):
    return commit_locked(repo, {"main.tf": upstreams.call() + says("root", "app"), **for_tool(tool)})


def planned(site, tool):
    site.run(tool, "init", "-get=false")
    return site.run(tool, "plan", "-no-color").out


@pytest.mark.parametrize("name", ["app", "net", "leaf"])
def test_an_edit_shows_in_the_next_plan_and_a_plain_install_ends_it(site, upstreams, checkout, tool, name):
    installed(site)
    before = planned(site, tool)
    pattern = NET if name == "net" else getattr(upstreams, name).path.as_uri()
    for _ in range(2):
        result = site.tfward("install", "--replace", f"{pattern}={checkout.path}")
        assert (result.code, f"is replaced by {checkout.path}" in result.err) == (0, True), result.text
    assert "mine one" in planned(site, tool)
    files = checkout.write({"part/main.tf": says("two")}).snapshot()
    assert "mine two" in site.run(tool, "plan", "-no-color").out
    audit = site.tfward("audit")
    assert (audit.code, "is replaced by" in audit.out) == (2, True)
    installed(site)
    assert (planned(site, tool), checkout.snapshot(), site.git("status", "--short")) == (before, files, "")
    assert site.tfward("audit").code == 0


def test_the_tools_own_upgrade_leaves_the_checkout_alone(site, checkout, tool):
    files = checkout.snapshot()
    installed(site, "--replace", f"{NET}={checkout.path}")
    site.run(tool, "init", "-upgrade")
    assert checkout.snapshot() == files


def test_an_unchanged_checkout_gives_the_same_plan(repo, registry, checkout, tool):
    checkout.commit({"net/main.tf": module("../part", name="part") + says("x", "part")})
    checkout.commit({"part/main.tf": says("${path.module}")}, tag="v1.0.0")
    registry.add_module(NET, "1.0.0", checkout.source("v1.0.0", "net"))
    commit_locked(repo, {"main.tf": module(NET, "1.0.0") + says("root", "m"), **for_tool(tool)})
    installed(repo)
    before = planned(repo, tool)
    installed(repo, "--replace", f"{NET}={checkout.path}")
    assert planned(repo, tool) == before


def test_what_a_checkout_calls_must_be_locked(repo, upstreams, checkout):
    commit_locked(repo, {"main.tf": upstreams.call()})
    flag = "--replace", f"{upstreams.app.path.as_uri()}={checkout.path}"
    checkout.write({"more.tf": module(NET, "~> 1.0", name="other")})
    assert "installed app.other: " in installed(repo, *flag)
    checkout.write({"more.tf": module(NET, "9.0.0")})
    result = repo.tfward("install", *flag)
    assert (result.code, "replace that too" in result.out) == (1, True)


def test_a_command_in_a_checkout_asks_for_no_review_of_its_caller(repo, registry, checkout):
    registry.add_module(NET, "1.0.0", {"main.tf": 'variable "command" {}\n'})
    registry.add_module(
        "acme/app/aws", "1.0.0", {"main.tf": module(NET, "1.0.0", extra='  command = "true"\n')}
    )
    commit_locked(repo, {"main.tf": module("acme/app/aws", "1.0.0")})
    installed(repo, "--replace", f"{NET}={checkout.write({'run.tf': RUNNER}).path}")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (NET, "write SOURCE=DIR"),
        (f"{NET}=nowhere", "is not a directory"),
        (f"{NET}=.terraform/modules/app", "may delete"),
        ("acme/other=.", "nothing here calls"),
        ("*=.", "one checkout cannot replace both"),
    ],
)
def test_a_replacement_that_cannot_work(repo, upstreams, value, cause):
    installed(commit_locked(repo, {"main.tf": upstreams.call() + module(NET, "1.0.0")}))
    before = repo.snapshot()
    result = repo.tfward("install", "--replace", value)
    assert (result.code, cause in result.err, repo.snapshot()) == (2, True, before), result.text


@pytest.mark.parametrize("name", ["app", "net"])
@pytest.mark.parametrize("is_warm", [False, True])
def test_under_terragrunts_hook(repo, upstreams, checkout, terragrunt, tool, monkeypatch, name, is_warm):
    files = {"root.hcl": HOOK, "unit/terragrunt.hcl": INCLUDE + unit(upstreams.app.source("v1.0.0"))}
    commit_locked(repo, files | for_tool(tool))

    def plan():
        return repo.run(terragrunt, "plan", "--no-color", cwd="unit").text

    if is_warm:
        monkeypatch.setenv("TFWARD_REPLACE", f"acme/typo={checkout.path}")
        assert all(text in plan() for text in ("app-1 inner net-1.0.0", 'nothing here matches "acme/typo"'))
    value = f"{NET if name == 'net' else upstreams.app.path.as_uri()}={checkout.path}"
    assert "TFWARD_REPLACE" in repo.tfward("install", "--replace", value).err
    monkeypatch.setenv("TFWARD_REPLACE", value)
    assert "mine one" in plan()
    assert "is replaced by" in plan()
    before = checkout.write({"part/main.tf": says("two")}).snapshot()
    assert "mine two" in plan()
    assert "is replaced by" in repo.tfward("audit", "unit").out
    monkeypatch.delenv("TFWARD_REPLACE")
    assert ("app-1 inner net-1.0.0" in plan(), checkout.snapshot()) == (True, before)
    assert repo.tfward("audit", "unit").code == 0
