"""How the time of `tfward diff` and `tfward release` grows with the module."""

from collections.abc import Callable
from pathlib import Path

from support.releases import resource, under, variable
from support.repositories import Repository
from timing import row, side_by_side


def _defaults(count: int, side: int) -> str:
    return "".join(variable(f"v{n}", type="number", default=2 * n + side) for n in range(count))


def _renames(count: int, side: int) -> str:
    return "".join(resource(f"r{2 * n + side}", input=n) for n in range(count))


_CHANGES: dict[str, Callable[[int, int], str]] = {
    "changed defaults": _defaults,
    "renamed resources": _renames,
}


def reviews(work: Path, given: Path | None) -> None:
    for name, make in _CHANGES.items():
        commands: dict[str, dict[str, list[str]]] = {"diff": {}, "release": {}}
        for count in (300, 3000):
            repository = Repository(work / name / str(count))
            repository.commit(under("module", make(count, 0)), tag="module/v1.0.0")
            repository.write(under("old", make(count, 0)) | under("module", make(count, 1)))
            old, new = str(repository.path / "old"), str(repository.path / "module")
            commands["diff"][str(count)] = ["tfward", "diff", old, new]
            commands["release"][str(count)] = ["tfward", "release", new, "--version", "1.0.1"]
        for command, sizes in commands.items():
            small, large = side_by_side(sizes, work, 3).values()
            growth = f"{large.seconds / small.seconds:.1f} times {small.seconds:.2f} s"
            row(f"{command}, ten times the {name}", large, growth)
