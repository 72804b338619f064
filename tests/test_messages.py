"""Messages that name the cause, and advise nothing that has just been done."""

import json
import re

import pytest

from support.deployments import HOOK, INCLUDE
from support.locked_estates import MODULE_LOCK, commit_locked, installed, says
from support.locks import MAC_ZIP, RECORD
from support.pipelines import FROM
from support.registry import PUBLIC_HOSTS
from support.repositories import LOCK, Repository, locked, module, requires
from support.units import source as unit
from tfward.console import progress
from tfward.model import Failure
from tfward.system import git


def test_a_failed_add_does_not_advise_itself(repo, registry):
    registry.add_provider()
    result = repo.write({"main.tf": requires(), LOCK: locked(f"h1:{'A' * 43}=")}).tfward("lock", "--add")
    assert ("lock-platform-missing" in result.out, "lock --add" in result.text) == (True, False)


def test_a_failed_add_does_not_say_that_there_is_nothing_to_check(repo, registry):
    result = repo.write({"main.tf": requires(backend=True)}).tfward("lock", "--add")
    assert (result.code, "no provider lock to check" in result.err) == (2, False)


def test_a_failed_write_is_no_lookup(locked_repo):
    result = locked_repo.write({"live/.terraform/modules/app": "in the way"}).tfward("install")
    assert result.out.startswith("1 failure")


def test_an_upgrade_is_no_repair(repo, upstreams):
    installed(commit_locked(repo, {"main.tf": upstreams.call()}))
    upstreams.leaf.commit({"zz.tf": ""})
    repo.tfward("lock", "--upgrade")
    assert re.fullmatch(r"\.: installed app\.inner\.net\.leaf: .* main\nNo findings.*\n", installed(repo))
    (repo.path / ".terraform/modules/app.inner.net.leaf/zz.tf").unlink()
    assert "repaired app.inner.net.leaf: zz.tf added" in installed(repo)


def test_a_stale_install_advises_install(locked_repo, upstreams):
    installed(locked_repo)
    upstreams.publish_app("v2.0.0", "newer")
    locked_repo.write({"live/main.tf": upstreams.call("v2.0.0")})
    findings = locked_repo.tfward("audit", "--format", "json").findings
    assert [found["fix"] for found in findings if found["rule"] == "stale-install"] == [
        "run `tfward install`"
    ]


@pytest.mark.parametrize("calls", ["", module("acme/net/aws", "1.0.0")])
def test_init_advises_lock_only_until_it_has_run(repo, registry, calls):
    registry.add_provider()
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": ""})
    repo.write({"main.tf": requires(backend=True) + calls})
    assert "lock --add" in repo.tfward("init", "--dry-run", *FROM).out
    repo.tfward("lock", "--add")
    assert "lock --add" not in repo.tfward("init", *FROM).out


def test_a_branch_that_has_moved_is_named(repo, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": says("one")})
    repo.write({"main.tf": module(remote.source("main"))}).tfward("lock")
    assert "lock --upgrade" not in repo.tfward("lock").text
    remote.commit({"main.tf": says("two")})
    assert "main has moved on from the locked commit. `tfward lock --upgrade`" in repo.tfward("lock").err


def test_under_pre_commit_lock_says_that_it_has_worked(repo, upstreams, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert (
        "It has worked" in repo.write({"main.tf": module(upstreams.leaf.source("main"))}).tfward("lock").out
    )


def test_check_and_lock_count_the_same_calls(locked_repo, upstreams):
    locked_repo.write({"unit/terragrunt.hcl": unit(upstreams.app.source("v1.0.0"))})
    for command in ("lock", "check"):
        assert json.loads(locked_repo.tfward(command, "--format", "json").out)["summary"]["module_calls"] == 2


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (MODULE_LOCK, {"packages": {"a/b 1": {"hush": ""}}}, 'at "a/b 1": "hush" is no field of it'),
        (MODULE_LOCK, {"ranges": {"a/b 1": 2}, "packages": {}}, 'at "a/b 1".'),
        (MODULE_LOCK, {}, 'writes: "packages" is missing'),
        (RECORD, {"providers": {"a/ok": {}, "a/b": {"1": {"linux": {}}}}}, 'at "a/b": "evidence" is missing'),
    ],
)
def test_a_record_of_another_layout_names_the_key(repo, name, content, words):
    assert words in repo.stage({name: json.dumps({"format": 1, **content})}).tfward("check").err


