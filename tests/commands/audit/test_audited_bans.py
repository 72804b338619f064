"""What only the installed tree shows of a denied release."""

import pytest

from support.policies import POLICY, ban
from support.repositories import LOCK, locked, module
from support.vendoring import published


@pytest.fixture
def net(tmp_path):
    return published(tmp_path / "net", {"v1.0.0": "", "v1.1.0": "# later\n"})


def denials(repo, policy):
    result = repo.write({POLICY: policy}).tfward("audit", "--format", "json")
    assert result.code in (0, 1), result.text
    return [
        f"{found['severity']} {found['subject']}"
        for found in result.findings
        if found["rule"] == "denied-release"
    ]


def test_a_nested_floating_call_that_installed_a_denied_version(repo, registry, tool):
    for version in ("1.0.0", "1.1.0"):
        registry.add_module("acme/kms/aws", version, {"main.tf": ""})
    registry.add_module("acme/eks/aws", "1.0.0", {"main.tf": module("acme/kms/aws", "~> 1.0", name="kms")})
    repo.write({"main.tf": module("acme/eks/aws", "1.0.0")}).run(tool, "get")
    assert denials(repo, ban("acme/kms/aws", versions='"1.1.0"')) == ["error module.m.module.kms"]
    assert denials(repo, ban("acme/kms/aws", versions='"1.0.0"')) == []


def test_a_tag_whose_commit_is_denied(repo, net, tool):
    repo.write({"main.tf": module(net.source("v1.0.0")) + module(net.source("v1.0.0"), name="n")}).run(
        tool, "get"
    )
    first, second = net.git("rev-list", "--reverse", "HEAD").split()
    assert denials(repo, ban(net.path.as_uri(), commits=f'["{first}"]')) == [
        "error module.m",
        "error module.n",
    ]
    assert denials(repo, ban(net.path.as_uri(), commits=f'["{second}"]')) == []


@pytest.mark.parametrize("is_annotated", [False, True])
def test_a_commit_with_no_comment_whose_tag_is_denied(repo, net, tool, is_annotated):
    commit = net.git("rev-parse", "v1.0.0^{}")
    if not is_annotated:
        net.git("tag", "-f", "v1.0.0", commit)
    repo.write({"main.tf": module(net.source(commit)) + module(net.source(commit), name="n")}).run(
        tool, "get"
    )
    assert denials(repo, ban(net.path.as_uri(), versions='"1.0.0"')) == ["error module.m", "error module.n"]
    assert denials(repo, ban(net.path.as_uri(), versions='"1.1.0"')) == []


def test_a_denied_provider_in_a_lock_that_git_ignores(repo):
    repo.commit({"main.tf": "", ".gitignore": LOCK, LOCK: locked(provider="acme/x")})
    assert denials(repo, ban("acme/x", versions='"< 2"')) == ["error registry.terraform.io/acme/x"]
    assert denials(repo, ban("acme/x", versions='">= 2"')) == []
