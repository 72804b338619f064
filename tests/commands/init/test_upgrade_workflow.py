"""The shell steps of the scheduled workflow, with a stand-in for `gh`."""

import json
from types import SimpleNamespace

import pytest
import yaml

from support.pipelines import FROM, SHELLS, stand_in
from support.repositories import Repository, module
from support.tools import posix_only

pytestmark = [posix_only, pytest.mark.slow]
WORKFLOW = ".github/workflows/tfward-upgrade.yml"
GH = """\
case "$1 $2" in
  "pr list") echo "$OPEN_PULL_REQUESTS" ;;
  "pr create") while [ "$1" != --body-file ]; do shift; done; cp "$2" "$RUNNER_TEMP/pull-request" ;;
esac"""

INSTALL = "Install tfward"


@pytest.fixture
def library(tmp_path):
    library = Repository(tmp_path / "library")
    library.commit({"main.tf": ""}, tag="v1.0.0")
    return library


@pytest.fixture
def run(repo, library, tmp_path, monkeypatch):
    repo.stage({"main.tf": module(library.source("v1.0.0"))})
    repo.tfward("init", "--ci", "github", "--upgrades", "minor", *FROM)
    origin = Repository(tmp_path / "origin")
    repo.git("remote", "add", "origin", origin.path)
    stand_in("gh", GH, tmp_path / "bin", monkeypatch)
    for name, value in {"RUNNER_TEMP": tmp_path, "GITHUB_REF_NAME": "main", "OPEN_PULL_REQUESTS": 0}.items():
        monkeypatch.setenv(name, str(value))

    def run_steps():
        repo.commit()
        steps = yaml.safe_load(repo.read(WORKFLOW))["jobs"]["upgrade"]["steps"]
        *scripts, last = [step["run"] for step in steps if step.get("name", INSTALL) != INSTALL]
        for script in scripts:
            repo.run(*SHELLS["github"], script)
        pull_request = tmp_path / "pull-request"
        return SimpleNamespace(
            code=repo.run(*SHELLS["github"], last, check=False).code,
            body=pull_request.read_text() if pull_request.exists() else None,
            pushed=origin.run("git", "show", "tfward/upgrade:main.tf", check=False).out,
        )

    return run_steps


def test_an_upgrade_is_proposed_with_its_review(run, library):
    library.commit({"main.tf": 'output "fresh" {\n  value = 1\n}\n'}, tag="v1.1.0")
    library.commit(tag="v2.0.0")
    outcome = run()
    assert outcome.code == 0
    assert outcome.pushed == module(library.source("v1.1.0"))
    assert "v1.0.0 -> v1.1.0" in outcome.body


def test_nothing_is_proposed_when_nothing_changed(run, repo):
    repo.tfward("lock")
    outcome = run()
    assert outcome.code == 0
    assert outcome.body is None
    assert outcome.pushed == ""


def test_a_review_that_fails_is_still_proposed_and_its_text_is_not_run(run, repo, library):
    command = "$(touch ran) `touch ran`"
    code = f'resource "terraform_data" "{command}" {{\n  provisioner "local-exec" {{}}\n}}\n'
    library.commit({"main.tf": code, "CHANGELOG.md": f"## 1.1.0\n{command}\n"}, tag="v1.1.0")
    outcome = run()
    assert outcome.code == 0
    assert "tfward diff has findings" in outcome.body
    assert command in outcome.body
    assert not (repo.path / "ran").exists()


def test_a_failed_lookup_fails_the_run_after_the_rest_is_proposed(run, repo, library, tmp_path):
    library.commit(tag="v1.1.0")
    repo.write({"other.tf": module(f"git::{tmp_path.as_uri()}/gone?ref=v1.0.0", name="gone")})
    outcome = run()
    assert outcome.code == 1
    assert "tfward pin could not finish" in outcome.body


def test_an_open_pull_request_is_not_overwritten(run, library, monkeypatch):
    library.commit(tag="v1.1.0")
    monkeypatch.setenv("OPEN_PULL_REQUESTS", "1")
    assert run().pushed == ""


def test_a_long_review_fits(run, library):
    library.commit({"main.tf": "".join(f'variable "{"v" * 80}{n}" {{}}\n' for n in range(900))}, tag="v1.1.0")
    body = run().body
    assert "v1.1.0" in body
    assert len(body) < 65_536


def test_only_the_step_that_pushes_has_the_token(repo, run):
    job = yaml.safe_load(repo.read(WORKFLOW))["jobs"]["upgrade"]
    assert job["permissions"] == {"contents": "write", "pull-requests": "write"}
    assert job["steps"][0]["with"]["persist-credentials"] is False
    assert [step["name"] for step in job["steps"] if "${{" in json.dumps(step)] == ["Open a pull request"]


@pytest.mark.parametrize("ci", [[], ["--ci", "gitlab"]])
def test_it_is_only_for_github(repo, ci):
    assert repo.tfward("init", "--upgrades", "minor", *ci, *FROM).code == 2
    assert repo.snapshot() == {}
