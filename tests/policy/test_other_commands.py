"""Bans and enforced rules in `audit` and `lock`."""

import pytest

from support.audited import Site
from support.policies import ban, under
from support.repositories import LOCK, Link, locked, module
from support.tools import need, posix_only

OFF = 'exclude = ["*"]\nrules.{} = "off"'


@pytest.fixture
def site(tmp_path, registry):
    return Site(tmp_path, registry, need("terraform"))


def accepted(site, shared, own=""):
    site.install().accept()
    return site.write(under(shared, own)).audit()


@pytest.mark.parametrize("key", ["versions", "commits"])
def test_the_audit_knows_a_nested_branch_by_its_commit_and_the_tag_on_it(site, key):
    values = {"versions": '"1.0.0"', "commits": f'["{site.kms.git("rev-parse", "HEAD")}"]'}
    shared = 'rules.moving-ref = "off"\n' + ban(site.kms.path.as_uri(), **{key: values[key]})
    result = accepted(site.publish("1.0.0", kms="main"), shared, OFF.format("denied-release"))
    assert result.rules == ["denied-release"]
    assert result.code == 1


def test_the_audit_knows_a_range_by_the_installed_version(site):
    site.write({"main.tf": module("acme/eks/aws", ">= 1.0")})
    shared = 'rules.floating-version = "off"\n' + ban("acme/eks/aws", versions='"1.0.0"')
    assert accepted(site, shared).rules == ["denied-release"]


def test_the_audit_finds_a_denied_provider_in_the_lock(site):
    assert accepted(site.write({LOCK: locked("h1:a")}), ban("hashicorp/null")).rules == ["denied-release"]


@pytest.mark.parametrize("rule", ["not-recorded", "content-changed"])
def test_a_package_with_no_record_does_not_pass_where_a_change_would_not(site, rule):
    site.install().write(under(f'enforce = ["{rule}"]', OFF.format("not-recorded")))
    assert site.audit().rules == ["not-recorded"] * 2


@posix_only
@pytest.mark.parametrize("rule", ["code-execution", "new-provider", "not-recorded", "content-changed"])
def test_code_outside_a_package_does_not_pass_where_its_content_would_not(site, rule):
    site.kms.commit({"out": Link("../eks")}, tag="v1.0.0")
    assert "escapes-package" in accepted(site, f'enforce = ["{rule}"]', OFF.format("escapes-package")).rules


def test_lock_check_reads_an_excluded_lock_for_an_enforced_rule(repo, registry):
    registry.add_provider()
    files = {LOCK: locked("h1:other", *registry.h1.values(), *registry.zh.values())}
    repo.stage(under('enforce = ["lock-foreign-hash"]', OFF.format("lock-foreign-hash"), files))
    assert repo.tfward("lock", "--check", "--format=json").rules == ["lock-foreign-hash"]
