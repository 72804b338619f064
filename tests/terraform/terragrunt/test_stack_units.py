"""The units that a stack generates: their locks, their `autoinclude`, and their copies on disk."""

import re

import pytest

from support.advice import Clone
from support.registry import PLATFORMS
from support.repositories import GIT, LOCK, Repository, call, locked, requires
from support.tools import need
from support.units import IGNORED, Live, generate, source, stack_unit
from tfward import hooks

STACK = "live/terragrunt.stack.hcl"
GENERATED_LOCK = f"live/.terragrunt-stack/queue/{LOCK}"
FILES = {
    "mod/main.tf": requires(),
    "units/queue/terragrunt.hcl": source("${get_repo_root()}/mod"),
    STACK: stack_unit("queue", "../units/queue"),
}


def with_autoinclude(block, body):
    return block.removesuffix("}\n") + f"autoinclude {{\n{body}}}\n}}\n"


def committed(repo, files):
    repo.write(files).git("add", "-A", "-f")
    repo.git("commit", "-qm", "change")
    return repo


@pytest.mark.parametrize("template", ["../units/queue", f"{GIT}//queue?ref=v1.0.0"])
@pytest.mark.parametrize("ignored", ["", IGNORED])
def test_a_tracked_lock_of_a_stacks_unit_is_judged_and_kept(repo, template, ignored):
    files = FILES | {STACK: stack_unit("queue", template), ".gitignore": ignored}
    committed(repo, files | {GENERATED_LOCK: locked("h1:a")})
    for result in (repo.check(), repo.check("--hook", GENERATED_LOCK)):
        (finding,) = [found for found in result.findings if found["path"] == GENERATED_LOCK]
        assert finding["rule"] == "lock-platform-missing"
        assert "in live, run: terragrunt stack run -- providers lock" in finding["fix"]
    repo.git("rm", "-q", GENERATED_LOCK)
    assert call(hooks.lock_kept, "--format", "json", cwd=repo.path).rules == ["lock-removed"]
    repo.git("rm", "-q", STACK)
    assert call(hooks.lock_kept, cwd=repo.path).code == 0


def test_the_lock_of_a_stacks_unit_is_held_against_its_providers(repo):
    lock = locked("h1:a", "h1:b", provider="acme/other")
    assert "lock-outdated" in committed(repo, FILES | {GENERATED_LOCK: lock}).check().rules


def test_lock_reads_the_lock_of_a_stacks_unit(repo, registry):
    registry.add_provider()
    committed(repo, FILES | {".gitignore": IGNORED, GENERATED_LOCK: locked(registry.h1[PLATFORMS[0]])})
    assert repo.tfward("lock", "--check", "--format", "json", GENERATED_LOCK).rules == [
        "lock-platform-missing"
    ]


def test_a_templates_lock_serves_each_copy(repo):
    assert repo.stage(FILES | {f"units/queue/{LOCK}": locked("h1:a", "h1:b")}).check().rules == [
        "lock-unproven"
    ]


UNCOPIED = {
    "mod/main.tf": requires(),
    "u/terragrunt.hcl": source("../mod", "  copy_terraform_lock_file = false\n"),
}


@pytest.mark.parametrize(
    ("files", "rule"),
    [(FILES, "lock-missing"), (FILES | {".gitignore": IGNORED}, "lock-ignored"), (UNCOPIED, "lock-missing")],
)
def test_the_fix_for_a_unit_with_no_lock_ends_the_finding(tmp_path, registry, monkeypatch, files, rule):
    need("terragrunt")
    monkeypatch.setenv("TG_TF_PATH", need("terraform"))
    registry.add_provider(platforms=(*PLATFORMS, "linux_arm64"))
    clone = Clone(tmp_path, {".gitignore": ".terragrunt-cache/\n", **files}, {}, "terraform")
    (finding,) = clone.check().findings
    assert finding["rule"] == rule
    if removal := re.search(r"remove (.+?) \((.+):\d+\)", finding["fix"]):
        clone.replace(removal[2], removal[1], "")
    directory, commands = re.search(r"in (\S+), run: (.+)", finding["fix"]).groups()
    clone.run("sh", "-c", commands, cwd=directory)
    assert clone.check().rules == ["lock-unproven"]


