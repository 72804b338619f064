"""`tfward audit` on trees that real Terraform and OpenTofu installed."""

import os
import shutil

import pytest

from support.audited import (
    EXTERNAL,
    MANIFEST,
    PLAIN,
    RECORD,
    accept_by_hand,
    accepted_site,
    installed_by_hand,
)
from support.repositories import Folder, module, requires
from support.tools import need, need_variables_in_sources, posix_only

pytestmark = posix_only


@pytest.fixture
def site(tmp_path, registry, tool):
    return accepted_site(tmp_path, registry, tool)


def test_a_tag_moved_to_other_code(site):
    site.kms.commit({"main.tf": PLAIN.replace("1", "2")}, tag="v1.0.0")
    (finding,) = site.install().audit().findings
    assert finding["rule"] == "content-changed"
    assert finding["path"] == "main.tf"
    assert finding["line"] == 1
    assert finding["message"].startswith("eks > kms has other content")
    assert site.accept().code == 1
    assert "with main.tf changed" in site.lock_and_accept().out
    site.accept("--accept-changed")
    assert site.audit().code == 0


@pytest.mark.parametrize("files", [{"more.tf": PLAIN}, {".rc": "2"}])
def test_a_republished_registry_version(site, files):
    message = site.publish("1.0.0", **files).install().messages()["content-changed"]
    assert message.startswith("eks has other content")
    assert f": {next(iter(files))} " in message


def test_a_patch_release_that_runs_a_script_and_then_changes_only_that(site):
    site.publish("1.0.1", EXTERNAL, **{"probe.sh": "echo {}"}).install()
    messages = site.messages()
    assert sorted(messages) == ["code-execution", "new-provider", "not-recorded"]
    assert messages["code-execution"] == ("eks runs a command at plan: data.external.probe (main.tf:4)")
    accepted = site.lock_and_accept()
    assert accepted.code == 0
    assert "eks/aws 1.0.1: data.external.probe" in accepted.out
    assert "probe, provider hashicorp/external" in accepted.out
    site.publish("1.0.1", EXTERNAL, **{"probe.sh": "env"}).install()
    assert site.audit().rules == ["content-changed"]
    assert site.messages()["content-changed"].endswith("probe.sh changed")


def test_a_nested_branch_passes_while_it_is_as_locked(site):
    assert site.publish("1.1.0", kms=None).install().audit().code == 1
    assert site.messages()["moving-ref"].startswith("eks > kms (.terraform/modules/eks/main.tf:2): ")
    assert site.accept().code == 0
    assert site.audit().code == 0
    assert site.check().findings == []
    site.kms.commit({"added.tf": ""})
    shutil.rmtree(site.path / ".terraform")
    site.install()
    assert sorted(site.messages()) == ["content-changed", "moving-ref"]


def test_a_package_cannot_suppress_its_own_findings(site):
    site.publish("1.1.0", "# tfward: ignore[code-execution] trust me\n" + EXTERNAL)
    assert "code-execution" in site.install().audit().rules


def test_a_nested_source_or_provider_that_is_not_allowed(site):
    site.write({".tfward.toml": 'allow-modules = ["acme/*"]\nallow-providers = []\n'})
    assert site.publish("1.1.0", requires()).install().accept().code == 1
    assert sorted(site.messages()) == ["provider-not-allowed", "source-not-allowed"]
    assert site.messages()["source-not-allowed"].startswith("eks > kms ")


