"""A shared policy from git: its copy, its pin, and the records that it carries."""

import json
import re

import pytest

from support.hooks import install, installs_hooks
from support.policies import POLICY, ban, extends, publish
from support.repositories import GIT, LOCK, Folder, Link, Repository, module, remove_tree, requires
from support.tools import posix_only
from tfward.repository import policy_copy

COPY = ".tfward/shared/policy.toml"
ENFORCE = 'enforce = ["moving-ref"]\n'
BRANCH = module(f"{GIT}?ref=main")
NO_PACKAGES = '{"format": 1, "packages": {}}'
FROM = "--repo", "https://git.example.com/tfward", "--rev", "v0.2.0"


@pytest.fixture
def policy(tmp_path):
    return publish(tmp_path / "policy", ENFORCE)


@pytest.fixture
def adopted(repo, policy):
    repo.write({POLICY: extends(policy.source("v1.0.0")), "main.tf": ""})
    assert repo.tfward("vendor").code == 0
    repo.commit()
    return repo


def test_the_hook_works_with_the_source_gone(adopted, policy):
    remove_tree(policy.path)
    (finding,) = adopted.stage({"main.tf": BRANCH}).check("--hook", "main.tf").findings
    assert finding["enforced_by"] == [f"file://{policy.path.as_posix()} v1.0.0"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({COPY: ""}, "was edited"),
        ({COPY: None}, "is missing"),
        ({".tfward/shared/source.json": None}, "has no copy"),
        ({".tfward/shared/source.json": "<<<<<<<"}, "is damaged"),
        ({".tfward/shared/modules.json": '{"format": 1, "packages": {}}'}, "was edited"),
    ],
)
def test_a_wrong_copy_is_exit_2_and_vendor_fixes_it(adopted, change, cause):
    before = adopted.snapshot()
    result = adopted.stage(change).tfward("check", "--hook")
    assert result.code == 2
    assert cause in result.err
    assert "`tfward vendor`" in result.err
    adopted.tfward("vendor")
    assert adopted.snapshot() == before


def test_the_commit_that_fetches_the_copy_of_a_new_pin_is_not_blamed_for_old_errors(adopted, policy):
    publish(policy.path, 'pin = "tag"', "v1.1.0")
    adopted.commit({POLICY: extends(policy.source("v1.1.0")), "main.tf": BRANCH})
    assert "of another pin" in adopted.tfward("check").err
    adopted.tfward("vendor")
    assert adopted.stage().check("--hook").code == 0


def test_a_record_that_is_deleted_from_the_copy_is_missed(repo, policy):
    publish(policy.path, "", files={".tfward/modules.json": NO_PACKAGES})
    repo.write({POLICY: extends(policy.source("v1.0.0"))}).tfward("vendor")
    assert "modules.json is missing" in repo.write({".tfward/shared/modules.json": None}).check().err


@posix_only
def test_the_copy_is_not_written_through_a_link(repo, policy, tmp_path):
    elsewhere = Folder(tmp_path / "elsewhere")
    repo.write({POLICY: extends(policy.source("v1.0.0")), ".tfward/shared": Link(elsewhere.path)})
    assert "behind a symbolic link" in repo.tfward("vendor").err
    assert elsewhere.snapshot() == {}


def test_a_copy_that_stays_wrong_is_fetched_only_once(repo, policy, monkeypatch):
    monkeypatch.setattr(policy_copy, "save", lambda base, copy: None)
    result = repo.write({POLICY: extends(policy.source("v1.0.0"))}).tfward("vendor")
    assert result.out.count("Fetched") == 1
    assert result.code == 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({POLICY: None}, "has no .tfward.toml"),
        ({POLICY: extends("other.toml")}, "cannot extend another"),
        ({".tfward/modules.lock": "{}"}, "modules.lock"),
        ({".tfward/platforms.json": "{}"}, "platforms.json"),
    ],
)
def test_a_release_that_cannot_be_used_is_not_copied(repo, policy, files, cause):
    policy.commit(files, tag="v1.1.0")
    assert cause in repo.write({POLICY: extends(policy.source("v1.1.0"))}).tfward("vendor").err
    assert list(repo.snapshot()) == [POLICY]


