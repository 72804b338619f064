"""The locked graph is the one that the real tools install."""

import shutil

import pytest

from support.audited import PLAIN
from support.locked_estates import (
    POLICY,
    entries,
    installed_graph,
    locked_graphs,
    says,
    working_directory,
)
from support.registry import zipped
from support.repositories import Repository, module
from support.tools import posix_only
from support.units import source as unit
from support.units import stack_unit

pytestmark = posix_only


def test_a_mixed_estate(repo, upstreams, tool, terragrunt, tmp_path):
    catalog = Repository(tmp_path / "catalog")
    catalog.commit(
        {"unit/terragrunt.hcl": unit(upstreams.app.source("v1.0.0", "inner")), "unit/.rc": ""}, tag="v1.0.0"
    )
    test_run = 'run "setup" {\n  module {\n    source  = "acme/tiny/aws"\n    version = "1.0.0"\n  }\n}\n'
    upstreams.registry.add_module("acme/tiny/aws", "1.0.0", {"main.tf": PLAIN})
    files = {
        "plain/main.tf": module("../shared"),
        "plain/tests/a.tftest.hcl": test_run,
        "shared/main.tf": upstreams.call(),
        "remote/terragrunt.hcl": unit(upstreams.app.source("v1.0.0")),
        "remote/extra.tf": module("acme/tiny/aws", "1.0.0", name="extra"),
        "local/terragrunt.hcl": unit("../shared"),
        "stack/terragrunt.stack.hcl": stack_unit("u", catalog.source("v1.0.0", "unit")),
        f".{tool.replace('tofu', 'opentofu')}-version": "1\n",
    }
    result = repo.write(files | POLICY).tfward("lock")
    assert result.code == 0, result.text
    graphs = locked_graphs(repo)
    repo.run(tool, "get", cwd="plain")
    assert graphs["plain"] == installed_graph(repo.path / "plain")
    for name in ("remote", "local"):
        repo.run(terragrunt, "init", cwd=name)
        assert graphs[name] == installed_graph(working_directory(repo.path / name))
    repo.run(terragrunt, "stack", "run", "init", cwd="stack")
    in_stack = installed_graph(working_directory(repo.path / "stack/.terragrunt-stack/u"))
    assert len(in_stack) == 3
    assert set(in_stack.values()) <= {fields["hash"] for fields in entries(repo).values()}
    audit = repo.tfward("audit", "--format", "json")
    assert (audit.code, audit.findings) == (0, [])
    assert repo.check().findings == []

    catalog.commit(
        {"unit/terragrunt.hcl": catalog.read("unit/terragrunt.hcl") + "inputs = { a = 1 }\n"}, tag="v1.0.0"
    )
    shutil.rmtree(repo.path / "stack/.terragrunt-stack")
    repo.run(terragrunt, "stack", "run", "init", cwd="stack")
    assert repo.tfward("audit", "--format", "json").rules == ["content-changed"]
    assert repo.tfward("lock", "--check", "--format", "json").rules == ["content-changed"]


def test_the_audit_refuses_what_has_drifted_from_the_lock(locked_repo, upstreams, tool):
    upstreams.move_everything()
    locked_repo.run(tool, "get", cwd="live")
    found = locked_repo.tfward("audit", "--format", "json").rules
    assert {"content-changed", "floating-version", "moving-ref"} <= set(found)


@pytest.mark.parametrize(
    "files",
    [
        {".terraform/environment": "other"},
        {".terraform.lock.hcl": "# other\n"},
        {"defaults/terragrunt.hcl": "# 2\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_units_source_cannot_change_where_terragrunt_works(repo, upstreams, terragrunt, files):
    upstreams.leaf.commit({"defaults/terragrunt.hcl": ""}, tag="v1.0.0")
    repo.write({"terragrunt.hcl": unit(upstreams.leaf.source("v1.0.0"))}).tfward("lock")
    upstreams.leaf.commit(files, tag="v1.0.0")
    repo.run(terragrunt, "init", check=False)
    assert "content-changed" in repo.tfward("audit", "--format", "json").rules


@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_line_ends_count_unless_the_users_git_changed_them(repo, upstreams, tool, autocrlf, monkeypatch):
    upstreams.leaf.commit({"run.sh": "a\nb\n", "dos.bat": "a\r\n"}, tag="v1.0.0")
    repo.write({"main.tf": module(upstreams.leaf.source("v1.0.0"))}).tfward("lock")
    for name, value in {"COUNT": "1", "KEY_0": "core.autocrlf", "VALUE_0": autocrlf}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    repo.run(tool, "get")
    repo.write({".terraform/modules/m/run.sh": "a\r\nb\r\n"})
    assert repo.tfward("audit", "--format", "json").rules == ["content-changed"] * (autocrlf == "false")


@pytest.mark.parametrize("round_number", range(4))
def test_random_trees(repo, registry, tool, tmp_path, random, round_number):
    calls = []  # how to call each package so far, under any name
    for number in range(6):
        below = [
            call(f"c{n}")
            for n, call in enumerate(random.sample(calls, min(len(calls), random.randint(0, 2))))
        ]
        kind, subdir = random.choice(["git", "registry", "archive"]), random.choice(["", "sub"])
        for version in ("1.0.0", "1.1.0", "2.0.0"):
            files = {
                "main.tf": module("./sub") + says(version),
                "sub/main.tf": "".join(below) + says(f"{number}"),
            }
            if kind == "git":
                Repository(tmp_path / f"p{number}").commit(files, tag=f"v{version}")
            registry.add_module(f"acme/p{number}/aws", version, files)
            registry.routes[f"/p{number}-{version}.zip"] = zipped(files)
        suffix = f"//{subdir}" if subdir else ""
        arguments = {
            "git": [
                Repository(tmp_path / f"p{number}").source(random.choice(["v1.1.0", "main", None]), subdir)
            ],
            "registry": [
                f"acme/p{number}/aws{suffix}",
                random.choice(["1.0.0", "~> 1.0", "~> 1", "< 2", None]),
            ],
            "archive": [f"{registry.url}/p{number}-1.1.0.zip{suffix}"],
        }[kind]
        calls.append(lambda name, arguments=arguments: module(*arguments, name=name))
    main = "".join(call(f"r{n}") for n, call in enumerate(calls[-3:]))
    result = repo.write({"main.tf": main, **POLICY}).tfward("lock")
    assert result.code == 0, result.text
    repo.run(tool, "get")
    assert locked_graphs(repo) == {".": installed_graph(repo.path)}
