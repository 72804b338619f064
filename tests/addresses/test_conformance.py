"""What the real binaries did with each input, from the tables in `conformance/`."""

import json
from pathlib import Path

import pytest

from support.repositories import LOCK, locked, requires
from tfward.addresses import versions
from tfward.addresses.modules import parse_source

OFFERED = (
    "0.9.0 1.0.0 1.2.0 1.2.3 1.2.4 1.3.0 5.0.0 5.0.1 5.1.0 5.1.4 5.10.0 5.21.0 5.21.3 5.22.0-rc.1 5.22.0 "
    "5.23.0+build.7 6.0.0-beta1 6.0.0-beta2 6.0.0 6.1.0 7.0.0-rc.1"
)


def table(name):
    rows = json.loads((Path(__file__).parents[1] / "conformance" / f"{name}.json").read_bytes())
    return pytest.mark.parametrize("row", rows, ids=[f"{name}-{number}" for number in range(len(rows))])


def block(source, version):
    literal = json.dumps(source).replace("${", "$${").replace("%{", "%%{")
    return f'module "m" {{\n  source = {literal}\n  version = {version}\n}}\n'


@table("module-sources")
def test_module_source(row, folder):
    source = parse_source(row["source"])
    rules = folder.write({"main.tf": block(row["source"], '"1.2.3"')}).check().rules
    if row["kind"] == "invalid":
        assert "invalid-source" in rules
        return
    assert source.kind == row["kind"]
    assert source.normalized == row["normalized"]
    assert source.subdir == (row["subdir"] or "")
    assert ("version-on-non-registry" not in rules) == row["accepts_version"]
    if "failed before running git" in row["observed"]:
        assert "invalid-source" in rules
    elif row["kind"] == "git":
        assert source.ref == (row["ref"] or "")
    if row["clone_url"]:
        assert source.url == row["clone_url"]


@table("module-versions")
def test_module_version(row, folder):
    rules = folder.write({"main.tf": block("acme/vpc/aws", row["hcl"])}).check().rules
    is_misspelled_prerelease = row["exact"] and not row["selected"] and "beta" in row["hcl"]
    if not row["valid"] or is_misspelled_prerelease or "contradictory" in (row["note"] or ""):
        assert rules == ["invalid-version"]
    else:
        assert rules == ([] if row["exact"] else ["floating-version"])
    if row["valid"]:
        constraint = None if row["version"] is None else str(row["version"])
        assert versions.newest_module_version(constraint, OFFERED.split()) == row["selected"]


@table("provider-constraints")
def test_provider_constraint(row, folder):
    files = {
        "main.tf": requires(version=row["constraint"] or None),
        LOCK: locked("h1:a", version=row["version"]),
    }
    rules = folder.write(files).check("--platform", "linux_amd64", "--select", "lock-outdated").rules
    assert rules == ([] if row["allowed"] else ["lock-outdated"])
