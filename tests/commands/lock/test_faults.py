"""`tfward lock` when a server fails or the user interrupts."""

import os
import signal
import subprocess
import threading
import zipfile

import pytest

from support.locks import MAC_ANSWER, MAC_ZIP, RECORD, hang, lock_for, null_entries
from support.registry import zipped
from support.repositories import LOCK, locked
from support.tools import posix_only, start_in_foreground
from tfward.locking.lookup import PlatformLookup


def status(code):
    return lambda request: request.answer(b"", code)


def bomb():
    """Its directory says that one small entry unpacks to 3 GiB."""
    content = bytearray(zipped({"terraform-provider-null": b"0"}))
    size_field = content.rindex(zipfile.stringCentralDir) + 24
    content[size_field : size_field + 4] = (3 << 30).to_bytes(4, "little")
    return bytes(content)


FAULTS = {
    "timeout": (MAC_ANSWER, hang, "timed out"),
    "401": (MAC_ANSWER, status(401), "HTTP 401"),
    "404": (MAC_ANSWER, status(404), "HTTP 404"),
    "404-zip": (MAC_ZIP, status(404), "HTTP 404"),
    "429": (MAC_ANSWER, status(429), "HTTP 429"),
    "500": (MAC_ZIP, status(500), "HTTP 500"),
    "html": (MAC_ANSWER, lambda request: request.answer(b"<html>"), "not JSON"),
    "shape": (MAC_ANSWER, lambda request: request.answer({"shasum": 1}), "registry protocol"),
    "loop": (MAC_ZIP, lambda request: request.answer(b"", 302, Location=request.path), "redirects"),
    "cut": (MAC_ZIP, lambda request: request.answer(b"PK", **{"Content-Length": 999}), "was cut"),
    "huge": (MAC_ZIP, lambda request: request.answer(b"PK", **{"Content-Length": 1 << 40}), "larger than"),
    "checksum": (MAC_ZIP, lambda request: request.answer(zipped({"a": b"b"})), "checksum"),
    "republished": (None, zipped({"a": b"b"}), "not among the lock's zh:"),
    "bomb": (None, bomb(), "zip bomb"),
    "no-zip": (None, b"text", "not a valid zip"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_never_covered_and_loses_nothing(root, registry, fault):
    part, behaviour, cause = FAULTS[fault]
    if fault == "timeout":
        os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="2", TF_REGISTRY_DISCOVERY_RETRY="0")
    if part:
        registry.faults[part] = behaviour
    else:
        registry.add_provider(zips={"darwin_arm64": behaviour})
    if fault != "republished":
        root.write({LOCK: lock_for(registry, "linux_amd64", "darwin_arm64")})
    before = root.read(LOCK)
    result = root.tfward("lock", "--add")
    assert result.code == 2
    assert root.read(LOCK) == before
    assert list(null_entries(root)) == ["linux_amd64"]
    assert result.out.splitlines()[1].split()[-2:] == ["covered", "failed"]
    assert cause in result.err
    assert registry.host in result.err or "registry.terraform.io" in result.err
    assert root.check().rules == ["lock-unproven"]


def test_a_platform_does_not_wait_behind_one_that_hangs(root, registry, monkeypatch):
    os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="2", TF_REGISTRY_DISCOVERY_RETRY="0")
    is_hanging, entry = threading.Event(), PlatformLookup.entry

    def with_the_mac_first(lookup, question, *more):
        assert question.platform == "darwin_arm64" or is_hanging.wait(60)
        return entry(lookup, question, *more)

    registry.faults[MAC_ANSWER] = lambda request: is_hanging.set() or hang(request)
    monkeypatch.setattr(PlatformLookup, "entry", with_the_mac_first)
    result = root.write({LOCK: lock_for(registry, "linux_amd64", "darwin_arm64")}).tfward("lock")
    assert (result.code, "for linux_amd64" in result.err) == (2, False)
    assert list(null_entries(root)) == ["linux_amd64"]


@pytest.mark.parametrize("entry", [{"version": "9.9.9"}, {"provider": "acme/unknown"}])
def test_an_unknown_version_is_a_fault_and_not_unpublished(root, entry):
    result = root.write({LOCK: locked("h1:a", "h1:b", **entry)}).tfward("lock")
    assert result.code == 2
    assert "HTTP 404" in result.err
    assert RECORD not in root.snapshot()


@posix_only
def test_ctrl_c_keeps_what_was_learned(root, registry):
    # With more lookups than workers, one that starts late shows that an earlier one has finished.
    registry.add_provider(platforms=["linux_amd64", *(f"p{number}_x" for number in range(30))])
    has_started_last = threading.Event()
    registry.faults["p29_x.zip"] = lambda request: has_started_last.set() or hang(request)
    before = root.write({LOCK: lock_for(registry, "linux_amd64")}).read(LOCK)
    command = ["tfward", "lock", "--add", *(f"--platform=p{number}_x" for number in range(30))]
    with start_in_foreground(command, cwd=root.path, stderr=subprocess.PIPE, text=True) as process:
        assert has_started_last.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
        assert process.stderr.read() == "tfward: interrupted\n"
    assert root.read(LOCK) == before
    assert "p0_x" in null_entries(root)
    assert "p29_x" not in null_entries(root)