def test_verify_finds_a_record_that_was_taken_out_of_the_copy(repo, policy):
    publish(policy.path, "", files={".tfward/modules.json": NO_PACKAGES})
    repo.write({POLICY: extends(policy.source("v1.0.0"))}).tfward("vendor")
    source = json.loads(repo.read(".tfward/shared/source.json"))
    del source["policy"]["files"]["modules.json"]
    repo.write({".tfward/shared/source.json": json.dumps(source), ".tfward/shared/modules.json": None})
    assert "modules.json is not what" in repo.tfward("vendor", "--verify").out


def test_an_upgrade_lists_an_unreadable_file_but_no_warning_or_rule_that_is_not_enforced(adopted, policy):
    publish(policy.path, ENFORCE + ban("hashicorp/null", after="2999-01-01"), "v1.1.0")
    adopted.write({"a/main.tf": requires(backend=True), "b/main.tf": "{"})
    listed = adopted.tfward("pin", "--upgrade", "minor").out.partition("in the same commit:")[2]
    assert re.findall(r"\[([a-z-]+)\]", listed) == ["unreadable"]


def test_an_untracked_copy_does_not_count(repo, policy):
    repo.stage({POLICY: extends(policy.source("v1.0.0"))}).tfward("vendor")
    assert repo.tfward("check", "--hook", POLICY).code == 2


def test_an_untracked_policy_file_does_not_count(repo):
    repo.stage({POLICY: extends("org.toml")}).write({"org.toml": ""})
    assert "git does not track org.toml" in repo.tfward("check", "--hook", POLICY).err


def test_a_copy_checked_out_with_crlf_is_not_edited(adopted):
    assert adopted.write({COPY: adopted.read(COPY).replace("\n", "\r\n")}).check().code == 0


@pytest.mark.parametrize("subdir", ["teams/data", "teams/data/.tfward.toml", "strict.toml"])
def test_a_policy_in_a_subdirectory_or_of_another_name(repo, policy, subdir):
    publish(policy.path, "", "v2.0.0", {f"teams/data/{POLICY}": 'pin = "sha"', "strict.toml": 'pin = "sha"'})
    repo.write({POLICY: extends(policy.source("v2.0.0", subdir)), "main.tf": module(f"{GIT}?ref=v1.0.0")})
    repo.tfward("vendor")
    assert repo.check().rules == ["sha-required"]


def test_vendor_does_not_follow_a_moved_tag(adopted, policy):
    publish(policy.path, "")
    result = adopted.write({COPY: None}).tfward("vendor")
    assert result.code == 2
    assert "has moved" in result.err


def test_verify_finds_a_copy_that_was_edited_with_its_record(adopted, policy, tmp_path):
    assert adopted.tfward("vendor", "--verify").code == 0
    lax = publish(tmp_path / "lax", "")
    adopted.write({POLICY: extends(lax.source("v1.0.0"))}).tfward("vendor")
    for name in (POLICY, ".tfward/shared/source.json"):
        adopted.write({name: adopted.read(name).replace("/lax?", "/policy?")})
    assert adopted.check().code == 0
    assert adopted.tfward("vendor", "--verify").code == 1


def test_upgrade_moves_the_pin_fetches_the_copy_and_lists_what_is_enforced(adopted, policy):
    publish(policy.path, ENFORCE + ban("acme/vpc/aws"), "v1.1.0")
    publish(policy.path, "", "v2.0.0")
    adopted.write({"main.tf": module("acme/vpc/aws", "1.0.0")})
    result = adopted.tfward("pin", "--upgrade", "minor", "--source", policy.path.as_uri())
    assert adopted.read(POLICY) == extends(policy.source("v1.1.0"))
    assert "error[denied-release]" in result.out
    assert result.code == 1


