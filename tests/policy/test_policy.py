"""Configuration, suppressions and the baseline."""

import json

import pytest

from support.repositories import GIT, call, module
from tfward import hooks

TAGGED = {"a/main.tf": module(f"{GIT}?ref=v1.0.0"), "b/main.tf": module("github.com/acme/x?ref=v1.0.0")}
BRANCH = module(f"{GIT}?ref=main")
BASELINE = ".tfward/baseline.json"


@pytest.mark.parametrize(
    ("policy", "failing"),
    [
        ('pin = "sha"', "ab"),
        ('\ufeffpin = "sha"\r\nexclude = ["b/"]\r\n', "a"),
        # https://github.com/bridgecrewio/checkov/issues/5650
        ('pin = "sha"\n[[override]]\nsources = ["github.com/acme/*"]\npin = "tag"', "a"),
        ('[[override]]\npaths = ["b/"]\npin = "sha"', "b"),
        ('[[override]]\npaths = ["a/"]\nsources = ["github.com/*"]\npin = "sha"', ""),
        ('[[override]]\npaths = ["*"]\npin = "sha"\n[[override]]\npaths = ["a"]\npin = "tag"', "b"),
        ('pin = "sha"\n[rules]\nsha-required = "off"', ""),
    ],
)
def test_settings_and_overrides(repo, policy, failing):
    findings = repo.stage({**TAGGED, ".tfward.toml": policy}).check().findings
    assert "".join(finding["path"][0] for finding in findings) == failing


def test_flags_the_named_file_and_the_search_upwards(repo):
    repo.stage({**TAGGED, ".tfward.toml": 'pin = "sha"', "other.toml": ""})
    assert [finding["path"] for finding in repo.check(cwd="a").findings] == ["main.tf"]
    assert repo.check("--pin", "tag").code == 0
    assert repo.check("--config", "other.toml").code == 0


def test_warnings_and_tag_patterns(folder):
    folder.write({"a.tf": BRANCH + module(f"{GIT}?ref=build-7", name="b")})
    result = folder.write(
        {".tfward.toml": 'tag-patterns = ["build-*"]\nrules.moving-ref = "warning"'}
    ).check()
    assert result.code == 0
    assert [finding["severity"] for finding in result.findings] == ["warning"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("platform = []", 'Did you mean "platforms"?'),
        ('[rules]\nmoving-refs = "off"', 'Did you mean "moving-ref"?'),
        ('[rules]\nunreadable = "off"', "always an error"),
        ('[[override]]\npin = "sha"', "needs sources, paths or both"),
        ('[override]\npin = "sha"', "[[override]]"),
        ('pin = "commit"', '"tag", "sha"'),
        ('platforms = ["linux"]', "linux_amd64"),
        ('exclude = ["[z-a]"]', "bad character range"),
        ('[rules]\npin = "sha"', "Move it above"),
        ('exclude = "a"', "must be a list"),
        ("pin = ", "end of document"),
    ],
)
def test_a_bad_configuration_is_exit_2(folder, policy, message):
    result = folder.write({".tfward.toml": policy}).tfward("check")
    assert result.code == 2
    assert message in result.err


IGNORE = "# tfward: ignore[moving-ref] vendor has no tags"
SOURCE = f'source = "{GIT}"'


