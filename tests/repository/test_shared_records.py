"""Whose record counts when several policies have one."""

import json

from support.audited import RECORD as PACKAGES
from support.audited import accept_by_hand, installed_by_hand
from support.locks import RECORD
from support.policies import POLICY, under
from support.repositories import GIT, LOCK, Folder, locked, module


def record(h1):
    entries = {"1.0.0": {"linux_amd64": {"evidence": "computed", "h1": h1}}}
    return json.dumps({"format": 1, "providers": {"registry.terraform.io/hashicorp/null": entries}})


def test_the_repositorys_shared_policy_cannot_overrule_an_imposed_platform_record(repo, tmp_path):
    policy = 'platforms = ["linux_amd64"]\nenforce = ["lock-platform-missing"]\n'
    imposed = Folder(tmp_path / "imposed").write({POLICY: policy, RECORD: record("h1:true")})
    repo.stage(under(policy, files={LOCK: locked("h1:a"), f"org/{RECORD}": record("h1:a")}))
    assert repo.check("--extends", imposed.path).rules == ["lock-platform-missing"]


def test_the_policy_of_a_subdirectory_cannot_overrule_the_reviews_of_the_one_at_the_top(repo):
    root, policy = Folder(repo.path / "a"), 'enforce = ["content-changed"]\n'
    for content, holder in [("# reviewed", "org"), ("# other", "a/org")]:
        installed_by_hand(root, {"main.tf": content, ".git/HEAD": "0" * 40})
        accept_by_hand(repo, "a")
        repo.write({f"{holder}/{PACKAGES}": repo.read(PACKAGES), PACKAGES: None})
    repo.write(under(policy))
    assert root.write(under(policy)).tfward("audit", "--format=json").rules == ["content-changed"]


def test_config_keeps_a_shared_policy_whose_key_is_written_with_an_escape(repo):
    files = under('enforce = ["moving-ref"]', files={"main.tf": module(GIT), "lax.toml": 'exclude = ["*"]'})
    repo.stage(files | {POLICY: '"\\u0065xtends" = "org/policy.toml"'})
    assert repo.check("--config=lax.toml").rules == ["moving-ref"]
