"""`examples/terragrunt`, with a local repository in the place of the one that it names."""

import pytest

from support.pipelines import FROM, run_locks_job
from support.repositories import PROJECT, Folder, Repository
from support.tools import need, posix_only

UNITS = ["live/prod/dns", "live/prod/label", "live/stage/dns"]


@pytest.fixture
def example(repo):
    repo.commit(Folder(PROJECT / "examples/terragrunt").snapshot())
    return repo


def test_it_passes(example):
    assert example.check().findings == []


def test_a_branch_in_one_environment_is_found(example):
    env = "live/stage/env.hcl"
    example.write({env: example.read(env).replace("v3.2.0", "main")})
    assert [(found["rule"], found["path"]) for found in example.check().findings] == [("moving-ref", env)]


def test_its_units_are_the_roots(example):
    assert example.tfward("list", "--roots").out == "".join(f"terragrunt\tterraform\t{u}\n" for u in UNITS)


@posix_only
@pytest.mark.slow
def test_real_terragrunt_runs_it_and_its_hook_installs_only_what_is_locked(example, tmp_path):
    need("terragrunt")
    need("terraform")
    dns = Repository(tmp_path / "ops/dns")
    for tag in ("v3.1.0", "v3.2.0"):
        dns.commit({"main.tf": f"# {tag}\n"}, tag=tag)
    shared = example.read("live/dns.hcl").replace("git::https://git.example.com/ops/dns.git", dns.source())
    example.write({"live/dns.hcl": shared, ".tfward.toml": None}).tfward("init", "--ci", "github", *FROM)
    plan = "terragrunt", "run", "--all", "--non-interactive", "--tf-path", "terraform", "plan"
    assert "not-recorded" in example.run(*plan, cwd="live", check=False).text
    assert example.tfward("lock").code == run_locks_job(example, "github").code == 0
    example.run(*plan, cwd="live")
    assert example.tfward("audit").code == 0
