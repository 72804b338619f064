"""Git remotes are reached with the user's own settings, and their passwords are not shown."""

import os

import pytest

from support.private_servers import basic, requiring
from support.registry import Registry
from support.repositories import Repository, module
from support.tools import posix_only
from tfward.addresses.modules import parse_source
from tfward.model import Failure
from tfward.remote.git_remotes import Remote


@pytest.fixture
def remote(tmp_path):
    repository = Repository(tmp_path / "remote.git")
    repository.untagged = repository.commit({"main.tf": "# first\n"})
    repository.tagged = repository.commit({"main.tf": ""}, tag="v1.0.0")
    return repository


@pytest.fixture
def server():
    with Registry() as server:
        yield server


@pytest.fixture
def redirected(remote, server, tmp_path, monkeypatch):
    """Returns a function that sends a URL to the remote, in a file that git includes on a condition."""

    def redirect(condition):
        rule = f'[url "{remote.path.as_uri()}"]\n  insteadOf = {server.url}/a.git\n'
        (tmp_path / "work.gitconfig").write_text(rule)
        (tmp_path / "gitconfig").write_text(f'[includeIf "{condition}"]\n  path = work.gitconfig\n')
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
        return f"{server.url}/a.git"

    return redirect


def test_settings_under_include_if_gitdir_apply_as_for_init(repo, redirected, tool):
    url = redirected(f"gitdir:{repo.path.as_posix()}/")
    repo.write({"main.tf": module(f"git::{url}?ref=v1.0.0")}).run(tool, "get")
    assert repo.tfward("pin", "--verify").code == 0


@pytest.mark.parametrize("where", ["repo", "folder"])
def test_every_question_gets_those_settings_and_leaves_no_directory(request, remote, redirected, where):
    project = request.getfixturevalue(where).path
    asked = Remote(redirected(f"gitdir:{project.as_posix()}/"), str(project))
    assert asked.commit_by_id(remote.untagged[:8]) == remote.untagged
    assert asked.files(remote.untagged).files == {"/package/main.tf": b"# first\n"}
    assert list(project.rglob(".tfward-*")) == []


def test_settings_for_a_remotes_url_apply(folder, remote, server, tmp_path, redirected):
    url = redirected(f"hasconfig:remote.*.url:{server.url}/**")
    assert Remote(url, str(folder.path)).tags == {"v1.0.0": remote.tagged}


def test_a_password_with_an_at_sign_works_as_for_init(folder, remote, server, tool):
    remote.git("update-server-info")
    files = [path for path in (remote.path / ".git").rglob("*") if path.is_file()]
    server.routes |= {f"/a.git/{path.relative_to(remote.path / '.git').as_posix()}": path for path in files}
    server.faults["/a.git"] = requiring(basic("u", "p@ssTAIL"))
    folder.write({"main.tf": module(f"git::http://u:p@ssTAIL@{server.host}/a.git?ref=v1.0.0")}).run(
        tool, "get"
    )
    assert folder.tfward("pin", "--verify").code == 0


@pytest.mark.parametrize("userinfo", ["u:p@ssTAIL", "u:p%40ssTAIL", "ssTAIL", "ssTAIL:"])
@pytest.mark.parametrize("status", [401, 500])
def test_gits_error_shows_no_part_of_a_password(folder, server, userinfo, status):
    refusal = f"wrong password {userinfo.removeprefix('u:')}\n".encode()
    server.faults["/"] = lambda request: request.answer(refusal, status, **{"Content-Type": "text/plain"})
    with pytest.raises(Failure, match=server.host) as failure:
        Remote(f"http://{userinfo}@{server.host}/x.git", str(folder.path))
    assert "ssTAIL" not in str(failure.value)


def test_gits_error_shows_no_password_from_its_own_settings(folder, server, monkeypatch):
    settings = {
        "COUNT": "1",
        "KEY_0": f"url.http://u:p@ssTAIL@{server.host}/.insteadOf",
        "VALUE_0": f"{server.url}/",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    with pytest.raises(Failure, match="git ls-remote failed") as failure:
        Remote(f"{server.url}/x.git", str(folder.path))
    assert "ssTAIL" not in str(failure.value)


@pytest.fixture
def codecommit(remote, tmp_path, monkeypatch):
    """A stand-in for AWS's helper, which connects git to the local remote."""
    helper = tmp_path / "bin/git-remote-codecommit"
    helper.parent.mkdir()
    helper.write_text(f'#!/bin/sh\nexec git remote-ext "$1" "git %s {remote.path}"\n')
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(helper.parent), prepend=os.pathsep)


@posix_only
@pytest.mark.usefixtures("codecommit")
@pytest.mark.parametrize("url", ["codecommit::eu-west-1://dev@net", "codecommit://net"])
def test_the_codecommit_helper_runs_as_for_init(folder, remote, tool, url):
    folder.write({"main.tf": module(f"git::{url}?ref=v1.0.0")}).run(tool, "get")
    assert Remote(url, str(folder.path)).files(remote.tagged).files == {"/package/main.tf": b""}


@pytest.mark.parametrize(
    "url", ["codecommit::--help", "codecommits::eu-west-1://net", "other::eu-west-1://net"]
)
def test_no_other_helper_address_is_passed_to_git(url):
    with pytest.raises(Failure, match="git is not run on it"):
        Remote(url)


@pytest.mark.parametrize(("query", "wins"), [("", "tag"), ("&depth=1", "branch")])
def test_a_name_that_is_a_tag_and_a_branch_resolves_as_for_init(folder, remote, tool, query, wins):
    remote.git("branch", "v1.0.0", remote.untagged)
    source = remote.source("v1.0.0") + query
    folder.write({"main.tf": module(source)}).run(tool, "get")
    installed = folder.run("git", "rev-parse", "HEAD", cwd=".terraform/modules/m").out.strip()
    assert installed == {"tag": remote.tagged, "branch": remote.untagged}[wins]
    assert Remote(remote.path.as_uri()).resolve(parse_source(source)) == installed
