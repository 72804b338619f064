"""Five-file commits of each kind, with the hook beside TFLint."""

import os

import generated
from support.repositories import LOCK, Repository, locked, module
from timing import TFLINT, row, side_by_side

EVERYTHING = "tfward check --hook"
_BRANCH_REF = module("github.com/acme/old?ref=main", name="old")
_PATH_PATTERNS = """
exclude = ["examples/", "**/fixtures/*.tf"]

[[override]]
paths = ["teams/*/", "modules/**"]
tag-patterns = ["build-*"]
"""


def compare(repository: Repository, label: str, *programs: str, within: str = ".", runs: int = 100) -> None:
    by_directory: dict[str, list[str]] = {}
    for path in repository.git("ls-files", f"{within}/*.tf").splitlines():
        by_directory.setdefault(os.path.dirname(path), []).append(path)
    groups = [files[:5] for files in by_directory.values() if len(files) >= 5]
    if not groups:
        raise SystemExit("no directory there has five .tf files")
    files = groups[len(groups) // 2]
    commands = {program: [*program.split(), *files] for program in programs or [EVERYTHING]}
    commands["tflint"] = [*TFLINT, f"--chdir={os.path.dirname(files[0]) or '.'}"]
    timings = side_by_side(commands, repository.path, runs)
    print(f" {label}")
    for name, timing in timings.items():
        row(name, timing, f"{timing.seconds / timings['tflint'].seconds:.2f} of TFLint's time")


def in_monorepo(repository: Repository, roots: int) -> None:
    """Each commit meets the repository as the one before left it."""

    def append(path: str, text: str) -> None:
        repository.write({path: repository.read(path) + text}).git("add", path)

    def measure(label: str, within: str) -> None:
        compare(repository, f"{label} (roots: {roots:,})", within=within)

    root, child = "teams/0/0", "modules/rare"
    repository.git("config", "gc.auto", "0")  # which would run in the background
    repository.commit(generated.with_local_modules(roots))
    row("git ls-files", side_by_side({"": ["git", "ls-files", "-z"]}, repository.path, 100)[""])
    measure("a root", root)

    append(f"{root}/modules.tf", _BRANCH_REF)
    append(f"{child}/modules.tf", _BRANCH_REF)
    repository.run("tfward", "init", "--repo", "https://example.invalid/tfward", "--rev", "v1")
    append(".tfward.toml", _PATH_PATTERNS)
    measure("with a policy, and a baseline that excuses it", root)

    lock = locked("h1:a", "h1:b", provider="hashicorp/aws", version="5.0.0")
    repository.commit({f"teams/{n // 50}/{n}/{LOCK}": lock for n in range(roots)})
    measure("and a lock", root)

    for number, name in enumerate(sorted(generated.child())[:5]):
        append(f"{child}/{name}", generated.resources(1, f"new{number}_"))
    measure("a child module", child)
    append(f"{child}/modules.tf", 'provider "new" {}\n')
    measure("a new provider in that child", child)
    compare(
        repository, f"and a new policy (roots: {roots:,})", f"{EVERYTHING} .tfward.toml", within=root, runs=5
    )
