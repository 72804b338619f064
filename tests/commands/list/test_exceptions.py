"""`tfward list --exceptions`."""

import pytest

from support.repositories import GIT, Repository, module


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("no tags yet", "active None no tags yet"),
        ("until=2999-01-01 soon", "active 2999-01-01 soon"),
        ("until=2001-01-01 soon", "expired 2001-01-01 soon"),
        ("until=March soon", "invalid-date March soon"),
        ("", "no-reason None None"),
    ],
)
def test_a_suppression(repo, listed, comment, expected):
    repo.write({"main.tf": f"# tfward: ignore[moving-ref] {comment}\n{module(GIT)}"})
    assert listed(repo, "rule line status until reason", "--exceptions") == [f"moving-ref 1 {expected}"]


def test_only_the_named_paths_and_what_they_include(repo, listed):
    comment = "# tfward: ignore[moving-ref] why\n"
    include = 'include {\n  path = "../root.hcl"\n}\n'
    repo.write({"root.hcl": comment, "a/terragrunt.hcl": include, "b/terragrunt.hcl": comment})
    assert listed(repo, "path", "--exceptions", "a") == ["root.hcl"]


@pytest.fixture
def accept(repo, monkeypatch):
    def commit(files, day, subject):
        repo.write(files).tfward("check", "--update-baseline")
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T23:00:00Z")
        repo.stage().git("commit", "-m", subject)

    return commit


def test_a_baseline_entry_is_dated_by_the_last_commit_that_added_it(
    repo, accept, listed, tmp_path, monkeypatch
):
    accept({"b.tf": module(GIT, name="b"), "c.tf": module(GIT, name="c")}, "2020-01-01", "Adopt")
    accept({"c.tf": None}, "2020-02-01", "Fix c")
    accept({"c.tf": module(GIT, name="c")}, "2020-03-01", "Bring c back")
    repo.write({"a.tf": module(GIT, name="a")}).tfward("check", "--update-baseline")
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert listed(repo, "subject added reason", "--exceptions") == [
        "module.a None None",
        "module.b 2020-01-01 Adopt",
        "module.c 2020-03-01 Bring c back",
    ]
    assert (tmp_path / "trace").read_text().count("git log") == 1


def test_a_merge_keeps_each_sides_date(repo, accept, listed):
    accept({"m.tf": module(GIT)}, "2020-01-01", "Adopt")
    repo.git("checkout", "-b", "side")
    accept({"a.tf": module(GIT, name="a")}, "2020-02-01", "Side")
    repo.git("checkout", "main")
    accept({"z.tf": module(GIT, name="z")}, "2020-03-01", "Main")
    repo.git("merge", "--no-commit", "side")
    accept({"n.tf": module(GIT, name="n")}, "2020-04-01", "Merge")
    assert listed(repo, "reason", "--exceptions") == ["Side", "Adopt", "Merge", "Main"]


def test_a_shallow_clone_gives_no_false_date(repo, accept, listed, tmp_path):
    accept({"a.tf": module(GIT)}, "2020-01-01", "Adopt")
    accept({"README": ""}, "2020-02-01", "Other")
    repo.git("clone", "--depth=1", repo.path.as_uri(), tmp_path / "clone")
    assert listed(Repository(tmp_path / "clone"), "added", "--exceptions") == ["None"]


@pytest.mark.parametrize("place", ["repo", "folder"])
def test_a_baseline_with_no_history(request, listed, place):
    place = request.getfixturevalue(place)
    place.write({"a.tf": module(GIT)}).tfward("check", "--update-baseline")
    assert listed(place, "kind rule added", "--exceptions") == ["baseline moving-ref None"]


def test_a_damaged_baseline_hides_no_suppression(repo):
    repo.write({"a.tf": "# tfward: ignore[moving-ref] why\n", ".tfward/baseline.json": "{"})
    result = repo.tfward("list", "--exceptions")
    assert result.code == 2
    assert "why" in result.out
