"""`list` on vendored copies, and under bans."""

import pytest

from support.policies import POLICY, ban
from support.repositories import module, requires
from support.upgrades import unit
from support.vendoring import NET, patch, published, vendor

KMS = "acme/kms/aws"


@pytest.fixture
def net(tmp_path, registry):
    registry.add_module(KMS, "1.0.0", {"main.tf": requires("other/x")})
    files = {"app/main.tf": module(KMS, "~> 1.0", name="kms"), "unused/main.tf": module("acme/no/aws")}
    return published(tmp_path / "net", {"v1.0.0": files, "v1.1.0": "# later\n"})


@pytest.fixture(params=["main.tf", "terragrunt.hcl"])
def copied(request, repo, net):
    write = {"main.tf": module, "terragrunt.hcl": unit}[request.param]
    return vendor(repo.write({f"live/{request.param}": write(net.source("v1.0.0", "app"))}), "live")


def test_a_copy_and_its_nested_copy_are_rows_for_their_origins(copied, net, listed):
    assert listed(copied, "source version vendored", "live") == [
        f"{net.path.as_uri()}//app v1.0.0 {NET}",
        f"registry.terraform.io/{KMS} 1.0.0 vendored/kms-aws-1.0.0",
        "registry.terraform.io/other/x None None",
    ]
    (path,) = listed(copied, "path", "--source", KMS)
    assert path.startswith("live/")


def test_a_patched_copy_says_so(copied, net, listed):
    assert listed(patch(copied, {f"{NET}/new.tf": ""}), "note", "--source", net.path.as_uri()) == ["patched"]


def test_a_copy_of_a_commit_has_its_recorded_release(repo, net, listed):
    commit = net.git("rev-parse", "v1.0.0^{}")
    vendor(repo.write({"main.tf": module(net.source(commit))}), ".")
    assert listed(repo, "version version_comment") == [f"{commit} v1.0.0"]


def test_a_copy_can_be_outdated(copied, net, listed):
    assert listed(copied, "status newest", "--outdated", "--source", net.path.as_uri()) == ["outdated v1.1.0"]


def test_init_allows_what_the_copies_come_from_and_need(copied):
    assert copied.tfward("init").code == 0
    assert "acme/*" in copied.read(POLICY)
    assert "other/*" in copied.read(POLICY)


@pytest.mark.parametrize(
    ("constraint", "denied", "expected"),
    [
        ("1.0.0", "1.2.0", "outdated 1.1.0"),
        ("1.0.0", "> 1.0.0", "held-back 1.0.0"),
        ("1.0.0", ">= 1.0.0", "held-back None"),
        (">= 1.0", "1.2.0", "current None"),
    ],
)
def test_a_denied_version_is_never_the_newest(repo, registry, listed, constraint, denied, expected):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        registry.add_module(KMS, version, {})
    repo.write({"main.tf": module(KMS, constraint), POLICY: ban(KMS, versions=f'"{denied}"')})
    (row,) = listed(repo, "status newest note", "--outdated")
    assert row.startswith(f"{expected} 1.2.0 is denied")


def test_a_denied_commit_is_never_the_newest(repo, net, listed):
    policy = ban(net.path.as_uri(), commits=f'["{net.git("rev-parse", "HEAD")}"]')
    repo.write({"main.tf": module(net.source("v1.0.0")), POLICY: policy})
    assert listed(repo, "status newest", "--outdated") == ["held-back v1.0.0"]
