"""`tfward install`, followed by the real tools."""

import os
from pathlib import Path
from unittest import mock

import pytest

from support.audited import MANIFEST, PLAIN
from support.deployments import HOOK, INCLUDE
from support.locked_estates import (
    MODULE_LOCK,
    POLICY,
    PROVISIONER,
    clear_cache,
    commit_locked,
    entry,
    for_tool,
    fresh_clone,
    installed,
    says,
)
from support.repositories import Link, module
from support.tools import need_variables_in_sources, posix_only
from support.units import source as unit

pytestmark = posix_only
LOCKED = "app-1 inner net-1.0.0 leaf-1"


@pytest.mark.parametrize("shows_its_tool", [True, False])
def test_a_fresh_clone_plans_the_locked_content(repo, upstreams, tool, shows_its_tool):
    files = {"live/main.tf": upstreams.call() + module("../own", name="own") + says("root", "app")}
    commit_locked(
        repo, files | {"own/main.tf": upstreams.call()} | (for_tool(tool) if shows_its_tool else {})
    )
    upstreams.move_everything()
    clear_cache()
    for _ in ("from the sources", "from the cache"):
        clone = fresh_clone(repo)
        installed(clone)
        assert clone.tfward("audit").code == 0
        clone.run(tool, "init", "-get=false", cwd="live")
        assert "Downloading" not in clone.run(tool, "init", cwd="live").out
        assert LOCKED in clone.run(tool, "plan", cwd="live").out
        assert clone.tfward("audit", "--format", "json").findings == []
        assert "live:" not in installed(clone)
        assert clone.git("status", "--short") == ""
        if upstreams.app.path.exists():
            upstreams.delete()


def test_terragrunt_plans_the_locked_content(repo, upstreams, tool, terragrunt):
    files = {
        "root.hcl": HOOK,
        "remote/terragrunt.hcl": INCLUDE + unit(upstreams.app.source("v1.0.0")),
        "local/terragrunt.hcl": INCLUDE + unit("../own"),
        "own/main.tf": upstreams.call() + says("own", "app"),
    }
    commit_locked(repo, files | for_tool(tool))
    upstreams.move_everything()
    clear_cache()
    for is_upstream_gone in (False, True):
        clone = fresh_clone(repo)
        if is_upstream_gone:  # Terragrunt would download the source before it ran the hook.
            upstreams.delete()
            installed(clone)
        for name in ("remote", "local"):
            assert LOCKED in clone.run(terragrunt, "plan", "-out=saved", cwd=name).text
            assert LOCKED in clone.run(terragrunt, "apply", "saved", cwd=name).text
        (saved,) = clone.path.glob("remote/.terragrunt-cache/**/saved")
        saved.unlink()
        assert clone.tfward("audit", "--format", "json").findings == []


def test_a_unit_follows_its_pin_and_is_stopped_by_an_unlocked_one(repo, upstreams, tool, terragrunt):
    def pinned_to(tag):
        return repo.write({"u/terragrunt.hcl": INCLUDE + unit(upstreams.app.source(tag))})

    commit_locked(pinned_to("v1.0.0"), {"root.hcl": HOOK, **for_tool(tool)})
    installed(repo)
    repo.run(terragrunt, "plan", cwd="u")
    upstreams.publish_app("v2.0.0", "app-2")
    result = pinned_to("v2.0.0").run(terragrunt, "plan", cwd="u", check=False)
    assert (result.code, "not-recorded" in result.text) == (1, True), result.text
    repo.tfward("lock")
    assert "app-2 inner" in repo.run(terragrunt, "plan", cwd="u").text


def test_it_repairs_and_prunes(locked_repo, upstreams):
    installed(locked_repo)
    before = locked_repo.snapshot()
    locked_repo.write({"live/.terraform/modules/app/extra.tf": PROVISIONER})
    assert "live: repaired app: extra.tf removed" in installed(locked_repo)
    assert locked_repo.snapshot() == before
    assert "removed app.inner.net" in installed(locked_repo.write({"live/main.tf": PLAIN}))
    assert sorted(os.listdir(locked_repo.path / "live/.terraform/modules")) == [
        ".tfward.lock",
        "modules.json",
    ]
    assert locked_repo.read(MODULE_LOCK) == before[MODULE_LOCK].decode()


@pytest.mark.parametrize("rule", ["not-recorded", "code-execution"])
def test_a_root_that_is_not_ready_is_stopped_alone(locked_repo, upstreams, rule):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    locked_repo.write({"new/main.tf": upstreams.call("v2.0.0")})
    if rule == "code-execution":
        locked_repo.tfward("lock")
    result = locked_repo.tfward("install", "--format", "json")
    assert (result.code, result.rules) == (1, [rule])
    assert [path.parts[-4] for path in locked_repo.path.glob(f"*/{MANIFEST}")] == ["live"]