@pytest.mark.parametrize(
    ("lines", "rules"),
    [
        ([IGNORE, 'module "m" {', "count = 1", SOURCE, "}"], []),
        (['module "m" {', "count = 1", IGNORE.replace("#", "//"), SOURCE, "}"], []),
        (['module "m" {', f"{SOURCE} {IGNORE.replace('[', '[moving-ref, ')}", "}"], []),
        (["# tfward: ignore[moving-ref]", 'module "m" {', SOURCE, "}"], ["moving-ref"]),
        ([IGNORE, "", 'module "m" {', SOURCE, "}"], ["moving-ref", "unused-suppression"]),
        (
            [IGNORE.replace("moving", "muving"), 'module "m" {', SOURCE, "}"],
            ["moving-ref", "unused-suppression"],
        ),
        (['module "m" {', f'a = "{IGNORE}"', SOURCE, "}"], ["moving-ref"]),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_suppressions(folder, lines, rules, newline):
    assert folder.write({"main.tf": newline.join(lines)}).check().rules == rules


@pytest.fixture
def adopted(repo):
    assert (
        repo.stage({"main.tf": BRANCH + module("a/b/c", "~> 1.0", "r")})
        .tfward("check", "--update-baseline")
        .code
        == 0
    )
    repo.commit()
    return repo


def test_the_baseline_survives_moved_lines_and_reformatting_in_every_hook(adopted):
    adopted.write({"main.tf": "\n\n" + (module("a/b/c", "~>1.0", "r") + BRANCH).replace(" = ", "=")})
    result = call(hooks.pinned_modules, "main.tf", cwd=adopted.path)
    assert result.code == 0
    assert "2 baselined" in result.out


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": BRANCH.replace("main", "next")},
        {"main.tf": BRANCH + BRANCH},
        {"main.tf": BRANCH + BRANCH.replace('"m"', '"n"')},
        {"other/main.tf": BRANCH},
    ],
)
def test_the_baseline_covers_no_changed_value_or_second_offender(adopted, files):
    assert adopted.stage(files).check("--hook", *files).rules == ["moving-ref"]


def test_only_a_whole_check_reports_unused_entries_and_a_partial_update_keeps_the_rest(adopted):
    adopted.stage({"main.tf": BRANCH, "a/main.tf": BRANCH}).tfward("check", "--update-baseline", "a")
    assert len(json.loads(adopted.read(BASELINE))["findings"]) == 3
    assert adopted.check("main.tf").rules == []
    assert adopted.check().rules == ["unused-baseline"]


def test_an_unreadable_file_is_never_baselined(adopted):
    assert adopted.write({"b.tf": "a {"}).tfward("check", "--update-baseline").code == 2
    assert "b.tf" not in adopted.read(BASELINE)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "Upgrade tfward"), ("<<<<<<< HEAD", "merge conflict"), ('{"format": 1}', "layout")],
)
def test_a_record_that_cannot_be_used_is_refused_and_kept(adopted, content, message):
    result = adopted.write({BASELINE: content}).tfward("check", "--update-baseline")
    assert result.code == 2
    assert message in result.err
    assert adopted.read(BASELINE) == content


@pytest.mark.parametrize("damage", [{"path": 1}, {"rule": None}, {"fingerprint": []}])
def test_a_hook_refuses_a_damaged_baseline_entry(folder, damage):
    entry = {"path": "main.tf", "rule": "moving-ref", "subject": "module.m", "fingerprint": "0"} | damage
    folder.write({"main.tf": BRANCH, BASELINE: json.dumps({"format": 1, "findings": [entry]})})
    result = folder.tfward("main.tf")
    assert result.code == 2
    assert "layout" in result.err


def test_stacked_suppressions(folder):
    comments = f"{IGNORE}\n# tfward: ignore[insecure-transport] on the office network\n"
    assert folder.write({"main.tf": comments + module("git://example.com/a.git")}).check().rules == []


def test_a_hooks_configuration_does_not_depend_on_what_is_staged(repo):
    repo.stage({**TAGGED, "a/.tfward.toml": 'pin = "sha"'})
    assert repo.check("--hook", "a/main.tf").rules == repo.check("--hook", *TAGGED).rules == []
    assert repo.check("a").rules == ["sha-required"]


def test_the_baseline_notices_a_change_behind_a_dynamic_source(folder):
    content = f'locals {{\n  s = "{GIT}?ref=${{var.r}}"\n}}\n' + module("${local.s}")
    assert folder.write({"main.tf": content}).tfward("check", "--update-baseline").code == 0
    assert "dynamic-source" in folder.write({"main.tf": content.replace("dns", "other")}).check().rules


def test_a_sparse_checkout_drops_no_record(repo):
    repo.stage({"a/main.tf": BRANCH, "b/main.tf": BRANCH}).tfward("check", "--update-baseline")
    label = {"a/b/c": {"1.0.0": {"linux_amd64": {"evidence": "unpublished"}}}}
    repo.commit({".tfward/platforms.json": json.dumps({"format": 1, "providers": label})})
    repo.git("sparse-checkout", "set", "a", ".tfward")
    assert repo.check().rules == []
    assert repo.tfward("check", "--update-baseline").code == 0
    assert repo.tfward("lock", "--providers").code == 0
    assert repo.git("status", "--short") == ""