@pytest.mark.parametrize("template", ["../units/queue", f"{GIT}//queue?ref=v1.0.0"])
def test_an_autoinclude_overrides_the_templates_source(repo, template):
    block = with_autoinclude(stack_unit("queue", template), source(GIT + "?ref=${local.ref}"))
    stack = 'locals {\n  ref = "main"\n}\n' + block
    repo.stage({"units/queue/terragrunt.hcl": source(f"{GIT}?ref=v1.0.0"), STACK: stack})
    assert [(found["rule"], found["path"], found["line"]) for found in repo.check().findings] == [
        ("moving-ref", STACK, 2)
    ]
    assert re.search(r"ops/dns +main ", repo.tfward("list").out)


def test_an_autoinclude_adds_and_replaces_the_units_of_a_nested_stack(repo):
    replaced = stack_unit("a", "${get_repo_root()}/units/a", '{ ref = "main" }')
    added = stack_unit("b", f"{GIT}//b?ref=develop")
    files = {
        "units/a/terragrunt.hcl": source(GIT + "?ref=${values.ref}"),
        "inner/terragrunt.stack.hcl": stack_unit("a", "${get_repo_root()}/units/a", '{ ref = "replaced" }'),
        STACK: with_autoinclude(stack_unit("s", "../inner", keyword="stack"), replaced + added),
    }
    messages = [finding["message"] for finding in repo.stage(files).check().findings]
    assert [re.search('follows "(.*?)"', message)[1] for message in messages] == ["develop", "main"]


@pytest.mark.slow
def test_pin_and_audit_see_the_source_of_an_autoinclude(tmp_path, monkeypatch):
    live = Live(tmp_path, monkeypatch)
    monkeypatch.setenv("TG_EXPERIMENT", "stack-dependencies")
    first = live.publish({"net/main.tf": ""})
    live.publish({"net/main.tf": "# two"}, "v2.0.0")
    stack = with_autoinclude(
        stack_unit("queue", "../units/queue"), source(live.upstream.source("main", "net"))
    )
    live.commit({"units/queue/terragrunt.hcl": source(first), STACK: stack})
    assert live.tfward("pin").code == 0
    assert "ref=v2.0.0" in live.read(STACK)
    live.run("terragrunt", "stack", "run", "init", cwd="live")
    assert "v2.0.0, which has no record" in live.messages("live")["not-recorded"]


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.slow
def test_a_repository_is_as_clean_after_a_stack_is_generated_in_place(repo, monkeypatch, is_tracked):
    monkeypatch.setenv("TG_TF_PATH", need("terraform"))
    block = stack_unit("queue", "../units/queue", '{ ref = "v1.0.0" }\n  no_dot_terragrunt_stack = true')
    repo.commit({"units/queue/terragrunt.hcl": source(GIT + "?ref=${values.ref}"), STACK: block})
    repo.run(need("terragrunt"), "stack", "generate", cwd="live")
    if is_tracked:
        repo.stage()
    assert repo.check().rules == []
    repo.write({"live/queue/terragrunt.values.hcl": 'ref = "main"\n'})
    assert repo.check().rules == ["moving-ref"] * is_tracked


def test_list_invents_no_provider_and_prints_no_path_of_this_machine(tmp_path):
    unit = source(f"{GIT}?ref=v1.0.0") + generate('provider "cloudflare" {}\n')
    files = {"u/terragrunt.hcl": unit, "u/own.tf": 'provider "github" {}\n', "t/terragrunt.hcl": ""}
    repo = Repository(tmp_path / "repo").stage(files | {STACK: stack_unit("a", "${get_repo_root()}/t")})
    listed = repo.tfward("list").out
    assert "hashicorp/" not in listed
    assert str(tmp_path) not in listed
    assert re.search(r"module +\./t ", listed)
