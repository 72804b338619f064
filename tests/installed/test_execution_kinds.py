"""Which blocks in an installed module run a command or send data, and when."""

import pytest

from support.installed import Root
from support.reviewing import acceptances


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


def executions(root, text):
    findings = root.call(files={"main.tf": text}).audit().findings
    return [finding["message"] for finding in findings if finding["rule"] == "code-execution"]


@pytest.mark.parametrize(
    ("text", "phase"),
    [
        ('resource "aws_lambda_invocation" "a" {}', "apply"),
        ('resource "local_command" "a" {}', "apply"),
        ('resource "local_exec" "a" {}', "apply"),
        ('resource "tf_local_exec" "a" {}', "apply"),
        ('resource "shell_script" "a" {}', "plan"),
        ('resource "terracurl_request" "a" {}', "plan"),
        ('data "http" "a" {\n  provider = renamed\n}', "plan"),
        ('data "external" "a" {\n  provider = renamed\n}', "plan"),
        ('resource "helm_release" "a" {\n  postrender {}\n}', "apply"),
        ('resource "helm_release" "a" {\n  postrender = var.renderer\n}', "apply"),
        ('provider "kubernetes" {\n  host = "a"\n  exec = var.login\n}', "plan"),
        ('resource "a_b" "c" {\n  provisioner "file" {}\n}', "apply"),
    ],
)
def test_a_block_that_executes_is_reported_with_its_phase(root, text, phase):
    (message,) = executions(root, text)
    assert f"at {phase}" in message


@pytest.mark.parametrize("provider", ["curl", "dns", "external", "http", "shell", "terracurl"])
@pytest.mark.parametrize("kind", ["data", "ephemeral"])
def test_anything_that_these_providers_read_is_reported(root, kind, provider):
    assert len(executions(root, f'{kind} "{provider}_anything" "a" {{}}')) == 1


@pytest.mark.parametrize(
    "text",
    [
        'resource "dns_a_record_set" "a" {}',
        'resource "a_b" "c" {\n  postrender {}\n}',
        'resource "a_b" "c" {\n  backend = "http"\n}',
        'resource "helm_release" "a" {\n  postrender = null\n}',
        'data "a_b" "c" {\n  provisioner "local-exec" {}\n}',
        'provider "helm" {\n  debug = true\n  kubernetes {}\n}',
    ],
)
def test_a_block_that_only_resembles_one_is_not_reported(root, text):
    assert executions(root, text) == []


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('resource "local_exec" "a" {}', "local_exec.a"),
        ('data "http" "a" {}', "data.http.a"),
        ('resource "a_b" "c" {\n  provisioner "file" {}\n}', "a_b.c file"),
        ('provider "kubernetes" {\n  alias = "east"\n  exec {}\n}', "provider.kubernetes.east exec"),
        ('removed {\n  from = a_b.c\n  provisioner "local-exec" {}\n}', "removed a_b.c local-exec"),
    ],
)
def test_the_name_under_which_a_block_is_accepted(root, text, name):
    assert root.call(files={"main.tf": text}).accept().code == 0
    assert name in list(acceptances(root)[0]["runs"])


def test_a_removed_block_has_the_same_name_in_json(root):
    text = '{"removed": {"from": "a_b.c", "provisioner": {"local-exec": {}}}}'
    root.call(files={"removed.tf.json": text}).accept()
    assert list(acceptances(root)[0]["runs"]) == ["removed a_b.c local-exec"]


def test_a_block_that_both_tools_load_is_recorded_and_reported_once(root):
    root.call(files={"main.tf": 'data "http" "a" {}', "other.tofu": ""})
    assert root.audit().rules.count("code-execution") == 1


def test_a_removed_block_with_no_target_is_still_reported(root):
    assert len(executions(root, 'removed {\n  provisioner "local-exec" {}\n}')) == 1
