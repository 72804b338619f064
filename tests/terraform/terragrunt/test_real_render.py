"""Each unit's source is the one that real Terragrunt renders."""

import json
import random

import pytest

from support.estates import units_of
from support.generated_estates import estate
from support.tools import need

pytestmark = pytest.mark.slow


def rendered_source(repo, directory):
    config = json.loads(repo.run("terragrunt", "render", "--json", cwd=directory).out)
    return (config.get("terraform") or {}).get("source")


def compare(repo, seed, units):
    """The sources by unit: tfward's, then Terragrunt's."""
    files = estate(random.Random(seed), units)
    found = units_of(repo.stage(files))
    ours = {name: unit.calls[0].source.text if unit.calls else None for name, unit in found.items()}
    for stack in ("dev/stack", "prod/stack"):
        repo.run("terragrunt", "stack", "generate", cwd=stack)
    paths = [path.parent.relative_to(repo.path).as_posix() for path in repo.path.rglob("terragrunt.hcl")]
    return ours, {name: rendered_source(repo, name) for name in paths if name != "catalog/unit"}


def test_sources_equal_those_that_terragrunt_renders(repo):
    need("terragrunt")
    ours, theirs = compare(repo, seed=1, units=16)
    assert ours == theirs
