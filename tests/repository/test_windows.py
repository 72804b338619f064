"""What differs on Windows, as far as any system can show it."""

import pytest

from tfward.model import Failure
from tfward.repository.commit import Commit
from tfward.repository.index import Index
from tfward.repository.root import upwards


def test_the_search_upwards_ends_at_the_top_of_the_drive():
    assert list(upwards("Q:/work/live")) == ["Q:/work/live", "Q:/work", "Q:/"]


@pytest.mark.parametrize("top", ["Q:/", "/"])
def test_a_repository_at_the_top_of_a_drive_is_refused(top):
    with pytest.raises(Failure, match="Move it into a directory"):
        Index(top, is_own=True)


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_an_automatic_merge_is_seen_in_either_case_of_the_environment(repo, monkeypatch, spell):
    monkeypatch.setenv(f"GITHEAD_{spell(repo.commit())}", "theirs")
    assert Commit(Index(repo.path.as_posix(), is_own=True), []).is_automatic_merge
