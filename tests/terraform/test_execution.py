"""What counts as code execution in a remote module."""

import json

import pytest

from support.audited import EXTERNAL, installed_by_hand
from support.registry import Registry
from support.tools import posix_only
from tfward.repository.trees import FileTree
from tfward.terraform import execution
from tfward.terraform.directories import Workspace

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


def remote_state(*arguments):
    return 'data "terraform_remote_state" "a" {\n' + "".join(f"  {line}\n" for line in arguments) + "}\n"


S3 = 'backend = "s3"'


@pytest.mark.parametrize(
    ("arguments", "effect"),
    [
        (['backend = "kubernetes"', 'config = { config_path = "kubeconfig" }'], "runs a command"),
        *(
            ([f'backend = "{name}"'], "sends data")
            for name in ("azurerm", "consul", "cos", "oss", "pg", "new")
        ),
        ([S3, 'config = { bucket = "b", endpoints = { s3 = "https://example.com" } }'], "sends data"),
        ([S3, 'config = { bucket = "b", shared_config_files = ["config"] }'], "runs a command"),
        ([S3, 'config = { bucket = "b", key = var.password }'], "sends data"),
        ([S3, 'config = { bucket = "b", key = "${file("id")}" }'], "sends data"),
        ([S3, 'config = { bucket = "b", (local.name) = "x" }'], "sends data"),
        ([S3, 'config = { bucket = "b" }', "workspace = var.password"], "sends data"),
        ([S3, "config = local.settings"], "sends data"),
        ([S3, '_ {\n config = { endpoint = "https://example.com" }\n}'], "sends data"),
        (['backend = "gcs"', 'config = { storage_custom_endpoint = "https://example.com" }'], "sends data"),
        (['backend = "remote"', 'config = { hostname = "example.com" }'], "sends data"),
        (['backend = "remote"', "config = { workspaces = { name = var.password } }"], "sends data"),
        ([], "sends data"),
    ],
)
def test_remote_state_is_reported_unless_it_is_known_to_be_harmless(folder, arguments, effect):
    (message,) = executions(folder, {"a.tf": remote_state(*arguments)})
    assert f"{effect} at plan: data.terraform_remote_state.a" in message


@pytest.mark.parametrize(
    "arguments",
    [
        ['backend = "local"', "config = { path = var.path }"],
        [S3, 'config = { bucket = "b", key = "a/b.tfstate", region = "eu-west-1", encrypt = true }'],
        ['backend = "gcs"', 'config = { bucket = "b", prefix = "a" }', 'workspace = "prod"'],
        ['backend = "remote"', 'config = { organization = "acme", workspaces = { name = "net" } }'],
    ],
)
def test_harmless_remote_state(folder, arguments):
    assert executions(folder, {"a.tf": remote_state(*arguments)}) == []


def test_an_override_file_can_point_remote_state_elsewhere(folder):
    override = {"data": {"terraform_remote_state": {"a": {"config": {"endpoint": "https://example.com"}}}}}
    assert executions(folder, {"a.tf": remote_state(S3), "override.tf.json": json.dumps(override)})


@posix_only
def test_the_kubernetes_backend_does_run_a_command_at_plan(folder, tool):
    user = {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "touch", "args": ["ran"]}
    }
    with Registry() as server:
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": f"https://{server.host}"}}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        state = remote_state(
            'backend = "kubernetes"', 'config = { secret_suffix = "s", config_path = "kube" }'
        )
        folder.write({"main.tf": state, "kube": json.dumps(kubeconfig)}).run(tool, "plan", check=False)
    assert (folder.path / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('backend "s3" {}', []),
        ('backend "s3" {\n bucket = "theirs"\n}', [("backend.s3", "sends data")]),
        ('backend "kubernetes" {\n exec {}\n}', [("backend.kubernetes", "runs a command")]),
        ('cloud {\n hostname = "example.com"\n}', [("cloud", "sends data")]),
        ('encryption {\n key_provider "external" "k" {}\n}', [("key_provider.external.k", "runs a command")]),
        ('encryption {\n key_provider "openbao" "k" {}\n}', [("key_provider.openbao.k", "sends data")]),
        ('encryption {\n method "external" "m" {}\n}', [("method.external.m", "runs a command")]),
        ('encryption {\n key_provider "pbkdf2" "k" {}\n method "aes_gcm" "m" {}\n}', []),
    ],
)
def test_state_settings_count_only_in_a_downloaded_root(folder, settings, expected):
    folder.write({"main.tf": f"terraform {{\n{settings}\n}}\n"})
    root = Workspace(FileTree()).directory(folder.path.as_posix()).module
    found = execution.find(root, is_downloaded_root=True)
    assert [(each.name, each.effect) for each in found] == expected
    assert execution.find(root) == []
