"""Each shortcut that buys speed gives what the long way gives."""

import os
import signal
import sys

import pytest

from support.repositories import GIT, LOCK, locked, module, requires
from support.tools import posix_only
from tfward.addresses.refs import parse_release
from tfward.commands.check import processes
from tfward.model import Failure

BAD = module(GIT)
NULL_LOCK = locked("h1:a", "h1:b")
SHARED = f'locals {{\n  base = "{GIT}"\n}}\n'
UNIT = """include "root" {
  path   = "${dirname(find_in_parent_folders("root.hcl"))}/root.hcl"
  expose = true
}
terraform {
  source = "${include.root.locals.base}//vpc"
}
"""
MANY_ROOTS = {f"{n}/main.tf": module("../lib") for n in range(60)} | {f"{n}/{LOCK}": "" for n in range(60)}
MANY_UNITS = {"root.hcl": SHARED} | {f"{n}/terragrunt.hcl": UNIT for n in range(60)}
can_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_a_hook_imports_no_library_that_it_does_not_use(repo):
    files = {
        "main.tf": BAD + requires(),
        LOCK: locked("h1:a"),
        "a.yaml": "a: b",
        "root.hcl": SHARED,
        "unit/terragrunt.hcl": UNIT,
        ".tfward.toml": 'pin = "sha"\nexclude = ["examples/", "**/fixtures/*.tf"]',
    }
    repo.stage(files).tfward("check", "--update-baseline")
    result = repo.run(sys.executable, "-X", "importtime", "-m", "tfward", "check", "--hook", *files)
    imported = [line.rpartition("|")[2].strip() for line in result.err.splitlines()]
    unused = "urllib3 http ssl yaml tqdm lark hcl2 multiprocessing"
    assert "3 baselined" in result.out
    assert "tfward.rules.lock_platforms" in imported
    assert not set(imported[imported.index("site") :]) & set(unused.split())


@pytest.mark.parametrize(
    "tag", ["1.2.3", "v01.20.300", "V1.2.3", "v1.2", "v1..3", "vv1.2.3", "1.2.\u00b3", f"1.2.{'9' * 19}"]
)
def test_a_tag_reads_the_same_with_and_without_a_component(tag):
    bare, named = parse_release(tag), parse_release(f"vpc/{tag}")
    assert (bare and (f"vpc/{bare.prefix}", bare.version)) == named


@can_fork
def test_a_check_shared_among_processes_gives_the_same_report(repo):
    def check_with(cores):
        script = (
            f"import os, sys; os.sched_getaffinity = lambda _: range({cores}); "
            "os.register_at_fork(after_in_parent=lambda: print('forked', file=sys.stderr)); "
            "import tfward.__main__"
        )
        return repo.run(sys.executable, "-c", script, "check", check=False)

    kinds = [
        BAD,
        "a {",
        "# tfward: ignore[moving-ref] ours\n" + BAD,
        requires(backend=True),
        "# tfward: ignore[short-sha] x",
    ]
    repo.stage({f"{number}/main.tf": kinds[number % 5] for number in range(450)})
    alone, shared = check_with(cores=1), check_with(cores=2)
    assert "forked" not in alone.err
    assert "forked" in shared.err
    assert shared.out == alone.out
    assert shared.out.splitlines()[-1] == "270 errors in 450 files (180 module calls, 90 suppressed)"


def test_a_hook_on_every_file_sees_the_whole_index_in_each_process(repo):
    roots = {f"roots/{number}/main.tf": requires(backend=True) for number in range(450)}
    repo.stage(roots | {name.replace("main.tf", LOCK): NULL_LOCK for name in roots})
    result = repo.run("tfward", *roots, check=False)
    assert result.code == 0
    assert "450 providers in 450 locks" in result.out


@can_fork
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda: os._exit(1), Failure, "ended early"),
        (lambda: os.stat("/no/such/file"), OSError, "No such file"),
    ],
)
def test_a_worker_that_fails_fails_the_run(monkeypatch, fault, error, message):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    with pytest.raises(error, match=message):
        processes.in_shares(lambda share: 0 in share or fault(), list(range(400)))