def test_a_fresh_install_elsewhere_passes_with_the_same_record(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_DATA_DIR", str(tmp_path / "data"))
    for name, value in {"COUNT": "1", "KEY_0": "core.autocrlf", "VALUE_0": "true"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    other = Folder(tmp_path / "elsewhere").write({name: site.read(name) for name in ("main.tf", RECORD)})
    other.run(site.tool, "init")
    result = other.tfward("audit")
    assert result.code == 0
    assert result.text == "No findings (2 module calls)\n"
    assert other.write({RECORD: None}).tfward("audit").code == 1


def test_copies_without_dot_files(site):
    os.symlink("main.tf", site.kms.path / "link")
    site.kms.commit(tag="v2.0.0")
    calls = [module(site.kms.source("v2.0.0"), name=name) for name in "ab"]
    site.write({"main.tf": "".join(calls)}).install()
    assert sorted((site.path / f".terraform/modules/{name}/.env").exists() for name in "ab") == [False, True]
    site.write({"other/main.tf": module(site.kms.source("v1.0.0"))}).run(site.tool, "get", cwd="other")
    assert site.accept().code == 0
    for name in "ab":  # the download is replaced, and its copy stays
        moved = [call.replace("v2.0.0", "v1.0.0") if f'"{name}"' in call else call for call in calls]
        site.write({"main.tf": "".join(calls)}).install().write({"main.tf": "".join(moved)}).run(
            site.tool, "get"
        )
        assert site.audit().findings == []
    site.kms.commit({".env": "A=2"}, tag="v2.0.0")
    assert (
        site.write({"main.tf": "".join(calls)})
        .install()
        .messages()["content-changed"]
        .endswith(".env changed")
    )


def test_an_archive_that_lost_its_dot_files(site):
    (site.path / ".terraform/modules/eks/.rc").unlink()
    assert site.messages()["content-changed"].endswith(".rc removed")


def test_a_module_that_writes_into_its_own_directory(site):
    (finding,) = site.write({".terraform/modules/eks/builds/a.zip": "x"}).audit().findings
    assert finding["message"].endswith("builds/a.zip added")
    assert "reinstall" in finding["fix"]


def test_leftovers_do_not_count_and_new_calls_need_installing(site):
    assert site.write({"main.tf": "", RECORD: None}).audit().code == 0
    result = site.write({"main.tf": module("acme/eks/aws", "1.0.0", name="other")}).accept()
    assert result.code == 2
    assert "run `tfward install` first" in result.out


@pytest.mark.parametrize("call", [("acme/eks/aws", "1.0.1"), ("acme/other/aws", "1.0.0")])
def test_a_stale_install_never_passes(site, call):
    site.write({"main.tf": module(*call, name="eks"), RECORD: None})
    assert site.accept().code == 1
    assert "stale-install" in site.audit().rules


def test_a_branch_named_like_the_pinned_commit(site):
    pinned, tag = site.kms.git("rev-parse", "HEAD", "v1.0.0").split()
    for ref in (pinned, tag):
        assert site.write({"main.tf": module(site.kms.source(ref))}).install().accept().code == 0
    site.kms.commit({"main.tf": ""})
    site.kms.git("branch", "-m", pinned)
    assert (
        "commit-mismatch" in site.write({"main.tf": module(site.kms.source(pinned))}).install().audit().rules
    )


def test_a_link_or_dir_that_leads_outside_the_package(site, tmp_path):
    os.symlink(tmp_path, site.path / ".terraform/modules/eks.kms/out")
    assert '"out", that leads outside' in site.messages()["escapes-package"]
    site.install().edit_manifest("eks", Dir="../kms")
    assert site.audit().rules == ["escapes-package"]
    assert site.tfward("bom").code == 2


def test_nothing_in_a_packages_git_configuration_is_run(site, tmp_path):
    command = f"touch {tmp_path / 'ran'}"
    with (site.path / ".terraform/modules/eks.kms/.git/config").open("a") as config:
        config.write(f"[core]\nfsmonitor = {command}\npager = {command}\n[diff]\nexternal = {command}\n")
    assert site.audit().code == 0
    assert site.tfward("bom").code == 0
    assert not ((tmp_path / "ran").exists())


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"Modules": [1]}', '{"Modules": [{"Key": "m", "Dir": 1}]}']
)
def test_a_damaged_manifest(folder, content):
    result = folder.write({"main.tf": module("./a"), MANIFEST: content}).tfward("audit")
    assert result.code == 2
    assert "modules.json is damaged" in result.err


