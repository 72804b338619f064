"""On random commits, a hook reports what `tfward check` says of the commit and of its parent.

TFWARD_FUZZ=N runs N times as many, and moves to other seeds.
"""

import os
from random import Random
from typing import NamedTuple

import pytest

from support.generated_policies import GeneratorWithPolicies
from support.generated_repository import BASELINE, Generator
from support.mutations import SCALE
from support.repositories import Link
from support.tools import posix_only

pytestmark = pytest.mark.slow
COMMITS = 20
HOOKS = [[], [], ["--select=tfward-pinned-modules"], ["--select=tfward-lock-platforms"]]


class Error(NamedTuple):
    paths: frozenset[str]
    fingerprint: str


def errors(result):
    """A finding at a pin that units share stands for one in each of their sources."""
    return {
        Error(frozenset({finding["path"], source["path"]}), source["fingerprint"])
        for finding in result.findings
        for source in finding.get("sources", [finding])
        if finding["severity"] == "error"
    }


def apply(repo, change):
    for name, content in change.items():
        if content is not None and not isinstance(content, Link):
            (repo.path / name).unlink(missing_ok=True)  # it may be a link, whose target must stay
    repo.write(change).git("add", "-Af")


def hook_in_a_range(repo, monkeypatch, options, passed):
    """Runs the hook on the staged change as a commit, with its parent checked out."""
    commit = repo.commit()
    repo.git("reset", "-q", "--hard", "HEAD~")
    with monkeypatch.context() as patch:
        patch.setenv("PRE_COMMIT_FROM_REF", "HEAD")
        patch.setenv("PRE_COMMIT_TO_REF", commit)
        on_disk = [name for name in passed if os.path.lexists(repo.path / name)]
        result = repo.check("--hook", *options, *on_disk)
    repo.git("read-tree", "--reset", "-u", commit)
    return result


@posix_only
@pytest.mark.parametrize("seed", range(2 * SCALE))
@pytest.mark.parametrize("kind", [Generator, GeneratorWithPolicies])
def test_the_hook_reports_errors_in_staged_files_and_new_errors_elsewhere(repo, monkeypatch, kind, seed):
    random = Random(f"{seed} {SCALE}")
    generator = kind(random, has_units=seed % 2 == 1)
    files = generator.repository()
    repo.stage(files)
    if kind is GeneratorWithPolicies:
        repo.tfward("check", "--update-baseline")
    repo.commit()
    breaks_elsewhere = 0
    for _ in range(COMMITS):
        options = random.choice(HOOKS)
        old = {error.fingerprint for error in errors(repo.check(*options))}
        change = generator.change(files)
        apply(repo, {name: new for name, new in change.items() if new is not None or name in files})
        if random.random() < 0.1:
            repo.tfward("check", "--update-baseline", random.choice(["live", "."]))
            repo.git("add", BASELINE)

        staged = repo.git("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=d").split()
        passed = [name for name in staged if name != "lib/alias"]
        now = errors(repo.check(*options))
        expected = {error for error in now if error.paths & set(staged) or error.fingerprint not in old}
        if random.random() < 0.25:
            result = hook_in_a_range(repo, monkeypatch, options, passed)
        else:
            result = repo.check("--hook", *options, *passed)
        assert errors(result) == expected, change
        assert bool(result.code) == bool(expected)

        breaks_elsewhere += any(error.paths.isdisjoint(staged) for error in expected)
        if expected and random.random() < 0.85:  # the rest go in with --no-verify, and become old errors
            repo.git("reset", "-q", "--hard")
        else:
            repo.commit()
            files = {name: content for name, content in (files | change).items() if content is not None}
    print(f"{breaks_elsewhere} of {COMMITS} commits broke a file that they did not touch")
    assert breaks_elsewhere > 0 or SCALE > 1
