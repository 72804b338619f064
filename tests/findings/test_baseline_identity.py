"""Which findings a baseline entry covers, and which entries an update keeps."""

import json

import pytest

from support.installed import ARCHIVE, Root
from support.repositories import GIT, LOCK, locked, module, requires

BASELINE = ".tfward/baseline.json"
BRANCH = f"{GIT}?ref=main"
WITH_PASSWORD = "git::https://deploy:{}@git.example.com/dns.git?ref=v1.0.0"
OTHER_PLATFORMS = 'platforms = ["linux_amd64", "windows_amd64"]'


def baselined(folder, files):
    folder.write(files).check("--update-baseline")
    assert folder.check().findings == []
    return folder


def entries(folder, field="rule"):
    return sorted(entry[field] for entry in json.loads(folder.read(BASELINE))["findings"])


def test_an_entry_cannot_cover_an_unreadable_file(tmp_path):
    root = Root(tmp_path).write({"main.tf": "module {"})
    result = root.add_to_baseline(root.check().findings).check()
    assert result.rules == ["unreadable"]
    assert result.code == 2


def test_an_entry_cannot_cover_a_module_that_is_not_installed(tmp_path):
    root = Root(tmp_path).write({"main.tf": module(ARCHIVE)})
    result = root.add_to_baseline(root.audit().findings).audit()
    assert result.rules == ["not-installed"]
    assert result.code == 2


def test_an_update_does_not_record_an_unreadable_file(folder):
    folder.write({"a/main.tf": "module {", "b/main.tf": module(BRANCH)})
    assert folder.check("--update-baseline").code == 2
    assert entries(folder) == ["moving-ref"]


def test_a_renamed_block_is_a_new_finding(folder):
    baselined(folder, {"main.tf": module(BRANCH, name="old")})
    assert "moving-ref" in folder.write({"main.tf": module(BRANCH, name="new")}).check().rules


def test_a_changed_hash_is_a_new_finding(folder):
    baselined(folder, {LOCK: locked("h1:old")})
    assert "lock-platform-missing" in folder.write({LOCK: locked("h1:new")}).check().rules


def test_a_changed_secret_is_a_new_finding(folder):
    baselined(folder, {"main.tf": module(WITH_PASSWORD.format("hunter2"))})
    folder.write({"main.tf": module(WITH_PASSWORD.format("hunter3"))})
    assert "credential-in-source" in folder.check().rules


@pytest.mark.parametrize("selected", ["moving-ref", "tfward-pinned-modules"])
def test_an_update_with_select_keeps_the_entries_of_other_rules(folder, selected):
    baselined(folder, {"main.tf": module(BRANCH), LOCK: locked("h1:a")})
    folder.write({"main.tf": ""}).check("--update-baseline", "--select", selected)
    assert entries(folder) == ["lock-platform-missing"]


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("moving-ref", {"main.tf": module(BRANCH)}, {"main.tf": module(f"{GIT}?ref=develop")}),
        ("moving-ref", {"main.tf": module(BRANCH)}, {"main.tf": "", "other.tf": module(BRANCH)}),
        ("lock-platform-missing", {LOCK: locked("h1:a")}, {LOCK: locked("h1:a", version="2.0.0")}),
        ("lock-platform-missing", {LOCK: locked("h1:a")}, {".tfward.toml": OTHER_PLATFORMS}),
        ("lock-unproven", {LOCK: locked("h1:a", "h1:b")}, {LOCK: locked("h1:a", "h1:c")}),
        (
            "lock-outdated",
            {LOCK: locked(), "main.tf": requires(version="2.0.0")},
            {"main.tf": requires(version="3.0.0")},
        ),
        (
            "lock-outdated",
            {LOCK: locked(), "main.tf": requires(version="latest")},
            {"main.tf": requires(version="newest")},
        ),
    ],
    ids=["ref", "file", "version", "platforms", "unproven-hash", "constraint", "invalid-constraint"],
)
def test_an_entry_does_not_cover_a_finding_that_differs(folder, rule, before, after):
    assert rule in baselined(folder, before).write(after).check().rules


def test_an_entry_covers_one_of_two_equal_findings(folder):
    manifest = (
        "apiVersion: app.terraform.io/v1alpha2\nkind: Module\n"
        "metadata: {name: dns}\nspec:\n  module: {source: acme/dns/aws}\n"
    )
    baselined(folder, {"dns.yaml": manifest})
    assert folder.write({"dns.yaml": f"{manifest}---\n{manifest}"}).check().rules == ["floating-version"]


