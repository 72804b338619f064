"""The limit on the evaluator's work in one check."""

import os
import sys

import pytest

from support.repositories import GIT
from tfward.system import processes

pytestmark = pytest.mark.slow
COSTLY = (
    'length([for a in split("", "0123456789") : a if length([for b in split("", "0123456789") : b]) > 0])'
)
SELECT = "--select=tfward-pinned-modules"


def unit(number):
    return f'terraform {{\n  source = "{GIT}?ref=v${{{number}}}.0.0"\n}}\n'


def units(text):
    return {f"u{number}/terragrunt.hcl": text for number in range(12)}


def test_units_that_are_each_within_the_limit_are_refused_together(repo, monkeypatch):
    monkeypatch.setattr(processes, "MOST_STEPS", 1000)
    assert repo.stage({"u0/terragrunt.hcl": unit(COSTLY)}).check(SELECT).code == 0
    repo.stage(units(unit(COSTLY)))
    for result in (repo.check(), repo.check("--hook", *units("")), repo.check("--update-baseline")):
        assert result.code == 2
        assert "limit of 1,000 steps" in result.err
        assert "u0/terragrunt.hcl" in result.err
    assert not (repo.path / ".tfward").exists()


def test_the_commit_that_removes_the_cost_passes(repo, monkeypatch):
    monkeypatch.setattr(processes, "MOST_STEPS", 1000)
    including = 'include {\n  path = "../root.hcl"\n}\n'
    per_unit = COSTLY.replace("> 0", "> 0 * length(get_terragrunt_dir())")
    repo.commit(units(including) | {"root.hcl": unit(per_unit)})
    assert repo.check(SELECT).code == 2
    assert repo.stage({"root.hcl": unit(1)}).check("--hook", SELECT, "root.hcl").code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="work is shared only on Linux")
@pytest.mark.parametrize("cores", [1, 2, 4])
@pytest.mark.parametrize(("limit", "is_refused"), [(1200, False), (1199, True), (100, True)])
def test_the_limit_is_the_same_for_any_number_of_processes(monkeypatch, cores, limit, is_refused):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(processes, "MOST_STEPS", limit)
    worked_out = set()

    def work(keys):
        for key in {"common", *keys} - worked_out:  # each process works "common" out for itself
            worked_out.add(key)
            processes.meter.charge(200 if key == "common" else 1, frozenset({"/main.tf"}))

    refused = False
    try:
        with processes.work_limit():
            for start in range(0, 1000, 50):
                processes.in_shares(work, list(range(start, start + 50)), weight=200)
    except processes.TooMuchWork:
        refused = True
    assert refused == is_refused
