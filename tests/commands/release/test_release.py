"""`tfward release` and its hook."""

import json

import pytest

from support.releases import call, files_of, moved, output, removed, resource, under, variable
from support.repositories import Repository
from support.repositories import call as run
from support.tools import need
from tfward import hooks

A, B = "terraform_data.a", "terraform_data.b"
FIRST = "# Changelog\n\n## 1.2.3\n\n- First\n"


def notes(version, text="- A change\n"):
    return FIRST.replace("## 1.2.3", f"## {version}\n\n{text}\n## 1.2.3")


def release(repo, *arguments, cwd="."):
    return repo.tfward("release", "--format", "json", *arguments, cwd=cwd)


def hook(repo):
    return run(hooks.release, cwd=repo.path)


def changed(repo, old, new, tag="v1.2.3"):
    repo.commit(files_of(old), tag=tag)
    return repo.write(files_of(new))


@pytest.mark.parametrize(
    ("tag", "new", "version", "code"),
    [
        ("v1.2.3", "", "1.3.0", 1),
        ("v1.2.3", "", "2.0.0", 0),
        ("v1.2.3", "", "v2.0.0-rc.1", 0),
        ("v1.2.3", variable(default=2), "1.2.4", 1),
        ("v1.2.3", variable(default=2), "1.3.0", 0),
        ("1.2.3", variable(default=1, description='"A"'), "1.2.4", 0),
        ("v1.2.3", variable(default=1), "1.2.2", 1),
        ("v0.2.3", "", "0.2.4", 1),
        ("v0.2.3", "", "0.3.0", 0),
        ("vpc-v1.2.3", "", "1.3.0", 1),
    ],
)
def test_the_declared_bump_must_cover_the_changes(repo, tag, new, version, code):
    result = release(changed(repo, variable(default=1), new, tag), "--version", version)
    assert result.code == code
    assert set(result.rules) <= {"understated-release"}


def test_it_says_what_the_next_version_must_be_and_why(repo):
    lines = changed(repo, variable(), output()).tfward("release").out.splitlines()
    assert lines[:2] == [
        ".: the changes since v1.2.3 call for a major release, 2.0.0 or higher.",
        "  removed variables: a",
    ]


def test_with_no_declared_version_it_only_warns(repo):
    result = release(changed(repo, {"main.tf": resource(), "CHANGELOG.md": FIRST}, resource("b")))
    assert result.code == 0
    assert result.rules == ["understated-release", "unmoved-resource"]
    assert "2.0.0" in result.findings[0]["fix"]


def test_the_hook_is_silent_about_a_patch(repo):
    assert hook(changed(repo, resource(), resource(input=1))) == (0, "", "")


@pytest.mark.parametrize(
    "text",
    [
        notes("1.2.4"),
        "\ufeff## [1.2.4] - 2026-01-01\r\n- A change\r\n",
        notes("1.2.4").encode("utf-16"),
        "## Unreleased\n\n### [1.2.4](https://example.com/v1.2.3...v1.2.4) (2026-01-01)\n* A change\n",
        "v1.2.4\n======\nA change\n",
        "Changes\n2.0.0 will drop this.\n## Version 1.2.4\nA change\n",
    ],
    ids=range(6),
)
def test_an_untagged_version_at_the_top_of_the_changelog_is_declared(repo, text):
    result = release(changed(repo, variable(), {"CHANGELOG.md": text}))
    (finding,) = result.findings
    assert result.code == 1
    assert finding["message"].startswith("1.2.4 is a patch release after v1.2.3")


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"CHANGELOG.md": FIRST}, ["changelog-missing"]),
        ({"CHANGELOG.md": notes("1.2.4", "### Fixed\n")}, ["changelog-missing"]),
        ({"CHANGELOG.md": notes("1.2.4")}, []),
        ({}, []),
    ],
)
def test_a_release_needs_an_entry_where_there_is_a_changelog(repo, files, rules):
    assert release(changed(repo, "", files), "--version", "1.2.4").rules == rules


@pytest.mark.parametrize(
    ("old", "new", "version", "rules"),
    [
        (resource(), "", "2.0.0", []),
        (resource(input=1), resource("b", triggers_replace=2), "2.0.0", []),
        (resource(count=2), resource(count=1), "2.0.0", []),
        (resource(), resource(count=0), "2.0.0", []),
        (resource(), "", "1.3.0", ["understated-release", "unmoved-resource"]),
        (resource(), removed(A, "true"), "1.3.0", ["understated-release"]),
        (resource(), resource("b"), "2.0.0", ["unmoved-resource"]),
        (resource(), resource("b") + moved(A, B), "1.2.4", []),
        (resource(), "# tfward: ignore[unmoved-resource] it holds no data\n" + resource("b"), "2.0.0", []),
    ],
)
def test_a_removal_passes_in_a_major_release_but_a_rename_does_not(repo, old, new, version, rules):
    assert release(changed(repo, old, new), "--version", version).rules == rules