def test_the_order_of_the_platforms_makes_no_new_finding(folder):
    baselined(folder, {LOCK: locked("h1:a")})
    assert folder.write({".tfward.toml": 'platforms = ["darwin_arm64", "linux_amd64"]'}).check().rules == []


def test_ignored_locks_stay_covered_when_another_root_comes_first(repo):
    baselined(repo, {".gitignore": LOCK, "b/main.tf": requires(backend=True)})
    assert repo.write({"a/main.tf": requires(backend=True)}).check().rules == []


def test_an_update_keeps_the_entries_of_a_directory_that_it_cannot_read(folder):
    baselined(folder, {"a/main.tf": module(BRANCH), "b/main.tf": module(BRANCH)})
    folder.write({"a/main.tf": "module {", "b/main.tf": ""}).check("--update-baseline")
    assert entries(folder, "path") == ["a/main.tf"]


def test_an_entry_is_not_called_unused_while_its_file_is_unreadable(folder):
    baselined(folder, {"main.tf": module(BRANCH)})
    assert folder.write({"main.tf": "module {"}).check().rules == ["unreadable"]


@pytest.mark.parametrize("arguments", [["b"], ["--select", "floating-version"]])
def test_a_partial_check_calls_no_entry_unused(folder, arguments):
    baselined(folder, {"a/main.tf": module(BRANCH), "b/main.tf": ""})
    assert folder.check(*arguments).rules == []


@pytest.mark.parametrize(
    "content",
    [
        "[]",
        '{"format": 1}',
        '{"format": 2, "findings": []}',
        '{"format": 1, "findings": [{"path": 1, "rule": "a", "subject": "b", "fingerprint": "c"}]}',
    ],
)
def test_a_baseline_of_another_layout_is_refused(folder, content):
    assert folder.write({"main.tf": module(BRANCH), BASELINE: content}).tfward("check").code == 2


def test_a_secret_in_a_block_name_is_neither_shown_nor_recorded(folder):
    token = "ghp_Zq7Xw2Lk9Vb4Nm6Rt8Yp"
    assert token not in folder.write({"main.tf": module(BRANCH, name=token)}).check().text
    folder.check("--update-baseline")
    assert token not in folder.read(BASELINE)


def test_an_entry_does_not_cover_another_rule_in_place_of_its_own(folder):
    baselined(folder, {"main.tf": module(BRANCH)})
    folder.write({".tfward.toml": 'allow-modules = []\nrules = { moving-ref = "off" }'})
    assert "source-not-allowed" in folder.check().rules


def test_an_update_drops_the_entry_of_a_fixed_finding(folder):
    baselined(folder, {"main.tf": module(BRANCH)})
    folder.write({"main.tf": module(f"{GIT}?ref=v1.0.0")}).check("--update-baseline")
    assert entries(folder) == []


def test_fingerprints_stay_as_released_so_that_baselines_keep_working(folder):
    hashes = [f"h1:{letter}" for letter in "abcdef"]
    main = module(BRANCH) + module(WITH_PASSWORD.format("hunter2"), name="private") + requires("hashicrop/a")
    findings = folder.write({"main.tf": main, f"live/{LOCK}": locked(*hashes)}).check().findings
    assert {finding["rule"]: finding["fingerprint"] for finding in findings} == {
        "lock-unproven": "c1ea3e5b4f503e91421855a4d581af23",
        "moving-ref": "d5e22509a9effad4f4b62dd42f532a81",
        "credential-in-source": "41f87649ce8265420155bf5277dba3f6",
        "lookalike-source": "8d80236196dbbb985a5195d34665337b",
    }


@pytest.mark.parametrize("content", ["[" * 100_000, '{"format": ' + "1" * 5000 + "}"], ids=["deep", "long"])
def test_a_baseline_that_json_cannot_load_is_named(folder, content):
    result = folder.write({"main.tf": module(BRANCH), BASELINE: content}).tfward("check")
    assert result.code == 2
    assert "baseline.json" in result.err


def test_an_update_writes_sorted_entries_and_keeps_the_line_endings(folder):
    baselined(folder, {f"{name}.tf": module(BRANCH, name=name) for name in "abcdef"})
    paths = [entry["path"] for entry in json.loads(folder.read(BASELINE))["findings"]]
    assert paths == sorted(paths)
    with_crlf = folder.read(BASELINE).replace("\n", "\r\n")
    folder.write({BASELINE: with_crlf}).check("--update-baseline")
    assert folder.read(BASELINE) == with_crlf
