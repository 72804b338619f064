"""What a hook counts as old, as untracked and as irrelevant."""

import json

import pytest

from support.repositories import GIT, LOCK, Link, locked, module, requires
from support.tools import posix_only

BASELINE, POLICY, RECORD = ".tfward/baseline.json", ".tfward.toml", ".tfward/platforms.json"
TAG, BRANCH = module(f"{GIT}?ref=v1.0.0"), module(f"{GIT}?ref=main")
BY_VARIABLE = 'variable "ref" {\n  default = "main"\n}\n' + module(f"{GIT}?ref=${{var.ref}}")
ROOT = requires(backend=True)
ONE_BUILD = {"evidence": "computed", "h1": "h1:a"}
SHARED_BUILD = {"1.0.0": {"linux_amd64": ONE_BUILD, "darwin_arm64": ONE_BUILD}}
CALLER = {"live/main.tf": module("../lib"), f"live/{LOCK}": locked("h1:a", "h1:b")}


def hook(repo, files, *options):
    """Stages the files, and gives the hook those that are not deleted."""
    given = [name for name, content in files.items() if content is not None]
    return repo.stage(files).check("--hook", *options, *given)


@pytest.mark.parametrize(
    ("staged", "untracked", "rule"),
    [
        ({"main.tf": ROOT}, {LOCK: locked("h1:a", "h1:b")}, "lock-missing"),
        ({"main.tf": ROOT}, {".gitignore": LOCK}, "lock-missing"),
        ({"main.tf": ROOT}, {".git/info/exclude": LOCK}, "lock-missing"),
        ({"main.tf": BY_VARIABLE}, {"terraform.tfvars": 'ref = "v1.0.0"'}, "moving-ref"),
        ({"main.tf": BRANCH}, {POLICY: 'rules.moving-ref = "off"'}, "moving-ref"),
        (
            {LOCK: locked("h1:a")},
            {
                RECORD: json.dumps(
                    {"format": 1, "providers": {"registry.terraform.io/hashicorp/null": SHARED_BUILD}}
                )
            },
            "lock-platform-missing",
        ),
        (
            {"main.tf": requires() + module("./lib"), LOCK: locked("h1:a", "h1:b", version="2.0.0-rc1")},
            {"lib/main.tf": requires(version="2.0.0-rc1")},
            "lock-outdated",
        ),
        pytest.param({"main.tf": Link("real.in")}, {"real.in": TAG}, "unreadable", marks=posix_only),
    ],
)
def test_an_untracked_file_never_makes_a_commit_pass(repo, staged, untracked, rule):
    repo.commit()
    assert rule in repo.stage(staged).write(untracked).check("--hook", *staged).rules


def test_an_untracked_baseline_covers_nothing(repo):
    repo.stage({"main.tf": BRANCH}).tfward("check", "--update-baseline")
    assert repo.check("--hook", "main.tf").rules == ["moving-ref"]
    assert repo.stage().check("--hook", "main.tf").rules == []


def test_an_untracked_policy_is_refused_even_by_name(repo):
    repo.stage({"main.tf": BRANCH}).write({"ci.toml": 'rules.moving-ref = "off"'})
    result = repo.tfward("check", "--hook", "--config", "ci.toml", "main.tf")
    assert result.code == 2
    assert "git does not track it" in result.err


