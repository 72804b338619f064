"""Writers of the records under `.tfward/` keep each other's entries."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tfward.model import PlatformEntry
from tfward.repository import records

WRITERS = 8


def add_platform(record, name):
    return record | {(name, "1.0.0"): {"linux_amd64": PlatformEntry("computed", "h1:a")}}


def add_finding(record, name):
    return [*record, records.BaselineEntry(name, "moving-ref", "module.m", name)]


KINDS = {
    "platforms": (records.update_platforms, records.load_platforms, add_platform),
    "baseline": (records.update_baseline, records.load_baseline, add_finding),
}


@pytest.mark.parametrize("where", ["repo", "folder"])
@pytest.mark.parametrize("kind", KINDS)
def test_writers_at_once_keep_every_entry_and_leave_only_the_record(request, where, kind):
    update, load, add = KINDS[kind]
    project = request.getfixturevalue(where)
    path = str(project.path / ".tfward/record.json")

    def write(name):
        def change(record):
            time.sleep(0.02)  # Without the lock, every writer would read before the first one writes.
            return add(record, name)

        return update(path, change)

    with ThreadPoolExecutor(WRITERS) as pool:
        wrote = list(pool.map(write, map(str, range(WRITERS))))
    assert wrote == [True] * WRITERS
    assert len(load(path)) == WRITERS
    assert list(project.snapshot()) == [".tfward/record.json"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_unchanged_record_is_not_written(repo, kind):
    update, _, add = KINDS[kind]
    path = str(repo.path / ".tfward/record.json")
    update(path, lambda record: add(record, "a"))
    assert not update(path, lambda record: record)
