"""The generated pipelines: their audit job cannot pass on nothing."""

import hashlib
import shutil

import pytest
import yaml

from support.pipelines import FILES, FROM, SHELLS, run_audit, stand_in, steps
from support.repositories import LOCK, Repository, module, requires
from support.tools import OWN_PLATFORM, need, posix_only

pytestmark = posix_only
BACKEND = 'terraform {\n  backend "local" {}\n}\n'
STACK = {"s/a.tfcomponent.hcl": ""}
PLAIN, UNLOCKED, UNIT = "a b", "-no $(lock)", "unit"


@pytest.fixture(params=FILES)
def system(request):
    return request.param


def onboard(repo, system, files):
    result = repo.stage(files).tfward("init", "--ci", system, *FROM)
    assert result.code == 0, result.text
    return result.out


def failed(result):
    return [line.removeprefix("Failed: ") for line in result.out.splitlines() if line.startswith("Failed: ")]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"main.tf": BACKEND},
        {"a/main.tofu": BACKEND, "b/terragrunt.hcl": 'terraform_binary = "terraform"'},
    ],
)
def test_the_pipelines_are_valid(repo, files):
    repo.stage(files).tfward("init", "--ci", "github", "--upgrades", "patch", *FROM)
    repo.tfward("init", "--ci", "gitlab")
    repo.run("check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", FILES["gitlab"])
    repo.run(need("actionlint"))


def test_each_tool_in_use_is_installed_or_named(repo):
    files = {
        "a/main.tofu": BACKEND,
        "b/main.tofu": BACKEND,
        "c/terragrunt.hcl": 'terraform_binary = "terraform"',
    }
    onboard(repo, "github", files)
    for part in ("setup-opentofu", "setup-terraform", "Install Terragrunt"):
        assert part in repo.read(FILES["github"])
    assert "Install terraform in the audit job" in onboard(repo, "gitlab", {})


@pytest.mark.parametrize(
    ("files", "cause"), [({"main.tf": ""}, "has no root"), (STACK, "is a Terraform Stack")]
)
def test_with_no_root_the_audit_job_is_left_out(repo, system, files, cause):
    assert cause in onboard(repo, system, files)
    assert "audit" not in repo.read(FILES[system])


def test_the_job_fails_when_no_root_is_left(repo, system):
    onboard(repo, system, {"main.tf": BACKEND})
    result = run_audit(repo.stage({"main.tf": ""}), system)
    assert result.code == 1
    assert failed(result) == ["there is no root to audit"]


def test_an_unreadable_file_could_be_a_root(repo, system):
    need("terraform")
    onboard(repo, system, {"a/main.tf": BACKEND})
    result = run_audit(repo.stage({"b/main.tf": "terraform {"}), system)
    assert result.code == 1
    assert failed(result) == ["tfward list --roots"]


def test_a_stack_fails_the_job_until_it_is_accepted(repo, system):
    need("terraform")
    assert "fails for 1 Terraform Stack" in onboard(repo, system, {"a/main.tf": BACKEND} | STACK)
    assert run_audit(repo, system).code == 1
    repo.write({FILES[system]: repo.read(FILES[system]).replace("skip_stacks=false", "skip_stacks=true")})
    result = run_audit(repo, system)
    assert result.code == 0
    assert "Skipped the Stack in s\n" in result.out


@pytest.fixture
def estate(repo, system, signed_registry, tmp_path, tool):
    """A root with a lock, one with none and a unit, each reviewed. It returns the source of each."""
    need(tool)
    need("terragrunt")
    signed_registry.add_provider(platforms=[OWN_PLATFORM])
    remotes = {root: Repository(tmp_path / str(n)) for n, root in enumerate((PLAIN, UNLOCKED, UNIT))}
    for remote in remotes.values():
        remote.commit({"main.tf": ""}, tag="v1.0.0")
    source = {root: remote.source("v1.0.0") for root, remote in remotes.items()}
    repo.write(
        {
            ".gitignore": ".terraform/\n.terragrunt-cache/\n",
            f"{PLAIN}/main.tf": requires() + module(source[PLAIN]),
            f"{UNLOCKED}/main.tf": BACKEND + module(source[UNLOCKED]),
            f"{UNIT}/terragrunt.hcl": f'terraform {{\n  source = "{source[UNIT]}"\n}}\n',
        }
    )
    repo.run(tool, "init", cwd=PLAIN)
    onboard(repo, system, {})
    repo.commit()
    assert len(failed(run_audit(repo, system))) == 3  # nothing is recorded yet
    assert repo.tfward("audit", "--accept", *(f"./{root}" for root in remotes)).code == 0
    repo.commit()
    return remotes


