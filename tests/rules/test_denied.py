"""`[[deny]]`, on calls, requirements and locks."""

from datetime import date

import pytest

from support.policies import POLICY, ban, under
from support.repositories import GIT, LOCK, SHA, locked, module, requires
from tfward.system import clock

DNS, VPC = "git.example.com/ops/dns", "acme/vpc/aws"
OLD = {"versions": '"< 2.4.1"'}
OTHER_SHA = "f" * 40


def commented(commit, comment):
    return module(f"{GIT}?ref={commit}").replace('"\n}', f'" # {comment}\n}}')


def severities(folder, policy, files):
    findings = folder.write({POLICY: policy, **files}).check("--select=denied-release").findings
    return [finding["severity"] for finding in findings]


@pytest.mark.parametrize(
    ("policy", "code", "expected"),
    [
        (ban(DNS), module(f"{GIT}?ref=main"), ["error"]),
        (ban(DNS), module("git@git.example.com:ops/dns.git//sub?ref=v9.0.0"), ["error"]),
        (ban(DNS), module("git::https://git.example.com/ops/dns2.git?ref=v1.0.0"), []),
        (ban(DNS, **OLD), module(f"{GIT}?ref=v2.4.0"), ["error"]),
        (ban(DNS, **OLD), module(f"{GIT}?ref=refs/tags/v2.4"), ["error"]),
        (ban(DNS, **OLD), module(f"{GIT}?ref=zone/v2.4.1-rc.1"), ["error"]),
        (ban(DNS, **OLD), module(f"{GIT}?ref=v2.4.1"), []),
        (ban(DNS, **OLD), module(f"{GIT}?ref=main"), []),
        (ban(DNS, **OLD), commented(SHA, "v2.4.0"), ["error"]),
        (ban(DNS, **OLD), commented(SHA, "v2.4.1"), []),
        (ban(DNS, **OLD), commented(SHA, "v3.0.0 breaks us"), ["warning"]),
        (ban(DNS, **OLD), module(f"{GIT}?ref={SHA}"), ["warning"]),
        (ban(DNS, commits=f'["{SHA.upper()}"]'), module(f"{GIT}?ref={SHA}"), ["error"]),
        (ban(DNS, commits=f'["{SHA}"]'), module(f"{GIT}?ref={SHA[:8].upper()}"), ["error"]),
        (ban(DNS, commits=f'["{SHA}"]'), module(f"{GIT}?ref={SHA.upper()}"), ["error"]),
        (ban(DNS, commits=f'["{SHA}"]'), module(f"{GIT}?ref={OTHER_SHA}"), []),
        (ban(DNS, commits=f'["{SHA}"]', **OLD), commented(SHA, "v9.0.0"), ["error"]),
        (ban(DNS, commits=f'["{SHA}"]', **OLD), module(f"{GIT}?ref={OTHER_SHA}"), []),
        (ban(VPC, **OLD), module(VPC, "2.4.0"), ["error"]),
        (ban(VPC, **OLD), module("registry.opentofu.org/ACME/vpc/aws//sub", "= v2.4"), ["error"]),
        (ban(VPC, **OLD), module(VPC, "2.4.1"), []),
        (ban(VPC, **OLD), module(VPC, "~> 1.0"), ["error"]),
        (ban(VPC, **OLD), module(VPC, "~> 2.3.0"), ["error"]),
        (ban(VPC, **OLD), module(VPC, "~> 2.3"), []),
        (ban(VPC, **OLD), module(VPC), []),
        (ban(VPC, versions='"!= 2.0.5"'), module(VPC, "~> 2.0.0"), []),
        (ban("files.example.com", **OLD), module("https://files.example.com/9.0.0/dns-2.4.0.zip"), ["error"]),
        (ban("files.example.com", **OLD), module("https://files.example.com/dns-2.4.1.zip"), []),
        (ban(DNS) + ban(DNS, reason="Also slow."), module(f"{GIT}?ref=v1.0.0"), ["error", "error"]),
        (ban("hashicorp/null"), requires(), ["error"]),
        (ban("hashicorp/null", **OLD), requires(), []),
        (ban("hashicorp/null", **OLD), requires(version="~> 1.2"), ["error"]),
        (ban("hashicorp/null", **OLD), requires(version=">= 1.2"), []),
    ],
)
def test_code(folder, policy, code, expected):
    assert severities(folder, policy, {"main.tf": code}) == expected


@pytest.mark.parametrize(("version", "expected"), [("2.4.0", ["error"]), ("2.4.1", [])])
@pytest.mark.parametrize("host", ["registry.terraform.io", "registry.opentofu.org"])
def test_a_lock(folder, host, version, expected):
    lock = locked("h1:a", version=version, host=host)
    assert severities(folder, ban("hashicorp/null", **OLD), {LOCK: lock}) == expected


def test_a_terragrunt_registry_source(folder):
    unit = f'terraform {{\n  source = "tfr:///{VPC}?version=2.4.0"\n}}\n'
    assert severities(folder, ban(VPC, **OLD), {"terragrunt.hcl": unit}) == ["error"]


@pytest.mark.parametrize(("today", "expected"), [(1, "warning"), (2, "error")])
def test_it_is_a_warning_up_to_its_day(folder, monkeypatch, today, expected):
    monkeypatch.setattr(clock, "today", lambda: date(2027, 3, today))
    assert severities(folder, ban(VPC, after="2027-03-01"), {"main.tf": module(VPC, "1.0.0")}) == [expected]


def test_the_message_has_the_release_and_the_reason(folder):
    (finding,) = (
        folder.write({POLICY: ban(DNS, **OLD), "main.tf": module(f"{GIT}?ref=v2.0.0")}).check().findings
    )
    assert finding["message"] == f'module "m" uses {DNS} 2.0.0, which is denied: It leaks.'


@pytest.mark.parametrize("own", ['rules.denied-release = "off"', 'exclude = ["*.tf"]', ""])
def test_a_shared_ban_is_always_enforced(repo, own):
    code = "# tfward: ignore[denied-release] later\n" + module(VPC, "1.0.0")
    result = repo.stage(under(ban(VPC), own, {"main.tf": code})).check("--update-baseline")
    assert result.rules == ["denied-release"]
    assert result.code == 1


def test_a_baselined_ban_does_not_cover_another(repo):
    repo.stage({POLICY: ban(VPC), "main.tf": module(VPC, "1.0.0")}).check("--update-baseline")
    assert "denied-release" in repo.stage({POLICY: ban(VPC, reason="Far worse.")}).check().rules
