"""Text output: many findings with one cause share a fix, and fixes work with only the hooks."""

import re

import pytest

from support.audited import installed_by_hand
from support.repositories import GIT, LOCK, locked, module, requires


def calls(count, source=GIT, prefix="m"):
    return {f"{prefix}{number:03}/main.tf": module(source, name=f"n{number}") for number in range(count)}


def fixes(result):
    return re.findall(r"(?m)^  fix: (.*)", result.out)


def test_a_few_findings_each_have_their_fix(folder):
    assert len(fixes(folder.write(calls(4)).tfward("check"))) == 4


def test_many_calls_of_one_module_share_a_fix(folder):
    *places, more, fix, summary = folder.write(calls(118)).tfward("check").out.splitlines()
    assert [line.partition(" ")[0] for line in places] == [f"m{n:03}/main.tf:2:12:" for n in range(10)]
    assert more == "  and 108 more with the same cause; --format json lists them all"
    assert fix.startswith("  fix: for all 118, run `tfward pin`")
    assert summary.startswith("118 errors")
    assert len(folder.check().findings) == 118


def test_another_module_is_another_cause(folder):
    folder.write(calls(20) | calls(1, GIT.replace("dns", "vpc"), prefix="z"))
    result = folder.tfward("check")
    assert len(fixes(result)) == 2
    assert "z000/main.tf:2:12:" in result.out


def test_no_command_that_awaits_acceptance_is_left_out(folder):
    commands = "".join(f'data "external" "run{number}" {{}}\n' for number in range(15))
    out = installed_by_hand(folder, {"main.tf": commands}).tfward("audit").out
    assert out.count("data.external.run") == 15


def test_one_command_fixes_all_locks_that_lack_a_new_platform(repo, registry):
    lock = ""
    for provider in ("acme/a", "acme/b"):
        registry.add_provider(provider)
        lock += locked(registry.h1["linux_amd64"], *registry.zh.values(), provider=provider)
    repo.stage({f"r{number}/{LOCK}": lock for number in range(8)})
    (fix,) = fixes(repo.tfward("check"))
    assert fix.startswith("for all 16, ")
    _, *arguments = fix.split("`")[1].split()
    assert repo.tfward(*arguments).code == 0
    assert repo.check().findings == []


def test_many_short_locks_get_one_command(repo):
    repo.stage({f"r{number}/{LOCK}": locked("h1:a") for number in range(6)})
    (fix,) = fixes(repo.tfward("check"))
    assert fix.startswith("for all 6, ")
    assert "tfward lock --add" in fix


def test_roots_without_a_lock_share_a_fix(repo):
    repo.stage({f"r{number}/main.tf": requires(backend=True) for number in range(6)})
    assert len(fixes(repo.tfward("check"))) == 1


@pytest.mark.parametrize(("under_pre_commit", "is_on_path"), [("1", False), ("1", True), ("", False)])
def test_one_line_says_where_tfward_is_if_the_path_lacks_it(
    folder, monkeypatch, under_pre_commit, is_on_path
):
    installed_by_hand(folder, {"main.tf": 'data "external" "a" {}'})
    monkeypatch.setenv("PRE_COMMIT", under_pre_commit)
    if not is_on_path:
        monkeypatch.setenv("PATH", "")
    result = folder.tfward("audit")
    assert len(fixes(result)) == 3
    assert result.out.count("not on your PATH") == bool(under_pre_commit and not is_on_path)
