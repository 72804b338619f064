"""The generated pipelines: their scripts, run as written."""

import re
import shutil
from importlib import metadata

import pytest
import yaml

from support.locked_estates import MODULE_LOCK, POLICY, PROVISIONER, clear_cache, fresh_clone
from support.pipelines import FILES, FROM, SHELLS, run_locks_job, steps
from support.repositories import LOCK, Repository, module, requires
from support.tools import need, posix_only
from support.units import source as unit

pytestmark = [posix_only, pytest.mark.slow]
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
    locked_repo.commit({"other/main.tf": requires(backend=True)})
    locked_repo.git("branch", "base")
    monkeypatch.setenv("GITHUB_BASE_REF", "base")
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
    assert locked_repo.check().rules == ["code-execution", "lock-missing"]


def test_init_says_what_the_bots_need(repo):
    text = repo.tfward("init", "--ci", "github", "--bots", "--upgrades", "minor", *FROM).out
    for name in ("bots", "upgrade"):
        workflow = repo.read(f".github/workflows/tfward-{name}.yml")
        assert f'"gitIgnoredAuthors": ["{re.search("user.email=.([^ ]*). ", workflow)[1]}"]' in text
        assert re.search(r"secrets\.(\w+) \|\| github.token", workflow)[1] in text
        assert ("pull_request_target" in workflow, workflow.count("PRIVATE SOURCES")) == (False, 1)


def test_a_pipeline_has_one_place_for_credentials_and_a_weekly_run(repo, system):
    text = onboard(repo, system, {})
    assert repo.read(FILES[system]).count("PRIVATE SOURCES") == 1
    if system == "github":
        assert {"merge_group", "schedule"} <= yaml.safe_load(repo.read(FILES[system]))[True].keys()
    else:
        assert "weekly" in text


def test_a_gitlab_projects_own_sign_in_is_named(repo):
    assert "before_script" in onboard(
        repo, "gitlab", {FILES["gitlab"]: "default:\n  before_script: [login]\n"}
    )


EVENTS = {
    "request": lambda base: {"GITHUB_BASE_REF": "main", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base},
    "push": lambda base: {"BEFORE": base, "CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BEFORE_SHA": base},
}


@pytest.fixture
def job(repo, system, registry, tmp_path):
    """Commits some files, and runs the job on a new runner. It gives the result and what was downloaded."""
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": ""})
    for version in ("1.0.0", "2.0.0"):
        registry.add_provider(version=version)
    files = {"main.tf": module("acme/net/aws", "1.0.0"), "own.tf": requires(version="1.0.0", backend=True)}
    repo.write(files).tfward("lock", "--add")
    onboard(repo, system, {})
    base = repo.commit()
    repo.git("update-ref", "refs/remotes/origin/main", base)

    def run(files, variables):
        repo.commit(files)
        clear_cache()
        registry.requests.clear()
        common = {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary"), "CI_DEFAULT_BRANCH": "main"}
        result = run_locks_job(repo, system, CI_COMMIT_BRANCH="main", **common, **variables(base))
        return (
            result,
            {path.split("/")[4] for path in registry.asked(".zip") if "null" in path},
            registry.asked(".zip"),
        )

    return run


@pytest.mark.parametrize("event", EVENTS)
def test_the_job_downloads_only_what_has_changed(repo, job, event):
    result, _, zips = job({"README.md": "text"}, EVENTS[event])
    assert (result.code, zips) == (0, []), result.text
    repo.write({"own.tf": requires(version="2.0.0", backend=True)}).tfward("lock", "--add")
    result, versions, zips = job({}, EVENTS[event])
    assert (result.code, versions, len(zips)) == (0, {"2.0.0"}, 2), result.text
    poisoned = repo.read(LOCK).replace('    "h1:', f'    "h1:{"A" * 43}=",\n    "h1:', 1)
    result, _, _ = job({LOCK: poisoned}, EVENTS[event])
    assert (result.code, "lock-foreign-hash" in result.out) == (1, True)


@pytest.mark.parametrize(
    "variables", [lambda _: {"CI_PIPELINE_SOURCE": "schedule"}, lambda _: EVENTS["push"]("0" * 40)]
)
def test_with_no_base_the_job_verifies_everything(job, variables):
    result, _, zips = job({}, variables)
    assert (result.code, len(zips)) == (0, 3), result.text


def test_a_bump_with_nothing_to_review_ends_green(locked_repo, upstreams, tmp_path, monkeypatch):
    locked_repo.tfward("init", "--ci", "github", "--bots", *FROM)
    locked_repo.git("update-ref", "refs/remotes/origin/main", locked_repo.commit())
    upstreams.publish_app("v1.1.0", "newer")
    locked_repo.commit({"live/main.tf": upstreams.call("v1.1.0")})
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
    assert run_locks_job(locked_repo, "github").code == 1
    jobs = yaml.safe_load(locked_repo.read(".github/workflows/tfward-bots.yml"))["jobs"]
    locked_repo.run(*SHELLS["github"], jobs["refresh"]["steps"][-1]["run"])
    locked_repo.commit()
    assert run_locks_job(locked_repo, "github").code == 0


def test_locks_that_are_not_staged_yet_count(repo, registry):
    registry.add_provider()
    repo.commit({"main.tf": requires(backend=True)})
    repo.tfward("lock", "--add")
    assert "lock-missing" not in repo.tfward("init", *FROM).out
    assert repo.stage().check().rules == []


def test_a_source_that_is_out_of_reach_leaves_a_commit_that_passes(repo, upstreams, tmp_path):
    gone = module(f"git::{(tmp_path / 'gone').as_uri()}?ref=v1.0.0", name="gone")
    base = repo.commit({"a/main.tf": upstreams.call(), "b/main.tf": gone, **POLICY})
    assert repo.tfward("lock", "--add").code == 2
    assert "Unguarded until `tfward lock` can reach it: b/main.tf:1: gone" in repo.tfward("init", *FROM).out
    assert repo.stage().check().rules == []
    assert repo.tfward("lock", "--check", "--base", base).code == 0
    assert repo.tfward("install", "b").code == 2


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
