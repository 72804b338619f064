"""What counts as a package's identity, content and commit."""

import os
import shutil

import pytest

from support.installed import ARCHIVE, MODULES, RECORD, REGISTRY, TAGGED, Root
from support.registry import sha256
from support.repositories import GIT, SHA
from support.tools import posix_only
from tfward import limits

MERCURIAL = "hg::https://hg.example.com/dns?rev=v1.0.0"
OTHER_SHA = "f" * 40


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@posix_only
def test_a_link_with_a_new_target_is_a_change(root):
    root.call(files={"a.sh": "same", "b.sh": "same"})
    assert root.link("m/run.sh", "a.sh").accept().code == 0
    assert root.link("m/run.sh", "b.sh").audit().rules == ["content-changed"]


def test_line_endings_that_git_did_not_write_are_a_change(root):
    root.call(files={"file": b"a\nb\n"}).accept()
    assert root.install(files={"file": b"a\r\nb\r\n"}).audit().rules == ["content-changed"]


def test_a_file_past_the_size_limit_is_still_compared(root, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5000)
    assert root.call(files={"program": "a" * 6000}).accept().code == 0
    assert root.install(files={"program": "a" * 6000 + "b"}).audit().rules == ["content-changed"]


@posix_only
def test_a_link_to_a_directory_is_recorded_and_not_followed(root):
    root.call(files={"scripts/run.sh": ""}).link("m/bin", "scripts").accept()
    assert sorted(root.recorded_files()) == ["bin", "main.tf", "scripts/run.sh"]


@pytest.mark.parametrize(
    ("source", "version", "pin"),
    [
        (REGISTRY, "1.0.0", "1.0.0"),
        (f"{GIT}?ref=v1.0.0&depth=1", None, "v1.0.0"),
        (f"{GIT}?ref=refs/tags/v1.0.0", None, "v1.0.0"),
        (GIT, None, "HEAD"),
        (MERCURIAL, None, "v1.0.0"),
        (ARCHIVE, None, "unversioned"),
        ("s3::https://s3.amazonaws.com/modules/dns.zip?version=abc", None, "version=abc"),
        ("gcs::https://www.googleapis.com/storage/v1/modules/dns.zip#17", None, "#17"),
    ],
)
def test_the_pin_under_which_a_package_is_recorded(root, source, version, pin):
    root.call(source=source, version=version, files={".keep": ""}).accept()
    assert [recorded for _, recorded in root.records()] == [pin]


def test_a_token_in_a_package_path_is_not_recorded(root):
    token = "ghp_Zq7Xw2Lk9Vb4Nm6Rt8Yp"
    root.call(source=f"https://files.example.com/{token}/dns-1.0.0.zip").accept()
    assert token not in root.read(RECORD)


@pytest.mark.parametrize(
    ("source", "files", "recorded"),
    [
        (TAGGED, {".git/HEAD": SHA, ".git/index": ""}, []),
        (TAGGED, {".git/HEAD": SHA, "sub/.git": "gitdir: elsewhere"}, []),
        (TAGGED, {".git/HEAD": SHA, "sub/.git/run.sh": ""}, ["sub/.git/run.sh"]),
        (MERCURIAL, {".hg/requires": ""}, []),
        (MERCURIAL, {".hg/requires": "", "sub/.hg": ""}, ["sub/.hg"]),
        ("https://modules.example.com/dns", {".git/HEAD": SHA}, []),
        (ARCHIVE, {".git/HEAD": SHA}, [".git/HEAD"]),
        (ARCHIVE, {"HEAD": "", ".git/HEAD": SHA}, [".git/HEAD", "HEAD"]),
    ],
)
def test_only_what_the_clone_itself_left_is_not_content(root, source, files, recorded):
    root.call(source=source, files=files).accept()
    assert set(root.recorded_files()) == {"main.tf", *recorded}


@pytest.mark.parametrize("source", ["oci://registry.example.com/dns?tag=1.0.0", TAGGED])
def test_a_git_directory_that_could_pass_for_a_clones_is_never_locked(root, source):
    assert root.call(source=source, files={".git/run.sh": ""}).accept().rules == ["not-recorded"]


def test_a_registry_module_that_was_cloned_is_recorded_without_its_git_directory(root):
    root.call(source=REGISTRY, version="1.0.0", files={".git/HEAD": SHA}).accept()
    assert list(root.recorded_files()) == ["main.tf"]


@pytest.mark.parametrize(
    ("source", "script", "escapes"),
    [(TAGGED, ".git/run.sh", True), (TAGGED, "tools.git/run.sh", False), (ARCHIVE, ".git/run.sh", False)],
)
def test_a_command_may_not_come_from_outside_the_fingerprint(root, source, script, escapes):
    text = f'data "external" "a" {{\n  program = ["{script}"]\n}}\n'
    result = root.call(source=source, files={"main.tf": text, ".git/HEAD": SHA, "HEAD": ""}).audit()
    assert ("escapes-package" in result.rules) is escapes


