"""Input past a limit is refused. Most tests lower the limit, so that the input can stay small."""

import os

import pytest

from support.installed import Root
from support.registry import zipped
from support.repositories import LOCK, Repository, locked, module
from support.tools import posix_only
from tfward import limits

# About 10 kB, which packs into far less.
PACKAGE = {"main.tf": "", "a.txt": "a" * 5000, "b.txt": "b" * 5000}


def assert_refused(result, reason="limit"):
    assert result.code == 2
    assert reason in result.text


@posix_only
def test_a_git_command_that_never_answers_is_stopped(repo, tmp_path, monkeypatch):
    repo.write({"main.tf": ""})
    program = tmp_path / "bin" / "git"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\nexec sleep 20\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setattr(limits, "GIT_SECONDS", 0.05)
    assert_refused(repo.check(), "0.05 seconds")


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("DOWNLOAD_SECONDS", -1, "seconds"),
        ("RESPONSE_BYTES", 10, "limit"),
        ("PROVIDER_ZIP_BYTES", 10, "limit"),
        ("PROVIDER_UNPACKED_BYTES", 10, "limit"),
        ("ARCHIVE_ENTRIES", 1, "limit"),
    ],
)
def test_a_provider_past_a_limit_is_not_recorded(folder, registry, monkeypatch, limit, value, reason):
    registry.add_provider()
    folder.write({LOCK: locked(*registry.h1.values(), *registry.zh.values())})
    monkeypatch.setattr(limits, limit, value)
    assert_refused(folder.tfward("lock"), reason)
    assert ".tfward/platforms.json" not in folder.snapshot()


@pytest.mark.parametrize(
    ("depth", "rules"), [(limits.NESTING - 10, []), (limits.NESTING + 1, ["unreadable"])]
)
def test_json_may_nest_only_to_the_limit(folder, depth, rules):
    nested = "[" * depth + "]" * depth
    assert folder.write({"main.tf.json": f'{{"locals": {{"a": {nested}}}}}'}).check().rules == rules


@pytest.fixture(params=["archive", "git", "directory"])
def diff_arguments(request, repo, tmp_path):
    """Sets up an upgrade to the same package, in each kind of place that `diff` reads."""
    if request.param == "directory":
        repo.write({"old/main.tf": ""}).write({f"new/{name}": text for name, text in PACKAGE.items()})
        return ["old", "new"]
    if request.param == "archive":
        registry = request.getfixturevalue("registry")
        registry.routes |= {"/dns-1.0.0.zip": zipped({"main.tf": ""}), "/dns-1.0.1.zip": zipped(PACKAGE)}
        old, new = f"{registry.url}/dns-1.0.0.zip", f"{registry.url}/dns-1.0.1.zip"
    else:
        remote = Repository(tmp_path / "remote")
        remote.commit({"main.tf": ""}, tag="v1.0.0")
        remote.commit(PACKAGE, tag="v1.0.1")
        old, new = remote.source("v1.0.0"), remote.source("v1.0.1")
    repo.commit({"main.tf": module(old)})
    repo.write({"main.tf": module(new)})
    return []


def test_a_module_within_the_limits_is_read(repo, diff_arguments, monkeypatch):
    monkeypatch.setattr(limits, "MODULE_BYTES", 10_000)
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 3)
    assert repo.tfward("diff", *diff_arguments).code == 0


@pytest.mark.parametrize(("limit", "value"), [("MODULE_BYTES", 9000), ("ARCHIVE_ENTRIES", 2)])
def test_a_module_past_a_limit_is_refused(repo, diff_arguments, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setenv("TFWARD_CACHE_DIR", str(repo.path.parent / "empty-cache"))
    assert_refused(repo.tfward("diff", *diff_arguments))


@pytest.mark.parametrize("diff_arguments", ["archive"], indirect=True)
def test_a_module_download_past_the_limit_is_refused(repo, diff_arguments, monkeypatch):
    monkeypatch.setattr(limits, "MODULE_BYTES", 10)
    assert_refused(repo.tfward("diff", *diff_arguments), "download")


def test_an_installed_package_may_have_only_so_many_files(tmp_path, monkeypatch):
    root = Root(tmp_path).call(files=PACKAGE)
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 3)
    assert root.audit().rules == ["not-recorded"]
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 2)
    assert_refused(root.audit())