@can_fork
def test_workers_of_a_process_that_ignores_its_children(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert sum(processes.in_shares(len, list(range(400)))) == 400
    finally:
        signal.signal(signal.SIGCHLD, handler)


@posix_only
def test_callers_are_found_among_many_roots_however_they_are_written(repo):
    callers = {
        "direct/main.tf": module("../lib"),
        "nested/main.tf": module("../mid"),
        "lib/example/main.tf": module("../"),
        "spaced/main.tf": 'module "m" {\r\n  source /* ours */\t= "./../x/../lib/"\r\n}\r\n',
        "json/main.tf.json": '{"module": {"m": {"source"\n:\n"../lib"}}}',
        "local/main.tofu": 'locals {\n  at = "../lib"\n}\n' + module("${local.at}"),
        "tested/tests/a.tftest.hcl": 'run "r" {\n  module {\n    source = "../lib"\n  }\n}\n',
        "aliased/main.tf": module("../alias"),
        "linked/other.tf": "",
    }
    expected = {name.rpartition("/")[0].removesuffix("/tests") for name in callers}
    others = {f"roots/{n}/main.tf": module("../../other") + module(GIT, name="n") for n in range(450)}
    locks = {f"{root}/{LOCK}": NULL_LOCK for root in expected | set(map(os.path.dirname, others))}
    repo.write({**callers, **others, **locks, "mid/main.tf": module("../lib"), "lib/main.tf": requires()})
    (repo.path / "alias").symlink_to("lib")
    (repo.path / "linked/main.tf").symlink_to("../direct/main.tf")
    repo.commit({"tested/main.tf": "", "other/main.tf": requires(version="9.0.0")})
    repo.stage({"lib/main.tf": requires(version="2.0.0")})
    findings = repo.run("tfward", "check", "--hook", "--format=json", "lib/main.tf", check=False).findings
    assert {os.path.dirname(finding["path"]) for finding in findings} == expected


@pytest.mark.parametrize("child", [".", "a [b]"])
@pytest.mark.parametrize(
    ("change", "is_searched"),
    [
        ({"main.tf": 'resource "null_resource" "other" {}\n'}, False),
        ({"main.tf": 'resource "random_id" "new" {}\n'}, True),
        ({"main.tf": module("./inner")}, True),
        ({"main.tf": 'resource "null_resource" "other" {}\n', "versions.tf": None}, True),
        ({}, True),
    ],
)
def test_among_many_roots_only_a_new_need_sends_the_hook_looking(repo, child, change, is_searched):
    """Every lock is outdated already, so findings show that the callers were looked for."""
    roots = {
        f"examples/{n}/{name}": text
        for n in range(60)
        for name, text in (("main.tf", module(f"../../{child}")), (LOCK, ""))
    }
    own = {"main.tf": 'resource "null_resource" "a" {}\n', "versions.tf": requires("acme/null")}
    repo.commit(roots | {f"{child}/{name}": text for name, text in own.items()})
    repo.stage({f"{child}/{name}": text for name, text in change.items()})
    paths = {finding["path"] for finding in repo.check("--hook", f"{child}/main.tf").findings}
    assert len(paths) == 60 * is_searched


def test_check_always_looks_for_callers(repo):
    repo.commit({**MANY_ROOTS, "lib/main.tf": requires()})
    assert repo.stage({"lib/more.tf": "locals {}"}).check("lib").rules == ["lock-outdated"] * 60


@pytest.mark.parametrize(
    ("text", "is_searched"),
    [
        (SHARED + "inputs = {}\n", False),
        (SHARED.replace("\n", "\r\n") + "# note", False),
        (SHARED.replace("dns", "vpc"), True),
        (SHARED + 'include "other" {}\n', True),
        ("inputs = {}\n", True),
        (SHARED + "a {", True),
        (SHARED, True),
    ],
)
def test_among_many_units_only_a_change_to_locals_sends_the_hook_looking(repo, text, is_searched):
    repo.commit(MANY_UNITS)
    findings = repo.stage({"root.hcl": text}).check("--hook", "root.hcl").findings
    assert len({finding["path"] for finding in findings} - {"root.hcl"}) == 60 * is_searched


@pytest.mark.parametrize("run", ["push", "merge", "filter", "first commit"])
def test_head_excuses_nothing_unless_the_hook_has_all_that_changed(repo, monkeypatch, run):
    edit = {"root.hcl": SHARED + "inputs = {}\n"}
    if run == "first commit":
        repo.stage(MANY_UNITS)
    elif run == "filter":  # the file on disk differs from HEAD's, though nothing is staged
        repo.commit(MANY_UNITS | {".gitattributes": "*.hcl ident", "root.hcl": f"# $Id$\n{SHARED}"})
        repo.write({"root.hcl": None}).git("checkout", "root.hcl")
    elif run == "merge":  # pre-commit passes only the files that were in conflict
        repo.commit(MANY_UNITS)
        repo.stage(edit | {"theirs/terragrunt.hcl": UNIT})
    else:
        monkeypatch.setenv("PRE_COMMIT_FROM_REF", repo.commit(MANY_UNITS))
        repo.stage(edit)
    assert repo.check("--hook", "root.hcl").rules == ["moving-ref"] * (60 + (run == "merge"))


@posix_only
def test_a_child_with_a_linked_file_is_not_excused_by_head(repo):
    repo.write({**MANY_ROOTS, "lib/main.tf": requires(), "shared/variables.tf": 'variable "a" {}'})
    (repo.path / "lib/variables.tf").symlink_to("../shared/variables.tf")
    repo.commit()
    assert len(repo.check("--hook", "lib/main.tf").rules) == 60
    assert len(repo.stage({"lib/more.tf": "locals {}"}).check("--hook", "lib/more.tf").rules) == 60


def test_a_new_policy_rechecks_every_lock_once(repo):
    repo.commit({f"{n}/{LOCK}": NULL_LOCK for n in range(450)} | {"a/main.tf": BAD})
    repo.stage({".tfward.toml": 'platforms = ["a_1", "b_2", "c_3"]'})
    result = repo.run("tfward", "--format=json", ".tfward.toml", "a/main.tf", check=False)
    assert result.rules == ["lock-platform-missing"] * 450 + ["moving-ref"]
