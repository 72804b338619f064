"""Terragrunt units beside plain roots, and inputs on which expressions could cost more than their size."""

from collections.abc import Callable
from pathlib import Path

import generated
from support.repositories import GIT, Folder, Repository, module
from timing import check_in, row, side_by_side

_ROOT = """locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))
}
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { key = "${path_relative_to_include()}/state" }
}
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = <<EOF
provider "aws" {
  region = "${local.env.locals.region}"
}
EOF
}
"""
_APP = """locals {
  env      = read_terragrunt_config(find_in_parent_folders("env.hcl"))
  versions = yamldecode(file(find_in_parent_folders("versions.yaml")))
}
terraform {
  source = "github.com/acme/app//${local.env.locals.region}?ref=${local.versions.app}"
}
"""
_INCLUDE_ROOT = 'include "root" {\n  path   = find_in_parent_folders("root.hcl")\n  expose = true\n}\n'
_INCLUDE_APP = 'include "app" {\n  path = "${get_repo_root()}/common/app.hcl"\n}\n'


def estate(count: int) -> dict[str, str]:
    files = {"root.hcl": _ROOT, "common/app.hcl": _APP, "versions.yaml": "app: v1.2.3\n"}
    for number in range(count):
        team = f"teams/{number // 50}"
        files[f"{team}/env.hcl"] = f'locals {{\n  region = "region-{number // 50}"\n}}\n'
        unit = f"{_INCLUDE_ROOT}{_INCLUDE_APP}inputs = {{ n = {number} }}\n"
        files[f"{team}/{number}/terragrunt.hcl"] = unit
    return files


def _table(count: int) -> str:
    rows = "".join(f'    k{n} = "{GIT}//m{n}?ref=v1.0.{n}"\n' for n in range(count))
    return f"locals {{\n  table = {{\n{rows}  }}\n}}\n"


def _calls_on_one_map(count: int) -> dict[str, str]:
    calls = "".join(module(f"${{local.table.k{n}}}${{var.unset}}", name=f"m{n}") for n in range(count))
    return {"main.tf": 'variable "unset" {}\n' + _table(count) + calls}


def _chain(count: int, first: str) -> dict[str, str]:
    links = "".join(f"  l{n + 1} = local.l{n}\n" for n in range(count))
    calls = "".join(module(f"${{local.l{n}}}", name=f"m{n}") for n in range(count, 0, -1))
    return {"main.tf": f"locals {{\n  l0 = {first}\n{links}}}\n{calls}"}


def _units_on_one_map(count: int) -> dict[str, str]:
    files = {"root.hcl": _table(count)}
    for n in range(count):
        source = f"terraform {{\n  source = include.root.locals.table.k{n}\n}}\n"
        files[f"u{n}/terragrunt.hcl"] = _INCLUDE_ROOT + source
    return files


_GROWTH: dict[str, Callable[[int], dict[str, str]]] = {
    "dynamic calls on one map": lambda scale: _calls_on_one_map(100 * scale),
    "chain of locals": lambda scale: _chain(300 * scale, f'"{GIT}?ref=v1.0.0"'),
    "chain of dynamic locals": lambda scale: _chain(300 * scale, "uuid()"),
    "units on one map": lambda scale: _units_on_one_map(50 * scale),
    "repeats of */unit": lambda scale: {"a.hcl": "*/unit" * 5000 * scale},
}


def expressions(work: Path, given: Path | None) -> None:
    for number, (name, make) in enumerate(_GROWTH.items()):
        folders = {scale: Folder(work / str(number) / str(scale)).write(make(scale)) for scale in (1, 10)}
        commands = {str(scale): check_in(folder.path) for scale, folder in folders.items()}
        small, large = side_by_side(commands, work, 3).values()
        remark = f"{large.seconds / small.seconds:.1f} times {small}"
        row(f"ten times the {name}", large, remark)


def units(work: Path, given: Path | None) -> None:
    Repository(work / "roots").stage(generated.monorepo(1500))
    Repository(work / "units").stage(estate(1500))
    commands = {name: check_in(work / name) for name in ("roots", "units")}
    roots, terragrunt = side_by_side(commands, work, 3).values()
    row("1,500 plain roots", roots)
    row("1,500 Terragrunt units", terragrunt, f"{terragrunt.seconds / roots.seconds:.1f} times as long")
