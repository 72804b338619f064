"""A ban on a registry's module covers its repository, and the other way round."""

import pytest

from support.locked_estates import MODULE_LOCK, entries
from support.repositories import Repository, module

NET, RULE = "acme/net/aws", "denied-release"


def ban(source, versions="< 1.1"):
    return {".tfward.toml": f'[[deny]]\nsources = ["{source}"]\nversions = "{versions}"\nreason = "leaks"\n'}


@pytest.fixture
def remote(tmp_path, registry):
    remote = Repository(tmp_path / "remote")
    for version in ("1.0.0", "1.1.0"):
        remote.commit({"net/main.tf": f"# {version}", "db/main.tf": ""}, tag=f"v{version}")
        registry.add_module(NET, version, remote.source(f"v{version}", "net"))
    return remote


@pytest.mark.parametrize(
    ("banned", "text", "rules"),
    [
        ("acme/net/aws", module("github.com/Acme/terraform-aws-net?ref=v1.0.0"), [RULE]),
        ("github.com/acme/terraform-aws-net", module(NET, "1.0.0"), [RULE]),
        ("github.com/acme/terraform-aws-net", module(NET, "1.1.0"), []),
        ("acme/net/aws", module("github.com/acme/terraform-google-net?ref=v1.0.0"), []),
    ],
)
def test_a_public_modules_repository_is_known_by_its_name(repo, banned, text, rules):
    assert repo.stage({"main.tf": text, **ban(banned)}).check().rules == rules


def test_a_later_ban_on_the_repository_holds_offline(repo, remote, registry):
    assert repo.write({"main.tf": module(NET, "1.0.0")}).tfward("lock").code == 0
    registry.requests.clear()
    assert (repo.stage(ban(remote.path.as_uri())).check().rules, registry.requests) == ([RULE], [])


@pytest.mark.parametrize(("subdir", "rules"), [("net", [RULE]), ("db", [])])
def test_lock_learns_the_repository_of_a_banned_module(repo, remote, subdir, rules):
    repo.write({"main.tf": module(remote.source("v1.0.0", subdir)), **ban(NET)})
    assert repo.tfward("lock", "--format", "json").rules == rules
    assert repo.stage().check().rules == rules


def test_an_edited_record_hides_nothing_from_the_pipeline(repo, remote):
    repo.write({"main.tf": module(NET, "1.0.0")}).tfward("lock")
    repo.commit()
    repo.write(
        {MODULE_LOCK: repo.read(MODULE_LOCK).replace("/remote", "/other"), **ban(remote.path.as_uri())}
    )
    for flags in ([], ["--base", "HEAD"]):
        assert repo.tfward("lock", "--check", "--format", "json", *flags).rules == [RULE]


def test_a_nested_ban_names_the_call_to_move_and_a_range_passes_it_by(repo, remote, registry):
    registry.add_module("acme/app/aws", "1.0.0", {"main.tf": module(NET, "~> 1.0", name="net")})
    repo.write({"main.tf": module("acme/app/aws", "1.0.0", name="app")}).tfward("lock")
    (finding,) = repo.stage(ban(NET, "1.1.0")).check().findings
    assert "move module.app (main.tf:1)" in finding["fix"]
    assert "--source registry.terraform.io/acme/app/aws" in finding["fix"]
    assert finding["fix"].startswith("run `tfward lock --upgrade`")
    assert repo.tfward("lock", "--upgrade").code == 0
    assert f"registry.terraform.io/{NET} 1.0.0" in entries(repo)
