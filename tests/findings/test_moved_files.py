"""A baseline entry follows a file that was moved, and not one that was deleted."""

import pytest

from support.repositories import GIT, module

CALL = module(f"{GIT}?ref=main")


def outputs(name, count=4):
    return "".join(f'output "{name}{n}" {{\n  value = "{name}{n}"\n}}\n' for n in range(count))


OLD = CALL + outputs("old")


@pytest.fixture
def baselined(repo):
    repo.stage({"a/main.tf": OLD, "c/main.tf": outputs("c")}).check("--update-baseline")
    repo.commit()
    return repo


def verdict(repo, files):
    """The errors of a commit, which are the same in the hook, and in `check` before and after it."""
    staged = [name for name, text in files.items() if text is not None]
    results = [repo.write(files).check(), repo.stage().check("--hook", *staged)]
    repo.commit()
    results.append(repo.check())
    errors = [[found["path"] for found in each.findings if found["severity"] == "error"] for each in results]
    assert errors[0] == errors[1] == errors[2]
    return errors[0]


@pytest.mark.parametrize("text", [CALL, CALL + outputs("new"), OLD + outputs("new")])
def test_a_later_file_with_other_content_is_new(baselined, text):
    baselined.commit({"a/main.tf": None})
    baselined.commit({"README.md": "x"})
    assert verdict(baselined, {"b/main.tf": text}) == ["b/main.tf"]
    baselined.check("--prune-baseline")
    assert baselined.check().rules == ["moving-ref"]


def test_another_file_in_the_same_commit_is_new(baselined):
    assert verdict(baselined, {"a/main.tf": None, "b/main.tf": CALL + outputs("new")}) == ["b/main.tf"]


def test_a_file_that_only_changed_with_the_removal_takes_no_entry(baselined):
    baselined.commit({"a/main.tf": None, "c/main.tf": outputs("c", 5)})
    assert verdict(baselined, {"c/main.tf": outputs("c", 5) + CALL}) == ["c/main.tf"]


@pytest.mark.parametrize(
    "commits",
    [
        [{"a/main.tf": None, "b/main.tf": OLD.replace("  ", "\t") + outputs("new")}],
        [{"a/main.tf": None, "a/calls.tf": CALL, "a/outputs.tf": outputs("old")}],
        [{"a/main.tf": None, "c/main.tf": outputs("c") + OLD}],
        [{"a/main.tf": None}, {"b/main.tf": OLD}],
        [
            {"a/main.tf": CALL + outputs("edited")},
            {"a/main.tf": None, "b/main.tf": CALL + outputs("edited")},
            {"b/main.tf": CALL + outputs("again")},
            {"b/main.tf": None, "d/main.tf": CALL + outputs("again")},
            {"d/main.tf": CALL},
        ],
    ],
    ids=["edited", "split", "merged", "in-two-commits", "twice-with-edits"],
)
def test_a_move_is_followed(baselined, commits):
    for files in commits:
        assert verdict(baselined, files) == []


def test_a_move_on_a_merged_branch_is_followed(baselined):
    baselined.git("switch", "-qc", "side")
    baselined.commit({"a/main.tf": None, "b/main.tf": OLD})
    baselined.commit({"b/main.tf": CALL + outputs("new")})
    baselined.git("switch", "-q", "main")
    baselined.commit({"README.md": "x"})
    baselined.git("merge", "-q", "--no-commit", "side")
    assert verdict(baselined, {"b/main.tf": CALL + outputs("newer")}) == []


def test_a_move_before_the_first_commit_is_followed(repo):
    repo.write({"a/main.tf": OLD}).check("--update-baseline")
    assert verdict(repo, {"a/main.tf": None, "b/main.tf": OLD}) == []