def test_upgrade_keeps_a_commit_a_commit_and_the_file_as_it_was_saved(repo, policy):
    def saved(tag):
        commit = policy.git("rev-parse", f"{tag}^{{commit}}")
        return f"\ufeffextends='{policy.source(commit)}'  # {tag}\r\npin = 'tag'\r\n"

    publish(policy.path, "", "v1.1.0")
    assert repo.stage({POLICY: saved("v1.0.0")}).tfward("pin", "--upgrade", "minor").code == 0
    assert repo.read(POLICY) == saved("v1.1.0")


def test_a_dry_run_writes_nothing_and_still_lists(adopted, policy):
    publish(policy.path, ban("hashicorp/null"), "v1.1.0")
    before = adopted.write({"main.tf": requires()}).snapshot()
    result = adopted.tfward("pin", "--upgrade", "minor", "--dry-run")
    assert f'+extends = "{policy.source("v1.1.0")}"' in result.out
    assert "error[denied-release]" in result.out
    assert adopted.snapshot() == before


def test_a_broken_release_of_the_policy_changes_nothing(adopted, policy):
    publish(policy.path, 'pin = "commit"', "v1.1.0")
    before = adopted.snapshot()
    assert "cannot be used" in adopted.tfward("pin", "--upgrade", "minor").err
    assert adopted.snapshot() == before


@pytest.mark.parametrize("selection", [["main.tf"], ["--source", "acme/*"]])
def test_an_upgrade_of_some_modules_leaves_the_policy(adopted, policy, selection):
    publish(policy.path, "", "v1.1.0")
    adopted.tfward("pin", "--upgrade", "minor", *selection)
    assert "v1.0.0" in adopted.read(POLICY)


def test_init_extends_baselines_all_but_what_is_enforced(repo, policy):
    repo.commit({"a.tf": BRANCH, "b.tf": module("acme/vpc/aws", name="b")})
    result = repo.tfward("init", "--extends", policy.source("v1.0.0"), *FROM)
    assert "error[moving-ref]" in result.out
    assert result.code == 1
    assert repo.stage().check().rules == ["moving-ref"]


def test_init_extends_allows_nothing_that_the_shared_policy_does_not(repo, tmp_path):
    shared = publish(tmp_path / "policy", "allow-modules = []")
    repo.commit({"a.tf": module(f"{GIT}?ref=v1.0.0")})
    assert repo.tfward("init", "--extends", shared.path, *FROM).code == 0
    assert repo.stage({"b.tf": module(f"{GIT}?ref=v1.0.0", name="b")}).check().rules == ["source-not-allowed"]


def test_init_extends_adds_to_an_existing_policy(repo, policy):
    repo.commit({POLICY: '# ours\r\n[rules]\r\nshort-sha = "off"\r\n'})
    repo.tfward("init", "--extends", policy.source("v1.0.0"), *FROM)
    assert (
        repo.read(POLICY)
        == f'extends = "{policy.source("v1.0.0")}"\r\n# ours\r\n[rules]\r\nshort-sha = "off"\r\n'
    )


def test_init_extends_with_dry_run_writes_nothing(repo, policy):
    repo.commit({"a.tf": BRANCH})
    assert (
        "error[moving-ref]"
        in repo.tfward("init", "--extends", policy.source("v1.0.0"), "--dry-run", *FROM).out
    )
    assert list(repo.snapshot()) == ["a.tf"]


