"""Remote modules that a release calls in turn."""

import pytest

from support.releases import EXTERNAL, block, call, resource, reviews, under
from support.repositories import LOCK, Repository, locked, requires

PROVISIONED = resource(inner=block('provisioner "local-exec"', command='"env"'))


@pytest.fixture
def inner(tmp_path):
    remote = Repository(tmp_path / "inner")
    remote.commit({"main.tf": resource()}, tag="v1.0.0")
    return remote


def changes(result):
    (review,) = reviews(result)
    return [f"{change['kind']} {change['subject']}" for change in review["changes"]]


@pytest.mark.parametrize(
    ("new", "change", "code"),
    [
        (PROVISIONED, "code-execution module.c: terraform_data.a local-exec", 1),
        (resource("b"), "resource-removed module.c.terraform_data.a", 0),
        (resource() + requires("acme/x"), "new-provider acme/x", 0),
    ],
)
def test_a_nested_upgrade_is_fetched(repo, upgrade, inner, new, change, code):
    inner.commit({"main.tf": new}, tag="v1.0.1")
    upgrade(call(source=inner.source("v1.0.0")), call(source=inner.source("v1.0.1")))
    result = repo.tfward("diff", "--format", "json")
    assert sorted(changes(result)) == sorted([change, "nested-module module.c"])
    assert result.code == code


def test_a_new_nested_module_is_fetched_with_its_own(repo, upgrade, inner):
    inner.commit({"main.tf": EXTERNAL}, tag="v1.0.1")
    inner.commit({"main.tf": call("d", inner.source("v1.0.1"))}, tag="v1.0.2")
    upgrade("", call(source=inner.source("v1.0.2")))
    assert "code-execution module.c: module.d: data.external.probe" in changes(
        repo.tfward("diff", "--format=json")
    )


def test_a_nested_requirement_is_held_against_the_lock(repo, upgrade, inner):
    inner.commit({"main.tf": resource() + requires(version=">= 2")}, tag="v1.0.1")
    pins = [call(source=inner.source(tag)) for tag in ("v1.0.0", "v1.0.1")]
    upgrade(*pins, others={f"live/{LOCK}": locked()})
    assert f"live/{LOCK}:2: the module does not accept" in repo.tfward("diff").out


def test_a_removed_call_of_a_module_without_resources_destroys_nothing(repo, upgrade, inner):
    inner.commit({"main.tf": ""}, tag="v1.0.1")
    upgrade(call(source=inner.source("v1.0.0")) + call("d", inner.source("v1.0.1")), "")
    assert changes(repo.tfward("diff", "--format", "json")) == ["resource-removed module.c"]


def test_a_source_outside_the_allowlist_is_reported_and_not_contacted(repo, upgrade, registry):
    source = f"git::{registry.url}/other.git?ref=main"
    upgrade("", call(source=source), others={".tfward.toml": 'allow-modules = ["github.com/acme/*"]\n'})
    result = repo.tfward("diff")
    assert result.code == 1
    assert "module.c: moving-ref" in result.out
    assert "module.c: source-not-allowed" in result.out
    assert registry.requests == []


@pytest.mark.parametrize(("severity", "code"), [("error", 1), ("off", 0)])
def test_a_nested_branch_is_judged_under_the_repositorys_policy(repo, upgrade, inner, severity, code):
    policy = f'[rules]\nmoving-ref = "{severity}"\n'
    upgrade("", call(source=inner.source("main")), others={".tfward.toml": policy})
    assert repo.tfward("diff").code == code


def test_a_nested_module_that_cannot_be_fetched_is_exit_2_with_the_rest_of_the_review(repo, upgrade, inner):
    upgrade(resource(), call(source=inner.source("v9.0.0")))
    result = repo.tfward("diff")
    assert result.code == 2
    assert "module.c was not reviewed" in result.err
    assert "terraform_data.a" in result.out


def test_a_module_that_calls_itself_ends(repo, upgrade, inner):
    inner.commit({"main.tf": call(source=inner.source("v1.0.1"))}, tag="v1.0.1")
    upgrade("", call(source=inner.source("v1.0.1")))
    assert "cycle of remote calls" in repo.tfward("diff").err


def test_two_directories_stay_offline_unless_asked(folder, inner):
    inner.commit({"main.tf": PROVISIONED}, tag="v1.0.1")
    folder.write(under("old", call(source=inner.source("v1.0.0"))))
    folder.write(under("new", call(source=inner.source("v1.0.1"))))
    assert "module.c: changed, and not fetched" in folder.tfward("diff", "old", "new").out
    assert folder.tfward("diff", "old", "new", "--fetch").code == 1
