"""The project's own checks fail when they should."""

import re
import runpy
import shutil
import sys

import pytest

from support.repositories import PROJECT, Folder
from support.tools import posix_only

STEPS = ("pip", "pytest", "ruff", "mypy", "lint-imports")


def run_ci(folder, failing=None):
    """Runs `.ci/run` with a stand-in for each program that it calls."""
    programs = [
        *(f".tools/bin/{name}" for name in ("terraform", "hg", "python3")),
        *(f".venv/bin/{name}" for name in STEPS),
    ]
    for path in programs:
        code = 3 if path == f".venv/bin/{failing}" else 0
        folder.write({path: f"#!/bin/sh\nexit {code}\n"})
        (folder.path / path).chmod(0o755)
    folder.write({".ci/run": (PROJECT / ".ci/run").read_bytes()})
    return folder.run("sh", ".ci/run", check=False)


@posix_only
def test_ci_passes_when_every_step_does(folder):
    assert run_ci(folder).code == 0


@posix_only
@pytest.mark.parametrize("step", STEPS)
def test_ci_fails_when_any_step_does(folder, step):
    assert run_ci(folder, failing=step).code == 3


@posix_only
def test_the_benchmark_times_a_finding_but_not_a_crash(tmp_path):
    once = runpy.run_path(str(PROJECT / "benchmark/timing.py"))["once"]
    assert once([sys.executable, "-c", "raise SystemExit(1)"], tmp_path, (0, 1)).seconds > 0
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        once([sys.executable, "-c", "1 / 0"], tmp_path, (0, 1))


@pytest.mark.parametrize("library", ["socket", "urllib.request", "http.client", "urllib3"])
def test_the_import_contracts_refuse_a_network_library_in_the_audit(tmp_path, monkeypatch, library):
    shutil.copytree(PROJECT / "hooks/tfward", tmp_path / "tfward")
    shutil.copy(PROJECT / "pyproject.toml", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    copy, audit = Folder(tmp_path), "tfward/commands/audit/command.py"
    result = copy.write({audit: f"import {library}\n" + copy.read(audit)}).run(
        "lint-imports", "--no-cache", check=False
    )
    assert result.code == 1
    assert f"audit.command -> {library.partition('.')[0]}" in result.out


@pytest.mark.parametrize("module", ["migration", "lock_writer"])
def test_the_import_contracts_keep_old_records_and_the_writer_to_lock(tmp_path, monkeypatch, module):
    shutil.copytree(PROJECT / "hooks/tfward", tmp_path / "tfward")
    shutil.copy(PROJECT / "pyproject.toml", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    copy, other = Folder(tmp_path), "tfward/commands/mirror/command.py"
    copy.write({other: f"import tfward.locking.{module}\n" + copy.read(other)})
    assert (
        f"mirror.command -> tfward.locking.{module}"
        in copy.run("lint-imports", "--no-cache", check=False).out
    )


def test_no_code_changes_a_project():
    assignment = re.compile(r"(?m)^.*\b_?project(?:\.\w+)+ (?:[|+]?=) .*$")
    assert [
        line for path in PROJECT.glob("hooks/**/*.py") for line in assignment.findall(path.read_text())
    ] == []
