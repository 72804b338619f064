"""Modules named by Terragrunt, test files and the Terraform Cloud operator."""

import pytest

from support.repositories import GIT

ROOT = f'locals {{\n  base = "{GIT}"\n  other = get_env("BASE")\n}}\n'
INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n  expose = true\n}\n'


def places(result):
    return [(f["rule"], f["line"], f["column"], f["end_column"]) for f in result.findings]


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        *((f'"{path}"', None) for path in ("modules/vpc", ".", "acme/vpc/aws", "../x//y")),
        ('"${get_repo_root()}/modules//vpc"', None),
        ('"${dirname(find_in_parent_folders())}/vpc"', None),
        ('find_in_parent_folders("modules")', None),
        ('"${include.root.locals.base}//a?ref=v1.0.0"', None),
        ('"${include.root.locals.other}?ref=v1.0.0"', None),
        ('"${include.root.locals.other}?ref=main"', "moving-ref"),
        ('"${include.root.locals.base}"', "moving-ref"),
        ('"${include.root.locals.base}?ref=${get_env("REF")}"', "dynamic-source"),
        ('"${get_repo_root}/modules/vpc"', "dynamic-source"),
        ('"gitlab.com/acme/vpc"', "moving-ref"),
        ('"tfr:///acme/vpc/aws//sub?version=1.2.3"', None),
        ('"tfr://tf.example.com/acme/vpc/aws"', "floating-version"),
        ('"tfr:///acme/vpc/aws?version=1.2"', "invalid-version"),
        ('"tfr:///acme/vpc/aws?version=1.2.3&version=1.2.4"', "invalid-source"),
        ('"tfr:///hashic0rp/vpc/aws?version=1.2.3"', "lookalike-source"),
    ],
)
def test_terragrunt_source(folder, source, rule):
    folder.write({"root.hcl": ROOT, "a/terragrunt.hcl": f"terraform {{\n  source = {source}\n}}\n{INCLUDE}"})
    expected = [(rule, 2, 12, 12 + len(source))] if rule else []
    assert places(folder.check()) == expected


@pytest.mark.parametrize(
    ("name", "content", "rules"),
    [
        (
            "terragrunt.stack.hcl",
            f'unit "a" {{\n  source = "{GIT}"\n}}\nstack "b" {{\n  source = "../b"\n}}\n',
            ["moving-ref"],
        ),
        (
            "terragrunt.stack.hcl",
            'stack "b" {\n  source = "tfr:///a/b/c?version=1.0.0"\n}\n',
            ["invalid-source"],
        ),
        (
            "terragrunt.hcl",
            'terraform {\n  source = "../a"\n  version = "1"\n}\n',
            ["version-on-non-registry"],
        ),
        ("terragrunt.hcl.json", f'{{"terraform": {{"source": "{GIT}"}}}}', ["moving-ref"]),
        ("_common/vpc.hcl", f'terraform {{\n  source = "{GIT}"\n}}\n', ["moving-ref"]),
        ("image.pkr.hcl", 'source "a" "b" {\n  not hcl', []),
        (
            "tests/a.tftest.hcl",
            'run "r" {\n  module {\n    source = "a/b/c"\n  }\n}\nrun "s" {}\n',
            ["floating-version"],
        ),
        ("a.tofutest.hcl", f'run "r" {{\n  module {{\n    source = "{GIT}"\n  }}\n}}\n', ["moving-ref"]),
        (
            "a.tftest.json",
            '{"run": {"r": {"module": {"source": "./a", "version": "1"}}}}',
            ["version-on-non-registry"],
        ),
    ],
)
def test_files_that_name_a_module(folder, name, content, rules):
    assert folder.write({name: content}).check("--hook", name).rules == rules


def manifest(version, kind="v1alpha2\nkind: Module", source="acme/vpc/aws"):
    head = f"apiVersion: app.terraform.io/{kind}\nmetadata:\n  name: a\n"
    return f"{head}spec:\n  module:\n    source: {source}\n    version: {version}\n"