def test_one_review_serves_every_repository(repo, tmp_path, tool):
    package = Repository(tmp_path / "package")
    runs = 'resource "terraform_data" "a" {\n  provisioner "local-exec" {\n    command = "true"\n  }\n}\n'
    package.commit({"main.tf": runs}, tag="v1.0.0")
    caller = {"main.tf": module(package.source("v1.0.0"))}
    policy = publish(tmp_path / "policy", "", files={**caller, ".gitignore": ".terraform/"})
    policy.run(tool, "get")
    policy.lock_and_accept()
    publish(policy.path, 'enforce = ["content-changed"]', "v1.1.0")

    repo.write({POLICY: extends(policy.source("v1.1.0")), **caller}).tfward("vendor")
    repo.run(tool, "get")
    assert repo.audit_accepted().code == 0
    assert not (repo.path / ".tfward/modules.json").exists()

    package.commit({"extra.tf": ""}, tag="v1.0.0")
    repo.run(tool, "get", "-update")
    assert repo.audit_accepted("--accept-changed").rules == ["content-changed"]


def test_one_platform_record_serves_every_repository(repo, tmp_path, registry, tool):
    registry.add_provider("acme/widget")
    policy = Repository(tmp_path / "policy").write({"main.tf": requires("acme/widget")})
    policy.run(tool, "providers", "lock", "-platform=linux_amd64", "-platform=darwin_arm64")
    policy.stage().tfward("lock")
    publish(policy.path, "")

    assert repo.stage({LOCK: policy.read(LOCK)}).check().rules == ["lock-unproven"]
    repo.write({POLICY: extends(policy.source("v1.0.0"))}).tfward("vendor")
    assert repo.check().rules == []
    assert repo.tfward("lock").code == 0
    assert not (repo.path / ".tfward/platforms.json").exists()


class TestRealCommits:
    pytestmark = installs_hooks

    def test_a_ban_reaches_two_repositories_by_a_pin_bump(self, tmp_path, policy, hook_repository):
        database = Repository(tmp_path / "db")
        for tag in ("v1.0.0", "v2.4.1"):
            database.commit({"main.tf": f"# {tag}"}, tag=tag)
        services = [Repository(tmp_path / "services" / name) for name in ("api", "web")]
        for service in services:
            service.write(
                {POLICY: extends(policy.source("v1.0.0")), "main.tf": module(database.source("v1.0.0"))}
            )
            service.tfward("vendor")
            install(service, hook_repository, "tfward")

        publish(policy.path, ENFORCE + ban(database.path.as_uri(), versions='"< 2.4.1"'), "v1.1.0")
        listed = policy.tfward("list", tmp_path / "services", "--source", database.path.as_uri()).out
        assert "api/main.tf" in listed
        assert "web/main.tf" in listed
        for service in services:
            assert "error[denied-release]" in service.tfward("pin", "--upgrade", "minor").out
            refused = service.stage().run("git", "commit", "-m", "bump", check=False)
            assert refused.code == 1
            assert "It leaks." in refused.text
            service.tfward("pin", "--upgrade", "major")
            service.stage().git("commit", "-m", "bump")

    def test_each_way_of_weakening_is_refused(self, adopted, policy, hook_repository):
        flags = {"id": "tfward", "args": ["--select=floating-version", "--config=lax.toml"]}
        own = extends(policy.source("v1.0.0"))
        adopted.write({"lax.toml": 'rules.moving-ref = "off"'})
        install(adopted, hook_repository, "tfward", flags)
        adopted.write({POLICY: "", "main.tf": BRANCH}).check("--update-baseline")
        for change in [
            {POLICY: own, ".tfward/baseline.json": adopted.read(".tfward/baseline.json")},
            {POLICY: own + 'rules.moving-ref = "off"'},
            {POLICY: own + 'tag-patterns = ["main"]'},
            {POLICY: own + 'exclude = ["main.tf"]'},
            {"main.tf": "# tfward: ignore[moving-ref] just this once\n" + BRANCH},
        ]:
            adopted.git("reset", "-q", "--hard")
            refused = adopted.stage({"main.tf": BRANCH, **change}).run(
                "git", "commit", "-m", "x", check=False
            )
            assert refused.code == 1
            assert refused.text.count("error[moving-ref]") == 2, change
