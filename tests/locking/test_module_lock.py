"""`tfward lock` on modules."""

import json
import subprocess

import pytest

from support.audited import EXTERNAL, PLAIN
from support.locked_estates import MODULE_LOCK, POLICY, PROVISIONER, clear_cache, entries, entry, says
from support.repositories import Link, Repository, module, remove_tree, requires
from support.tools import posix_only
from support.units import source as unit
from tfward.remote.git_remotes import Remote


def rules(repo, *flags):
    return repo.tfward("lock", "--format", "json", *flags).rules


def edit_lock(repo, change):
    content = json.loads(repo.read(MODULE_LOCK))
    change(
        {name.split()[0].rpartition("/")[2]: fields for name, fields in content["packages"].items()}, content
    )
    repo.write({MODULE_LOCK: json.dumps(content)})


def test_an_entry_has_the_commit_and_what_each_call_came_to(locked_repo, upstreams):
    app = entry(locked_repo, "/app v1.0.0")
    assert app["commit"] == upstreams.app.git("rev-parse", "HEAD")
    assert app["modules"]["inner"]["calls"] == [
        {"name": "net", "file": "main.tf", "source": "acme/net/aws", "version": "~> 1.0", "resolved": "1.0.0"}
    ]
    assert len(entries(locked_repo)) == 4
    assert locked_repo.check().findings == []
    assert rules(locked_repo, "--check") == []


def test_each_package_is_fetched_once_and_a_second_run_fetches_nothing(
    repo, upstreams, registry, monkeypatch
):
    fetched, files = [], Remote.files
    monkeypatch.setattr(Remote, "files", lambda *arguments: fetched.append(1) or files(*arguments))
    repo.write({f"{n}/main.tf": upstreams.call() + upstreams.call(name="b") for n in range(5)} | POLICY)
    assert repo.tfward("lock").code == 0
    assert (len(fetched), len(registry.asked(".zip"))) == (2, 2)
    before = repo.read(MODULE_LOCK)
    registry.requests.clear()
    assert repo.write({"new/main.tf": upstreams.call()}).tfward("lock").code == 0
    assert (len(fetched), registry.requests, repo.read(MODULE_LOCK)) == (2, [], before)


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_nested_branch_and_range_stay_until_an_upgrade(locked_repo, upstreams, is_cached):
    before = locked_repo.read(MODULE_LOCK)
    upstreams.publish_net("1.1.0")
    moved = upstreams.leaf.commit({"main.tf": says("leaf-2")})
    if not is_cached:
        clear_cache()
    assert rules(locked_repo) == rules(locked_repo, "--check") == []
    assert locked_repo.read(MODULE_LOCK) == before
    assert rules(locked_repo, "--upgrade") == []
    assert entry(locked_repo, "/leaf main")["commit"] == moved
    assert [name for name in entries(locked_repo) if "acme/net" in name] == [
        "registry.terraform.io/acme/net/aws 1.1.0"
    ]


def test_your_own_range_stays_too_but_is_still_refused(repo, upstreams):
    repo.write({"main.tf": module("acme/net/aws", "~> 1.0"), **POLICY}).tfward("lock")
    upstreams.publish_net("1.1.0")
    repo.write({"b/main.tf": module("acme/net/aws", "1.1.0")}).tfward("lock")
    assert json.loads(repo.read(MODULE_LOCK))["ranges"] == {
        "registry.terraform.io/acme/net/aws ~> 1.0": "1.0.0"
    }
    assert repo.check().rules == ["floating-version"]


@pytest.mark.parametrize("flags", [(), ("--check",), ("--accept",), ("--upgrade",)])
def test_a_moved_tag_is_never_taken_by_itself(locked_repo, upstreams, flags):
    before, old = locked_repo.read(MODULE_LOCK), entry(locked_repo, "/app ")["commit"]
    new = upstreams.publish_app("v1.0.0", "moved")
    result = locked_repo.tfward("lock", "--format", "json", *flags)
    (finding,) = result.findings
    assert (result.code, finding["rule"]) == (1, "content-changed")
    assert f"git diff {old} {new}" in finding["fix"]
    assert f"?ref={old}" in finding["fix"]
    assert "main.tf changed" in finding["message"]
    assert locked_repo.read(MODULE_LOCK) == before
    assert rules(locked_repo, "--accept", "--accept-changed") == []
    assert entry(locked_repo, "/app ")["commit"] == new


