"""A command that is cut short at any of its writes finishes its work when it is run again."""

import shutil
from itertools import count

import pytest

from support.locks import lock_for
from support.repositories import GIT, LOCK, Repository, module
from tfward.system import storage

INIT = "init", "--repo", "https://git.example.com/platform/tfward", "--rev", "v1", "--ci", "github"
LEGACY = {"main.tf": module(f"{GIT}?ref=main")}


def interrupted(repo, arguments, writes):
    """Runs a command that can write only so many files, and says whether that stopped it."""
    attempts, write = [], storage.write

    def write_until_stopped(path, content):
        if str(repo.path) in path:
            attempts.append(path)
            if len(attempts) > writes:
                raise KeyboardInterrupt
        write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "write", write_until_stopped)
        repo.tfward(*arguments)
    return len(attempts) > writes


def assert_resumes(repo, *arguments):
    def copy(name):
        return Repository(shutil.copytree(repo.path, repo.path.with_name(name)))

    whole = copy("whole")
    assert whole.tfward(*arguments).code == 0
    for writes in count():
        cut_short = copy(f"after-{writes}")
        if not interrupted(cut_short, arguments, writes):
            break
        assert cut_short.tfward(*arguments).code == 0
        assert cut_short.snapshot() == whole.snapshot()
    assert writes > 0


@pytest.mark.parametrize("arguments", [INIT, ("check", "--update-baseline")])
def test_a_baseline_is_written(repo, arguments):
    assert_resumes(repo.stage(LEGACY), *arguments)


def test_init_with_a_shared_policy(repo, tmp_path):
    shared = Repository(tmp_path / "shared")
    shared.commit({".tfward.toml": 'pin = "tag"\n'}, tag="v1.0.0")
    assert_resumes(repo.stage(LEGACY), *INIT, "--extends", shared.source("v1.0.0"))


def test_lock(repo, registry):
    registry.add_provider()
    repo.stage({f"{name}/{LOCK}": lock_for(registry, "linux_amd64") for name in "ab"})
    assert_resumes(repo, "lock", "--add")
