"""What counts as code execution in a remote module."""

import pytest

from support.audited import EXTERNAL, installed_by_hand

RENAMED = 'terraform {\n  required_providers {\n    x = { source = "hashicorp/external" }\n  }\n}\n'
REPORTED = [
    ("a.tf", EXTERNAL, "runs a command at plan: data.external.probe"),
    ("a.tofu", 'data "http" "a" {}', "sends data at plan: data.http.a"),
    ("a.tf", 'check "c" {\n  data "http" "a" {}\n}', "at plan: data.http.a"),
    ("a.tf", RENAMED + 'data "external" "a" {\n  provider = x\n}', "at plan: data.external.a"),
    ("a.tf.json", '{"data": {"\\u0065xternal": {"a": {}}}}', "at plan: data.external.a"),
    ("a.tf", 'ephemeral "local_command" "a" {}', "at plan: ephemeral.local_command.a"),
    ("a.tf", 'action "local_command" "a" {}', "at apply: action.local_command.a"),
    ("a.tf", 'data "aws_lambda_invocation" "a" {}', "Lambda function at plan"),
    ("a.tf", 'data "dns_a_record_set" "a" {}', "sends data at plan"),
    ("a.tf", 'data "terraform_remote_state" "a" {\n  backend = "http"\n}', "sends data at plan"),
    ("a.tf", 'data "terraform_remote_state" "a" {\n  backend = local.b\n}', "sends data at plan"),
    ("a.tf", 'data "helm_template" "a" {\n  postrender {}\n}', "runs a command at plan"),
    ("a.tf", 'resource "a_b" "c" {\n  provisioner "local-exec" {}\n}', "at apply: a_b.c local-exec"),
    (
        "a.tf.json",
        '{"resource": {"a_b": {"c": {"provisioner": [{"remote-exec": {}}]}}}}',
        "a_b.c remote-exec",
    ),
    ("a.tf", 'removed {\n  from = a_b.c\n  provisioner "local-exec" {}\n}', "removed a_b.c local-exec"),
    ("a.tf", 'provider "kubernetes" {\n  exec {}\n}', "at plan: provider.kubernetes exec"),
    ("a.tf", 'provider "helm" {\n  kubernetes {\n    dynamic "exec" {}\n  }\n}', "provider.helm exec"),
    ("a.tf", 'provider "helm" {\n  kubernetes = local.k\n}\nlocals {\n  k = { exec = {} }\n}', "helm exec"),
    ("a.tf.json", '{"provider": {"helm": {"kubernetes": {"exec": {}}}}}', "provider.helm exec"),
]
HARMLESS = [
    ("a.tf", 'data "terraform_remote_state" "a" {\n  backend = "s3"\n}'),
    ("a.tf", 'provider "helm" {\n  # exec {}\n}\nresource "helm_release" "a" {}\ndata "a_b" "http" {}'),
    ("examples/a.tf", EXTERNAL),
]


def executions(folder, files):
    result = installed_by_hand(folder, {"main.tf": "", **files}).tfward("audit", "--format=json")
    assert "unreadable" not in result.rules
    return [finding["message"] for finding in result.findings if finding["rule"] == "code-execution"]


@pytest.mark.parametrize(("name", "content", "expected"), REPORTED, ids=range(len(REPORTED)))
def test_code_execution_is_reported(folder, name, content, expected):
    (message,) = executions(folder, {name: content})
    assert expected in message


@pytest.mark.parametrize(("name", "content"), HARMLESS, ids=range(len(HARMLESS)))
def test_harmless_code_is_not(folder, name, content):
    assert executions(folder, {name: content}) == []
