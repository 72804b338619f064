"""`tfward list --roots`."""

import pytest

from support.repositories import GIT, LOCK, locked, module, requires
from support.tools import posix_only

PROVIDER = 'provider "null" {}\n'
COMPONENT = 'component "a" {\n  source = "./lib"\n}\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a/main.tf": requires(backend=True)}, ["plain a"]),
        ({"a/main.tf": "", f"a/{LOCK}": locked()}, ["plain a"]),
        ({"a/main.tf": PROVIDER}, ["plain a"]),
        ({"a/main.tf": "", "a/terraform.tfvars": ""}, ["plain a"]),
        ({"main.tf": PROVIDER + module("./a"), "a/main.tf": PROVIDER}, ["plain ."]),
        ({"a/main.tf": 'provider "null" {\n  alias = "b"\n}\n'}, []),
        ({"a/main.tf": requires()}, []),
        (
            {"a/terragrunt.hcl": 'terraform {\n  source = "../b"\n}\n', "b/main.tf": PROVIDER},
            ["terragrunt a"],
        ),
        (
            {"a/terragrunt.hcl": 'include {\n  path = "../terragrunt.hcl"\n}\n', "terragrunt.hcl": ""},
            ["terragrunt a"],
        ),
        ({"a/a.tfcomponent.hcl": COMPONENT, "a/lib/main.tf": PROVIDER}, ["stack a"]),
        (
            {
                "live/terragrunt.stack.hcl": 'stack "s" {\n  source = "../s"\n  path = "s"\n}\n',
                "s/terragrunt.stack.hcl": 'unit "u" {\n  source = "${get_repo_root()}/u"\n  path = "u"\n}\n',
                "u/terragrunt.hcl": "",
            },
            ["terragrunt-stack live"],
        ),
        ({"a/main.tf": PROVIDER, ".tfward.toml": 'exclude = ["a/"]\n'}, []),
    ],
)
def test_what_is_a_root(repo, listed, files, expected):
    assert listed(repo.write(files), "kind path", "--roots") == expected


def test_a_directory_that_could_be_a_root_is_pointed_out(repo):
    result = repo.write({"a/main.tf": module("../b"), "b/main.tf": module(GIT)}).tfward("list", "--roots")
    assert "a is taken for a module" in result.err
    assert "b is taken" not in result.err


@posix_only
def test_the_lines_for_a_shell(repo):
    repo.write({"a  é /main.tf": PROVIDER, "b/terragrunt.hcl": 'terraform_binary = "tofu"\n'})
    assert repo.tfward("list", "--roots").out == "plain\tterraform\ta  é \nterragrunt\ttofu\tb\n"


@posix_only
def test_a_name_that_no_line_can_hold(repo, listed):
    assert repo.write({"a\nb/main.tf": PROVIDER}).tfward("list", "--roots").code == 2
    assert listed(repo, "path", "--roots") == ["a\nb"]