def test_the_blocks_in_the_fixes_leave_terraform_nothing_to_do(repo):
    terraform = need("terraform")
    keys = 'toset(["x"])'
    old = {
        "main.tf": resource("a", input=1)
        + resource("counted", count=1)
        + resource("keyed", for_each=keys)
        + resource("outer", input=2)
        + resource("single", input=3, triggers_replace=3)
        + call("c")
        + call("twice")
        + call("d", "./d"),
        "c/main.tf": resource("inner", input=4),
        "d/main.tf": resource(),
    }
    new = {
        "main.tf": resource("b", input=1)
        + resource("counted", for_each=keys)
        + resource("keyed", for_each='toset(["y"])')
        + resource("several", input=3, triggers_replace=3, count=1)
        + call("c")
        + call("twice")
        + call("e", "./d")
        + call("f", "./f"),
        "c/main.tf": resource("renamed", input=4),
        "f/main.tf": resource("outer", input=2),
    }
    repo.commit(old | {".gitignore": ".terraform\n*.tfstate*\n"}, tag="v1.2.3")
    repo.run(terraform, "get")
    repo.run(terraform, "apply", "-auto-approve")
    for number, finding in enumerate(release(repo.write(new), "--version", "2.0.0").findings):
        advice, block = finding["fix"].split(":\n", 1)
        directory = advice.removeprefix("add this block in ").replace("the top directory", "")
        repo.write({f"{directory}moved{number}.tf": block + "\n"})
    repo.run(terraform, "get")
    assert "0 to add, 0 to change, 0 to destroy" in repo.run(terraform, "plan", "-no-color").out
    assert release(repo, "--version", "1.2.4").findings == []


@pytest.fixture
def monorepo(repo):
    repo.commit(under("modules/vpc", variable()) | under("dns", call(source="../shared")), tag="vpc/v1.2.3")
    repo.commit(under("shared", resource()), tag="dns/v3.0.0")
    return repo


def test_each_module_is_compared_with_its_own_tag(monorepo):
    out = monorepo.write(under("modules/vpc", "")).tfward("release").out
    assert "dns: nothing has changed since dns/v3.0.0." in out
    assert "modules/vpc: the changes since vpc/v1.2.3 call for a major release, 2.0.0 or higher." in out


def test_a_child_outside_the_modules_directory_counts(monorepo):
    assert release(monorepo.write(under("shared", "")), "dns", "--version", "3.1.0").code == 1


@pytest.mark.parametrize(
    ("arguments", "cwd", "code"),
    [
        (["modules/vpc", "--version", "1.3.0"], ".", 1),
        (["--version", "vpc/v1.3.0"], ".", 1),
        (["--version", "1.3.0"], "modules/vpc", 1),
        (["--version", "dns/v3.0.1"], ".", 0),
        (["--version", "1.3.0"], ".", 2),
        (["dns", "--version", "vpc/v4.0.0"], ".", 2),
    ],
)
def test_a_version_is_for_one_module(monorepo, arguments, cwd, code):
    assert release(monorepo.write(under("modules/vpc", "")), *arguments, cwd=cwd).code == code


def test_a_shared_changelog_declares_each_modules_version(monorepo):
    monorepo.write(under("modules/vpc", "") | {"CHANGELOG.md": "## dns/v4.0.0\n- A\n## vpc/v1.3.0\n- B\n"})
    (finding,) = release(monorepo).findings
    assert finding["message"].startswith("1.3.0 is a minor release after vpc/v1.2.3")


def test_a_repository_of_modules_with_one_tag_for_all(repo):
    repo.commit(under("vpc", variable()) | under("dns", ""), tag="v1.2.3")
    (finding,) = release(repo.write(under("vpc", "")), "--version", "1.3.0").findings
    assert finding["subject"] == "vpc: a"


def test_a_first_release(monorepo):
    result = monorepo.write(under("db", variable())).tfward("release", "db", "--version", "0.1.0")
    assert result.code == 0
    assert "first release" in result.out


def test_the_first_commit(repo):
    assert hook(repo.stage({"main.tf": "", "CHANGELOG.md": FIRST})).code == 0