def test_a_comment_cannot_make_an_unlocked_call_pass(locked_repo, upstreams):
    call = "# tfward: ignore[not-recorded] later\n" + upstreams.call("v7.0.0")
    assert locked_repo.write({"live/main.tf": call}).tfward("install").code == 2


@pytest.mark.parametrize("damage", [lambda data: data.replace(b"app-1", b"app-X"), lambda data: data[:700]])
def test_a_damaged_cache_entry_is_never_installed(locked_repo, upstreams, damage):
    cache = Path(os.environ["TFWARD_CACHE_DIR"], "packages")
    assert cache.stat().st_mode & 0o077 == 0
    file = cache / f"{entry(locked_repo, '/app ')['hash'].removeprefix('sha256:')}.tar"
    file.write_bytes(damage(file.read_bytes()))
    installed(locked_repo)
    assert "app-1" in locked_repo.read("live/.terraform/modules/app/main.tf")
    file.write_bytes(damage(file.read_bytes()))
    upstreams.delete()
    clone = fresh_clone(locked_repo)
    assert (clone.tfward("install").code, (clone.path / "live/.terraform").exists()) == (2, False)


def test_a_republished_archive_is_refused(locked_repo, upstreams):
    upstreams.publish_net("1.0.0", extra="# other\n")
    clear_cache()
    assert locked_repo.tfward("install", "--format", "json").rules == ["content-changed"]


def test_an_interrupted_run_leaves_no_manifest(locked_repo):
    installed(locked_repo)
    locked_repo.write({"live/.terraform/modules/app/main.tf": ""})
    with mock.patch("tfward.installed.writing.write_files", side_effect=KeyboardInterrupt):
        assert locked_repo.tfward("install").code == 130
    assert not (locked_repo.path / "live" / MANIFEST).exists()
    installed(locked_repo)
    assert locked_repo.tfward("audit").code == 0


def test_the_data_directory_tests_links_and_run_bits(repo, upstreams, tool, monkeypatch):
    upstreams.leaf.write({"run.sh": "", "link": Link("run.sh")})
    (upstreams.leaf.path / "run.sh").chmod(0o755)
    upstreams.leaf.commit()
    test = 'run "a" {\n  module {\n    source = "acme/net/aws"\n    version = "1.0.0"\n  }\n}\n'
    commit_locked(repo, {"main.tf": PLAIN, "tests/a.tftest.hcl": test, **for_tool(tool)})
    monkeypatch.setenv("TF_DATA_DIR", "data")
    installed(repo)
    repo.run(tool, "init", "-get=false")
    repo.run(tool, "test")
    leaf = repo.path / "data/modules/test.tests.a.a.leaf"
    assert ((leaf / "link").is_symlink(), os.access(leaf / "run.sh", os.X_OK)) == (True, True)
    assert (leaf / "run.sh").stat().st_nlink == 1


def test_a_variable_chooses_among_locked_pins(repo, upstreams, monkeypatch):
    upstreams.publish_app("v2.0.0", "app-2")
    main = 'variable "r" {\n  default = "v1.0.0"\n}\n' + upstreams.call("${var.r}")
    commit_locked(repo, {"main.tf": main, "prod.tfvars": 'r = "v2.0.0"'})
    assert "v1.0.0" in installed(repo)
    monkeypatch.setenv("TF_VAR_r", "v2.0.0")
    assert "v2.0.0" in installed(repo)


def test_nothing_is_deleted_through_a_link(locked_repo):
    locked_repo.write({"modules/own/keep.txt": "", "live/.terraform": Link("..")})
    assert locked_repo.tfward("install", "live").code == 2
    assert (locked_repo.path / "modules/own/keep.txt").exists()


def test_the_command_line_chooses_among_locked_pins(repo, upstreams, tool):
    upstreams.publish_app("v2.0.0", "app-2")
    constant = "  const = true\n" * (need_variables_in_sources(tool) == "terraform")
    main = (
        f'variable "r" {{\n  default = "v1.0.0"\n{constant}}}\n'
        + upstreams.call("${var.r}")
        + says("", "app")
    )
    commit_locked(repo, {"main.tf": main, "prod.tfvars": 'r = "v2.0.0"', **for_tool(tool)})
    assert "give install the -var and -var-file" in installed(repo)
    upstreams.publish_app("v2.0.0", "app-moved")
    assert "v2.0.0" in installed(repo, "--var", "r=v1.0.0", "--var-file", "prod.tfvars")
    repo.run(tool, "init", "-var-file=prod.tfvars")
    assert "app-2" in repo.run(tool, "plan", "-var-file=prod.tfvars").out
    assert "v1.0.0" in installed(repo, "--var-file", "prod.tfvars", "--var", "r=v1.0.0")
    assert repo.tfward("install", "--var", "r=v3.0.0", "--format", "json").rules == ["not-recorded"]
    assert "no such file" in repo.tfward("install", "--var-file", "dev.tfvars").err


