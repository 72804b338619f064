"""Whole commits through pre-commit, and the hook alone on each kind of change."""

import json
import os
import shutil
from pathlib import Path

import yaml

import generated
from support.repositories import LOCK, PROJECT, Repository, locked
from timing import Timing, median, once, row, side_by_side

PLATFORMS = ("linux_amd64", "darwin_arm64")
_RUNS = 30


def local_hooks(*ids: str) -> dict[str, object]:
    """tfward's hooks as the manifest has them, run from the installation on PATH."""
    manifest = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_bytes())
    hooks = [hook | {"language": "system"} for hook in manifest if hook["id"] in ids]
    return {"repo": "local", "hooks": hooks}


def _rival_hooks(checkout: Path) -> dict[str, object]:
    rules = ["--args=--only=terraform_module_pinned_source", "--args=--only=terraform_module_version"]
    platforms = [f"--args=-platform={platform}" for platform in PLATFORMS]
    hooks = [
        {"id": "terraform_tflint", "args": [*rules, "--args=--call-module-type=none"]},
        {
            "id": "terraform_providers_lock",
            "args": ["--hook-config=--mode=check-lockfile-is-cross-platform", *platforms],
        },
    ]
    return {"repo": str(checkout), "rev": Repository(checkout).git("rev-parse", "HEAD"), "hooks": hooks}


def _files_of_a_sound_root(repository: Repository) -> list[str]:
    """Four `.tf` files and a lock that every tool passes, so that each commit runs to its end."""
    report = repository.run("tfward", "check", "--format=json", check=False)
    failing = {os.path.dirname(found["path"]) for found in report.findings if found["severity"] == "error"}
    for lock in repository.git("ls-files", f"*/{LOCK}").splitlines():
        directory = os.path.dirname(lock)
        files = repository.git("ls-files", f":(glob){directory}/*.tf").splitlines()
        if len(files) >= 4 and directory not in failing:
            return [*files[:4], lock]
    raise SystemExit("no root there has four .tf files and a lock that passes")


def timed_commit(repository: Repository, hooks: dict[str, object], files: list[str]) -> Timing:
    repository.commit({".pre-commit-config.yaml": json.dumps({"repos": [hooks]})})
    repository.stage({name: repository.read(name) + "# an edit\n" for name in files})
    return once(["git", "commit", "-q", "-m", "change"], repository.path)


def commit(work: Path, given: Path | None) -> None:
    """RIVAL_HOOKS names a local clone of antonbabenko/pre-commit-terraform."""
    if given:
        repository = Repository(shutil.copytree(given, work / "copy", symlinks=True))
    else:
        repository = Repository(work / "monorepo").write(_locked_monorepo(100))
    repository.git("config", "gc.auto", "0")  # which would run in the background
    repository.commit()
    repository.run("pre-commit", "install")
    files = _files_of_a_sound_root(repository)
    idle = {"id": "idle", "name": "idle", "entry": "true", "language": "system"}
    setups = {
        "a hook that does nothing": {"repo": "local", "hooks": [idle]},
        "tfward": local_hooks("tfward"),
    }
    if rival := os.environ.get("RIVAL_HOOKS"):
        setups["pre-commit-terraform"] = _rival_hooks(Path(rival))
    rounds = [
        {name: timed_commit(repository, hooks, files) for name, hooks in setups.items()}
        for _ in range(_RUNS + 1)
    ]
    timings = {name: median([times[name] for times in rounds[1:]]) for name in setups}
    floor = timings["a hook that does nothing"]
    print(f" five files in {os.path.dirname(files[0])}")
    for name, timing in timings.items():
        row(name, timing, f"{timing.seconds / floor.seconds:.2f} times as long")


def _locked_monorepo(roots: int) -> dict[str, str]:
    lock = locked("h1:a", "h1:b", "zh:c", provider="hashicorp/aws", version="5.0.0")
    locks = {f"teams/{number // 50}/{number}/{LOCK}": f"# {number}\n{lock}" for number in range(roots)}
    return generated.with_local_modules(roots) | locks


def hook(work: Path, given: Path | None) -> None:
    """The hook's own process, on each kind of change among 1,500 locked roots."""
    repository = Repository(work / "monorepo")
    repository.git("config", "gc.auto", "0")
    repository.commit(_locked_monorepo(1500) | {".tfward.toml": "", "notes.md": ""})
    changes = {
        "a file that tfward does not read": ("notes.md", "text"),
        "a root": ("teams/0/0/modules.tf", "# an edit"),
        "a child module": ("modules/rare/modules.tf", "# an edit"),
        "a child module's providers": ("modules/rare/modules.tf", 'provider "aws" { version = ">= 1" }'),
        "the policy": (".tfward.toml", "# an edit"),
    }
    for label, (path, line) in changes.items():
        repository.stage({path: f"{repository.read(path)}{line}\n"})
        row(label, side_by_side({"": ["tfward", "check", "--hook", path]}, repository.path, 7)[""])
        repository.git("reset", "--hard")
    units = Repository(work / "units")
    units.commit(generated.terragrunt_estate(500))
    path = "e0/u0/terragrunt.hcl"
    units.stage({path: f"{units.read(path)}# an edit\n"})
    row("one of 500 units", side_by_side({"": ["tfward", "check", "--hook", path]}, units.path, 7)[""])
