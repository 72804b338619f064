"""The less common paths through a shared policy: units, several policies, and hooks."""

import json

import pytest

from support.locks import RECORD
from support.policies import POLICY, ban, extends, under
from support.repositories import GIT, LOCK, Folder, Repository, locked, module
from tfward.terraform.project import Project

MOVING = 'enforce = ["moving-ref"]\n'
BRANCH = module(f"{GIT}?ref=main")
INCLUDE = 'include {\n  path = "../root.hcl"\n}\n'
UNITS = {
    "root.hcl": f'terraform {{\n  source = "{GIT}?ref=main"\n}}\n',
    "a/terragrunt.hcl": INCLUDE,
    "b/terragrunt.hcl": INCLUDE,
}
OFF = 'rules.moving-ref = "off"\n'


def enforcers(result):
    return [finding.get("enforced_by") for finding in result.findings]


@pytest.mark.parametrize("exception", ['exclude = ["a/"]', f'[[override]]\npaths = ["a/"]\n{OFF}'])
def test_an_exception_for_one_unit_does_not_cover_another_that_includes_the_file(repo, exception):
    repo.stage(under(MOVING + exception, OFF, UNITS))
    assert enforcers(repo.check()) == [["org/policy.toml"]]
    assert repo.stage({"b/terragrunt.hcl": None}).check().rules == []


def test_an_excluded_unit_stays_excepted_when_another_policy_has_it_checked(repo, tmp_path):
    imposed = Folder(tmp_path / "imposed").write({POLICY: 'enforce = ["short-sha"]'})
    repo.stage(under(MOVING + 'exclude = ["a/", "b/"]', OFF, UNITS))
    assert repo.check("--extends", imposed.path).rules == []


def test_a_missing_imposed_policy_is_called_so(repo):
    assert "no such file or directory" in repo.check("--extends", "nowhere").err


def test_of_two_files_the_baseline_follows_the_one_with_the_closer_path(repo):
    repo.stage({"old/dns/main.tf": BRANCH}).check("--update-baseline")
    repo.stage({"old/dns/main.tf": None, "a/copy.tf": BRANCH, "new/dns/main.tf": BRANCH})
    assert [finding["path"] for finding in repo.check().findings] == ["a/copy.tf"]


def test_what_the_shared_policy_switches_off_is_the_repositorys_to_switch_on_and_suppress(repo):
    own = 'rules.moving-ref = "error"'
    assert enforcers(repo.stage(under(MOVING + OFF, own, {"main.tf": BRANCH})).check()) == [None]


def test_a_local_tag_pattern_does_not_hide_a_branch_from_pin(repo, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": ""}, tag="v1.0.0")
    repo.stage(under(MOVING, 'tag-patterns = ["main"]', {"main.tf": module(remote.source("main"))}))
    repo.tfward("pin")
    assert repo.read("main.tf") == module(remote.source("v1.0.0"))


def test_a_local_pin_setting_does_not_keep_pin_from_writing_a_commit(repo, tmp_path):
    remote = Repository(tmp_path / "remote")
    commit = remote.commit({"main.tf": ""}, tag="v1.0.0")
    shared = 'pin = "sha"\nenforce = ["sha-required"]'
    repo.stage(under(shared, 'pin = "tag"', {"main.tf": module(remote.source("main"))})).tfward("pin")
    assert commit in repo.read("main.tf")


@pytest.mark.parametrize("rule", ["lock-platform-missing", "label-wrong"])
def test_lock_looks_at_the_shared_platforms_too(repo, registry, rule):
    registry.add_provider()
    files = {LOCK: locked(*registry.h1.values())}
    repo.stage(under(f'enforce = ["{rule}"]', 'platforms = ["linux_amd64"]', files)).tfward("lock")
    assert "darwin_arm64" in repo.read(RECORD)


def test_a_rule_that_is_not_enforced_takes_the_local_settings_beside_one_that_is(repo):
    shared, files = f"{MOVING}allow-modules = []", {"main.tf": module(f"{GIT}?ref=v1.0.0")}
    assert repo.stage(under(shared, 'allow-modules = ["*"]', files)).check().rules == []


def test_a_local_ban_can_be_switched_off_for_pin_too(repo, registry):
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": ""})
    policy = 'rules.denied-release = "off"\n' + ban("acme/vpc/aws")
    assert repo.stage({POLICY: policy, "main.tf": module("acme/vpc/aws")}).tfward("pin").code == 0


def test_the_paths_of_a_shared_override_count_from_the_top_in_a_subdirectory(repo):
    files = {"a/main.tf": BRANCH, f"a/{POLICY}": ""}
    assert repo.stage(under(f'[[override]]\npaths = ["/a/"]\n{OFF}', files=files)).check(cwd="a").rules == []


def test_a_policy_that_is_imposed_and_extended_counts_once(repo):
    repo.stage(under(MOVING, files={"main.tf": BRANCH}))
    assert enforcers(repo.check("--extends", "./org/policy.toml")) == [["./org/policy.toml"]]


def test_a_directory_can_be_named_like_a_policy_file(repo):
    files = {POLICY: extends("org.toml"), f"org.toml/{POLICY}": OFF, "main.tf": BRANCH}
    assert repo.stage(files).check().rules == []


def test_a_hook_reads_a_shared_policy_outside_the_repository_from_disk(repo, tmp_path):
    Folder(tmp_path / "org").write({POLICY: OFF})
    assert repo.stage({POLICY: extends("../org"), "main.tf": BRANCH}).check("--hook", "main.tf").code == 0


def test_a_commit_of_the_shared_record_alone_rechecks_the_locks(repo):
    repo.commit(under('platforms = ["linux_amd64"]', files={f"a/{LOCK}": locked("h1:a")}))
    entries = {"1.0.0": {"linux_amd64": {"evidence": "computed", "h1": "h1:b"}}}
    record = json.dumps({"format": 1, "providers": {"registry.terraform.io/hashicorp/null": entries}})
    assert repo.stage({f"org/{RECORD}": record}).check("--hook").rules == ["lock-platform-missing"]


def test_an_enforced_error_counts_where_the_repository_has_made_it_a_warning(repo):
    shared = 'enforce = ["lock-ignored"]\nrules.lock-ignored = "error"'
    repo.stage(under(shared, 'rules.lock-ignored = "warning"'))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(repo.path)
        assert Project(["."]).policy.can_be_error("lock-ignored")