def test_several_documents_with_exact_positions(folder):
    documents = ["kind: ConfigMap\n", manifest("1.10"), manifest('"~> 1"', "v1alpha1\nkind: Workspace")]
    for newline in ("\n", "\r\n"):
        folder.write({"a.yaml": "\ufeff" + "---\n".join(documents).replace("\n", newline)})
        assert places(folder.check()) == [("floating-version", 19, 14, 20)]


@pytest.mark.parametrize(
    ("content", "rules"),
    [
        (manifest("1.0.0", source=f"{GIT}?ref=v1.0.0"), ["version-on-non-registry"]),
        (manifest('""'), ["floating-version"]),
        (manifest("[1"), ["unreadable"]),
        (manifest("> 1", "v1alpha2\nkind: Workspace").replace("> 1", "'> 1'"), []),
        (manifest("{{ .Values.version }}"), []),
        ("{{- if .Values.on }}\n" + manifest("1") + "{{- end }}\n", []),
        ("not: [yaml", []),
        (b"\xff\xfe\x00binary", []),
    ],
)
def test_manifests_and_other_yaml(folder, content, rules):
    assert folder.write({"a.yml": content}).check().rules == rules


def unit(source, before=""):
    return f"{before}terraform {{\n  source = {source}\n}}\n"


READS = 'locals {\n  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n'
READS += "  top = get_parent_terragrunt_dir()\n}\n"


@pytest.mark.parametrize(
    ("source", "rules"),
    [
        ('"git::https://github.com/acme/${basename(path)}.git?ref=v1.0.0"', []),
        ('"git::https://oauth2:${get_env("T")}@github.com/acme/x.git?ref=v1.0.0"', []),
        ('"github.com/acme/x?ref=${local.env.locals.ref}"', []),
        ('"${local.top}/modules//x"', []),
        ('"git::https://github.com/other/${basename(path)}.git?ref=v1.0.0"', ["source-not-allowed"]),
        ('"git::http://${get_env("HOST")}/x.git?ref=v1.0.0"', ["insecure-transport", "source-not-allowed"]),
        ('get_terragrunt_dir() == "" ? "../x" : "github.com/acme/x"', ["moving-ref"]),
    ],
)
def test_a_source_that_is_only_partly_known(folder, source, rules):
    files = {
        ".tfward.toml": 'allow-modules = ["github.com/acme/*"]',
        "env.hcl": 'locals {\n  ref = "v1.0.0"\n}\n',
    }
    assert folder.write({**files, "a/terragrunt.hcl": unit(source, READS)}).check().rules == rules


@pytest.mark.parametrize("shared", ["root.hcl", "terragrunt.hcl"])
def test_staging_only_an_included_file_rechecks_the_units_that_use_it(repo, shared):
    uses = unit('"${include.root.locals.base}"', INCLUDE.replace("root.hcl", shared))
    repo.stage({shared: ROOT, "a/terragrunt.hcl": uses, "b/terragrunt.hcl": unit(f'"{GIT}"')})
    assert [finding["path"] for finding in repo.check("--hook", shared).findings] == ["a/terragrunt.hcl"]


def test_an_included_file_of_any_name_and_layout(folder):
    assert folder.write({".common.hcl": unit(f'"{GIT}"', "/* shared */ ")}).check().rules == ["moving-ref"]


@pytest.mark.parametrize(("version", "rules"), [("1.2.3", []), ('"~> 1.2"', ["floating-version"])])
def test_a_kustomize_patch(folder, version, rules):
    assert (
        folder.write({"a.yaml": manifest(version).replace("    source: acme/vpc/aws\n", "")}).check().rules
        == rules
    )


def test_braces_in_a_comment_do_not_make_a_broken_manifest_a_template(folder):
    assert folder.write({"a.yaml": "# {{ a }}\n" + manifest("[1")}).check().rules == ["unreadable"]
