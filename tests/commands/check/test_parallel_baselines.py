"""Runs of `check --update-baseline` at the same time keep each other's entries."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.repositories import GIT, module

pytestmark = pytest.mark.slow
ROOTS = [f"root{number}" for number in range(8)]


@pytest.mark.parametrize("trial", range(int(os.environ.get("TFWARD_FUZZ", "2"))))
def test_eight_writers_leave_eight_entries_and_no_other_file(repo, trial):
    repo.commit({f"{root}/main.tf": module(GIT) for root in ROOTS})
    with ThreadPoolExecutor(len(ROOTS)) as pool:
        list(pool.map(lambda root: repo.run("tfward", "check", "--update-baseline", root), ROOTS))
    entries = json.loads(repo.read(".tfward/baseline.json"))["findings"]
    assert [entry["path"] for entry in entries] == [f"{root}/main.tf" for root in ROOTS]
    assert repo.git("ls-files", "--others") == ".tfward/baseline.json"
