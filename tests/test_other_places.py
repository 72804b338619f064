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
    assert places(folder.check()) == [(rule, 2, 12, 12 + len(source))] * bool(rule)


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
