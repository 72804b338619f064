import pytest

from support.releases import files_of
from support.repositories import Repository, module


@pytest.fixture
def upgrade(repo, tmp_path):
    """Publishes two releases, commits a caller of the first, and moves it to the second."""

    def make(old, new, tag="v1.0.1", extra="", others=None, subdir=""):
        remote = Repository(tmp_path / "remote")
        remote.commit(files_of(old), tag="v1.0.0")
        remote.commit(files_of(new), tag=tag)
        repo.commit({"live/main.tf": module(remote.source("v1.0.0", subdir), extra=extra), **(others or {})})
        repo.write({"live/main.tf": module(remote.source(tag, subdir), extra=extra)})
        return remote

    return make


@pytest.fixture
def move_pin(repo, tmp_path):
    """Commits files in which PIN is v1.0.0, and moves it to v1.0.1. REMOTE is the source without a ref."""

    def make(files, old="", new=""):
        remote = Repository(tmp_path / "remote")
        remote.commit(files_of(old), tag="v1.0.0")
        remote.commit(files_of(new), tag="v1.0.1")
        for write, tag in ((repo.commit, "v1.0.0"), (repo.write, "v1.0.1")):
            write(
                {
                    name: text.replace("REMOTE", remote.source()).replace("PIN", tag)
                    for name, text in files.items()
                }
            )
        return remote

    return make
