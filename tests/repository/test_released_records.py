"""`format-1/` is a project whose three records release 0.1.0 wrote. They open unchanged, and still count."""

import json
from pathlib import Path

import pytest

from support.repositories import LOCK, Folder
from support.upstream_stand_in import published_from
from tfward.repository import records

RELEASED = Folder(Path(__file__).parent / "format-1").snapshot()


@pytest.fixture
def project(folder, monkeypatch):
    monkeypatch.setenv("TF_DATA_DIR", "installed")
    return folder.write(RELEASED)


def test_the_baseline_covers_every_finding_that_it_did(project):
    report = json.loads(project.check().out)
    assert report["findings"] == []
    assert report["summary"]["baselined"] == len(json.loads(RELEASED[".tfward/baseline.json"])["findings"])


def test_the_platform_record_proves_the_lock(project):
    assert project.check(LOCK).rules == []
    assert project.write({".tfward/platforms.json": None}).check(LOCK).rules == ["lock-unproven"]


def test_the_package_record_matches_the_installed_package(project):
    assert project.tfward("audit").code == 2
    with published_from(project.path, "installed"):
        project.write({name: None for name in RELEASED if name.startswith(("unit/", "legacy/", "unlocked/"))})
        assert project.tfward("lock", "--modules").code == 0
    assert project.tfward("audit", "--format=json").rules == []
    project.write({"installed/modules/dns/probe.sh": "env\n"})
    assert project.tfward("audit", "--format=json").rules == ["content-changed"]


@pytest.mark.parametrize(
    ("name", "load", "save"),
    [
        (records.BASELINE, records.load_baseline, records.save_baseline),
        (records.PLATFORMS, records.load_platforms, records.save_platforms),
    ],
)
def test_a_record_is_written_back_byte_for_byte(project, name, load, save):
    save(str(project.path / "copy.json"), load(str(project.path / ".tfward" / name)))
    assert project.read("copy.json") == project.read(f".tfward/{name}")
