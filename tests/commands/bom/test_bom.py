"""`tfward bom` on trees that real Terraform and OpenTofu installed."""

import json

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.audited import RECORD, Site
from support.repositories import LOCK, locked, module, requires
from support.tools import posix_only

pytestmark = posix_only

HOSTS = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}


@pytest.fixture
def site(tmp_path, registry, tool):
    site = Site(tmp_path, registry, tool)
    site.publish("1.1.0", requires() + module("./inner", name="inner"), **{"inner/main.tf": requires()})
    return site.install().write({LOCK: locked("h1:a", host=HOSTS[tool])})


def test_json_lists_modules_and_providers(site):
    site.accept()
    (root,) = json.loads(site.tfward("bom", "--format", "json").out)["roots"]
    assert [(m["key"], m["parent"], m["version"], m["commit"]) for m in root["modules"]] == [
        ("eks", "", "1.1.0", ""),
        ("eks.kms", "eks", "v1.0.0", site.kms.git("rev-parse", "HEAD")),
        ("eks.inner", "eks", "", ""),
    ]
    assert root["modules"][0]["fingerprint"] in site.read(RECORD)
    assert root["providers"] == [
        {
            "address": f"{HOSTS[site.tool]}/hashicorp/null",
            "version": "1.0.0",
            "needed_by": ["eks", "eks.inner"],
        }
    ]


def test_the_tree_indents_nested_calls(site):
    assert "\n    inner  ./inner\n" in site.tfward("bom").out


def test_cyclonedx_fits_its_schema(site):
    document = site.tfward("bom", "--format", "cyclonedx").out
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(document) is None
    assert len(json.loads(document)["components"]) == 5
