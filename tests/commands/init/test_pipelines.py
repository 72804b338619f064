"""The generated pipelines: their scripts, run as written."""

import re
import shutil
from importlib import metadata

import pytest
import yaml

from support.locked_estates import MODULE_LOCK, POLICY, PROVISIONER, fresh_clone
from support.pipelines import FILES, FROM, SHELLS, run_locks_job, steps
from support.repositories import LOCK, Repository, module
from support.tools import need, posix_only
from support.units import source as unit

pytestmark = posix_only
BACKEND = 'terraform {\n  backend "local" {}\n}\n'


@pytest.fixture(params=FILES)
def system(request):
    return request.param


def onboard(repo, system, files):
    result = repo.stage(files).tfward("init", "--ci", system, *FROM)
    assert result.code == 0, result.text
    return result.out


def test_the_pipelines_are_valid(repo):
    repo.stage({"main.tf": BACKEND}).tfward("init", "--ci", "github", "--upgrades", "patch", "--bots", *FROM)
    repo.tfward("init", "--ci", "gitlab")
    repo.run("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", FILES["gitlab"])
    repo.run(need("actionlint"))


def test_every_library_is_pinned(repo, system):
    onboard(repo, system, {})
    needed = [re.split("[<>=]", line)[0] for line in metadata.requires("tfward") if "extra" not in line]
    assert set(re.findall(r"([\w-]+)==\d", repo.read(FILES[system]))) == {*needed, "pre-commit"}


@pytest.fixture
def estate(repo, system, upstreams):
    dependency = 'dependency "a" {\n  config_path = "../a"\n}\ninputs = { x = dependency.a.outputs.text }\n'
    source = unit(upstreams.app.source("v1.0.0"))
    files = {
        "a/terragrunt.hcl": source,
        "b/terragrunt.hcl": source + dependency,
        "c/main.tf": upstreams.call(),
    }
    onboard(repo, system, files | POLICY)
    return repo


def test_the_job_needs_the_module_lock_and_fails_when_a_tag_moves(estate, system, upstreams):
    result = run_locks_job(estate, system)
    assert (result.code, "there is no module lock" in result.err) == (1, True)
    estate.tfward("lock", "--add")
    estate.commit()
    result = run_locks_job(fresh_clone(estate), system)
    assert result.code == 0, result.text
    upstreams.publish_app("v1.0.0", "moved")
    result = run_locks_job(fresh_clone(estate), system)
    assert (result.code, "content-changed" in result.out) == (1, True)


def test_the_job_shows_the_review_on_a_pull_request(estate, system, upstreams, tmp_path):
    estate.tfward("lock")
    base = estate.commit()
    estate.git("update-ref", "refs/remotes/origin/main", base)
    upstreams.publish_app("v1.1.0", "newer")
    assert estate.tfward("pin", "--upgrade", "minor").code == 0
    estate.commit()
    summary = tmp_path / "summary.md"
    summary.write_text("")
    variables = {"GITHUB_BASE_REF": "main", "GITHUB_STEP_SUMMARY": str(summary)}
    result = run_locks_job(estate, system, CI_MERGE_REQUEST_DIFF_BASE_SHA=base, **variables)
    assert result.code == 0, result.text
    assert "v1.0.0 -> v1.1.0" in result.out + summary.read_text()


def test_the_job_imposes_the_shared_policy(repo, system, tmp_path):
    policy = Repository(tmp_path / "policy")
    policy.commit({".tfward.toml": 'enforce = ["moving-ref"]\n'}, tag="v1.0.0")
    assert repo.tfward("init", "--ci", system, "--extends", policy.source("v1.0.0"), *FROM).code == 0
    result = run_locks_job(repo.stage(), system)
    assert result.code == 0, result.text
    repo.stage({".tfward.toml": '[rules]\nmoving-ref = "off"\n', "main.tf": module(policy.source("main"))})
    assert "moving-ref" in run_locks_job(repo, system).out