def test_gits_own_remedy_is_kept(repo, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Failure, match=r"dubious ownership.* git config --global --add safe\.directory"):
        git.run(str(repo.path), "ls-files")


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize("part", [MAC_ZIP, "net/aws/1.0.0.zip"])
def test_a_long_download_shows_its_name_and_bytes(repo, registry, monkeypatch, is_terminal, part):
    monkeypatch.setattr(progress, "_is_terminal", lambda: is_terminal)
    for name in ("BAR_SECONDS", "LINE_SECONDS"):
        monkeypatch.setattr(progress, name, 0.02)

    def halfway(request):
        content = registry.routes[request.path]
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + content[:100])
        registry.closing.wait(1)
        request.wfile.write(content[100:])

    registry.add_provider()
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": says("net")})
    registry.faults[part] = halfway
    result = repo.write({"main.tf": requires(backend=True) + module("acme/net/aws", "1.0.0")}).tfward(
        "lock", "--add"
    )
    assert result.code == 0, result.text
    assert re.search(f"{MAC_ZIP if part == MAC_ZIP else 'acme/net/aws'}: 100B", result.err)
    assert ("\r" in result.err) == is_terminal


def test_a_short_download_shows_nothing(repo, registry):
    registry.add_provider()
    assert repo.write({"main.tf": requires(backend=True)}).tfward("lock", "--add").err == ""


def test_a_directory_that_gets_no_provider_lock_is_named(repo, registry):
    registry.add_provider()
    files = {
        "dev/main.tf": requires() + module("../lib"),
        "lib/main.tf": requires(),
        "empty/main.tf": says("a"),
    }
    result = repo.write(files).tfward("lock", "--add")
    assert ("given no provider lock: dev. " in result.out, result.err) == (True, "")


def test_a_platform_that_no_mirror_has_names_the_flag(repo, registry, tmp_path):
    (tmp_path / f"mirror/{PUBLIC_HOSTS[0]}/hashicorp/null/1.0.0/linux_amd64").mkdir(parents=True)
    (tmp_path / f"mirror/{PUBLIC_HOSTS[0]}/hashicorp/null/1.0.0/linux_amd64/terraform-provider-null").touch()
    (tmp_path / f"mirror/{PUBLIC_HOSTS[0]}/hashicorp/null/1.0.0/notes").touch()
    (tmp_path / "terraformrc").write_text(
        f'provider_installation {{ filesystem_mirror {{ path = "{tmp_path}/mirror" }} }}'
    )
    error = repo.write({"main.tf": requires(backend=True)}).tfward("lock", "--add").err
    assert re.search("is not written: .* for darwin_arm64, .* --platform", error), error


def test_a_review_that_is_not_in_the_commit_is_named(repo, tools):
    repo.write({"main.tf": tools.release("a", script="true")}).tfward("lock")
    repo.stage().lock_and_accept()
    assert "this commit lacks .tfward/reviews.json" in repo.tfward("check", "--hook", "main.tf").err
    assert repo.stage().tfward("check", "--hook", "main.tf") == (0, "", "")


@pytest.mark.parametrize("hook", ["", HOOK])
def test_init_advises_terragrunts_hook_only_where_it_is_lacking(repo, hook):
    out = repo.write({"root.hcl": hook, "a/terragrunt.hcl": INCLUDE}).tfward("init", *FROM).out
    assert ("prints the hooks" in out) == (not hook)
