"""Spellings, layouts and records with which a repository could get past a shared policy."""

import json

import pytest

from support.copies import RECORD, vendored
from support.policies import ban, under
from support.repositories import GIT, LOCK, Link, locked, module, requires
from support.tools import posix_only

BRANCH = module(f"{GIT}?ref=main")
MOVING = 'enforce = ["moving-ref"]\n'
OLD_DNS = ban("git.example.com/ops/dns", versions='"< 2.4.1"')
DYNAMIC = {"main.tf": 'variable "s" {}\n' + module("${var.s}")}
ROOT = {"main.tf": requires(backend=True)}
UNPUBLISHED = json.dumps(
    {
        "format": 1,
        "providers": {
            "registry.terraform.io/hashicorp/null": {
                "1.0.0": {
                    "linux_amd64": {"evidence": "computed", "h1": "h1:a"},
                    "darwin_arm64": {"evidence": "unpublished"},
                }
            }
        },
    }
)


def enforce(rule):
    return f'enforce = ["{rule}"]\n'


@pytest.mark.parametrize(
    ("shared", "hiding", "files"),
    [
        (OLD_DNS, "dynamic-source", DYNAMIC),
        (enforce("insecure-transport"), "dynamic-source", DYNAMIC),
        (enforce("lookalike-source"), "dynamic-source", DYNAMIC),
        (MOVING, "short-sha", {"main.tf": module(f"{GIT}?ref=deadbeef")}),
        (MOVING, "not-checked", {"main.tf": module("../outside")}),
        (enforce("provider-not-allowed"), "not-checked", {"main.tf": module("../outside")}),
        (MOVING, "vendored-changed", vendored({"copy": {"a.tf": ""}}) | {"copy/prod/main.tf": BRANCH}),
        (enforce("lock-outdated"), "lock-missing", ROOT),
        (enforce("lock-platform-missing"), "lock-ignored", ROOT | {".gitignore": LOCK}),
        (enforce("lock-platform-missing"), "lock-unproven", {LOCK: locked("h1:a", "h1:b")}),
        (
            enforce("lock-platform-missing"),
            "lock-platform-unpublished",
            {LOCK: locked("h1:a"), ".tfward/platforms.json": UNPUBLISHED},
        ),
    ],
)
def test_a_rule_that_would_hide_an_enforced_one_cannot_be_switched_off(repo, shared, hiding, files):
    assert repo.stage(under(shared, f'rules.{hiding} = "off"', files)).check().rules == [hiding]


@pytest.mark.parametrize(
    "path", ["ops/./dns.git", "ops/other/../dns.git", "../ops/dns.git", "OPS/DNS.git", "ops/%64ns.git"]
)
def test_a_ban_covers_each_spelling_that_a_server_may_resolve(repo, path):
    call = module(f"git::https://git.example.com/{path}?ref=v2.4.0")
    assert repo.stage(under(OLD_DNS, files={"main.tf": call})).check().rules == ["denied-release"]


@pytest.mark.parametrize("suffix", ["^0", "~0", "^{}", "^{commit}"])
def test_a_ban_covers_a_tag_or_commit_written_as_a_revision(repo, suffix):
    shared = ban("git.example.com/ops/dns", versions='"< 2.4.1"', commits=f'["{"a" * 40}"]')
    calls = module(f"{GIT}?ref=refs/tags/v2.4.0{suffix}") + module(f"{GIT}?ref={'a' * 40}{suffix}", name="n")
    repo.stage(under(shared, 'rules.moving-ref = "off"', {"main.tf": calls}))
    assert repo.check().rules == ["denied-release"] * 2


@pytest.mark.parametrize("ref", ["deadbeef", "refs/tags/v2.4.1~1"])
def test_a_ban_on_versions_warns_of_a_commit_however_it_is_named(repo, ref):
    files = {"main.tf": module(f"{GIT}?ref={ref}")}
    (finding,) = repo.stage(under(OLD_DNS, 'rules.short-sha = "off"', files)).check().findings
    assert finding["rule"] == "denied-release"
    assert finding["severity"] == "warning"


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": module("./.terraform/x")},
        {"main.tf": module("./.terragrunt-cache/x")},
        {"unit/terragrunt.hcl": 'terraform {\n  source = "../.terraform/x"\n}\n'},
        pytest.param({"main.tf": module("./link"), "link": Link(".terraform/x")}, marks=posix_only),
    ],
)
@pytest.mark.parametrize("is_hook", [False, True])
def test_code_that_is_committed_where_a_tool_writes_does_not_pass_unseen(repo, files, is_hook):
    hidden = {".terraform/x/main.tf": BRANCH, ".terragrunt-cache/x/main.tf": BRANCH}
    repo.stage(under(MOVING + 'rules.not-checked = "error"', files=files | hidden))
    arguments = ["--hook", next(iter(files))] if is_hook else []
    result = repo.check(*arguments)
    assert result.rules == ["not-checked"]
    assert result.code == 1


def test_the_fix_of_an_enforced_finding_does_not_promise_that_a_comment_helps(repo):
    (finding,) = repo.stage(under(MOVING, files={"main.tf": module("../outside")})).check().findings
    assert finding["fix"].endswith("does not count against an enforced rule)")


@pytest.mark.parametrize(("shared", "expected"), [(MOVING, ["moving-ref"]), ("", [])])
def test_a_root_that_is_added_to_a_vendored_copy_gets_the_enforced_rules(repo, shared, expected):
    repo.commit(under(shared, files=vendored({"copy": {"main.tf": "", "examples/main.tf": BRANCH}})))
    repo.stage({"copy/prod/main.tf": BRANCH + module("acme/vpc/aws", name="floating")})
    repo.tfward("vendor", "--accept", "copy")
    assert repo.stage().check().rules == expected
    assert repo.check("--hook", RECORD, "copy/prod/main.tf").rules == expected


DEPLOYED = 'terraform {\n  backend "local" {}\n}\n'
UNIT = f'terraform {{\n  source = "{GIT}?ref=main"\n}}\n'


@pytest.mark.parametrize(
    "files",
    [
        vendored({"prod": {"main.tf": DEPLOYED + BRANCH}}),
        vendored({"prod": {"main.tf": BRANCH}}),
        vendored({"copy": {"main.tf": "", "examples/prod/main.tf": DEPLOYED + BRANCH}})
        | {"a.tf": module("./copy")},
        vendored({"copy": {"main.tf": "", "prod/terragrunt.hcl": UNIT}}) | {"a.tf": module("./copy")},
        {".terraform/prod/main.tf": DEPLOYED + BRANCH},
        {".terraform/prod/main.tf": DEPLOYED + module("../child"), ".terraform/child/main.tf": BRANCH},
        {".terragrunt-cache/prod/terragrunt.hcl": UNIT},
    ],
)
@pytest.mark.parametrize(("shared", "expected"), [(MOVING, ["moving-ref"]), ("", [])])
def test_a_root_gets_the_enforced_rules_wherever_it_is_put(repo, files, shared, expected):
    repo.commit(under(shared))
    assert repo.stage(files).check().rules == expected
    assert repo.check("--hook", *files).rules == expected
