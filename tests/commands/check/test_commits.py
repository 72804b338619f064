"""Commits that break a file which they do not touch, through real pre-commit and real git."""

import json

import pytest

from support.hooks import install, installs_hooks
from support.repositories import GIT, LOCK, Link, Repository, locked, module, requires
from support.tools import posix_only

pytestmark = [*installs_hooks, posix_only]

BASELINE, POLICY = ".tfward/baseline.json", ".tfward.toml"
TAG, BRANCH = module(f"{GIT}?ref=v1.0.0"), module(f"{GIT}?ref=main")
BY_VARIABLE = 'variable "ref" {\n  default = "main"\n}\n' + module(f"{GIT}?ref=${{var.ref}}")
BACKEND = 'terraform {\n  backend "local" {}\n}\n'
NULL_LOCK = locked("h1:a", "h1:b")
LIVE = {"live/main.tf": BACKEND + module("../lib"), f"live/{LOCK}": NULL_LOCK, "lib/main.tf": requires()}
NEWER = {"lib/main.tf": requires(version=">= 2")}
CONFLICT = "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> other\n"
EMPTY_BASELINE = json.dumps({"format": 1, "findings": []})


def pre_release_roots(count):
    files = {"lib/main.tf": requires(version="2.0.0-rc1")}
    for number in range(count):
        files[f"{number}/main.tf"] = requires() + module("../lib")
        files[f"{number}/{LOCK}"] = locked("h1:a", "h1:b", version="2.0.0-rc1")
    return files


def env(ref):
    return f'locals {{\n  ref = "{ref}"\n}}\n'


ESTATE = {
    "env.hcl": env("v1.0.0"),
    "_env/app.hcl": 'locals {\n  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n}\n'
    f'terraform {{\n  source = "{GIT}?ref=${{local.env.locals.ref}}"\n}}\n',
    "prod/app/terragrunt.hcl": 'include "app" {\n  path = "../../_env/app.hcl"\n}\n',
}

# name -> the repository, the commit, and the rule that refuses it
BREAKS = {
    "deleted tfvars": (
        {"main.tf": BY_VARIABLE, "terraform.tfvars": 'ref = "v1.0.0"'},
        {"terraform.tfvars": None},
        "moving-ref",
    ),
    "deleted override": ({"main.tf": BRANCH, "override.tf": TAG}, {"override.tf": None}, "moving-ref"),
    "stricter policy": ({"main.tf": TAG}, {POLICY: 'pin = "sha"'}, "sha-required"),
    "deleted policy": ({"main.tf": BRANCH, POLICY: 'exclude = ["*.tf"]'}, {POLICY: None}, "moving-ref"),
    "called root gains a provider": (
        LIVE | {"lib/main.tf": BACKEND},
        {
            "lib/main.tf": BACKEND + requires("acme/new"),
            f"lib/{LOCK}": locked("h1:a", "h1:b", provider="acme/new"),
        },
        "lock-outdated",
    ),
    "first provider": (
        {"live/main.tf": BACKEND + module("../lib"), "lib/main.tf": ""},
        {"lib/main.tf": requires()},
        "lock-missing",
    ),
    "dropped pre-release, 50 roots": (pre_release_roots(50), {"lib/main.tf": requires()}, "lock-outdated"),
    "dropped pre-release, 51 roots": (pre_release_roots(51), {"lib/main.tf": requires()}, "lock-outdated"),
    "child becomes a link": (
        LIVE | {"other/main.tf": NEWER["lib/main.tf"]},
        {"lib": Link("other")},
        "lock-outdated",
    ),
    "target of a link": (
        {"main.tf": Link("shared.in"), "shared.in": TAG},
        {"shared.in": BRANCH},
        "moving-ref",
    ),
    "comment before source": (
        LIVE | {"live/main.tf": 'module "m" {\n  /* c */source = "../lib"\n}\n'},
        NEWER,
        "lock-outdated",
    ),
    "lock no longer ignored": (
        {"live/main.tf": requires(backend=True), ".gitignore": LOCK},
        {".gitignore": ""},
        "lock-missing",
    ),
    "env.hcl that feeds an included source": (ESTATE, {"env.hcl": env("main")}, "moving-ref"),
    "conflict in the baseline": ({BASELINE: EMPTY_BASELINE}, {BASELINE: CONFLICT}, "unreadable"),
    "conflict in the package record": ({"main.tf": TAG}, {".tfward/modules.lock": CONFLICT}, "unreadable"),
    "conflict in the policy": ({"main.tf": TAG}, {POLICY: CONFLICT}, "unreadable"),
}


@pytest.fixture
def guarded(repo, hook_repository):
    def make(files, hook="tfward", stages=("pre-commit", "pre-merge-commit")):
        return install(repo.write(files), hook_repository, hook, stages=stages)

    return make


def commit(repo):
    return repo.run("git", "commit", "-m", "change", check=False)


def assert_refused(result, rule):
    assert f"error[{rule}]" in result.text
    assert result.code != 0


@pytest.mark.parametrize("name", BREAKS)
def test_a_commit_that_check_would_fail_is_refused(guarded, name):
    before, change, rule = BREAKS[name]
    repo = guarded(before)
    assert repo.check().code == 0
    assert_refused(commit(repo.stage(change)), rule)