def test_a_republished_version_fails_the_check(locked_repo, upstreams):
    upstreams.publish_net("1.0.0", extra="# other\n")
    assert rules(locked_repo, "--check") == ["content-changed"]


def test_a_review_is_asked_once_for_a_package(repo, upstreams):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER + requires("acme/odd"), "run.sh": "true\n"})
    result = repo.write({f"{n}/main.tf": upstreams.call("v2.0.0") for n in range(3)} | POLICY).tfward("lock")
    assert result.code == 1
    assert (result.out.count("terraform_data.x local-exec"), result.out.count("acme/odd")) == (1, 1)
    assert sorted(set(repo.check().rules)) == ["code-execution", "new-provider"]
    assert repo.tfward("lock", "--accept").code == 0
    assert repo.check().rules == []


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"README.md": "news", "Makefile": "all:", "other.tf": PLAIN}, None),
        ({"run.sh": "false\n"}, "local-exec: changed"),
        ({"run.tf": PROVISIONER.replace("sh ", "bash ")}, "local-exec: changed"),
        ({"probe.tf": EXTERNAL}, "probe: new"),
    ],
)
def test_an_upgrade_shows_only_what_is_new_or_changed(repo, upstreams, files, shown):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER, "run.sh": "true\n"})
    repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY}).lock_and_accept()
    upstreams.publish_app("v2.1.0", **files)
    result = repo.write({"main.tf": upstreams.call("v2.1.0")}).tfward("lock", "--modules")
    assert result.code == bool(shown), result.text
    review = repo.tfward("review").out
    assert review.count("; runs a command") == bool(shown)
    assert (shown or "") in review


def test_the_same_content_under_another_pin_keeps_its_review(repo, upstreams):
    commit = upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY}).lock_and_accept()
    assert rules(repo.write({"main.tf": upstreams.call(commit)})) == []
    assert entry(repo, commit)["release"] == "v2.0.0"


def test_only_a_whole_view_prunes(locked_repo, upstreams):
    upstreams.publish_app("v2.0.0")
    locked_repo.write({"live/main.tf": upstreams.call("v2.0.0")})
    assert rules(locked_repo, "live") == []
    assert entry(locked_repo, "/app v1.0.0")
    assert rules(locked_repo, "--check") == ["not-recorded"]
    assert locked_repo.write({"broken/main.tf": "module {"}).tfward("lock").code == 2
    assert entry(locked_repo, "/app v1.0.0")
    assert "Removed" in locked_repo.write({"broken/main.tf": None}).tfward("lock").out
    assert not any("/app v1.0.0" in name for name in entries(locked_repo))


def test_an_unreachable_source_loses_nothing_and_the_rest_is_locked(locked_repo, upstreams, tmp_path):
    before, other = entries(locked_repo), Repository(tmp_path / "other")
    other.commit({"main.tf": PLAIN}, tag="v1.0.0")
    remove_tree(upstreams.leaf.path)
    clear_cache()
    result = locked_repo.write({"b/main.tf": module(other.source("v1.0.0"))}).tfward("lock")
    assert result.code == 2
    assert "live/main.tf:1: app > inner > net > leaf: " in result.err
    assert before.items() < entries(locked_repo).items()


@pytest.mark.parametrize(
    "change",
    [
        lambda by_name, _: by_name["app"]["modules"]["."].pop("runs"),
        lambda by_name, _: by_name["aws"]["modules"]["."]["calls"].pop(),
        lambda by_name, _: by_name["app"].update(commit="0" * 40),
        lambda by_name, _: by_name["app"]["modules"]["inner"]["calls"][0].update(source="acme/other/aws"),
        lambda by_name, _: by_name["app"].update(hash=by_name["leaf"]["hash"]),
        lambda by_name, all_of_it: all_of_it["packages"].update({"example.com/a v1.0.0": by_name["app"]}),
    ],
    ids=["command", "child", "commit", "source", "hash", "surplus"],
)
def test_the_check_finds_an_edited_entry(repo, upstreams, change):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY}).lock_and_accept()
    edit_lock(repo, change)
    before = repo.snapshot()
    assert repo.tfward("lock", "--check").code == 1
    assert repo.snapshot() == before