def test_a_variable_of_a_complex_type_is_read_as_code(repo, upstreams):
    upstreams.publish_app("v2.0.0", "app-2")
    main = 'variable "r" {\n  type = map(string)\n  default = { app = "v1.0.0" }\n}\n'
    files = {"main.tf": main + upstreams.call("${var.r.app}"), "prod.tfvars": 'r = { app = "v2.0.0" }'}
    assert "v2.0.0" in installed(commit_locked(repo, files), "--var", 'r={"app":"v2.0.0"}')


@pytest.mark.parametrize("command", ["install", "lock"])
def test_a_sparse_checkout_without_the_lock_is_told_to_add_it(locked_repo, upstreams, command):
    upstreams.move_everything()
    clone = fresh_clone(locked_repo)
    clone.git("sparse-checkout", "set", "live")
    result = clone.tfward(command)
    assert (result.code, (clone.path / MODULE_LOCK).exists()) == (2, False)
    clone.run(*result.err.split("`")[1].split())
    assert "v1.0.0" in installed(clone)


@pytest.mark.parametrize(
    ("setting", "rule"), [("", "not-checked"), ("require-module-lock = true", "not-recorded")]
)
def test_a_component_of_a_terraform_stack_is_not_passed_for_locked(locked_repo, upstreams, setting, rule):
    component = f'component "app" {{\n  source = "{upstreams.app.source("v1.0.0")}"\n}}\n'
    policy = f"{setting}\n{POLICY['.tfward.toml']}"
    locked_repo.write({"stack/main.tfcomponent.hcl": component, ".tfward.toml": policy})
    assert locked_repo.check().rules == locked_repo.tfward("lock", "--format", "json").rules == [rule]
    result = locked_repo.tfward("install")
    assert (result.code, "cannot guard it" in result.err) == (2, True)


def test_a_test_may_run_an_example_that_calls_the_root(repo, tool):
    test = 'run "a" {\n  module {\n    source = "./example"\n  }\n}\n'
    files = {
        "main.tf": 'terraform {\n  backend "local" {}\n}\n',
        "example/main.tf": module("../"),
        "tests/a.tftest.hcl": test,
    }
    installed(commit_locked(repo, files))
    repo.run(tool, "init", "-get=false")
    repo.run(tool, "test")
    assert repo.tfward("audit").code == 0


def test_the_fix_for_a_call_behind_an_ignored_file_works(locked_repo, upstreams):
    upstreams.publish_app("v2.0.0")
    (locked_repo.path.parent / "work").mkdir()
    (locked_repo.path.parent / "work/main.tf").write_text(upstreams.call("v2.0.0"))
    locked_repo.write(
        {".git/info/exclude": "*_override.tf", "live/dev_override.tf": module("../../work", name="app")}
    )
    (finding,) = locked_repo.tfward("install", "--format", "json").findings
    assert locked_repo.tfward(*finding["fix"].split("`")[1].split()[1:]).code == 0
    assert "installed app.app" in installed(locked_repo)


@pytest.mark.parametrize("command", [["install"], ["mirror", "out"]])
def test_a_nested_call_that_the_policy_bans_is_neither_installed_nor_mirrored(locked_repo, command):
    ban = '[[deny]]\nsources = ["acme/net/aws"]\nreason = "advisory"\n'
    result = locked_repo.write({".tfward.toml": POLICY[".tfward.toml"] + ban}).tfward(*command)
    assert (result.code, "denied-release" in result.out) == (1, True)
    assert not list(locked_repo.path.glob("**/*.tar")) + list(locked_repo.path.glob(f"*/{MANIFEST}"))


def test_an_absolute_data_directory_serves_one_root(locked_repo, upstreams, monkeypatch, tmp_path):
    monkeypatch.setenv("TF_DATA_DIR", str(tmp_path / "data"))
    result = locked_repo.write({"other/main.tf": upstreams.call()}).tfward("install")
    assert (result.code, (tmp_path / "data").exists()) == (2, False)
    installed(locked_repo, "live")
