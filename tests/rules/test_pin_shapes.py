"""Which spellings of a source name exactly one piece of code."""

import pytest

from support.repositories import SHA, module

HG = "hg::https://hg.example.com/dns"
GCS = "gcs::https://www.googleapis.com/storage/v1/modules/dns.zip"
S3 = "s3::https://s3.amazonaws.com/modules/dns.zip"
HTTP = "https://files.example.com/dns.zip"


def rules_for(folder, source, version=None):
    return folder.write({"main.tf": module(source, version)}).check().rules


@pytest.mark.parametrize("query", ["", "?rev=default", "?rev=stable"])
def test_a_mercurial_branch_can_move(folder, query):
    assert rules_for(folder, HG + query) == ["moving-ref"]


@pytest.mark.parametrize("revision", ["v1.2.3", SHA])
def test_a_mercurial_tag_or_commit_is_a_pin(folder, revision):
    assert rules_for(folder, f"{HG}?rev={revision}") == []


@pytest.mark.parametrize("source", [GCS, f"{GCS}#latest", S3, f"{S3}?version=", f"{S3}?version=null"])
def test_a_bucket_object_with_no_version_can_change(folder, source):
    assert rules_for(folder, source) == ["unpinned-archive"]


@pytest.mark.parametrize("source", [f"{GCS}#1700000000000000", f"{S3}?version=3HL4kqtJlcpXroDT"])
def test_a_version_of_a_bucket_object_is_a_pin(folder, source):
    assert rules_for(folder, source) == []


@pytest.mark.parametrize(("kind", "digits"), [("md5", 32), ("sha1", 40), ("sha256", 64), ("sha512", 128)])
def test_a_whole_checksum_is_a_pin(folder, kind, digits):
    assert rules_for(folder, f"{HTTP}?checksum={kind}:{'a' * digits}") == []


@pytest.mark.parametrize(
    "checksum", ["sha256:", "sha256:abc", "md5:" + "a" * 31, "sha512:" + "a" * 129, "md5:" + "a" * 32 + "z"]
)
def test_a_checksum_of_the_wrong_length_is_no_pin(folder, checksum):
    assert rules_for(folder, f"{HTTP}?checksum={checksum}") == ["unpinned-archive"]


def test_a_commit_id_in_an_archive_name_is_a_pin(folder):
    assert rules_for(folder, f"https://files.example.com/dns-{SHA}.zip") == []


@pytest.mark.parametrize("source", ["null", "1", "[]"])
def test_a_source_that_is_not_text_is_invalid(folder, source):
    folder.write({"main.tf": f'module "m" {{\n  source = {source}\n}}\n'})
    assert folder.check().rules == ["invalid-source"]


def test_a_source_that_cannot_be_parsed_is_not_blamed_for_its_version(folder):
    assert rules_for(folder, "acme/dns", "1.0.0") == ["invalid-source"]


def test_a_tfr_version_may_start_with_v(folder):
    folder.write({"terragrunt.hcl": 'terraform {\n  source = "tfr:///acme/dns/aws?version=v1.2.3"\n}\n'})
    assert folder.check().rules == []


def test_an_archive_that_cannot_be_installed_is_not_also_called_unpinned(folder):
    assert rules_for(folder, "oci://registry.example.com/dns:latest") == ["invalid-source"]
