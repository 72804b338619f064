"""Several `tfward lock` at once in one repository."""

import json
import subprocess
import threading

import pytest

from support.repositories import LOCK, locked

VERSIONS = [f"{number}.0.0" for number in range(1, 9)]


@pytest.mark.parametrize("trial", range(2))
def test_eight_runs_on_eight_roots_leave_all_eight_results(repo, registry, trial):
    for version in VERSIONS:
        registry.add_provider(version=version)
        hashes = [*registry.h1.values(), *registry.zh.values()]
        repo.stage({f"{version}/{LOCK}": locked(*hashes, version=version)})
    # No run gets its answer until all have read the record, so all of them write at the same moment.
    all_started = threading.Barrier(len(VERSIONS))
    registry.faults["linux_amd64.zip"] = lambda request: all_started.wait(120) >= 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_REGISTRY_CLIENT_TIMEOUT", "120")
        runs = [
            subprocess.Popen(["tfward", "lock", version], cwd=repo.path, stdout=subprocess.DEVNULL)
            for version in VERSIONS
        ]
    assert [run.wait(240) for run in runs] == [0] * len(VERSIONS)
    providers = json.loads(repo.read(".tfward/platforms.json"))["providers"]
    assert list(providers["registry.terraform.io/hashicorp/null"]) == VERSIONS
    assert repo.git("ls-files", "--others") == ".tfward/platforms.json"
