"""`tfward review` shows locked code, and records who accepts it."""

import json
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from support.locked_estates import IGNORED, MODULE_LOCK, PROVISIONER, clear_cache, fresh_clone
from support.repositories import Repository, module, requires
from support.reviewing import REVIEWS, accept_all, acceptances, ids, locked, refused
from support.tools import posix_only
from support.units import source as unit

pytestmark = posix_only


@pytest.fixture
def two(repo, tools):
    locked(repo, tools.release("a", script="echo alpha\n") + tools.release("b", script="echo beta\n"))
    return repo


def commits(repo):
    script = f"#!/bin/sh\nexec {sys.executable} -m tfward check --hook $(git diff --cached --name-only)\n"
    (repo.write({".git/hooks/pre-commit": script}).path / ".git/hooks/pre-commit").chmod(0o755)
    return repo.stage().run("git", "commit", "-m", "change", check=False)


def test_it_shows_the_caller_the_block_and_the_script(two):
    result = two.tfward("review")
    assert result.code == 1
    for text in ("main.tf:1 (a)", '+    command = "sh ${path.module}/run.sh"', "+echo alpha", "+echo beta"):
        assert text in result.out
    assert "beta" not in two.tfward("review", "file:/" + "*/" * (len(two.path.parts) - 1) + "a").out


