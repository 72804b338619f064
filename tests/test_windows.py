"""What only Windows does. Elsewhere these tests show that the same use is sound."""

import os
import threading
from ntpath import commonpath

import pytest

from support.repositories import GIT, module
from tfward.system import storage


def test_a_write_waits_for_a_reader_to_close_the_file(tmp_path):
    path = tmp_path / "record.json"
    path.write_text("old")
    with path.open() as reader:
        closing = threading.Timer(0.2, reader.close)
        closing.start()
        storage.write(str(path), "new")
        closing.join()
    assert path.read_text() == "new"


def test_output_to_a_pipe_is_utf8(folder):
    folder.write({"main.tf": module(GIT, name="café")})
    assert "café" in folder.run("tfward", "check", check=False).out


@pytest.mark.parametrize(
    ("real", "plain"), [("//?/C:/live", "C:/live"), ("//?/UNC/server/share/live", "//server/share/live")]
)
def test_a_path_has_one_spelling_so_that_writers_share_one_lock(monkeypatch, real, plain):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "realpath", lambda path: real)
        found = storage.absolute("live")
    assert found == plain


def test_paths_with_no_common_directory_get_a_message(folder, monkeypatch):
    folder.write({"a/main.tf": "", "b/main.tf": ""})
    monkeypatch.setattr(os.path, "commonpath", lambda paths: commonpath(["C:/a", "D:/b"]))
    assert "different drives" in folder.tfward("check", "a", "b").err