def test_the_check_says_when_there_is_no_module_lock(repo, upstreams):
    result = repo.write({"main.tf": upstreams.call()}).tfward("lock", "--check")
    assert (result.code, "only the providers are checked" in result.err) == (0, True)
    assert repo.tfward("lock", "--providers").code == 0
    assert not (repo.path / MODULE_LOCK).exists()


def test_a_conflict_is_repaired_with_both_reviews(repo, upstreams):
    repo.write({"a/main.tf": upstreams.call(), **POLICY}).tfward("lock")
    repo.commit()
    for branch, tag, code in (("one", "v2.0.0", PROVISIONER), ("two", "v3.0.0", EXTERNAL)):
        upstreams.publish_app(tag, **{"run.tf": code})
        repo.git("checkout", "-q", "-b", branch, "main")
        repo.write({f"{branch}/main.tf": upstreams.call(tag)}).lock_and_accept()
        repo.commit()
    assert repo.run("git", "merge", "one", check=False).code == 1
    assert "run `tfward lock`" in repo.tfward("check").err
    assert rules(repo) == []
    assert repo.stage().check().findings == []


def test_two_contents_for_one_pin_are_an_error(repo, upstreams):
    repo.commit(POLICY)
    for branch in ("one", "two"):
        upstreams.publish_app("v1.0.0", branch)
        repo.git("checkout", "-q", "-b", branch, "main")
        repo.write({"main.tf": upstreams.call()}).tfward("lock")
        repo.commit()
    repo.run("git", "merge", "one", check=False)
    result = repo.tfward("lock", "--accept")
    assert (result.code, "other content for" in result.err) == (2, True)


def test_runs_at_once_keep_each_others_entries(repo, upstreams):
    for number in range(4):
        upstreams.publish_app(f"v2.{number}.0", f"app-{number}")
        repo.write({f"r{number}/main.tf": upstreams.call(f"v2.{number}.0"), **POLICY})
    runs = [
        subprocess.Popen(["tfward", "lock", f"r{n}"], cwd=repo.path, stdout=subprocess.DEVNULL)
        for n in range(4)
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert rules(repo, "--check") == []


def test_a_cycle_is_refused(repo, upstreams):
    upstreams.app.commit({"main.tf": upstreams.call("v9.0.0")}, tag="v9.0.0")
    result = repo.write({"main.tf": upstreams.call("v9.0.0")}).tfward("lock")
    assert (result.code, "cycle" in result.out) == (2, True)


def test_a_tree_past_the_limit_is_refused(repo, upstreams):
    files = {
        f"l{n}/main.tf": "".join(module(f"../l{n + 1}", name=f"c{c}") for c in range(9)) for n in range(6)
    }
    upstreams.app.commit({**files, "l6/main.tf": PLAIN}, tag="v9.0.0")
    result = repo.write({"main.tf": module(upstreams.app.source("v9.0.0", "l0"))}).tfward("lock")
    assert (result.code, "limit of 10,000" in result.err) == (2, True)


def test_a_nested_source_that_the_policy_refuses_is_not_contacted(repo, upstreams, registry):
    repo.write({"main.tf": upstreams.call(), ".tfward.toml": 'allow-modules = ["file://**"]'})
    assert rules(repo) == ["source-not-allowed"]
    assert registry.requests == []


@posix_only
def test_a_link_out_of_a_package_is_refused(repo, upstreams):
    upstreams.publish_app("v2.0.0", up=Link("../../secret"))
    assert rules(repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY})) == ["escapes-package"]


def test_no_credential_or_path_of_the_machine_is_stored(repo, upstreams, registry, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    archive = f'http://ci:${{get_env("TOKEN")}}@{registry.host}/tags-1.0.0.zip'
    repo.write(
        {"a/terragrunt.hcl": unit(archive), "b/terragrunt.hcl": unit("git::../../leaf?ref=main"), **POLICY}
    )
    result = repo.tfward("lock")
    assert result.code == 0, result.text
    assert "hunter2" not in result.text + repo.read(MODULE_LOCK)
    assert str(repo.path.parent) not in repo.read(MODULE_LOCK)
    assert "not-recorded" not in repo.check().rules
