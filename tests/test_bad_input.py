"""Odd paths, odd files, limits, and a machine that misbehaves."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.repositories import GIT, module, requires
from support.tools import posix_only, start_in_foreground
from tfward import limits

pytestmark = pytest.mark.slow
BAD = module(GIT)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.mark.parametrize("name", ["a b/c d.tf", "données/é.tf", "-x.tf", "-d/main.tf", "[a]/(b).tf"])
def test_odd_paths_in_a_repository_with_no_commit(repo, name):
    repo.stage({name: BAD})
    for arguments in ([], ["--hook", name]):
        assert [finding["path"] for finding in repo.check(*arguments).findings] == [name]


@linux_only
def test_a_name_that_is_not_utf8(repo):
    result = repo.stage({os.fsdecode(b"caf\xe9.tf"): BAD}).run("tfward", "check", check=False)
    assert result.code == 1
    assert result.err == ""
    assert "error[moving-ref]" in result.out


@posix_only
@pytest.mark.parametrize(
    ("make", "rule", "cause"),
    [
        (lambda path: path.symlink_to("real.txt"), "moving-ref", "no ref"),
        (lambda path: path.symlink_to("nowhere"), "unreadable", "link cannot be followed"),
        (lambda path: path.symlink_to(path.name), "unreadable", "link cannot be followed"),
        (lambda path: path.symlink_to(os.devnull), "unreadable", "not a regular file"),
        (lambda path: os.mkfifo(path), "unreadable", "not a regular file"),
    ],
)
def test_links_and_pipes(folder, make, rule, cause):
    make(folder.write({"real.txt": BAD}).path / "main.tf")
    (folder.path / "loop").symlink_to(".")
    for arguments in ([], ["main.tf"]):
        (finding,) = folder.check(*arguments).findings
        assert finding["rule"] == rule
        assert cause in finding["message"]


@posix_only
def test_a_rewrite_keeps_a_link_and_the_mode(folder):
    real = folder.write({"shared/real.txt": module(f"{GIT}?depth=1&ref={'a' * 40}")}).path / "shared/real.txt"
    real.chmod(0o640)
    for name in "ab":
        (folder.path / name).mkdir()
        (folder.path / name / "main.tf").symlink_to(real)
    assert folder.tfward("pin").code == 0
    assert folder.check().code == 0
    assert (folder.path / "a/main.tf").is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def capped(memory=400, file_bytes=None):
    import resource

    def apply():
        resource.setrlimit(resource.RLIMIT_AS, (memory << 20, memory << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if file_bytes:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    return apply


@linux_only
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tf", None, "larger than the limit of 64 MiB"),
        ("a.tf", "a = " + "[" * 1_000_000, "deeper than the limit of 200"),
        ("a.tf", "a {\n" * 1_000_000, "deeper than the limit of 200"),
        ("a.tf", "a = " + '"${' * 1_000_000, "deeper than the limit of 200"),
        ("a.tf.json", "[" * 1_000_000, "deeper than the limit of 200"),
        ("a.yaml", "# app.terraform.io/v1alpha2\n" + "[" * 100_000, "nests too deeply"),
        ("a.tf", module("@" + "://a:b" * 1_000_000), "longer than the limit"),
    ],
    ids=range(7),
)
def test_past_a_limit_the_refusal_is_clear_under_a_cap(folder, name, content, cause):
    folder.write({name: content or ""})
    if content is None:
        os.truncate(folder.path / name, 10 * limits.FILE_BYTES)
    result = folder.run("tfward", "check", check=False, preexec_fn=capped())
    assert result.code > 0
    assert result.err == ""
    assert cause in result.out


def test_nesting_within_the_limit_is_read(folder):
    content = "locals {\n  a = " + "[" * 190 + "]" * 190 + "\n}\n" + BAD
    assert folder.write({"main.tf": content}).check().rules == ["moving-ref"]


@linux_only
def test_locals_that_double_at_each_step_stay_small(folder):
    steps = "".join(f'  v{n + 1} = "${{local.v{n}}}${{local.v{n}}}"\n' for n in range(60))
    folder.write({"main.tf": f'locals {{\n  v0 = "a"\n{steps}}}\n' + module("${local.v60}")})
    assert "dynamic-source" in folder.run("tfward", "check", check=False, preexec_fn=capped()).out


@linux_only
def test_a_write_that_runs_out_of_room_leaves_the_file_whole(folder):
    before = folder.write({"main.tf": module(f"{GIT}?depth=1&ref={'a' * 40}") + "#" * 5000}).snapshot()
    result = folder.run("tfward", "pin", check=False, preexec_fn=capped(memory=4000, file_bytes=1000))
    assert result.code == 2
    assert "The file is unchanged" in result.err
    assert folder.snapshot() == before


def test_a_full_disk_leaves_the_baseline_whole(folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    folder.write({"main.tf": BAD}).tfward("check", "--update-baseline")
    before = folder.write({"more/main.tf": BAD}).snapshot()
    monkeypatch.setattr(os, "fsync", full)
    result = folder.tfward("check", "--update-baseline")
    assert result.code == 2
    assert "No space left" in result.err
    assert folder.snapshot() == before


def test_a_closed_pipe_keeps_the_verdict(folder):
    reader, writer = os.pipe()
    os.close(reader)
    folder.write({"main.tf": BAD})
    done = subprocess.run(["tfward", "check"], cwd=folder.path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr == b""


@posix_only
def test_ctrl_c_in_a_hook(repo, tmp_path):
    os.mkfifo(tmp_path / "started")
    (tmp_path / "git").write_text(
        f"#!/bin/sh\nhead -c 200000 /dev/zero\necho > {tmp_path}/started\nexec sleep 100\n"
    )
    (tmp_path / "git").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["tfward-pinned-modules", "main.tf"]
    repo.write({"main.tf": BAD})
    with start_in_foreground(command, cwd=repo.path, env=environment, stderr=subprocess.PIPE) as process:
        (tmp_path / "started").read_text()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == b"tfward: interrupted\n"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_that_is_not_utf8(folder, encoding):
    folder.write({"main.tf": module(GIT, name="模块")})
    result = folder.run("tfward", "check", check=False, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert result.code == 1
    assert result.err == ""
    assert "\\u6a21\\u5757" in result.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chek"], 'Did you mean "check"?'),
        (["check", "gone.tf"], "no such file"),
        (["check", "--config", "gone.toml"], "no such file"),
        (["check", "--select", "moving"], 'Did you mean "moving-ref"?'),
        (["check", "--format", "xml"], "invalid choice"),
        (["explain", "moving"], 'Did you mean "moving-ref"?'),
        (["audit"], "no Terraform configuration"),
        (["lock", "--fs-mirror", "gone"], "no such directory"),
    ],
)
def test_bad_usage(folder, arguments, message):
    result = folder.tfward(*arguments)
    assert result.code == 2
    assert message in result.err


def test_parallel_first_runs_share_one_whole_grammar_cache(folder, tmp_path):
    folder.write({"main.tf": f'locals {{\n  a = ["{GIT}"]\n}}\n' + module("${local.a[0]}")})
    environment = os.environ | {"TFWARD_CACHE_DIR": str(tmp_path / "cache")}

    def run(_=None):
        return folder.run("tfward", "check", check=False, env=environment)

    with ThreadPoolExecutor() as pool:
        (result,) = set(pool.map(run, range(3)))
    (cache,) = (tmp_path / "cache").iterdir()
    written = cache.stat()
    assert "moving-ref" in result.out
    assert run() == result
    assert cache.stat().st_ino == written.st_ino
    cache.write_bytes(cache.read_bytes()[:1000])
    assert run() == result
    assert cache.stat().st_size > 1000


@pytest.mark.parametrize("option", ["--literal-pathspecs", "--glob-pathspecs", "--icase-pathspecs"])
def test_a_git_client_that_sets_how_paths_are_matched(repo, option):
    repo.stage({"[a]/main.tf": requires(backend=True)})
    result = repo.run("git", option, "-c", "alias.h=!tfward", "h", "[a]/main.tf", check=False)
    assert result.code == 1
    assert "lock-missing" in result.out
    assert result.err == ""