def test_a_bots_pull_request_gets_its_locks_and_no_review(locked_repo, upstreams, tmp_path, monkeypatch):
    locked_repo.tfward("init", "--ci", "github", "--bots", *FROM)
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    locked_repo.commit({"live/main.tf": upstreams.call("v2.0.0")})
    locked_repo.git("branch", "bot/app")
    jobs = yaml.safe_load(locked_repo.read(".github/workflows/tfward-bots.yml"))["jobs"]
    assert jobs["refresh"]["permissions"] == {"contents": "read"}
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))
    fresh_clone(locked_repo).write({"stray.txt": "1"}).run(
        *SHELLS["github"], jobs["refresh"]["steps"][-1]["run"]
    )
    monkeypatch.setenv("PATCH", (tmp_path / "output").read_text().removeprefix("patch=").strip())
    monkeypatch.setenv("BRANCH", "bot/app")
    fresh_clone(locked_repo).run(*SHELLS["github"], jobs["push"]["steps"][-1]["run"])
    assert locked_repo.git("diff", "--name-only", "main", "bot/app") == MODULE_LOCK
    locked_repo.git("checkout", "-q", "bot/app")
    assert locked_repo.check().rules == ["code-execution"]


def test_a_revision_that_a_local_repository_lacks_is_refused(repo, hook_repository):
    result = repo.tfward("init", "--repo", hook_repository.path, "--rev", "v9.9.9")
    assert (result.code, "has no tag or commit" in result.err, repo.snapshot()) == (2, True, {})


JOB = "build:\n  script: make\n"
ON_MERGE_REQUESTS = '  rules:\n    - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n'


def shared_settings(repo, main):
    onboard(repo, "gitlab", {FILES["gitlab"]: main, "main.tf": BACKEND})
    included = yaml.safe_load(repo.read(".gitlab/tfward.yml"))
    assert included.keys() == {".tfward", "tfward-hooks", "tfward-locks"}
    return included[".tfward"]


@pytest.mark.parametrize(
    ("main", "stage"),
    [
        (JOB, "test"),
        ("stages: [build, test]\n", "test"),
        ("stages: [.pre, 'lint: all', deploy]\n", "lint: all"),
        ("spec:\n  inputs: {}\n---\nstages: [plan]\n", "plan"),
        ("include: other.yml\n", ".pre"),
        ("include: [local: .gitlab/tfward.yml]\n", "test"),
        ("stages: !reference [.base, stages]\n", ".pre"),
    ],
)
def test_the_gitlab_jobs_take_a_stage_that_exists(repo, main, stage):
    assert shared_settings(repo, main)["stage"] == stage


@pytest.mark.parametrize(
    ("main", "has_rules"),
    [
        (JOB, False),
        (JOB + ON_MERGE_REQUESTS, True),
        (JOB + "  rules:\n    - if: $CI_MERGE_REQUEST_IID\n", True),
        (JOB + "  only:\n    - main\n    - merge_requests\n", True),
        (JOB + "  except: [merge_requests]\n", False),
        (JOB + ON_MERGE_REQUESTS + "      when: never\n", False),
        (JOB + '# if: $CI_PIPELINE_SOURCE == "merge_request_event"\n', False),
        (f"workflow:\n{ON_MERGE_REQUESTS}{JOB}", False),
    ],
)
def test_the_gitlab_jobs_start_no_second_pipeline(repo, main, has_rules):
    assert ("rules" in shared_settings(repo, main)) == has_rules


@pytest.mark.xdist_group("installs")
@pytest.mark.usefixtures("offline_installs")
def test_a_gitlab_branch_pipeline_finds_a_deleted_lock(repo, hook_repository, tmp_path, monkeypatch):
    repo.stage({"main.tf": "", LOCK: ""})
    repo.tfward("init", "--ci", "gitlab", "--repo", hook_repository.path, "--rev", "v1")
    repo.commit()
    repo.git("remote", "add", "origin", shutil.copytree(repo.path, tmp_path / "origin"))
    repo.commit({LOCK: None})
    monkeypatch.setenv("CI_DEFAULT_BRANCH", "main")
    monkeypatch.setenv("CI_COMMIT_BRANCH", "work")
    result = repo.run(*SHELLS["gitlab"], steps(repo, "gitlab", "hooks")[-1], check=False)
    assert result.code == 1
    assert "lock-removed" in result.out