@pytest.mark.parametrize(
    ("ref", "git_files", "is_mismatch"),
    [
        (SHA, {"HEAD": SHA}, False),
        (SHA.upper(), {"HEAD": SHA}, False),
        (SHA[:8], {"HEAD": SHA}, False),
        (SHA[:8], {"HEAD": OTHER_SHA}, True),
        (SHA, {"HEAD": "ref: refs/heads/main", "refs/heads/main": OTHER_SHA}, True),
        (SHA, {"HEAD": "ref: refs/heads/main", "packed-refs": f"{OTHER_SHA} refs/heads/main\n"}, True),
        (SHA, {"HEAD": "ref: refs/heads/main"}, False),
        (SHA, {"HEAD": "ref: refs/../other", "refs/keep": "", "other": OTHER_SHA}, False),
        (SHA, {"HEAD": f"{OTHER_SHA} and more"}, False),
        (SHA, {"HEAD": OTHER_SHA, "packed-refs": f"{SHA} refs/tags/v1\n^{OTHER_SHA}\n"}, False),
    ],
)
def test_the_checked_out_commit_is_compared_with_the_pin(root, ref, git_files, is_mismatch):
    files = {f".git/{name}": text for name, text in git_files.items()}
    result = root.call(source=f"{GIT}?ref={ref}", files=files).audit()
    assert ("commit-mismatch" in result.rules) is is_mismatch


def test_a_copy_without_dot_files_counts_as_its_download(root):
    root.call("a", files={".rc": "", "sub/.rc": ""}).call("b")
    assert root.accept().code == 0
    assert len(root.recorded_files()) == 3


def test_a_copy_under_another_registry_address_counts_as_its_download(root):
    root.call("a", REGISTRY, "1.0.0", {".rc": ""}).call("b", f"{REGISTRY}2", "1.0.0", {".rc": ""}).accept()
    assert root.write({f"{MODULES}/b/.rc": None}).audit().rules == []


def test_another_version_with_dot_files_is_not_the_download(root):
    root.call("a", REGISTRY, "1.0.0", {".rc": ""}).call("b", REGISTRY, "2.0.0").accept()
    assert ".rc" not in root.recorded_files(REGISTRY, "2.0.0")


def test_a_copy_with_other_content_does_not_count_as_its_download(root):
    root.call("a", files={".rc": ""}).accept()
    (finding,) = root.call("b", files={"run.sh": ""}).audit().findings
    assert finding["rule"] == "content-changed"
    assert finding["subject"] == "module.b"


def test_a_changed_dot_file_in_the_second_install_is_a_change(root):
    root.call("a", files={".rc": "one"}).accept()
    assert root.call("b", files={".rc": "two"}).audit().rules == ["content-changed"]


def test_a_copy_whose_download_is_gone_still_matches_the_record(root):
    root.call(source=TAGGED, files={".git/HEAD": SHA, ".rc": ""}).accept()
    shutil.rmtree(root.path / MODULES / "m")
    assert root.install(source=TAGGED).audit().rules == []


def test_an_archive_that_lost_its_dot_files_has_changed_whatever_else_is_called(root):
    root.call("a", REGISTRY, "1.0.0", {".rc": ""}).accept()
    shutil.rmtree(root.path / MODULES / "a")
    root.call("a", REGISTRY, "1.0.0").call("b", TAGGED, files={".git/HEAD": SHA, "other.txt": ""})
    assert root.audit().rules == ["content-changed", "not-recorded"]


def test_the_fingerprint_does_not_depend_on_the_order_of_the_directory(root):
    root.call(files=dict.fromkeys(["b", "z/a", "a/z", "y", "a.txt"], "")).accept()
    names = ["a.txt", "a/z", "b", "main.tf", "y", "z/a"]
    listing = "".join(f"sha256:{sha256(b'')} {name}\0" for name in names)
    assert root.only_record()["hash"] == f"sha256:{sha256(listing.encode())}"


@posix_only
def test_a_package_with_a_named_pipe_never_passes(root):
    root.call().accept()
    os.mkfifo(root.path / MODULES / "m/pipe")
    assert root.audit().code == 2


def test_a_git_directory_in_a_mercurial_package_says_nothing_of_its_commit(root):
    root.call(source=MERCURIAL.replace("v1.0.0", SHA), files={".hg/requires": "", ".git/HEAD": OTHER_SHA})
    assert root.audit().rules == ["not-recorded"]


def test_the_download_is_found_among_several_copies(root):
    assert root.call("a").call("b").call("c", files={".rc": ""}).accept().code == 0


def test_a_clone_with_no_other_dot_files_is_no_copy_of_one_that_has_them(root):
    root.call("a", TAGGED, files={".git/HEAD": SHA, ".rc": ""}).accept()
    assert root.call("b", TAGGED, files={".git/HEAD": SHA}).audit().rules == ["content-changed"]
