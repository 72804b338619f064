"""What 20 vendored copies add to a commit that touches none of them."""

import json
from pathlib import Path

import generated
from commits import local_hooks
from support.repositories import LOCK, Repository, locked, module
from timing import Timing, median, once, row

_COPIES = 20
_RUNS = 40
_ROOT = "teams/0/0"


def _package(work: Path, given: Path | None) -> Repository:
    """Shaped like terraform-aws-eks: 180 files, of which 60 are not examples, tests or docs."""
    if given:
        return Repository(given)
    package = Repository(work / "package")
    others = [*(f"templates/{n}.tpl" for n in range(26)), *(f"tests/rendered/{n}.txt" for n in range(52))]
    package.commit(generated.large_module() | {name: f"{name}\n" * 100 for name in others})
    return package


def _repository(path: Path, source: str, *, has_copies: bool) -> Repository:
    """100 locked roots, and 20 more that each call a release of their own."""
    lock = locked("h1:a", "h1:b", "zh:c", provider="hashicorp/aws", version="5.0.0")
    files = generated.with_local_modules(100)
    files |= {f"teams/{number // 50}/{number}/{LOCK}": lock for number in range(100)}
    files |= {f"clusters/{n}/main.tf": module(f"{source}?ref=v1.{n}.0") for n in range(_COPIES)}
    hooks = local_hooks("tfward")
    repository = Repository(path).write(files | {".pre-commit-config.yaml": json.dumps({"repos": [hooks]})})
    repository.git("config", "gc.auto", "0")  # which would run in the background
    if has_copies:
        repository.run("tfward", "vendor", "clusters")
    repository.commit()
    repository.run("pre-commit", "install")
    return repository


def _timed_commit(repository: Repository, files: list[str]) -> Timing:
    repository.stage({name: repository.read(name) + "# an edit\n" for name in files})
    return once(["git", "commit", "-q", "-m", "change"], repository.path)


def vendored(work: Path, given: Path | None) -> None:
    """The given directory is a git repository of a module, whose last commit is used."""
    package = _package(work, given)
    upstream = Repository(work / "upstream")
    upstream.git("pull", "-q", package.path, "HEAD")
    for number in range(_COPIES):
        upstream.commit({"VERSION": str(number)}, tag=f"v1.{number}.0")
    without = _repository(work / "without", upstream.source(), has_copies=False)
    with_copies = _repository(work / "with", upstream.source(), has_copies=True)
    print(f" {len(with_copies.git('ls-files', 'vendored').splitlines()):,} files in the copies")
    changes = {
        "five files of a root": [f"{_ROOT}/{LOCK}", *(f"{_ROOT}/part{number}.tf" for number in range(4))],
        "a caller of a copy": ["clusters/0/main.tf"],
    }
    for label, files in changes.items():
        # They take turns, so that a busy machine slows both alike.
        rounds = [
            (_timed_commit(without, files), _timed_commit(with_copies, files)) for _ in range(_RUNS + 1)
        ]
        before, after = (median(list(timings)) for timings in zip(*rounds[1:], strict=True))
        row(f"{label}, without copies", before)
        row(f"{label}, with {_COPIES} copies", after, f"{after.seconds / before.seconds:.2f} times as long")