@pytest.mark.parametrize(("system", "tool"), [("github", "terraform"), ("gitlab", "tofu")])
def test_a_fault_in_any_kind_of_root_fails_the_job(repo, system, estate):
    def audit_of_a_fresh_clone():
        repo.git("clean", "-ffdx")
        return run_audit(repo, system)

    result = audit_of_a_fresh_clone()
    assert result.code == 0, result.text
    assert "Roots audited: 3\n" in result.out
    for root, remote in estate.items():
        remote.commit({"main.tf": 'output "moved" {\n  value = 1\n}\n'}, tag="v1.0.0")
        result = audit_of_a_fresh_clone()
        assert result.code == 1
        assert failed(result) == [root]
        assert "content-changed" in result.out
        remote.git("tag", "-f", "v1.0.0", "HEAD~")


def test_a_terragrunt_stack_is_generated_and_audited(repo, tmp_path):
    need("terraform")
    need("terragrunt")
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": ""}, tag="v1.0.0")
    files = {
        "live/terragrunt.stack.hcl": 'unit "a" {\n  source = "../template"\n  path = "a"\n}\n',
        "template/terragrunt.hcl": f'terraform {{\n  source = "{remote.source("v1.0.0")}"\n}}\n',
    }
    onboard(repo, "gitlab", files)
    assert "not-recorded" in run_audit(repo, "gitlab").out
    repo.tfward("audit", "--accept", "live")
    result = run_audit(repo, "gitlab")
    assert result.code == 0, result.text
    assert "Roots audited: 1\n" in result.out


def test_every_root_whose_init_fails_is_reported(repo, system, signed_registry):
    need("terraform")
    signed_registry.add_provider(platforms=[OWN_PLATFORM])
    stale_lock = {"b/main.tf": requires(), f"b/{LOCK}": ""}
    onboard(repo, system, {"a/main.tf": BACKEND + module("./gone"), "c/main.tf": BACKEND} | stale_lock)
    result = run_audit(repo, system)
    assert result.code == 1
    assert failed(result) == ["a", "b"]
    assert "Roots audited: 3\n" in result.out


@pytest.mark.parametrize("content", ["genuine", "altered"])
def test_terragrunt_is_installed_only_with_its_checksum(repo, system, content, tmp_path, monkeypatch):
    need("sha256sum")
    onboard(repo, system, {"terragrunt.hcl": ""})
    sums = f"{hashlib.sha256(b'genuine').hexdigest()}  terragrunt_linux_amd64"
    curl = f'case "$4" in */SHA256SUMS) echo "{sums}" ;; *) printf {content} ;; esac >"$3"'
    stand_in("curl", curl, tmp_path / "bin", monkeypatch)
    monkeypatch.setenv("GITHUB_PATH", str(tmp_path / "path"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (script,) = [step for step in steps(repo, system, "audit") if "SHA256SUMS" in step]
    repo.run(*SHELLS[system], script, check=False)
    assert bool(list(tmp_path.glob("tmp.*/terragrunt"))) == (content == "genuine")


JOB = "build:\n  script: make\n"
ON_MERGE_REQUESTS = '  rules:\n    - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n'


def shared_settings(repo, main):
    onboard(repo, "gitlab", {FILES["gitlab"]: main, "main.tf": BACKEND})
    included = yaml.safe_load(repo.read(".gitlab/tfward.yml"))
    assert included.keys() == {".tfward", "tfward-hooks", "tfward-audit"}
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
