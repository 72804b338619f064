"""Which findings a baseline entry covers, and which entries an update keeps."""

import json

import pytest

from support.installed import ARCHIVE, Root
from support.repositories import GIT, LOCK, locked, module

BASELINE = ".tfward/baseline.json"
BRANCH = f"{GIT}?ref=main"
WITH_PASSWORD = "git::https://deploy:{}@git.example.com/dns.git?ref=v1.0.0"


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
