"""`pin` never moves to a denied release."""

import pytest

from support.policies import POLICY, ban, under
from support.repositories import Repository, module


@pytest.fixture
def upstream(tmp_path):
    upstream = Repository(tmp_path / "db")
    upstream.commits = {
        tag: upstream.commit({"main.tf": tag}, tag=tag) for tag in ("v1.0.0", "v1.1.0", "v1.2.0")
    }
    return upstream


@pytest.mark.parametrize("by", ["versions", "commits", "future"])
def test_upgrade_takes_the_newest_that_is_not_denied(repo, upstream, by):
    keys = {
        "versions": {"versions": '">= 1.2"'},
        "commits": {"commits": f'["{upstream.commits["v1.2.0"]}"]'},
        "future": {"versions": '"1.2.0"', "after": "2999-01-01"},
    }[by]
    repo.stage({POLICY: ban(upstream.path.as_uri(), **keys), "main.tf": module(upstream.source("v1.0.0"))})
    result = repo.tfward("pin", "--upgrade", "minor")
    assert repo.read("main.tf") == module(upstream.source("v1.1.0"))
    assert "v1.2.0 is denied: It leaks." in result.out


@pytest.mark.parametrize(
    ("ref", "flags"), [("v1.0.0", ["--to", "1.2.0"]), ("v1.0.0", ["--like", "other"]), ("main", [])]
)
def test_no_other_move_goes_there(repo, upstream, ref, flags):
    code = module(upstream.source(ref))
    files = {"own/main.tf": code, "other/main.tf": module(upstream.source("v1.2.0"))}
    repo.stage({POLICY: ban(upstream.path.as_uri(), versions='"1.2.0"'), **files})
    result = repo.tfward("pin", "own", *flags)
    assert result.code == 1
    assert "is denied: It leaks." in result.out
    assert repo.read("own/main.tf") == code


@pytest.mark.parametrize(("version", "flags"), [("1.0.0", ["--upgrade", "major"]), ("~> 1.0", [])])
def test_a_registry_module(repo, registry, tmp_path, version, flags):
    for name in ("1.0.0", "1.1.0", "1.2.0"):
        registry.add_module("acme/db/aws", name, {"main.tf": ""})
    repo.stage({POLICY: ban("acme/db/aws", versions='"1.2.0"'), "main.tf": module("acme/db/aws", version)})
    repo.tfward("pin", *flags)
    assert repo.read("main.tf") == module("acme/db/aws", "1.1.0")


def test_in_an_excluded_file_pin_fixes_what_is_enforced_and_upgrades_nothing(repo, upstream):
    files = {
        "old/a.tf": module(upstream.source("main")),
        "old/b.tf": module(upstream.source("v1.0.0"), name="b"),
    }
    repo.stage(under('enforce = ["moving-ref"]', 'exclude = ["old/"]', files)).tfward(
        "pin", "--upgrade", "minor"
    )
    assert repo.read("old/a.tf") == module(upstream.source("v1.2.0"))
    assert repo.read("old/b.tf") == files["old/b.tf"]
