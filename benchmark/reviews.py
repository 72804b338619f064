"""How the time of `tfward diff` and `tfward release` grows with the module and with its callers."""

from collections.abc import Callable
from pathlib import Path

from support.releases import block, output, resource, under, variable
from support.repositories import Repository
from support.upgrades import dependency, include, unit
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
    _units(work)


def _units(work: Path) -> None:
    """One pin moves for every unit. Each loses an input, and an output of the unit before it."""
    remote = Repository(work / "remote")
    remote.commit({"main.tf": variable() + output()}, tag="v1.0.0")
    remote.commit({"main.tf": ""}, tag="v2.0.0")
    pin = 'read_terragrunt_config(find_in_parent_folders("versions.hcl")).locals.pin'
    shared = {
        "root.hcl": unit(f"{remote.source()}?ref=${{{pin}}}"),
        "versions.hcl": block("locals", pin='"v1.0.0"'),
    }
    commands = {}
    for count in (150, 1500):
        files = {
            f"u{n}/terragrunt.hcl": include()
            + unit(inputs="{ a = dependency.d.outputs.id }", inner=dependency(f"../u{n - 1}"))
            for n in range(count)
        }
        repository = Repository(work / "units" / str(count))
        repository.commit(shared | files)
        repository.write({"versions.hcl": block("locals", pin='"v2.0.0"')})
        commands[str(count)] = ["tfward", "diff", str(repository.path)]
    small, large = side_by_side(commands, work, 3).values()
    row(
        "diff, ten times the units", large, f"{large.seconds / small.seconds:.1f} times {small.seconds:.2f} s"
    )
