"""The temporary file that a write goes through: its owner, and what a killed run leaves."""

import os
import subprocess
import sys

import pytest

from support.tools import posix_only
from tfward.system import storage

pytestmark = posix_only

PAUSED_WRITER = """
import os, sys
from tfward.system import storage
os.fsync = lambda descriptor: input("paused\\n")
storage.write(sys.argv[1], "theirs")
"""


@pytest.fixture
def writer(tmp_path):
    """Another process, in the middle of a write."""
    command = [sys.executable, "-c", PAUSED_WRITER, tmp_path / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"paused\n"
        yield process


def test_a_later_run_removes_the_draft_of_a_killed_one(tmp_path, writer):
    writer.kill()
    writer.wait()
    assert len(os.listdir(tmp_path)) == 1
    storage.write(str(tmp_path / "b"), "ours")
    assert os.listdir(tmp_path) == ["b"]


def test_the_draft_of_a_live_run_is_left_alone(tmp_path, writer):
    storage.write(str(tmp_path / "b"), "ours")
    writer.communicate(b"\n")
    assert (tmp_path / "a").read_text() == "theirs"


def test_the_owner_and_group_are_kept(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")
    if os.geteuid() == 0:  # Only root can make a file that another user owns.
        os.chown(path, 1234, 5678)
    before = path.stat()
    storage.write(str(path), "new")
    assert path.stat().st_uid == before.st_uid
    assert path.stat().st_gid == before.st_gid
