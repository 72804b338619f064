"""Allowlists, look-alikes, transport and credentials."""

import json

import pytest

from support.repositories import GIT, LOCK, SHA, locked, module, requires


def rules_for(folder, source, allowed=None):
    policy = {".tfward.toml": f"allow-modules = {json.dumps(allowed)}"} if allowed is not None else {}
    return (
        folder.write({"main.tf": module(source), **policy}).check("--select", "tfward-allowed-sources").rules
    )


@pytest.mark.parametrize(
    ("pattern", "source"),
    [
        *(
            ("github.com/acme/*", source)
            for source in (
                "github.com/acme/x//sub",
                "git@github.com:acme/x.git",
                "git::https://GitHub.com:443/Acme/x.git?ref=v1.0.0",
                "git::ssh://git@github.com/acme/x",
                "git::ssh://git@ssh.github.com:443/acme/x",
            )
        ),
        ("git@github.com:acme/x.git", "github.com/acme/x"),
        ("acme/*", "acme/vpc/aws"),
        ("acme/*", "registry.opentofu.org/acme/vpc/aws"),
        ("gitlab.com/acme/*", "git::https://gitlab.com/acme/group/x.git"),
        ("acme/*", "./local"),
    ],
)
def test_allowed(folder, pattern, source):
    assert rules_for(folder, source, [pattern]) == []


@pytest.mark.parametrize(
    "source",
    [
        "github.com/acme-evil/x",
        "git::https://github.com@other.example/acme/x",
        "git::https://github.com.other.example/acme/x",
        "git::https://other.example/github.com/acme/x",
        "git::https://github.com/acme/../other/x",
        "git::https://github.com/acme/%2e%2e/other/x",
        "github.com/acme/../other",
        "github.com@other.example/acme/x",
        "acme/vpc/aws",
    ],
)
def test_not_allowed(folder, source):
    folder.write({"main.tf": module(source), ".tfward.toml": 'allow-modules = ["github.com/acme/*"]'})
    assert {"source-not-allowed", "invalid-source"} & set(folder.check().rules)


def test_a_hostless_pattern_is_only_for_the_public_registries_and_an_empty_list_for_none(folder):
    assert rules_for(folder, "tf.example.com/acme/vpc/aws", ["acme/*"]) == ["source-not-allowed"]
    assert rules_for(folder, "acme/vpc/aws", []) == ["source-not-allowed"]


def test_providers_are_checked_where_declared_and_in_the_lock(folder):
    files = {"main.tf": requires("acme/a"), LOCK: locked(provider="acme/b") + locked()}
    folder.write({**files, ".tfward.toml": 'allow-providers = ["hashicorp/*"]'})
    findings = folder.check("--select", "provider-not-allowed").findings
    assert [(f["path"], f["subject"]) for f in findings] == [
        (LOCK, "registry.terraform.io/acme/b"),
        ("main.tf", "acme/a"),
    ]


@pytest.mark.parametrize(
    ("source", "allowed", "is_flagged"),
    [
        ("terraform-aws-module/vpc/aws", None, True),
        ("terraform_aws_modules/vpc/aws", None, True),
        ("github.com/hashic0rp/x", None, True),
        ("hashicrop/a/b", None, True),
        ("github.com/widgetc0/x", ["github.com/widgetco/*"], True),
        ("hashicrop/a/b", ["hashicrop/*"], False),
        ("HashiCorp/a/b", None, False),
        ("terraform-ibm-modules/a/b", None, False),
        ("git::https://git.example.com/hashicorps/x", None, False),
    ],
)
def test_lookalikes(folder, source, allowed, is_flagged):
    assert ("lookalike-source" in rules_for(folder, source, allowed)) == is_flagged


def test_a_lookalike_provider(folder):
    assert folder.write({"main.tf": requires("hashic0rp/aws")}).check().rules == ["lookalike-source"]


@pytest.mark.parametrize(
    ("source", "is_flagged"),
    [
        ("git::http://example.com/a.git?ref=v1.0.0", True),
        ("git://example.com/a.git?ref=v1.0.0", True),
        ("HTTP://example.com/a-1.0.0.zip", True),
        (f"git::http://example.com/a.git?ref={SHA}", False),
        ("http://example.com/a.zip?checksum=sha256:" + "0" * 64, False),
        ("git::ssh://git@example.com:2222/a.git", False),
    ],
)
def test_transport(folder, source, is_flagged):
    assert rules_for(folder, source) == (["insecure-transport"] if is_flagged else [])


SECRET = "Zq7xK2pLw9Rt4Yv8Nm3Bc6Hd1Fg5Js0A"


@pytest.mark.parametrize(
    "source",
    [
        f"git::https://me:{SECRET}@example.com/a.git",
        f"git::https://me:x/{SECRET}@example.com/a.git",
        f"git::https://{SECRET}@example.com/a.git",
        f"git::https://ghp_{SECRET}:x-oauth-basic@github.com/a/b.git",
        f"git::https://me:1234/{SECRET}@example.com/a.git",
        f'git::https://me:a\\"{SECRET}@example.com/a.git',
        f"git::https://[me]:{SECRET}@example.com/a.git",
        f"{GIT}?sshkey=AAAA {SECRET}",
        f"s3::https://s3.amazonaws.com/b/a.zip?aws_access_key_secret={SECRET}",
        f"https://example.com/a.zip?private_token={SECRET}",
        f"git::https://me:{SECRET}@example.com/${{var.a}}.git",
    ],
)
def test_a_credential_is_flagged_and_never_shown(repo, source):
    repo.stage({"main.tf": module(source, "1.0.0"), ".tfward.toml": "allow-modules = []"})
    assert "credential-in-source" in repo.check().rules
    shown = [
        repo.tfward("check", "--format", name).text for name in ("text", "json", "sarif", "github", "gitlab")
    ]
    shown.append(
        repo.write({".tfward.toml": None})
        .tfward("init", "--repo", "https://example.com/a", "--rev", "v1")
        .text
    )
    stored = [content.decode() for name, content in repo.snapshot().items() if name != "main.tf"]
    assert SECRET not in "".join(shown + stored)


@pytest.mark.parametrize(
    "source",
    [
        "./modules/ghp_runner_pool",
        "github.com/acme/ghs_terraform_modules_for_runners.git",
        "git::https://acme-platform-engineering-2024@dev.azure.com/acme-platform-engineering-2024/a/_git/b",
        "https://example.com/m-1.2.3.zip?key=modules/vpc",
        "git::https://example.com:8443/a.git?ref=vpc@1.2.3",
        "git::ssh://git@[::1]:22/a.git?ref=vpc@1.2.3",
    ],
)
def test_not_a_credential(folder, source):
    assert rules_for(folder, source) == []
