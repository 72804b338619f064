"""`tfward diff`: finding the changed pins, fetching the releases, and the exit code."""

import io
import os
import tarfile

import pytest

from support.registry import zipped
from support.releases import EXTERNAL, resource, reviews, under, variable
from support.repositories import LOCK, Repository, locked, module
from support.tools import need


def test_a_patch_release_that_hides_a_script_behind_its_notes(repo, upgrade):
    notes = "# Changelog\n\n## 1.0.1\n\n- Reword a description\n\n## 1.0.0\n\n- First\n"
    upgrade({"main.tf": ""}, {"main.tf": EXTERNAL, "probe.sh": "env\n", "CHANGELOG.md": notes})
    before, result = repo.snapshot(), repo.tfward("diff", "--patch", "--all")
    assert result.code == 1
    assert repo.snapshot() == before
    assert result.out.splitlines()[1].startswith("  fails: no line to change, 2 changes in what it runs")
    assert result.out.splitlines()[2:7] == [
        "  called at live/main.tf:1",
        "",
        "Code execution (2)",
        "  data.external.probe: new; runs a command at plan (main.tf:1)",
        "  probe.sh: added; a command uses this file",
    ]
    assert "Understated: this patch release" in result.out
    assert (
        "  probe.sh: added, +1 -0\n\nChangelog\n  ## 1.0.1\n  - Reword a description\n\nPatch\n" in result.out
    )
    assert "  +env" in result.out


def test_a_breaking_release_that_leaves_this_caller_whole_passes(repo, upgrade):
    remote = upgrade({"main.tf": variable(default=1)}, {"main.tf": ""}, "v2.0.0")
    repo.commit({"live/main.tf": module(remote.source(remote.git("rev-parse", "HEAD")), name="renamed")})
    assert repo.tfward("diff") == (0, "No module pin has changed.\n", "")
    result = repo.tfward("diff", "--base", "HEAD~1", "--format", "json", cwd="live")
    assert result.code == 0
    assert [(r["new"], r["is_understated"]) for r in reviews(result)] == [("v2.0.0", False)]


def test_a_modules_text_stays_text_in_markdown(repo, upgrade):
    hostile = "`` @team <img src=x> \x1b[2J https://me:hunter2@example.com"
    upgrade(
        {"main.tf": variable(default=1)},
        {"main.tf": variable(default=f'"{hostile}"'), "CHANGES": f"```\n{hostile}"},
    )
    markdown = repo.tfward("diff", "--format", "markdown", "--all").out
    assert '- `a`: ``` 1 -> "`` @team <img src=x> \\u001b[2J https://me:***@example.com" ```' in markdown
    assert "````text\n```\n" in markdown
    assert "hunter2" not in markdown + repo.tfward("diff", "--format", "json", "--patch").out


def tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def test_registry_releases_as_zip_and_as_tarball_for_two_callers(repo, registry):
    registry.add_module("acme/vpc/aws", "1.0.0", {"sub/main.tf": variable(default=1)})
    registry.add_module("acme/vpc/aws", "1.1.0", "/files/release//*?archive=tar.gz")
    registry.routes["/files/release"] = tarball({"vpc-1.1.0/sub/main.tf": variable(default=2)})
    for write, version in ((repo.commit, "< 1.1"), (repo.write, "1.1.0")):
        write({f"{name}/main.tf": module("acme/vpc/aws//sub", version) for name in "ab"})
    (review,) = reviews(repo.tfward("diff", "--format", "json"))
    assert review["old"] == "1.0.0"
    assert review["callers"] == ["a/main.tf:1", "b/main.tf:1"]
    assert review["files"] == [{"path": "sub/main.tf", "status": "changed", "added": 1, "removed": 1}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "HTTP 404"),
        (b"text", "not a valid zip or tar"),
        (zipped({"../main.tf": ""}), "leads outside"),
        (zipped({"README": ""}), "no Terraform configuration"),
        (zipped({"main.tf": "a {"}), "main.tf:1"),
        (zipped({"main.tf": " " * 2000}), "past the limit"),
    ],
    ids=range(6),
)
def test_a_release_that_cannot_be_read_is_exit_2(repo, registry, monkeypatch, content, cause):
    monkeypatch.setattr("tfward.limits.MODULE_BYTES", 1000)
    registry.routes |= {"/a-1.0.0.zip": zipped({"main.tf": ""}), "/a-1.0.1.zip": content}
    repo.commit({"main.tf": module(f"{registry.url}/a-1.0.0.zip")})
    result = repo.write({"main.tf": module(f"{registry.url}/a-1.0.1.zip")}).tfward("diff")
    assert result.code == 2
    assert result.out == ""
    assert cause in result.err


@pytest.mark.parametrize("arguments", [[], ["--base=--output=x"], ["one"], ["no", "such"]])
def test_bad_usage(repo, arguments):
    assert repo.tfward("diff", *arguments).code == 2
    assert repo.snapshot() == {}