@pytest.mark.parametrize(
    ("hook", "name"),
    [
        ("tfward-pinned-modules", "deleted tfvars"),
        ("tfward-lock-platforms", "first provider"),
        ("tfward-no-git-version", "conflict in the baseline"),
        ("tfward-lock-kept", "conflict in the baseline"),
    ],
)
def test_the_single_hooks_refuse_too(guarded, hook, name):
    before, change, rule = BREAKS[name]
    assert_refused(commit(guarded(before, hook).stage(change)), rule)


def test_an_untracked_env_file_does_not_hide_a_staged_one(guarded):
    repo = guarded(ESTATE).stage({"env.hcl": env("main")}).write({"prod/env.hcl": env("v1.0.0")})
    assert_refused(commit(repo), "moving-ref")


def test_a_sparse_checkout_is_judged_with_the_files_that_it_leaves_out(guarded):
    repo = guarded(LIVE)
    repo.git("sparse-checkout", "set", "lib")
    assert_refused(commit(repo.stage(NEWER)), "lock-outdated")


def test_a_baseline_that_a_sparse_checkout_leaves_out_still_counts(guarded, repo):
    repo.stage({"a/main.tf": BRANCH}).tfward("check", "--update-baseline")
    guarded({}).git("sparse-checkout", "set", "a")
    assert commit(repo.stage({"a/main.tf": f"# note\n{BRANCH}"})).code == 0


def diverge(repo, ours, theirs):
    repo.git("checkout", "-b", "theirs")
    repo.commit(theirs)
    repo.git("checkout", "main")
    repo.commit(ours)
    return repo.run("git", "merge", "--no-edit", "theirs", check=False)


def test_a_merge_of_two_sound_sides_that_ends_in_an_unrelated_conflict(guarded):
    repo = guarded({"lib/main.tf": requires(), "notes.md": ""})
    diverge(repo, LIVE | {"notes.md": "ours"}, NEWER | {"notes.md": "theirs"})
    assert_refused(commit(repo.stage({"notes.md": "both"})), "lock-outdated")


def test_an_automatic_merge_of_two_sound_sides(guarded):
    assert_refused(diverge(guarded({"lib/main.tf": requires()}), LIVE, NEWER), "lock-outdated")


def test_an_automatic_merge_is_not_blamed_for_an_error_of_either_side(guarded):
    merge = diverge(guarded(LIVE), {"ours.tf": BRANCH}, NEWER | {"other/main.tf": BRANCH})
    assert "Passed" in merge.text
    assert merge.code == 0


def test_a_merge_with_a_conflict_is_not_blamed_for_an_error_of_either_side(guarded):
    repo = guarded(LIVE | {"notes.md": ""})
    diverge(repo, {"ours.tf": BRANCH, "notes.md": "ours"}, NEWER | {"notes.md": "theirs"})
    assert commit(repo.stage({"notes.md": "both"})).code == 0


@pytest.mark.parametrize(
    ("change", "rule"), [(NEWER, "lock-outdated"), ({"new/main.tf": BRANCH}, "moving-ref")]
)
@pytest.mark.parametrize("remote_has", [["main"], []], ids=["range", "first push"])
def test_a_push_of_a_branch_that_is_not_checked_out(guarded, tmp_path, change, rule, remote_has):
    repo = guarded(LIVE, stages=["pre-push"])
    repo.git("init", "--bare", tmp_path / "remote")
    repo.git("remote", "add", "origin", tmp_path / "remote")
    for branch in remote_has:
        repo.git("push", "origin", branch)
    repo.git("checkout", "-b", "topic")
    repo.commit(change)
    repo.git("checkout", "main")
    assert_refused(repo.run("git", "push", "origin", "topic", check=False), rule)


def test_a_range_counts_from_the_merge_base(guarded):
    repo = guarded(LIVE | NEWER)
    repo.git("checkout", "-b", "topic")
    repo.commit({"lib/main.tf": NEWER["lib/main.tf"] + 'provider "null" {\n  version = ">= 1"\n}\n'})
    repo.git("checkout", "main")
    repo.commit({"lib/main.tf": requires()})
    command = "pre-commit", "run", "--from-ref", "main", "--to-ref", "topic"
    assert repo.run(*command, check=False).code == 0


def test_the_first_commit(repo, hook_repository, tmp_path):
    configuration = install(Repository(tmp_path / "other"), hook_repository, "tfward").snapshot()
    repo.stage(configuration | LIVE | NEWER).run("pre-commit", "install")
    assert_refused(commit(repo), "lock-outdated")
    assert commit(repo.stage(LIVE)).code == 0


def test_a_file_that_the_users_filter_leaves_out_counts_only_for_its_effects(guarded):
    repo = guarded(LIVE, {"id": "tfward", "exclude": "^lib/"})
    assert commit(repo.stage({"lib/more.tf": BRANCH})).code == 0
    refused = commit(repo.stage(NEWER))
    assert_refused(refused, "lock-outdated")
    assert "moving-ref" not in refused.text


def test_all_files_gives_the_verdict_of_check(guarded):
    repo = guarded(LIVE | NEWER | {"a/main.tf": BRANCH})
    result = repo.run("pre-commit", "run", "--all-files", check=False)
    assert_refused(result, "lock-outdated")
    assert_refused(result, "moving-ref")