def test_a_cycle_of_local_calls(folder):
    folder.write({"main.tf": module("./a"), "a/main.tf": module("../b"), "b/main.tf": module("../a")})
    result = folder.tfward("audit")
    assert result.code == 2
    assert "m > m > m is part of a cycle" in result.out


def test_a_broken_file_in_a_package_is_never_a_pass(folder):
    result = (
        installed_by_hand(folder, {"main.tf": "a {"})
        .write({".tfward.toml": 'exclude = ["*"]'})
        .tfward("audit")
    )
    assert result.code == 2
    assert "error[unreadable] m (.terraform/modules/m/main.tf:1)" in result.out


def test_a_file_that_git_ignores_is_audited_since_plan_loads_it(repo):
    repo.stage({".gitignore": "*.tf\n", "main.tf": "", "extra.tf": module("acme/a/b", "1.0.0")})
    assert repo.tfward("audit").code == 2


def test_secrets_in_the_manifest_are_neither_printed_nor_recorded(folder):
    installed_by_hand(folder, {"main.tf": ""}, "https://me:hunter2@example.com/a-1.2.3.zip?token=hunter2")
    assert "hunter2" not in accept_by_hand(folder).text
    commands = [("audit",), *(("bom", "--format", name) for name in ("tree", "json", "cyclonedx"))]
    assert "hunter2" not in "".join(folder.tfward(*command).text for command in commands) + folder.read(
        RECORD
    )


@pytest.mark.slow
def test_the_users_own_code_is_not_reported(folder):
    folder.write({"main.tf": EXTERNAL + module("./a"), "a/main.tf": EXTERNAL}).run(need("terraform"), "get")
    assert folder.tfward("audit").code == 0


def test_a_directory_named_like_a_clones_is_still_content(site):
    site.kms.commit({".hg/run.sh": "a", ".hg/requires": ""}, tag="v1.0.0")
    site.install().accept("--accept-changed")
    site.kms.commit({".hg/run.sh": "b"}, tag="v1.0.0")
    assert site.install().messages()["content-changed"].endswith(".hg/run.sh changed")
    site.publish("1.1.0", EXTERNAL.replace("probe.sh", ".git/run.sh"), **{".git/HEAD": ""}).install().accept()
    assert "escapes-package" in site.audit().rules


def test_an_unrelated_package_with_the_same_files_is_not_taken_for_the_original(site):
    site.registry.add_module("acme/same/aws", "1.0.0", {"main.tf": PLAIN, "examples/main.tf": EXTERNAL})
    alone = module("acme/same/aws", "1.0.0")
    site.write({"main.tf": alone + module(site.kms.source("v1.0.0"), name="g")}).install().accept()
    assert site.write({"main.tf": alone}).install().audit().findings == []


def test_a_version_that_a_parent_or_the_environment_sets(site, monkeypatch):
    need_variables_in_sources(site.tool)
    variable = 'variable "v" {\n  default = "1.0.0"\n}\n'
    if site.tool == "terraform":
        variable = variable.replace("}", "  const = true\n}")
    child = variable + module("acme/eks/aws", "${var.v}")
    site.publish("1.1.0").write(
        {"main.tf": variable + module("./c", extra="  v = var.v\n"), "c/main.tf": child}
    )
    monkeypatch.setenv("TF_VAR_v", "1.1.0")
    site.write({"prod.tfvars": 'v = "1.1.0"'})  # which tells `lock` of that release
    assert site.install().accept().code == 0
    monkeypatch.setenv("TF_VAR_v", ">= 1.0.0")
    assert site.audit().rules == ["floating-version"]
    monkeypatch.delenv("TF_VAR_v")
    assert site.audit().rules == ["stale-install"]