def test_a_policy_outside_the_repository_is_read_from_disk(repo, folder):
    folder.write({"ci.toml": 'pin = "sha"'})
    assert hook(repo, {"main.tf": TAG}, "--config", folder.path / "ci.toml").rules == ["sha-required"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_local_edit_that_git_is_told_to_overlook_does_not_count(repo, flag):
    repo.commit({"terraform.tfvars": ""})
    repo.git("update-index", flag, "terraform.tfvars")
    repo.write({"terraform.tfvars": 'ref = "v1.0.0"'})
    assert hook(repo, {"main.tf": BY_VARIABLE}).rules == ["moving-ref"]


@posix_only
def test_a_plain_git_hook_judges_the_index_and_not_unstaged_edits(repo):
    repo.write({".git/hooks/pre-commit": "#!/bin/sh\nexec tfward main.tf\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    repo.stage({"main.tf": BRANCH}).write({"main.tf": TAG})
    assert "error[moving-ref]" in repo.run("git", "commit", "-m", "change", check=False).text


@pytest.mark.parametrize(
    ("patterns", "rule"),
    [
        ({".gitignore": "*.hcl"}, "lock-ignored"),
        ({".gitignore": "\ufeff[z-a]\r\n!\r\n/live/.terra*\r\n"}, "lock-ignored"),
        ({".gitignore": "live/", "live/.gitignore": f"!{LOCK}"}, "lock-ignored"),
        ({".gitignore": "*.hcl", "live/.gitignore": f"!{LOCK}"}, "lock-missing"),
        ({".gitignore": f"/{LOCK}"}, "lock-missing"),
        ({".gitignore": ".terraform/"}, "lock-missing"),
    ],
)
def test_the_hook_reads_gitignore_files_as_git_does(repo, patterns, rule):
    repo.write(patterns | {"live/main.tf": ROOT}).git("add", "-f", ".")
    assert repo.check().rules == [rule]
    assert repo.check("--hook", "live/main.tf").rules == [rule]


def test_an_old_error_blocks_only_a_commit_that_touches_its_file(repo):
    repo.commit({"old.tf": BRANCH})
    assert hook(repo, {"new.tf": "locals {}"}).rules == []
    assert hook(repo, {"old.tf": f"# note\n{BRANCH}"}).rules == ["moving-ref"]


def test_a_warning_that_becomes_an_error_is_new(repo):
    repo.commit({"main.tf": BRANCH, POLICY: 'rules.moving-ref = "warning"'})
    assert hook(repo, {POLICY: ""}).code == 1


def test_an_error_that_the_baseline_no_longer_covers_is_new(repo):
    repo.stage({"main.tf": BRANCH}).tfward("check", "--update-baseline")
    repo.commit()
    assert hook(repo, {BASELINE: None}).rules == ["moving-ref"]


@pytest.mark.parametrize("name", [POLICY, BASELINE, RECORD, ".tfward/modules.lock"])
def test_any_commit_that_leaves_the_policy_or_a_record_unreadable_is_refused(repo, name):
    repo.commit({name: "<<<<<<< HEAD"})
    result = hook(repo, {"README.md": ""})
    assert result.rules == ["unreadable"]
    assert result.code == 2


@pytest.mark.parametrize(
    "repair", [{POLICY: 'pin = "sha"'}, {POLICY: None}, {BASELINE: '{"format": 1, "findings": []}'}]
)
def test_a_repair_is_blamed_for_its_own_errors_but_not_for_old_ones(repo, repair):
    broken = dict.fromkeys(repair, "<<<<<<< HEAD")
    repo.commit(broken | {"old/main.tf": BRANCH, "tag/main.tf": TAG, "lib/main.tf": requires(), **CALLER})
    assert hook(repo, repair).code == 0
    assert hook(repo, {"lib/main.tf": requires(version="2.0.0")}).rules == ["lock-outdated"]


BROKEN_BLOCK = 'resource "null_resource" "a" {\n  provider oops\n}\n'


def test_a_block_that_only_a_caller_reads_is_unreadable_in_the_staged_child(repo):
    repo.commit(CALLER | {"lib/main.tf": BROKEN_BLOCK})
    assert repo.check("--hook", "lib/main.tf").rules == ["unreadable"]


def test_a_second_caller_of_an_unreadable_child_adds_no_new_error(repo):
    repo.commit(CALLER | {"lib/main.tf": BROKEN_BLOCK})
    second = {name.replace("live", "second"): text for name, text in CALLER.items()}
    assert "unreadable" not in hook(repo, second).rules


def test_a_whole_project_rule_that_the_policy_makes_an_error(repo):
    repo.stage({"main.tf": BRANCH, POLICY: 'rules.unused-baseline = "error"'})
    repo.tfward("check", "--update-baseline")
    repo.commit()
    assert hook(repo, {"main.tf": TAG}).rules == ["unused-baseline"]


def test_an_irrelevant_commit_prints_nothing_and_reads_no_configuration(repo, monkeypatch):
    repo.commit({"main.tf": BRANCH})
    monkeypatch.setattr("tfward.hcl.outline", lambda document: pytest.fail(f"{document.path} was read"))
    assert repo.stage({"README.md": "", "app.py": ""}).tfward("check", "--hook") == (0, "", "")