@pytest.mark.parametrize("flag", ["--depth=1", "--no-tags"])
def test_a_clone_without_tags_is_exit_2_with_a_command_that_works(repo, tmp_path, flag):
    changed(repo, variable(), "").commit()
    repo.git("clone", flag, repo.path.as_uri(), tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    result = release(clone, "--version", "1.2.4")
    assert result.code == 2
    clone.run(*result.err.partition("Fix: ")[2].split())
    assert release(clone, "--version", "1.2.4").code == 1


def test_a_maintenance_branch_is_compared_with_its_own_line(repo):
    changed(repo, "", variable()).commit(tag="v2.0.0")
    repo.git("checkout", "-q", "-b", "old", "v1.2.3")
    assert release(repo, "--version", "1.2.4").code == 0
    assert "already released" in release(repo, "--version", "2.0.0").out


def test_a_tag_on_this_commit_is_compared_with_the_release_before(repo):
    changed(repo, variable(), "").commit(tag="v1.3.0")
    assert "after v1.2.3" in release(repo, "--version", "v1.3.0").out


def test_a_pre_release_is_not_the_last_release(repo):
    changed(repo, variable(), "").commit(tag="v1.3.0-rc.1")
    assert release(repo, "--version", "1.3.0").code == 1


def test_a_changelog_that_fell_behind_the_tags_declares_nothing(repo):
    assert release(changed(repo, {"CHANGELOG.md": FIRST}, variable(), "v2.0.0")).code == 0


def test_a_new_entry_below_the_last_release_is_refused(repo):
    assert release(changed(repo, "", {"CHANGELOG.md": FIRST}, "v2.0.0")).code == 1


def test_a_nested_upgrade_is_named_as_not_fetched(repo):
    old, new = (call(source=repo.source(tag)) for tag in ("v1.0.0", "v2.0.0"))
    assert "module.c: changed, and not fetched" in changed(repo, old, new + output()).tfward("release").out


def test_since(repo):
    changed(repo, variable(), "").commit(tag="v1.3.0")
    assert release(repo, "--version", "1.3.1").code == 0
    assert release(repo, "--version", "1.3.1", "--since", "v1.2.3").code == 1


@pytest.mark.parametrize(
    ("files", "arguments", "cause"),
    [
        ({}, ["--version", "next"], "is not a version"),
        ({}, ["--since", "v9.0.0"], "has no tag"),
        ({}, ["--since=--output=x"], "is not a release tag"),
        ({}, ["nowhere"], "no such directory"),
        ({"docs/a.md": ""}, ["docs"], "no module to check"),
        ({"main.tf": None}, [], "no module to check"),
        ({"main.tf": "variable {"}, [], "main.tf:1"),
        ({"modules/s/main.tf": "variable {"}, [], "modules/s/main.tf:1"),
    ],
)
def test_what_cannot_be_checked_is_exit_2(repo, files, arguments, cause):
    result = release(changed(repo, "", "").write(files), *arguments)
    assert result.code == 2
    assert cause in result.err


def test_outside_a_repository(folder):
    assert release(folder.write({"main.tf": ""})).code == 2


@pytest.mark.parametrize("output_format", ["text", "sarif", "github", "gitlab"])
def test_formats(repo, output_format):
    result = changed(repo, resource(), resource("b")).tfward(
        "release", "--version=2.0.0", "--format", output_format
    )
    assert result.code == 1
    assert f"from = {A}" in result.out


def test_severities_apply(repo):
    changed(repo, variable(), {".tfward.toml": '[rules]\nunderstated-release = "warning"\n'})
    assert [found["severity"] for found in release(repo, "--version", "1.2.4").findings] == ["warning"]


def test_an_untracked_file_never_makes_a_commit_pass(repo):
    changed(repo, resource(), {"main.tf": resource("b"), "CHANGELOG.md": notes("1.2.4")}).stage()
    repo.write({"moved.tf": moved(A, B)})
    assert hook(repo).code == 1
    assert release(repo).code == 0
    assert hook(repo.stage()).code == 0
    repo.commit(tag="v1.2.4")
    repo.stage({"CHANGELOG.md": notes("1.2.5")}).git("rm", "-q", "--cached", "main.tf")
    assert hook(repo).code == 1


@pytest.mark.usefixtures("offline_installs")
@pytest.mark.xdist_group("installs")
def test_under_pre_commit(repo, hook_repository):
    entry = {"repo": str(hook_repository.path), "rev": "v1", "hooks": [{"id": "tfward-release"}]}
    old = {
        "main.tf": resource(),
        "CHANGELOG.md": FIRST,
        ".pre-commit-config.yaml": json.dumps({"repos": [entry]}),
    }
    changed(repo, old, {"main.tf": resource("b"), "CHANGELOG.md": notes("1.2.4")}).stage()
    repo.run("pre-commit", "install")
    refused = repo.write({"moved.tf": moved(A, B)}).run("git", "commit", "-m", "rename", check=False)
    assert refused.code == 1
    assert "error[unmoved-resource]" in refused.text
    assert repo.stage().run("git", "commit", "-m", "rename", check=False).code == 0


@pytest.mark.parametrize(
    ("new", "version", "code"),
    [(variable() + output(), "0.4.1", 0), ("", "0.4.1", 1), ("", "0.5.0", 0)],
    ids=["addition", "break as a patch", "break as a minor"],
)
def test_before_1_0_the_minor_is_the_breaking_step(repo, new, version, code):
    assert release(changed(repo, variable(), new, "v0.4.0"), "--version", version).code == code


def test_a_changed_nested_pin_is_said_to_be_unjudged(repo):
    old, new = (call(source="acme/kms/aws", version=f'"{version}"') for version in ("1.0.0", "2.0.0"))
    assert release(changed(repo, old, new), "--version", "1.2.4").rules == ["not-checked"]
