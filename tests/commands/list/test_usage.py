"""Which modules and providers `tfward list` finds."""

import json
import sys

import pytest

from support.repositories import GIT, LOCK, PROJECT, SHA, Folder, locked, module, requires

DNS = "git.example.com/ops/dns"


def unit(source):
    return f'terraform {{\n  source = "{source}"\n}}\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (module("acme/vpc/aws", "= 1.2"), "registry.terraform.io/acme/vpc/aws 1.2.0 None"),
        (module("acme/vpc/aws//sub", "~> 1.2"), "registry.terraform.io/acme/vpc/aws//sub None ~> 1.2"),
        (module("git@git.example.com:ops/dns.git?ref=main"), f"{DNS} main None"),
        (module("${local.a}?ref=v1.0.0") + f'locals {{\n  a = "{GIT}"\n}}\n', f"{DNS} v1.0.0 None"),
        (module("oci://oci.example.com/a/b?tag=1.0.0"), "oci.example.com/a/b 1.0.0 None"),
        (module("../lib"), "./lib None None"),
        ("\ufeff" + module(f"{GIT}?ref=v1.0.0").replace("\n", "\r\n"), f"{DNS} v1.0.0 None"),
    ],
)
def test_a_call(repo, listed, text, expected):
    assert listed(repo.write({"live/main.tf": text}), "source version constraint") == [expected]


def test_a_commit_is_shown_with_its_comment(repo, listed):
    repo.write({"main.tf": f'module "m" {{\n  source = "{GIT}?ref={SHA}" # v1.2.3\n}}\n'})
    assert listed(repo, "version version_comment") == [f"{SHA} v1.2.3"]


def test_each_unit_has_a_row_for_a_shared_source(repo, listed):
    include = 'include {\n  path = "../app.hcl"\n}\n'
    files = {"app.hcl": unit(GIT + "?ref=${basename(get_terragrunt_dir())}")}
    repo.write(files | {"v1.10.0/terragrunt.hcl": include, "v1.9.0/terragrunt.hcl": include})
    assert listed(repo, "version path unit") == ["v1.9.0 app.hcl v1.9.0", "v1.10.0 app.hcl v1.10.0"]


def test_what_a_unit_generates_is_listed(repo, listed):
    code = module(f"{GIT}?ref=v2.0.0") + requires("acme/x", ">= 2")
    block = f'\ngenerate "g" {{\n  path = "g.tf"\n  if_exists = "overwrite"\n  contents = <<E\n{code}E\n}}\n'
    assert listed(repo.write({"a/terragrunt.hcl": block}), "source path unit") == [
        f"{DNS} a/terragrunt.hcl a",
        "registry.terraform.io/acme/x a/terragrunt.hcl a",
    ]


@pytest.mark.parametrize("case", sorted(path.name for path in (PROJECT / "tests/cases").iterdir()))
def test_every_call_that_check_counts_has_a_row(repo, listed, case):
    repo.stage(Folder(PROJECT / "tests/cases" / case).snapshot())
    assert listed(repo, "kind").count("module") == json.loads(repo.check().out)["summary"]["module_calls"]


def test_providers_come_from_locks_and_requirements(repo, listed):
    files = {
        "live/main.tf": requires(version="~> 1.0") + 'resource "random_id" "a" {}\n',
        f"live/{LOCK}": locked(version="1.4.0") + locked(provider="acme/nested"),
        "lib/main.tf": requires(version=">= 1"),
    }
    assert listed(repo.write(files), "source version constraint path") == [
        f"registry.terraform.io/acme/nested 1.0.0 None live/{LOCK}",
        "registry.terraform.io/hashicorp/null None >= 1 lib/main.tf",
        f"registry.terraform.io/hashicorp/null 1.4.0 ~> 1.0 live/{LOCK}",
        "registry.terraform.io/hashicorp/random None None live/main.tf",
    ]


def test_a_child_module_takes_the_repositorys_registry(repo, listed):
    repo.write({f"live/{LOCK}": locked(host="registry.opentofu.org"), "lib/main.tf": module("a/b/c", "1")})
    assert listed(repo, "source", "lib") == ["registry.opentofu.org/a/b/c"]


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("main.tf", module("${var.a}") + 'variable "a" {}\n', "var.a"),
        ("main.tf", module("no such thing"), "invalid"),
        ("main.tf", 'module "m" {}\n', "no source"),
        ("terragrunt.hcl", unit('${get_env("BASE")}//a?ref=v1.0.0'), "get_env"),
        ("terragrunt.hcl", unit('git::https://git.example.com/${get_env("A")}?ref=v1.0.0'), "get_env"),
    ],
)
def test_an_unknown_source_is_said_even_under_a_pattern(repo, listed, name, text, note):
    (row,) = listed(repo.write({name: text}), "note")
    assert note in row
    assert "may match" in repo.tfward("list", "--source", DNS).err


def test_an_unknown_version_is_said(repo, listed):
    (row,) = listed(repo.write({"main.tf": module("a/b/c", "${var.v}") + 'variable "v" {}\n'}), "note")
    assert "its version cannot be worked out" in row


def test_a_call_into_an_ignored_directory_is_followed_or_said(repo, listed):
    repo.write({".gitignore": "third/\n", "main.tf": module("./third")})
    assert "ignored by git" in repo.tfward("list").err
    assert DNS in listed(repo.write({"third/main.tf": module(GIT)}), "source")


def test_a_pattern_selects_modules_and_providers(repo, listed):
    repo.write({"main.tf": module("acme/a/b") + module(GIT, name="n") + requires("acme/x") + requires()})
    assert listed(repo, "source", "--source=acme/*") == [
        "registry.terraform.io/acme/a/b",
        "registry.terraform.io/acme/x",
    ]


@pytest.mark.parametrize("arguments", [["--source=a/b?ref=v1"], ["--roots", "--source=a/*"], ["absent"]])
def test_a_question_that_cannot_be_answered(repo, arguments):
    assert repo.write({"main.tf": module(GIT)}).tfward("list", *arguments).code == 2


def test_no_file_to_read_is_not_an_empty_list(repo):
    assert repo.tfward("list").code == 2


@pytest.mark.parametrize("name", ["b/main.tf", f"b/{LOCK}", "b/terragrunt.hcl"])
def test_an_unreadable_file_is_said_and_the_rest_is_listed(repo, name):
    result = repo.write({"a/main.tf": module(GIT), name: 'x "y" {\n'}).tfward("list")
    assert result.code == 2
    assert f"{name}:" in result.err
    assert DNS in result.out


@pytest.mark.parametrize("mode", [[], ["--roots"], ["--exceptions"]])
def test_no_network_code_is_imported(repo, mode):
    script = "import sys; from tfward import cli; print(cli.main(sys.argv[1:]), *sys.modules)"
    out = repo.write({"main.tf": module(GIT)}).run(sys.executable, "-c", script, "list", *mode).out
    code, *imported = out.splitlines()[-1].split()
    assert code == "0"
    assert not {"tfward.remote", "urllib3", "ssl"} & set(imported)