def test_of_two_packages_the_hook_refuses_only_the_one_that_is_not_accepted(two):
    first, second = ids(two)
    assert two.tfward("review", "--accept", first, "--note", "only echoes").code == 0
    result = commits(two)
    assert (result.code, " b runs" in result.text, " a runs" in result.text) == (1, True, False)
    (accepted,) = acceptances(two)
    assert (accepted["by"], accepted["note"]) == (
        two.git("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0],
        "only echoes",
    )
    assert two.tfward("review", "--accept", second).code == 0
    assert commits(two).code == 0
    assert "reviewed" not in two.read(MODULE_LOCK)
    assert two.tfward("review")[:2] == (0, "Nothing awaits a review.\n")


def test_an_id_stops_working_when_the_content_changes(two, tools):
    first, second = ids(two)
    tools.release("a", script="echo other\n")
    assert two.tfward("lock", "--modules", "--accept-changed").code == 1
    result = two.tfward("review", "--accept", second, first)
    assert (result.code, "no locked package has the id" in result.err) == (2, True)
    assert REVIEWS not in two.snapshot()


def test_it_shows_the_locked_bytes_and_not_what_the_tag_has_now(two, tools):
    tools.release("a", script="echo other\n")
    clear_cache()
    shown = two.tfward("review").out
    assert ("alpha" in shown, "other" in shown) == (True, False)


def test_a_harmless_bump_leaves_the_reviews_alone_and_a_changed_script_is_a_diff(repo, tools):
    script = "".join(f"echo {number}\n" for number in range(20))
    locked(repo, tools.release("a", script=script))
    assert commits(accept_all(repo)).code == 0
    assert locked(repo, tools.release("a", "v1.1.0", **{"README.md": "Hello"})).code == 0
    assert (repo.git("diff", "--", REVIEWS), commits(repo).code) == ("", 0)
    assert locked(repo, tools.release("a", "v1.2.0", script + "echo more\n")).code == 1
    repo.commit()
    clear_cache()
    shown = fresh_clone(repo).tfward("review").out
    assert "compared with v1.0.0" in shown
    assert [line.strip() for line in shown.splitlines() if "echo" in line and "+" in line] == ["+echo more"]
    assert "provisioner" not in shown


def test_where_the_accepted_release_is_gone_the_new_one_is_shown_whole(repo, tools):
    locked(repo, tools.release("a", script="echo one\n"))
    accept_all(repo).write({REVIEWS: repo.read(REVIEWS).replace(acceptances(repo)[0]["hash"][7:], "0" * 64)})
    locked(repo, tools.release("a", "v1.1.0", "echo one\necho two\n"))
    shown = repo.tfward("review").out
    assert ("shown whole" in shown, "+echo one" in shown) == (True, True)


def test_a_long_file_is_counted_and_can_be_opened(repo, tools, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    locked(repo, tools.release("a", script="echo long\n" * 1000))
    shown, (key,) = repo.tfward("review").out, ids(repo)
    assert ("run.sh: 1,000 lines" in shown, "echo long" in shown) == (True, False)
    assert f"tfward review --open {key}" in shown
    directory = Path(repo.tfward("review", "--open", key).out.strip())
    assert (directory / "run.sh").read_text() == "echo long\n" * 1000


def test_code_stays_text(repo, tools):
    locked(repo, tools.release("a", script="echo \x1b[2J\rhidden \u202e\n"))
    shown = repo.tfward("review").out
    assert "hidden" in shown
    assert not {"\x1b", "\r", "\u202e"} & set(shown)


def test_it_works_for_a_unit(repo, tools):
    tools.release("a", script="echo alpha\n")
    locked(repo, unit(tools.source("a")), "live/terragrunt.hcl")
    shown = repo.tfward("review", cwd="live").out
    assert ("terragrunt.hcl:1" in shown, "+echo alpha" in shown) == (True, True)
    assert refused(accept_all(repo)) == []


def test_a_review_can_be_withdrawn(repo, tools, registry):
    registry.add_module(
        "acme/run/aws", "1.0.0", {"main.tf": PROVISIONER + requires("acme/odd"), "run.sh": ""}
    )
    locked(repo, module("acme/run/aws", "1.0.0", name="run") + tools.release("b", script="true\n"))
    assert accept_all(repo).tfward("review", "--withdraw", "acme/odd").code == 0
    assert repo.check().rules == ["new-provider"]
    assert repo.tfward("review", "--withdraw", "acme/run/aws").code == 0
    assert refused(repo) == ["run", "run"]
    assert repo.tfward("review", "--withdraw", "acme/run/aws").code == 2


def test_withdrawing_reaches_a_review_of_the_same_content_under_another_address(repo, tools, registry):
    locked(repo, tools.release("a", script="true\n"))
    registry.add_module("acme/run/aws", "1.0.0", tools.source("a"))
    assert locked(accept_all(repo), module("acme/run/aws", "1.0.0")).code == 0
    assert (repo.tfward("review", "--withdraw", "acme/run").code, refused(repo)) == (0, ["m"])


def test_what_is_not_locked_is_never_green(repo, tools):
    assert repo.write({"main.tf": tools.release("a", script="true\n")}).tfward("review").code == 2
    accept_all(locked(repo, tools.call("a")) and repo)
    result = repo.write({"more.tf": tools.release("b", script="true\n")}).tfward("review")
    assert (result.code, "not in the module lock" in result.out) == (2, True)
    assert "Nothing awaits" not in result.out


def test_in_a_terminal_it_asks_about_each_and_ctrl_c_keeps_the_answers_so_far(two):
    import pty

    ours, theirs = pty.openpty()
    # A test run in the background would pass on that it ignores Ctrl-C.
    program = "import os, signal, tfward.cli; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program += f"os.login_tty({theirs}); raise SystemExit(tfward.cli.main())"
    with subprocess.Popen(
        [sys.executable, "-c", program, "review"], cwd=two.path, pass_fds=[theirs]
    ) as process:
        os.close(theirs)

        def read_until(text):
            seen = b""
            while text not in seen:
                assert select.select([ours], [], [], 120)[0], seen
                seen += os.read(ours, 4096)
            return seen

        try:
            assert b"beta" not in read_until(b"[y/N]")
            os.write(ours, b"y\n")
            read_until(b"(optional)")
            os.write(ours, b"read it\n")
            assert b"beta" in read_until(b"[y/N]")
            os.write(ours, b"\x03")
            assert b"Traceback" not in read_until(b"interrupted")
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(ours)
    assert ([found["note"] for found in acceptances(two)], refused(two)) == (["read it"], ["b"])


def test_lock_accepts_only_what_an_earlier_run_locked(repo, tools):
    locked(repo, tools.release("a", script="true\n"))
    result = repo.write({"more.tf": tools.release("b", script="echo b\n")}).tfward(
        "lock", "--modules", "--accept"
    )
    assert (result.code, refused(repo)) == (1, ["b"])
    assert result.out.splitlines()[-1].startswith("Next: `tfward review`")
    tools.release("b", script="false\n")
    assert repo.tfward("lock", "--modules", "--accept", "--accept-changed").code == 1
    assert repo.tfward("lock", "--modules", "--accept").code == 0


def test_lock_repairs_a_merge_conflict_in_the_reviews(repo, tools):
    repo.commit(IGNORED)
    for name in ("a", "b"):
        repo.git("checkout", "-q", "-b", name, "main")
        locked(repo, tools.release(name, script=f"echo {name}\n"), f"{name}.tf")
        accept_all(repo).commit()
    assert REVIEWS in repo.run("git", "merge", "a", check=False).text
    assert repo.tfward("lock", "--modules").code == 0
    assert (len(acceptances(repo)), refused(repo)) == (2, [])


@pytest.mark.parametrize("damage", ["[]", '{"format": 1, "reviews": {"a": {"hash": 1}}}', '{"format": 2}'])
@pytest.mark.parametrize("command", ["check", "lock", "review", "install"])
def test_a_damaged_record_is_named_and_kept(two, damage, command):
    result = two.write({REVIEWS: damage}).tfward(command)
    assert (result.code, "reviews.json" in result.text, two.read(REVIEWS)) == (2, True, damage)


def test_a_review_in_the_lock_counts_for_nothing_beside_the_reviews(two):
    two.tfward("review", "--accept", ids(two)[0])
    lock = json.loads(two.read(MODULE_LOCK))
    for entry in lock["packages"].values():
        entry["reviewed"] = ["terraform_data.x local-exec"]
    assert refused(two.write({MODULE_LOCK: json.dumps(lock)})) == ["b"]


def test_a_shared_policy_can_keep_the_reviews_to_itself(two, tools, tmp_path):
    policy = Repository(tmp_path / "policy").write({".tfward.toml": "accept-own-reviews = false\n"})
    locked(policy, tools.call("a"))
    accept_all(policy).commit(tag="v1.0.0")
    accept_all(two).write({".tfward.toml": f'extends = "{policy.source("v1.0.0")}"\n'})
    two.tfward("vendor", ".tfward.toml")
    two.write({"main.tf": tools.call("a") + "# tfward: ignore[code-execution] mine\n" + tools.call("b")})
    assert refused(two) == ["b"]
    for command in (["review", "--accept", *ids(two)], ["lock", "--accept"]):
        result = two.tfward(*command)
        assert (result.code, "accept-own-reviews" in result.err) == (2, True)


def test_init_prints_the_lines_for_codeowners(repo):
    assert "  /.tfward/reviews.json @" in repo.write({"main.tf": ""}).tfward("init").out
