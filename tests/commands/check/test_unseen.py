"""Local calls into files that no commit holds."""

import pytest

from support.repositories import GIT, Link, Repository, module
from support.tools import posix_only

pytestmark = pytest.mark.slow
CALL, FLOATS = module("./lib/vpc"), module(GIT) + module("../nested", name="n")
LIBRARY = {"vpc/main.tf": FLOATS, "nested/main.tf": module("acme/a/b")}


@pytest.fixture(params=["submodule", "ignored", "ignored contents"])
def caller(request, repo, tmp_path):
    if request.param == "submodule":
        library = Repository(tmp_path / "library")
        library.commit(LIBRARY)
        repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    else:
        pattern = "/lib/" if request.param == "ignored" else "lib/*/*"
        repo.write({f"lib/{name}": text for name, text in LIBRARY.items()} | {".gitignore": pattern})
    repo.commit()
    return repo.stage({"main.tf": CALL})


def test_a_hook_warns_and_never_reads_there(caller):
    result = caller.check("--hook", "main.tf")
    assert result.rules == ["not-checked"]
    assert result.code == 0


@pytest.mark.parametrize("hook", ["tfward-no-git-version", "tfward-lock-platforms"])
def test_each_hook_warns(caller, hook):
    assert "warning[not-checked]" in caller.run(hook, "main.tf").out


def test_check_reads_what_is_on_disk(caller):
    assert caller.check().rules == ["floating-version", "moving-ref"]


def test_check_warns_in_a_clone_that_lacks_the_files(caller, tmp_path):
    caller.commit()
    caller.git("clone", ".", tmp_path / "clone")
    assert Repository(tmp_path / "clone").check().rules == ["not-checked"]


def test_a_comment_suppresses_the_warning_and_is_not_called_unused(caller):
    caller.stage({"main.tf": f"# tfward: ignore[not-checked] it has hooks of its own\n{CALL}"})
    assert caller.check("--hook", "main.tf").rules == []
    assert "unused-suppression" not in caller.check().rules


@posix_only
def test_a_link_that_leads_there(caller):
    caller.stage({"main.tf": Link("lib/nested/main.tf")})
    assert caller.check("--hook", "main.tf").rules == ["not-checked"]
    assert caller.check().rules == ["floating-version"]


def test_a_call_that_leaves_the_repository(repo, folder):
    folder.write({"main.tf": module(GIT)})
    repo.stage({"main.tf": module(f"../{folder.path.name}")})
    assert repo.check("--hook", "main.tf").rules == ["not-checked"]
    assert repo.check().rules == ["moving-ref"]
