"""Paths that start with a drive, as all do on Windows. The files are in memory, so this runs anywhere."""

import sys

import pytest

from support.repositories import GIT
from support.units import source
from tfward.repository.trees import MemoryTree
from tfward.terraform.reader import Reader
from tfward.terraform.terragrunt import Estate

ROOTS = ["/work/live", "C:/work/live"]
if sys.platform == "win32":
    ROOTS.append("//server/share/live")


@pytest.fixture(params=ROOTS)
def root(request):
    return request.param


def unit_in(root, files, links=None):
    tree = MemoryTree(
        {f"{root}/{name}": text.encode() for name, text in files.items()},
        {f"{root}/{name}": target for name, target in (links or {}).items()},
    )
    tree.root = root
    [unit] = Estate(Reader(tree)).units([f"{root}/prod/app/terragrunt.hcl"])
    return unit


def including(path):
    return {
        "root.hcl": source(f"{GIT}?ref=v1"),
        "prod/app/terragrunt.hcl": f"include {{\n path = {path}\n}}\n",
    }


@pytest.mark.parametrize(
    "path",
    [
        'find_in_parent_folders("root.hcl")',
        '"../../root.hcl"',
        '"${get_repo_root()}/root.hcl"',
        '"${get_terragrunt_dir()}/../../root.hcl"',
        '"${get_path_to_repo_root()}/root.hcl"',
        '"${dirname(find_in_parent_folders("root.hcl"))}/root.hcl"',
        'abspath("../../root.hcl")',
    ],
)
def test_an_include_is_found(root, path):
    assert [call.parsed.ref for call in unit_in(root, including(path)).calls] == ["v1"]


def test_a_path_cannot_climb_out_of_its_drive(root):
    top = root.removesuffix("/live").removesuffix("/work")
    files = including(f'"{"../" * 9}{root.removeprefix(top)}/root.hcl"')
    assert [call.parsed.ref for call in unit_in(root, files).calls] == ["v1"]


def test_an_include_is_found_through_a_link_with_a_full_path(root):
    unit = unit_in(root, including('"../link.hcl"'), {"prod/link.hcl": f"{root}/root.hcl"})
    assert [call.parsed.ref for call in unit.calls] == ["v1"]


@pytest.mark.parametrize(
    ("function", "value"),
    [
        ("path_relative_to_include", "prod/app"),
        ("path_relative_from_include", "../.."),
        ("get_path_from_repo_root", "prod/app"),
    ],
)
def test_a_relative_path_has_no_drive(root, function, value):
    files = including('"../../root.hcl"') | {"root.hcl": source(f"{GIT}?ref=${{{function}()}}")}
    assert [call.parsed.ref for call in unit_in(root, files).calls] == [value]


def test_a_source_that_starts_with_a_known_directory_is_local(root):
    files = {"prod/app/terragrunt.hcl": source('${get_repo_root()}/modules/${get_env("NAME")}')}
    [call] = unit_in(root, files).calls
    assert call.parsed.is_local


def test_a_file_url_has_a_slash_before_the_drive():
    unit = unit_in("C:/live", {"prod/app/terragrunt.hcl": source("file:///C:/live/modules")})
    assert unit.local_source_of(unit.calls[0]).package == "C:/live/modules"
