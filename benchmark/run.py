"""Measures tfward beside TFLint and Terraform, whole process. docs/performance.md has the method."""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import commits
import expressions
import generated
import listing
import modules
import patches
import pinning
import plans
import reviews
import vendored
from support.environment import isolated_environment
from support.registry import PLATFORMS, Registry, point_tools_at, signing_key
from support.repositories import LOCK, Folder, Repository, locked, module, requires
from timing import TFLINT, check_in, once, row, side_by_side, total


def check(work: Path, given: Path | None) -> None:
    directory = given or Repository(work / "monorepo").stage(generated.monorepo(300)).path
    # TFLint takes minutes, so it runs once, between two series of tfward's runs.
    runs = [once(["tfward", "check"], directory, (0, 1)) for _ in range(8)][1:]
    theirs = once([*TFLINT, "--recursive"], directory, (0, 1, 2))
    runs += [once(["tfward", "check"], directory, (0, 1)) for _ in range(8)]
    ours = sorted(runs)[len(runs) // 2]
    row("tflint --recursive", theirs)
    row("tfward check", ours, f"{theirs.seconds / ours.seconds:.0f} times faster")


def regression(work: Path, given: Path | None) -> None:
    """`check` beside that of another build, whose program OTHER_TFWARD names."""
    directory = given or Repository(work / "monorepo").stage(generated.monorepo(1500)).path
    commands = {
        "this build": ["tfward", "check"],
        "other build": [os.environ.get("OTHER_TFWARD", "tfward"), "check"],
    }
    timings = side_by_side(commands, directory, 15)
    for name, timing in timings.items():
        row(name, timing, f"{timing.seconds / timings['other build'].seconds:.2f} of the other build's time")


def scaling(work: Path, given: Path | None) -> None:
    for name, make in generated.GROWTH.items():
        folders = {scale: Folder(work / name / str(scale)).write(make(scale)) for scale in (1, 10)}
        commands = {str(scale): check_in(folder.path) for scale, folder in folders.items()}
        small, large = side_by_side(commands, work, 3).values()
        row(f"ten times the {name}", large, f"{large.seconds / small.seconds:.1f} times {small}")


def lock(work: Path, given: Path | None) -> None:
    flags = [f"-platform={platform}" for platform in PLATFORMS[:2]]
    with signing_key() as gpg, Registry(gpg) as registry:
        point_tools_at(registry, work)
        for number in range(5):
            registry.add_provider(f"acme/p{number}", extra={"payload": os.urandom(1_000_000)})
        files = {f"p{n}/main.tf": requires(f"acme/p{n}") for n in range(5)} | {
            "main.tf": "".join(module(f"./p{n}", name=f"p{n}") for n in range(5))
            + 'terraform {\n  backend "local" {}\n}\n'
        }
        repository = Folder(work / "roots")
        roots = [Folder(repository.path / str(number)).write(files) for number in range(200)]
        for root in roots:
            root.run("terraform", "get")
        theirs = total([once(["terraform", "providers", "lock", *flags], root.path) for root in roots])
        row("terraform providers lock in 200 roots", theirs, f"{len(registry.asked('.zip'))} downloads")
        for root in roots:
            root.write({LOCK: None})
        for label in ("tfward lock --add, with no locks", "tfward lock --add, again"):
            registry.requests.clear()
            ours = once(["tfward", "lock", "--add"], repository.path)
            assert all((root.path / LOCK).exists() for root in roots)
            row(
                label,
                ours,
                f"{len(registry.asked('.zip'))} downloads, {theirs.seconds / ours.seconds:.0f} times faster",
            )

        with zipfile.ZipFile(work / "large.zip", "w") as archive, archive.open("provider", "w") as member:
            for _ in range(500):
                member.write(os.urandom(1_000_000))
        registry.add_provider("acme/large", platforms=PLATFORMS[:1], zips={PLATFORMS[0]: work / "large.zip"})
        large = Folder(work / "large").write({LOCK: locked(*registry.zh.values(), provider="acme/large")})
        row(
            "tfward lock --add, 500 MB provider",
            once(["tfward", "lock", "--add", f"-{flags[0]}"], large.path),
        )


def audit(work: Path, given: Path | None) -> None:
    package = Repository(work / "package")
    package.commit(generated.large_module(), tag="v1.0.0")
    root = Folder(work / "root").write(
        {"main.tf": "".join(module(package.source("v1.0.0"), name=f"m{n}") for n in range(50))}
    )
    theirs = once(["terraform", "get"], root.path)
    row("terraform get, 50 copies", theirs)
    root.lock_and_accept()
    ours = side_by_side({"": ["tfward", "audit"]}, root.path, 5)[""]
    row("tfward audit", ours, f"{ours.seconds / theirs.seconds:.2f} of its time")


def pin(work: Path, given: Path | None) -> None:
    remotes = [Repository(work / f"remote{number}") for number in range(50)]
    for remote in remotes:
        remote.commit({"main.tf": ""}, tag="v1.0.0")
    text = generated.calls(10, lambda number: "<source>")
    files = {f"{n}/main.tf": text.replace("<source>", remotes[n % 50].source("main")) for n in range(500)}
    repository = Repository(work / "callers").stage(files)
    checking = side_by_side({"": ["tfward", "check"]}, repository.path, 5)[""]
    row("tfward check, 5,000 calls of 50 repositories", checking)
    os.environ["GIT_TRACE"] = str(work / "trace")
    pinning = once(["tfward", "pin", "--pin=sha"], repository.path)
    asked = Path(os.environ.pop("GIT_TRACE")).read_text().count("git ls-remote")
    row("tfward pin", pinning, f"{pinning.seconds / checking.seconds:.1f} times as long, {asked} ls-remote")
    repository.run("tfward", "check", "--pin=sha")


SCENARIOS: dict[str, Callable[[Path, Path | None], None]] = {
    scenario.__name__: scenario
    for scenario in (
        *(commits.commit, commits.hook, check, regression, expressions.units),
        *(scaling, expressions.expressions, patches.patches, reviews.reviews, pinning.pin_scaling),
        *(
            modules.module_lock,
            modules.locked_commit,
            modules.install,
            modules.unit_hook,
            modules.lock_growth,
        ),
        *(lock, audit, pin, plans.plans, vendored.vendored, listing.listing),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=[*SCENARIOS, "all", "generate"])
    parser.add_argument(
        "directory",
        nargs="?",
        type=Path,
        help="for commit, check and regression (default: a generated monorepo)",
    )
    options = parser.parse_args()
    if options.scenario == "generate":
        Folder(options.directory or "monorepo").write(generated.monorepo(1500))
        return
    if options.scenario == "all":
        # A command's peak memory counts this script's, so each part gets a fresh process.
        for name in SCENARIOS:
            subprocess.run([sys.executable, __file__, name, *sys.argv[2:]], check=True)
        return
    print(options.scenario, flush=True)
    with tempfile.TemporaryDirectory() as work:
        environment = isolated_environment(Path(work))
        os.environ.clear()
        os.environ.update(environment)
        SCENARIOS[options.scenario](Path(work), options.directory and options.directory.resolve())


if __name__ == "__main__":
    main()
