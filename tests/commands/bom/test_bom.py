"""`tfward bom` on trees that real Terraform and OpenTofu installed."""

import json
import uuid

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from support.audited import RECORD, Site, installed_by_hand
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


def cyclonedx(folder):
    return json.loads(folder.tfward("bom", "--format", "cyclonedx").out)


def test_each_document_has_its_own_serial_number(folder):
    folder.write({"main.tf": ""})
    first, second = (cyclonedx(folder)["serialNumber"] for _ in range(2))
    assert first == uuid.UUID(first).urn
    assert first != second


def test_registry_packages_have_a_purl_and_local_code_has_none(site):
    assert [component["purl"] for component in cyclonedx(site)["components"] if "purl" in component] == [
        f"pkg:generic/acme/eks/aws@1.1.0?repository_url={HOSTS[site.tool]}",
        f"pkg:generic/hashicorp/null@1.0.0?repository_url={HOSTS[site.tool]}",
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("github.com/Acme/Net//modules/vpc?ref=v1.0.0", "pkg:github/acme/net@v1.0.0#modules/vpc"),
        ("git@bitbucket.org:acme/net.git?ref=vpc/v1.0.0", "pkg:bitbucket/acme/net@vpc%2Fv1.0.0"),
        (
            "git::https://me:hunter2@git.example.com/a/net.git?ref=v1.0.0",
            "pkg:generic/net@v1.0.0?vcs_url=git%2Bhttps:%2F%2Fgit.example.com%2Fa%2Fnet.git%40v1.0.0",
        ),
        (
            "https://example.com/r\u00e9seau-1.2.3.zip?unusual=hunter2",
            "pkg:generic/r%C3%A9seau-1.2.3.zip?download_url=https:%2F%2Fexample.com%2Fr%C3%A9seau-1.2.3.zip",
        ),
        (
            "oci://example.com/acme/net?digest=sha256:ab",
            "pkg:oci/net@sha256:ab?repository_url=example.com%2Facme%2Fnet",
        ),
    ],
)
def test_purls(folder, source, expected):
    _, component = cyclonedx(installed_by_hand(folder, {"main.tf": ""}, source))["components"]
    assert component["purl"] == expected
    assert PackageURL.from_string(expected).validate() == []
