"""Every command gives the same answer about one pin."""

import json

import pytest

from support.audited import EXTERNAL, PLAIN
from support.awkward_packages import add_submodule, allow_local_submodules, files_under
from support.repositories import Repository, module

pytestmark = pytest.mark.usefixtures("registry")


@pytest.fixture
def upstream(tmp_path):
    """Two components. The second commit is a release of both."""
    upstream = Repository(tmp_path / "upstream")
    upstream.commit({"vpc/main.tf": PLAIN, "dns/main.tf": PLAIN, "README.md": "1\n"}, tag="vpc/v1.0.0")
    upstream.commit({"README.md": "2\n"}, tag="vpc/v1.0.1")
    upstream.git("tag", "dns/v4.0.0")
    return upstream


def as_json(repo, *command):
    return json.loads(repo.tfward(*command, "--format", "json").out)


def test_identity_release_and_content(repo, upstream, tool):
    commit = upstream.git("rev-parse", "HEAD")
    repo.commit({"main.tf": module(upstream.source("vpc/v1.0.0", "vpc")), ".gitignore": ".terraform\n"})
    (outdated,) = as_json(repo, "list", "--outdated")["uses"]
    assert outdated["newest"] == "vpc/v1.0.1"

    assert repo.tfward("pin", "--upgrade", "patch", "--pin", "sha").code == 0
    assert f'?ref={commit}" # vpc/v1.0.1' in repo.read("main.tf")
    repo.write({"main.tf": module(upstream.source(commit, "vpc"))})
    (review,) = as_json(repo, "diff")["reviews"]
    assert review["new"].startswith("vpc/v1.0.1")

    repo.run(tool, "get")
    installed = files_under(repo.path / ".terraform/modules/m")
    assert f"Locked {outdated['source'].removesuffix('//vpc')} {commit}" in repo.tfward("lock").out
    bill = repo.tfward("bom").out
    assert commit in bill
    assert "dns/v4.0.0" not in bill

    assert repo.tfward("vendor", ".").code == 0
    ((place, copy),) = json.loads(repo.read(".tfward/vendor.json"))["copies"].items()
    assert (copy["commit"], copy["version"]) == (commit, "vpc/v1.0.1")
    assert installed.items() <= files_under(repo.path / place).items()
    repo.run(tool, "get")
    assert repo.tfward("audit").code == 0


@pytest.mark.parametrize(
    "command",
    [("pin", "--pin", "sha"), ("pin", "--verify"), ("vendor", "."), ("diff",)],
    ids=" ".join,
)
def test_no_command_takes_a_moved_tag(repo, upstream, tool, command):
    repo.commit({"main.tf": module(upstream.source("vpc/v1.0.0", "vpc")), ".gitignore": ".terraform\n"})
    repo.run(tool, "get")
    assert repo.audit_accepted().code == 0
    repo.commit()
    upstream.commit({"vpc/run.tf": EXTERNAL}, tag="vpc/v1.0.0")
    if command == ("diff",):
        repo.write({"main.tf": module(upstream.source("vpc/v1.0.1", "vpc"))})
    before = repo.snapshot()
    result = repo.tfward(*command)
    assert result.code != 0
    assert "content-changed" in result.text
    assert repo.snapshot() == before


@pytest.mark.parametrize("command", [("pin",), ("vendor",)])
def test_no_command_goes_to_a_tag_of_another_component(repo, upstream, command):
    repo.commit({"main.tf": module(upstream.source("vpc/v1.0.0", "vpc"))})
    if command == ("vendor",):
        assert repo.tfward("vendor", ".").code == 0
        command += ("--update",)
    result = repo.tfward(*command, "--to", "dns/v4.0.0", "--source", "file://**")
    assert result.code == 1
    assert "is a tag of another component" in result.text


def test_a_review_reads_a_git_submodule(repo, tmp_path):
    allow_local_submodules()
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    inner.commit({"main.tf": PLAIN})
    add_submodule(outer, inner, "inner")
    outer.commit({"main.tf": module("./inner")}, tag="v1.0.0")
    inner.commit({"run.tf": EXTERNAL})
    outer.git("submodule", "update", "--remote")
    outer.commit(tag="v1.0.1")
    repo.commit({"main.tf": module(outer.source("v1.0.0"))})
    repo.write({"main.tf": module(outer.source("v1.0.1"))})
    (review,) = as_json(repo, "diff")["reviews"]
    assert "code-execution" in [change["kind"] for change in review["changes"]]
