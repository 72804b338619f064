"""A file is replaced all at once or not at all."""

import errno
import os

import pytest

from support.repositories import GIT, module
from support.tools import posix_only
from tfward.system import storage

BASELINE = ".tfward/baseline.json"


@posix_only
def test_a_reader_of_the_old_file_never_sees_part_of_the_new_one(tmp_path):
    path = tmp_path / "record.json"
    path.write_text("old")
    with path.open() as reader:
        storage.write(str(path), "new")
        assert reader.read() == "old"
    assert path.read_text() == "new"


def test_a_write_leaves_no_other_file(tmp_path):
    storage.write(str(tmp_path / "record.json"), "new")
    assert os.listdir(tmp_path) == ["record.json"]


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_write_that_fails_changes_nothing(folder, monkeypatch, step):
    def disk_full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    folder.write({"a.tf": module(GIT, name="a")}).check("--update-baseline")
    before = folder.write({"b.tf": module(GIT, name="b")}).read(BASELINE)
    monkeypatch.setattr(os, step, disk_full)
    assert folder.check("--update-baseline").code == 2
    assert folder.read(BASELINE) == before
    assert list((folder.path / ".tfward").glob("*.tmp")) == []
