"""`diff` reviews the locks and the reviews, where no pin need have changed."""

import json

import pytest

from support.locked_estates import MODULE_LOCK, PROVISIONER, clear_cache, entry
from support.repositories import locked as provider_lock
from support.reviewing import accept_all, locked
from support.tools import posix_only

pytestmark = posix_only


def locks(repo):
    return json.loads(repo.tfward("diff", "--format", "json").out)["locks"]


def test_each_nested_release_or_commit_that_moved_is_named(locked_repo, upstreams):
    upstreams.publish_net("1.1.0")
    commit = upstreams.leaf.commit({"more.tf": ""})
    assert locked_repo.tfward("lock", "--upgrade").code == 0
    leaf, net = locks(locked_repo)["modules"]
    assert (commit[:12] in leaf["new"], net["old"], net["new"]) == (True, "1.0.0", "1.1.0")
    assert "acme/net/aws: 1.0.0 -> 1.1.0" in locked_repo.tfward("diff").out


def test_an_edited_commit_is_named(locked_repo):
    edited = locked_repo.read(MODULE_LOCK).replace(entry(locked_repo, "/leaf ")["commit"], "a" * 40)
    assert "commit aaaaaaaaaaaa" in locked_repo.write({MODULE_LOCK: edited}).tfward("diff").out


def test_a_provider_that_moved_is_named_once(repo):
    names = [f"{root}/.terraform.lock.hcl" for root in "ab"]
    repo.commit(dict.fromkeys(names, provider_lock()))
    (move,) = locks(repo.write(dict.fromkeys(names, provider_lock(version="2.0.0"))))["providers"]
    assert move == {"name": "registry.terraform.io/hashicorp/null", "old": "1.0.0", "new": "2.0.0"}


def test_what_the_branch_accepts_is_shown_with_its_code_and_passes(repo, tools):
    locked(repo, tools.release("a", script="echo one\n"))
    accept_all(repo).commit()
    locked(repo, tools.release("a", "v1.1.0", "echo one\n```\n<img src=x> @everyone\n"))
    result = repo.tfward("diff")
    assert (result.code, "needs a review" in result.out) == (1, True)
    accept_all(repo, "--note", "fine <b>")
    clear_cache()
    result = repo.tfward("diff", "--format", "markdown")
    assert (result.code, "fails" in result.out.lower()) == (0, False)
    assert (
        f"by `{repo.git('var', 'GIT_AUTHOR_IDENT').rsplit(' ', 2)[0]}` with the note `fine <b>`" in result.out
    )
    assert "````diff\n" in result.out
    assert "\n echo one\n+```\n+<img src=x> @everyone\n````" in result.out


def test_an_acceptance_of_what_nothing_calls_is_named(repo, tools):
    locked(repo, tools.release("b", **{"main.tf": ""}))
    repo.commit()
    locked(repo, tools.release("a", script="true\n"))
    locked(accept_all(repo), tools.call("b"))
    assert "Accepted on this branch (1)" in repo.tfward("diff").out


def test_the_markdown_fits_a_pull_request(repo, tools):
    repo.commit()
    locked(repo, "".join(tools.release(name, script=f"echo {name * 200}\n" * 250) for name in "abc"))
    text = accept_all(repo).tfward("diff", "--format", "markdown").out
    assert (len(text) < 65_536, text.count("Accepted: by")) == (True, 3)


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_patch_has_the_code_of_a_new_call_and_of_a_nested_module(repo, tools, is_nested):
    repo.commit({"main.tf": tools.release("outer", **{"main.tf": ""})})
    call = tools.release("inner", **{"main.tf": PROVISIONER, "notes.txt": "only in the patch\n"})
    if is_nested:
        call = tools.release("outer", "v1.1.0", **{"main.tf": call})
    assert (
        "+only in the patch"
        in repo.write({"more.tf" if not is_nested else "main.tf": call}).tfward("diff", "--patch").out
    )


def test_a_successor_is_worded_as_a_guess(repo, tools):
    def variables(*names):
        return {"main.tf": "".join(f'variable "{name}" {{\n  default = ""\n}}\n' for name in names)}

    tools.release("a", **variables("cluster_name", "other"))
    tools.release("a", "v2.0.0", **variables("name", "size"))
    repo.commit({"main.tf": tools.call("a", extra='  cluster_name = "x"\n')})
    shown = repo.write({"main.tf": tools.call("a", "v2.0.0", '  cluster_name = "x"\n')}).tfward("diff").out
    assert "cluster_name; perhaps it is now name" in shown
