"""The module lock: making it, what it adds to a commit, and installing from it."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import generated
from commits import local_hooks
from support.deployments import HOOK, INCLUDE
from support.locked_estates import commit_locked
from support.registry import Registry, point_tools_at
from support.repositories import Repository, module
from support.units import source as unit_block
from timing import Timing, median, once, row, total

_BACKEND = 'terraform {\n  backend "local" {}\n}\n'


def _packages(work: Path, count: int, files: dict[str, str], history: int = 0) -> list[str]:
    """Each commit of the history has 25 KB that no other has."""
    packages = [Repository(work / f"package{number}") for number in range(count)]
    for number, package in enumerate(packages):
        for _ in range(history):
            package.commit({"NAME": os.urandom(25_000)})
        package.commit(files | {"NAME": str(number)}, tag="v1.0.0")
        if history:
            package.git("gc", "-q")  # A server keeps its objects packed.
    return [package.source("v1.0.0") for package in packages]


def _estate(path: Path, sources: list[str], roots: int, calls: int) -> Repository:
    repository = Repository(path)
    for root in range(roots):
        blocks = (module(sources[(root * calls + n) % len(sources)], name=f"m{n}") for n in range(calls))
        repository.write({f"roots/{root}/main.tf": f"# {root}\n" + _BACKEND + "".join(blocks)})
    return repository


def module_lock(work: Path, given: Path | None) -> None:
    repository = _estate(work / "estate", _packages(work, 20, {"main.tf": ""}), 200, 5)
    for number, label in enumerate(("tfward lock, 200 roots and 20 packages", "the same, again")):
        trace = work / f"trace{number}"
        os.environ["GIT_TRACE"] = str(trace)
        timing = once(["tfward", "lock", "--modules"], repository.path)
        commands = trace.read_text()
        row(
            label,
            timing,
            f"{commands.count('git fetch')} fetches, {commands.count('git ls-remote')} ls-remote",
        )


def locked_commit(work: Path, given: Path | None) -> None:
    """Two repositories of 100 roots that call 300 packages. One has a module lock."""
    sources = _packages(work, 300, {"main.tf": ""})
    hooks = json.dumps({"repos": [local_hooks("tfward")]})
    repositories = [_estate(work / name, sources, 100, 3) for name in ("without", "with")]
    repositories[1].run("tfward", "lock", "--modules")
    for repository in repositories:
        repository.git("config", "gc.auto", "0")  # which would run in the background
        repository.commit({".pre-commit-config.yaml": hooks})
        repository.run("pre-commit", "install")
    rounds = []
    for _ in range(31):
        for repository in repositories:
            repository.stage({"roots/0/main.tf": repository.read("roots/0/main.tf") + "# an edit\n"})
        rounds.append([once(["git", "commit", "-q", "-m", "change"], each.path) for each in repositories])
    before, after = (median(list(timings)) for timings in zip(*rounds[1:], strict=True))
    row("a commit with no module lock", before)
    row("with 300 locked packages", after, f"{after.seconds / before.seconds:.2f} times as long")


def _megabytes_on_disk(*paths: Path) -> float:
    """`du` counts a file with several links once."""
    return int(subprocess.check_output(["du", "-skc", *paths]).splitlines()[-1].split()[0]) / 1000


def install(work: Path, given: Path | None) -> None:
    """Roots with six calls of four packages, each the size of terraform-aws-eks and with 200 commits."""
    sources = _packages(work, 4, generated.large_module(), history=200)

    def measured(label: str, timing: Timing, directory: Path) -> None:
        row(label, timing, f"{timing.cpu_seconds:.1f} s CPU, {_megabytes_on_disk(directory):.0f} MB on disk")

    plain = _estate(work / "plain", sources, 30, 6).path / "roots"
    measured(
        "terraform get in 30 roots",
        total([once(["terraform", "get"], root) for root in plain.iterdir()]),
        plain,
    )
    for count in (30, 300):
        repository = _estate(work / f"estate{count}", sources, count, 6)
        roots = repository.path / "roots"
        assert repository.lock_and_accept().code == 0
        shutil.rmtree(Path(os.environ["TFWARD_CACHE_DIR"]) / "packages")
        measured(
            f"tfward install, {count} roots, cold cache", once(["tfward", "install"], repository.path), roots
        )
        copy = work / f"copy{count}"
        measured("a plain copy of the result", once(["cp", "-R", str(roots), str(copy)], work), copy)


def unit_hook(work: Path, given: Path | None) -> None:
    """Terragrunt's hook on a unit whose source calls three packages, each the size of terraform-aws-eks."""
    nested = _packages(work, 3, generated.large_module())
    source = Repository(work / "source")
    calls = "".join(module(address, name=f"n{number}") for number, address in enumerate(nested))
    source.commit(generated.large_module() | {"nested.tf": calls}, tag="v1.0.0")
    text = INCLUDE + unit_block(source.source("v1.0.0"))
    for count in (10, 1000):
        files = {f"units/{number}/terragrunt.hcl": text for number in range(count)}
        repository = Repository(work / f"estate{count}")
        commit_locked(repository, files | {"root.hcl": HOOK})
        unit = repository.path / "units/0"
        repository.run("terragrunt", "init", "--tf-path", _stub(work), cwd=unit)
        (cache,) = unit.glob(".terragrunt-cache/*/*/")
        hook = ["env", "TG_CTX_COMMAND=plan", "tfward", "install", str(unit), "--terragrunt-source="]
        for label, edit in (("an unchanged unit", ""), ("one whose inputs changed", "# an edit\n")):
            timings = []
            for _ in range(12):
                (unit / "terragrunt.hcl").write_text((unit / "terragrunt.hcl").read_text() + edit)
                timings.append(once(hook, cache))
            timing = median(timings[1:])
            row(f"the hook on {label}, of {count:,}", timing, f"{timing.cpu_seconds:.2f} s CPU")


