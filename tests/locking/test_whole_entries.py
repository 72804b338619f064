"""An entry in the module lock is whole and true, or it is not written."""

import gzip
import os
import signal
import socket
import subprocess
import tracemalloc

import pytest

from support.audited import PLAIN
from support.deployments import tarball
from support.locked_estates import MODULE_LOCK, POLICY, PROVISIONER, commit_locked, entries, entry, installed
from support.registry import zipped
from support.repositories import module, remove_tree
from support.tools import posix_only
from tfward import limits
from tfward.packages.graph import Node

TOO_DEEP = "locals {\n  deep = " + "[" * 201 + "]" * 201 + "\n}\n"


def lock_archive(repo, registry, content, suffix="tar.gz"):
    registry.routes[f"/a-1.0.0.{suffix}"] = content
    return repo.write({"main.tf": module(f"{registry.url}/a-1.0.0.{suffix}"), **POLICY}).tfward(
        "lock", "--modules"
    )


@pytest.mark.parametrize("length", [2148, 2570])
@pytest.mark.parametrize("is_stream_whole", [False, True])
def test_an_archive_that_is_cut_short(repo, registry, length, is_stream_whole):
    plain = gzip.decompress(tarball({f"{name}.tf": PLAIN for name in "abcd"}))
    content = gzip.compress(plain[:length], 0)
    result = lock_archive(repo, registry, content if is_stream_whole else content[:-8])
    assert (result.code, entries(repo)) == (2, {}), result.text


@pytest.mark.parametrize("name", ["d/" * 1100 + "a.tf", "n" * 300, "main.tf/inner"])
def test_a_path_that_cannot_be_installed(repo, registry, name):
    result = lock_archive(repo, registry, zipped({"main.tf": PLAIN, name: ""}), "zip")
    assert (result.code, entries(repo)) == (2, {}), result.text


def test_a_file_past_the_limit(repo, registry, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 5000)
    result = lock_archive(repo, registry, zipped({"main.tf": "#" * 6000}), "zip")
    assert (result.code, "larger than the limit" in result.out, entries(repo)) == (2, True, {})


@pytest.mark.parametrize("was_locked", [False, True])
def test_a_package_that_cannot_be_read_is_not_taken_to_run_nothing(repo, upstreams, monkeypatch, was_locked):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER + TOO_DEEP})
    repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY})
    if was_locked:  # as release 0.3.0 did it
        with monkeypatch.context() as patch:
            patch.setattr("tfward.checking.tree.problems_in", lambda *_: [])
            assert repo.tfward("lock", "--modules").code == 0
    result = repo.tfward("lock", "--modules")
    assert (result.code, "Commit it" in result.out) == (2, False)
    assert repo.check().rules == ["not-recorded"]


@pytest.mark.parametrize(("length", "code"), [(20, 0), (21, 2)])
def test_a_chain_of_packages(repo, registry, length, code):
    for number in range(length):
        below = module(f"acme/m{number + 1}/aws", "1.0.0") if number + 1 < length else PLAIN
        registry.add_module(f"acme/m{number}/aws", "1.0.0", {"main.tf": below})
    assert repo.write({"main.tf": module("acme/m0/aws", "1.0.0")}).tfward("lock").code == code


def test_a_root_past_the_limit_is_refused_alone(repo, upstreams, monkeypatch):
    files = {
        f"l{n}/main.tf": "".join(module(f"../l{n + 1}", name=f"c{c}") for c in range(60)) for n in range(3)
    }
    upstreams.app.commit({**files, "l3/main.tf": PLAIN}, tag="v9.0.0")
    repo.write(
        {"wide/main.tf": module(upstreams.app.source("v9.0.0", "l0")), "live/main.tf": upstreams.call()}
    )
    made, make = [], Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda *arguments: made.append(1) or make(*arguments))
    result = repo.write(POLICY).tfward("lock")
    assert (result.code, "wide/main.tf:1: this root expands" in result.err) == (2, True)
    assert (len(entries(repo)), len(made) < 11_000) == (4, True)


def test_memory_follows_the_largest_package(repo, registry, tmp_path):
    for number in range(30):
        registry.add_module(
            f"acme/m{number}/aws", "1.0.0", {"main.tf": PLAIN, "data": bytes([number]) * 2**21}
        )
    commit_locked(repo, {"main.tf": "".join(module(f"acme/m{n}/aws", "1.0.0", f"m{n}") for n in range(30))})
    for command in (["lock"], ["install"], ["mirror", tmp_path / "mirror"]):
        tracemalloc.start()
        code, (_, peak) = repo.tfward(*command).code, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (code, peak < 20 * 2**21) == (0, True)


def test_the_check_fails_once_the_lock_is_deleted(locked_repo):
    locked_repo.commit({MODULE_LOCK: None})
    result = locked_repo.tfward("lock", "--check")
    assert (result.code, "no module lock to check" in result.err) == (2, True)
    assert locked_repo.tfward("lock", "--check", "--providers").code == 0


def test_the_way_back_to_a_commit_that_is_gone_works(locked_repo, upstreams, tmp_path):
    upstreams.app.write({"other.tf": PLAIN}).stage().git("commit", "-q", "--amend", "-m", "rewritten")
    upstreams.app.git("tag", "-f", "v1.0.0")
    (finding,) = locked_repo.tfward("lock", "--format", "json").findings
    assert ("?ref=" in finding["fix"], "`tfward mirror DIR`" in finding["fix"]) == (False, True)
    assert locked_repo.tfward("mirror", tmp_path / "mirror").code == 0
    remove_tree(tmp_path / "cache")
    installed(locked_repo, "--from", tmp_path / "mirror")
    assert not (locked_repo.path / "live/.terraform/modules/app/other.tf").exists()


def test_an_excluded_root_is_locked_when_it_is_named(locked_repo, upstreams):
    upstreams.publish_app("v2.0.0")
    policy = 'exclude = ["old/"]\n' + POLICY[".tfward.toml"]
    locked_repo.write({"old/main.tf": upstreams.call("v2.0.0"), ".tfward.toml": policy})
    assert "v2.0.0" not in locked_repo.tfward("lock").out
    for paths in (["old"], []):
        assert locked_repo.tfward("lock", *paths).code == 0
        assert entry(locked_repo, "/app v2.0.0")


@posix_only
def test_sigterm_ends_git_and_leaves_no_clone(repo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"git::http://127.0.0.1:{server.getsockname()[1]}/m?ref=v1.0.0"
        repo.write({"main.tf": module(source), **POLICY})
        run = subprocess.Popen(["tfward", "lock"], cwd=repo.path, stderr=subprocess.DEVNULL)
        server.settimeout(60)
        with server.accept()[0] as connection:
            connection.settimeout(60)
            connection.recv(65536)
            run.send_signal(signal.SIGTERM)
            assert run.wait() == 130
            assert connection.recv(1) == b""
    assert [name for name in os.listdir(repo.path / ".git") if name.startswith(".tfward-")] == []
