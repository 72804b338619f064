"""Terraform Stacks, in the documented format."""

import json

import pytest

from support.repositories import GIT, LOCK, locked

NAME = "main.tfcomponent.hcl"
PROVIDERS = 'required_providers {\n  null = { source = "hashicorp/null", version = ">= 2" }\n}\n'


def block(header, source, version=None):
    pin = f'  version = "{version}"\n' if version else ""
    return f'{header} {{\n  source = "{source}"\n{pin}}}\n'


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (block('component "a"', "acme/net/aws", "1.0.0"), []),
        (block('component "a"', "./net"), []),
        (block('component "a"', "acme/net/aws"), ["floating-version"]),
        (block('component "a"', "acme/net/aws", "~> 1.0"), ["floating-version"]),
        (block('component "a"', f"{GIT}?ref=v1.0.0", "1.0.0"), ["version-on-non-registry"]),
        (block('component "a"', "${var.source}"), ["dynamic-source"]),
        (block('stack "a"', "app.terraform.io/acme/net", "1.0.0"), []),
        (block('stack "a"', "acme/net", ">= 1"), ["floating-version"]),
        (block('stack "a"', "acme/net/aws/extra", "1.0.0"), ["invalid-source"]),
        (block('stack "a"', GIT), ["moving-ref"]),
        (block("removed", f"{GIT}?ref=main"), ["moving-ref"]),
    ],
)
def test_sources(folder, text, rules):
    assert folder.write({NAME: text}).check().rules == rules


def test_the_json_form(folder):
    text = json.dumps({"component": {"a": {"source": GIT}}})
    assert folder.write({"main.tfcomponent.json": text}).check().rules == ["moving-ref"]


def test_a_stack_with_providers_needs_a_lock(repo):
    (finding,) = repo.stage({NAME: PROVIDERS}).check().findings
    assert finding["rule"] == "lock-missing"
    assert "terraform stacks providers-lock -platform=linux_amd64" in finding["fix"]


def test_an_embedded_stack_shares_the_lock_of_its_caller(repo):
    files = {NAME: block('stack "a"', "./inner"), f"inner/{NAME}": PROVIDERS, LOCK: locked("h1:a", "h1:b")}
    assert repo.stage(files).check("--select", "lock-outdated,lock-missing").rules == ["lock-outdated"]


def test_its_providers_must_be_allowed(folder):
    folder.write({NAME: PROVIDERS, ".tfward.toml": "allow-providers = []"})
    assert folder.check("--select", "provider-not-allowed").rules == ["provider-not-allowed"]