def _stub(work: Path) -> Path:
    """Stands in for Terraform, since no provider has the generated resources."""
    (work / "terraform").write_text("#!/bin/sh\necho Terraform v1.15.5\n")
    (work / "terraform").chmod(0o755)
    return work / "terraform"


def lock_growth(work: Path, given: Path | None) -> None:
    """`lock` and a first `mirror`, with a warm cache, on packages from a registry."""
    # The entries, the distinct packages among them, and each one's megabytes of data
    sizes = {"entries": [(200, 1, 0), (2000, 1, 0)], "packages": [(10, 10, 5), (100, 100, 5)]}
    sizes["size of a package"] = [(1, 1, 20), (1, 1, 200)]
    with Registry() as registry:
        point_tools_at(registry, work)
        for name, pair in sizes.items():
            small, large = (_growth_step(work / f"{name}{size}", registry, *size) for size in pair)
            for command, before, after in zip(("lock", "mirror"), small, large, strict=True):
                growth = f"{after.seconds / before.seconds:.1f} times {before}"
                row(f"{command}, ten times the {name}", after, growth)


def _growth_step(path: Path, registry: Registry, entries: int, packages: int, megabytes: int) -> list[Timing]:
    repository = Repository(path / "repository")
    for number in range(packages):
        with zipfile.ZipFile(path / f"{number}.zip", "w") as archive:
            archive.writestr("main.tf", "")
            for part in range(megabytes):
                archive.writestr(f"data{part}", os.urandom(1_000_000))
        registry.routes[f"/{number}.zip"] = path / f"{number}.zip"
    for number in range(entries):
        registry.add_module(f"acme/m{number}/aws", "1.0.0", f"/{number % packages}.zip")
        repository.write(
            {f"r{number // 10}/m{number}.tf": module(f"acme/m{number}/aws", "1.0.0", f"m{number}")}
        )
    repository.run("tfward", "lock", "--modules")
    return [
        once(["tfward", *words], repository.path)
        for words in (["lock", "--modules"], ["mirror", "../mirror"])
    ]
