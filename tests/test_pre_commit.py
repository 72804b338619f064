"""The hooks, installed by real pre-commit and prek, against real commits."""

import pytest

from support.hooks import install, installs_hooks
from support.repositories import GIT, LOCK, Repository, locked, module, requires

pytestmark = installs_hooks

GOOD = {"main.tf": module(f"{GIT}?ref=v1.0.0"), LOCK: locked("h1:a", "h1:b")}
BRANCH = module(f"{GIT}?ref=main")
# hook id -> the rule that blocks, the bad change and the fixed one
CASES = {
    "tfward-no-git-version": (
        "version-on-non-registry",
        "main.tf",
        module(GIT, "2.0.0"),
        module(f"{GIT}?ref=v2.0.0"),
    ),
    "tfward-pinned-modules": ("moving-ref", "main.tf", BRANCH, module(f"{GIT}?ref=v2.0.0")),
    "tfward-lock-platforms": ("lock-platform-missing", LOCK, locked("h1:a"), locked("h1:a", "h1:c")),
    "tfward-allowed-sources": (
        "lookalike-source",
        "main.tf",
        module("hashic0rp/a/b", "1"),
        module("hashicorp/a/b", "1"),
    ),
    "tfward": ("floating-version", "main.tf", module("acme/vpc/aws"), module("acme/vpc/aws", "1.0.0")),
    "tfward-lock-kept": ("lock-removed", LOCK, None, locked("h1:a", "h1:c")),
}


def commit(repo, style, name, content, unstaged):
    repo.write({name: content})
    if style in ("all", "worktree"):
        return repo.run("git", "commit", "-am", "change", check=False)
    repo.git("add", "-A")
    if style == "partly-staged" and unstaged:
        repo.write({name: unstaged})
    return repo.run("git", "commit", "-m", "change", check=False)


@pytest.mark.parametrize("style", ["plain", "all", "partly-staged", "worktree"])
@pytest.mark.parametrize("hook", CASES)
def test_each_hook_blocks_its_bad_case_and_passes_the_fixed_one(repo, hook_repository, tmp_path, hook, style):
    rule, name, bad, fixed = CASES[hook]
    install(repo.write(GOOD), hook_repository, hook)
    if style == "worktree":
        repo.git("worktree", "add", tmp_path / "linked")
        repo = Repository(tmp_path / "linked")
    before = repo.git("rev-parse", "HEAD")

    refused = commit(repo, style, name, bad, unstaged=fixed)
    assert refused.code == 1
    assert repo.git("rev-parse", "HEAD") == before
    assert f"error[{rule}]" in refused.text
    assert "  fix: " in refused.text

    accepted = commit(repo, style, name, fixed, unstaged=bad)
    assert accepted.code == 0, accepted.text
    assert repo.git("show", f"HEAD:{name}") == fixed.strip()


def test_the_one_hook_keeps_a_lock_unless_that_is_skipped(repo, hook_repository, monkeypatch):
    install(repo.write(GOOD), hook_repository, "tfward")
    assert "error[lock-removed]" in commit(repo, "plain", LOCK, None, unstaged=None).text
    monkeypatch.setenv("SKIP", "other, tfward-lock-kept")
    assert repo.run("git", "commit", "-m", "change", check=False).code == 0


@pytest.mark.parametrize("hook", ["tfward", "tfward-lock-kept"])
def test_lock_kept_in_a_range_run(repo, hook_repository, hook):
    install(repo.write(GOOD), hook_repository, hook)
    repo.commit({LOCK: None})
    repo.commit({"main.tf": None})
    command = "pre-commit", "run", "--from-ref", "HEAD~2", "--to-ref"
    assert "error[lock-removed]" in repo.run(*command, "HEAD~1", check=False).out
    assert repo.run(*command, "HEAD", check=False).code == 0


def test_odd_files_reach_the_hook_and_warnings_are_seen(repo, hook_repository):
    install(repo.write(GOOD), hook_repository, "tfward")
    repo.stage({"-dash.tf": module(GIT, name="a"), "é b.tofu": module(GIT, name="b")})
    result = repo.run("pre-commit", "run", "--all-files", check=False)
    assert "-dash.tf:2:12: error[moving-ref]" in result.out
    assert "é b.tofu:2:12: error[moving-ref]" in result.out
    repo.stage({"-dash.tf": None, "é b.tofu": None})
    assert "warning[lock-unproven]" in repo.run("pre-commit", "run", "--all-files").out


def test_the_manual_hooks_fix_what_the_others_report(repo, hook_repository, registry):
    registry.add_provider()
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": ""})
    install(repo.write(GOOD), hook_repository, "tfward", "tfward-lock", "tfward-pin")
    repo.commit({"main.tf": requires() + module("acme/vpc/aws"), LOCK: locked(*registry.h1.values())})
    assert repo.run("pre-commit", "run", "-a", check=False).code == 1
    assert registry.requests == []
    for hook in ("tfward-lock", "tfward-pin"):
        repo.run("pre-commit", "run", "--hook-stage", "manual", hook, "-a", check=False)
    assert "warning" not in repo.stage().run("pre-commit", "run", "-a").out


def test_under_prek(repo, hook_repository):
    install(repo.write(GOOD), hook_repository, *CASES, runner="prek")
    for rule, name, bad, _ in CASES.values():
        refused = commit(repo, "plain", name, bad, unstaged=None)
        assert refused.code == 1, refused.text
        assert f"error[{rule}]" in refused.text, refused.text
        repo.git("reset", "-q", "--hard")
    assert commit(repo, "plain", "main.tf", module("acme/vpc/aws", "1.0.0"), unstaged=None).code == 0