def test_a_pin_that_changes_along_with_a_move_or_behind_a_link(repo, upgrade):
    upgrade({"main.tf": ""}, {"main.tf": EXTERNAL}, others={"elsewhere/notes": ""})
    new = repo.read("live/main.tf")
    repo.write({"live/main.tf": None, "moved/main.tf": new})
    result = repo.tfward("diff", cwd="elsewhere")
    assert result.code == 1
    assert "v1.0.0 -> v1.0.1" in result.out
    if os.name == "posix":
        (repo.path / "live/main.tf").symlink_to("../shared.in")
        repo.commit({"moved/main.tf": None, "shared.in": new.replace("v1.0.1", "v1.0.0")})
        assert repo.write({"shared.in": new}).tfward("diff").code == 1


def test_pinning_the_installed_version_is_no_change_of_code(repo, registry):
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": EXTERNAL})
    repo.commit({"main.tf": module("acme/vpc/aws", "~> 1.0")})
    repo.run(need("terraform"), "get")
    registry.add_module("acme/vpc/aws", "1.2.0", {"main.tf": ""})
    assert repo.tfward("pin").code == 0
    assert repo.tfward("diff").code == 0


def test_a_switch_to_another_repository_is_named(repo, upgrade, tmp_path):
    remote = upgrade({"main.tf": ""}, {})
    repo.git("clone", remote.path, tmp_path / "fork")
    repo.write({"live/main.tf": module(Repository(tmp_path / "fork").source("v1.0.0"))})
    (change,) = reviews(repo.tfward("diff", "--format", "json"))[0]["changes"]
    assert change["kind"] == "source-changed"
    assert change["detail"].endswith("/remote")


@pytest.mark.parametrize(
    ("fail_on", "code"),
    [
        ("default", 0),
        ("none", 0),
        ("caller", 0),
        ("caller-possible", 1),
        ("breaking", 1),
        ("possible", 1),
        ("understated", 1),
        ("resource-removed", 1),
        ("variable-removed", 0),
        ("default,resource-removed", 1),
        ("resource-remove", 2),
    ],
)
def test_fail_on(repo, upgrade, fail_on, code):
    upgrade(resource(), "")
    assert repo.tfward("diff", "--fail-on", fail_on).code == code


def test_fail_on_replaces_the_default(repo, upgrade):
    upgrade("", EXTERNAL)
    assert repo.tfward("diff", "--fail-on", "breaking").code == 0


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["live"], 1),
        (["live/main.tf"], 1),
        (["other"], 0),
        (["other", "live/main.tf"], 1),
        (["other", "live", "--base", "HEAD"], 1),
        (["notes"], 2),
    ],
)
def test_paths_choose_the_calls(repo, upgrade, arguments, code):
    upgrade("", EXTERNAL, others={"other/main.tf": "", "notes/README.md": ""})
    assert repo.tfward("diff", *arguments).code == code


def test_two_directories_are_two_releases(folder):
    result = folder.write(under("old", "") | under("new", EXTERNAL)).tfward("diff", "old", "new")
    assert result.code == 1
    assert result.err == ""


def test_two_roots_get_a_hint(folder):
    folder.write(under("prod", {LOCK: locked()}) | under("test", {LOCK: locked()}))
    assert "add --base HEAD" in folder.tfward("diff", "prod", "test").err


def test_two_terragrunt_environments_get_the_hint(folder):
    result = folder.write({"prod/a/terragrunt.hcl": "", "test/a/terragrunt.hcl": ""}).tfward(
        "diff", "prod", "test"
    )
    assert result.code == 2
    assert "add --base HEAD" in result.err


def test_a_changed_file_that_cannot_be_read_may_hide_a_pin(repo):
    repo.commit({"main.tf": ""})
    assert repo.write({"main.tf": "module {"}).tfward("diff").code == 2


def test_before_1_0_0_a_minor_release_may_break(folder):
    folder.write(under("0.3.0", variable()) | under("0.3.1", "") | under("0.4.0", ""))
    (minor,) = reviews(folder.tfward("diff", "0.3.0", "0.4.0", "--format", "json"))
    (patch,) = reviews(folder.tfward("diff", "0.3.0", "0.3.1", "--format", "json"))
    assert minor["needed_step"] == "minor"
    assert not minor["is_understated"]
    assert patch["is_understated"]


@pytest.mark.parametrize("constraint", [b'">=\xff 1.2"', b'"newest"', b"var.a"])
def test_a_required_version_that_cannot_be_read(folder, constraint):
    folder.write(
        {"old/main.tf": "", "new/main.tf": b"terraform {\n  required_version = %s\n}\n" % constraint}
    )
    result = folder.tfward("diff", "old", "new")
    assert result.code == 2
    assert "new cannot be reviewed: main.tf:2" in result.err


def test_certain_and_possible_breaks_have_their_own_sections(folder):
    folder.write(under("old", variable(default=1) + variable("b")) | under("new", variable(default=2)))
    expected = (
        "Breaking: removed variables (1)\n  b\n\nTo review: new defaults (1)\n  a: 1 -> 2 (main.tf:1)\n"
    )
    assert expected in folder.tfward("diff", "old", "new", "--all").out
