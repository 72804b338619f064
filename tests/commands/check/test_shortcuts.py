"""Each shortcut that buys speed gives what the long way gives."""

import os
import signal
import sys

import pytest

from support.repositories import GIT, LOCK, Repository, locked, module, requires
from support.tools import posix_only
from tfward.addresses.refs import parse_release
from tfward.model import Failure
from tfward.system import processes

pytestmark = pytest.mark.slow
BAD = module(GIT)
NULL_LOCK = locked("h1:a", "h1:b")
MANY_ROOTS = {f"{n}/main.tf": module("../lib") for n in range(60)} | {f"{n}/{LOCK}": "" for n in range(60)}
can_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_a_hook_imports_no_library_that_it_does_not_use(repo):
    files = {
        "main.tf": BAD + requires(),
        LOCK: locked("h1:a"),
        "a.yaml": "a: b",
        ".tfward.toml": 'pin = "sha"\nexclude = ["examples/", "**/fixtures/*.tf"]',
    }
    repo.stage(files).tfward("check", "--update-baseline")
    repo.stage()
    result = repo.run(sys.executable, "-X", "importtime", "-m", "tfward", "check", "--hook", *files)
    imported = [line.rpartition("|")[2].strip() for line in result.err.splitlines()]
    unused = "urllib3 http ssl yaml tqdm lark hcl2 multiprocessing"
    assert "2 baselined" in result.out
    assert "tfward.rules.lock_platforms" in imported
    assert not set(imported[imported.index("site") :]) & set(unused.split())
    others = "remote packages installed review locking checking.baseline vendoring.origins"
    assert not {f"tfward.{name}" for name in others.split()} & set(imported)


@pytest.mark.parametrize(
    "tag", ["1.2.3", "v01.20.300", "V1.2.3", "v1.2", "v1..3", "vv1.2.3", "1.2.\u00b3", f"1.2.{'9' * 19}"]
)
def test_a_tag_reads_the_same_with_and_without_a_component(tag):
    bare, named = parse_release(tag), parse_release(f"vpc/{tag}")
    assert (bare and (f"vpc/{bare.prefix}", bare.version)) == named


@pytest.mark.parametrize(
    ("text", "rule", "line"),
    [
        ("\n" + BAD, "moving-ref", 3),
        ('module "m" {\n  source = "./a"\n  source = "./b"\n}\n', "unreadable", 3),
        ("a = 1\na = 2\n", "unreadable", 2),
    ],
    ids=["a finding", "a broken block", "a broken file"],
)
def test_files_with_one_text_each_get_their_own_finding(repo, text, rule, line):
    findings = repo.stage({"a/main.tf": text, "b/main.tf": text}).check().findings
    found = [(finding["path"], finding["rule"], finding["line"]) for finding in findings]
    assert found == [("a/main.tf", rule, line), ("b/main.tf", rule, line)]


def test_files_with_one_text_each_use_their_own_locals(repo):
    call = module(GIT + "?ref=${local.ref}")
    repo.stage({"a/main.tf": call, "a/locals.tf": 'locals { ref = "v1.2.3" }'})
    repo.stage({"b/main.tf": call, "b/locals.tf": 'locals { ref = "main" }'})
    assert [os.path.dirname(finding["path"]) for finding in repo.check().findings] == ["b"]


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
    result = repo.run("tfward", *repo.git("ls-files").split(), check=False)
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
        "local/main.tf": 'locals {\n  at = "../lib"\n}\n' + module("${local.at}"),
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


def test_check_always_looks_for_callers(repo):
    repo.commit({**MANY_ROOTS, "lib/main.tf": requires()})
    assert repo.stage({"lib/more.tf": "locals {}"}).check("lib").rules == ["lock-outdated"] * 60


def test_a_new_policy_rechecks_every_lock_once(repo):
    repo.commit({f"{n}/{LOCK}": NULL_LOCK for n in range(450)} | {"a/main.tf": BAD})
    repo.stage({".tfward.toml": 'platforms = ["a_1", "b_2", "c_3"]'})
    result = repo.run("tfward", "--format=json", ".tfward.toml", "a/main.tf", check=False)
    assert result.rules == ["lock-platform-missing"] * 450 + ["moving-ref"]


def test_a_module_lock_does_not_make_the_hook_load_the_parser(repo, tmp_path):
    upstream = Repository(tmp_path / "upstream")
    upstream.commit({"main.tf": ""}, tag="v1.0.0")
    repo.stage({"main.tf": module(upstream.source("v1.0.0"))}).tfward("lock")
    result = repo.stage().run(
        sys.executable, "-X", "importtime", "-m", "tfward", "check", "--hook", "main.tf"
    )
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "tfward.packages.locked" in imported
    assert imported.isdisjoint({"hcl2", "lark", "urllib3", "tfward.remote"})
