"""`tfward list` over many checkouts."""

import pytest

from support.repositories import GIT, Link, Repository, module
from support.tools import posix_only

CALLS = {"main.tf": module(GIT), "old/main.tf": module(GIT)}
NO_OLD = {".tfward.toml": 'exclude = ["old/"]\n'}


@pytest.mark.parametrize("paths", [[], ["a", "team/b"], [".", "a", "team"]])
def test_each_checkout_has_its_own_policy(folder, checkout, listed, paths):
    checkout("a", CALLS | NO_OLD)
    checkout("team/b", CALLS)
    assert listed(folder, "checkout path", *paths) == [
        "a a/main.tf",
        "team/b team/b/main.tf",
        "team/b team/b/old/main.tf",
    ]


def test_what_a_policy_excludes_is_counted(folder, checkout):
    checkout("a", CALLS | NO_OLD)
    assert "a: its policy excludes 1 file" in folder.tfward("list").err


def test_exports_and_loose_files_beside_checkouts(folder, checkout, listed):
    checkout("a", {"main.tf": module(GIT)})
    folder.write(
        {"main.tf": module(GIT)} | {f"export/{name}": text for name, text in (CALLS | NO_OLD).items()}
    )
    assert listed(folder, "checkout path") == ["a a/main.tf", "export export/main.tf", ". main.tf"]


@pytest.mark.parametrize("ignored", ["", "clones/\n", "clones/*\n"])
def test_clones_inside_another_repository(repo, listed, ignored):
    repo.commit({".gitignore": ignored})
    Repository(repo.path / "clones/a").stage(CALLS | NO_OLD)
    assert listed(repo, "checkout path", "clones") == ["clones/a clones/a/main.tf"]


def test_a_submodule_is_listed_once_or_said(repo, tmp_path, listed):
    library = Repository(tmp_path / "library")
    library.commit({"main.tf": module(GIT)})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    repo.commit({"main.tf": module("./lib")})
    assert listed(repo, "checkout path") == [". main.tf", "lib lib/main.tf"]
    repo.git("submodule", "deinit", "lib")
    assert "lib is a submodule that is not checked out" in repo.tfward("list").err


@posix_only
def test_a_link_to_a_checkout(folder, repo, listed):
    repo.stage({"main.tf": module(GIT)})
    assert listed(folder.write({"a": Link("../repo")}), "path") == ["../repo/main.tf"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"a/.tfward.toml": "pin = 3\n"}, "a/.tfward.toml"),
        ({"a/.git/index": "damaged"}, "a was not read"),
        ({".tfward.toml": "pin = ["}, ".tfward.toml"),
    ],
)
def test_a_broken_checkout_hides_no_other(folder, checkout, damage, cause):
    checkout("a", CALLS)
    checkout("b", CALLS)
    result = folder.write(damage).tfward("list")
    assert result.code == 2
    assert cause in result.err
    assert "b/main.tf:1" in result.out


def test_enough_checkouts_to_share_among_processes(folder):
    for number in range(40):
        folder.write({f"{number}/.tfward.toml": "", f"{number}/main.tf": module(GIT)})
    result = folder.write({"0/bad.tf": "x {", "39/bad.tf": "x {"}).run("tfward", "list", check=False)
    assert result.out.count("module.m") == 40
    assert result.err.count("bad.tf") == 2
