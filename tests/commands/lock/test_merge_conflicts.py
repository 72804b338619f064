"""`tfward lock --refresh` on a platform record that a merge left in conflict."""

import pytest

from support.locks import RECORD, lock_for, recorded_providers
from support.repositories import LOCK

NULL = "registry.terraform.io/hashicorp/null"


def add_root(repo, registry, version):
    registry.add_provider(version=version)
    repo.write({f"{version}/{LOCK}": lock_for(registry, "linux_amd64", "darwin_arm64", version=version)})
    repo.tfward("lock")
    repo.commit()


@pytest.fixture(params=["merge", "diff3"])
def conflicted(request, repo, registry):
    add_root(repo, registry, "1.0.0")
    repo.git("checkout", "-b", "other")
    add_root(repo, registry, "2.0.0")
    repo.git("checkout", "main")
    add_root(repo, registry, "3.0.0")
    repo.git("-c", f"merge.conflictStyle={request.param}", "merge", "other", check=False)
    return repo


def test_only_refresh_takes_a_conflict(conflicted):
    result = conflicted.tfward("lock")
    assert result.code == 2
    assert "tfward lock --refresh" in result.err


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_both_sides_are_kept_by_a_run_that_looks_neither_up(conflicted, newline):
    conflicted.write({RECORD: conflicted.read(RECORD).replace("\n", newline)})
    assert conflicted.tfward("lock", "--refresh", "1.0.0").code == 0
    assert list(recorded_providers(conflicted)[NULL]) == ["1.0.0", "2.0.0", "3.0.0"]
    assert conflicted.check().rules == []


def test_of_two_hashes_for_one_platform_neither_is_believed(root, registry):
    root.tfward("lock")
    line = f'"h1": "{registry.h1["darwin_arm64"]}",\n'
    conflict = f'\n<<<<<<< a\n{line}=======\n"h1": "h1:other",\n>>>>>>> b\n'
    root.write({RECORD: root.read(RECORD).replace(line, conflict)})
    root.tfward("lock", "--refresh", "--platform", "linux_amd64")
    assert list(recorded_providers(root)[NULL]["1.0.0"]) == ["linux_amd64"]
