"""Addresses and refs that companies use."""

import pytest

from support.repositories import GIT, module, requires
from tfward.addresses import versions
from tfward.addresses.modules import parse_source
from tfward.addresses.patterns import problem_with
from tfward.addresses.providers import parse_provider
from tfward.addresses.refs import parse_release


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("codecommit::eu-west-1://dev@Net", "git-codecommit.eu-west-1.amazonaws.com"),
        ("codecommit::cn-north-1://Net", "git-codecommit.cn-north-1.amazonaws.com.cn"),
        ("codecommit://dev@Net", "git-codecommit.amazonaws.com"),
        ("codecommit::://Net", "git-codecommit.amazonaws.com"),
    ],
)
def test_codecommit_has_the_address_of_its_https_form(url, host):
    source = parse_source(f"git::{url}//sub?ref=v1.0.0")
    assert source.url == url
    assert source.subdir == "sub"
    assert source.address == parse_source(f"git::https://{host}/v1/repos/Net").address


def test_a_provider_namespace_can_have_an_underscore(folder):
    assert folder.write({"main.tf": requires("app.terraform.io/my_org/widget")}).check().rules == []


def test_a_provider_name_cannot():
    assert parse_provider("acme/my_widget") is None


def test_a_date_is_taken_for_a_tag_and_not_for_a_commit(folder):
    (finding,) = folder.write({"main.tf": module(f"{GIT}?ref=20240115")}).check().findings
    assert finding["rule"] == "moving-ref"
    assert "?ref=refs/tags/20240115" in finding["fix"]


def test_other_digits_are_a_short_commit(folder):
    assert folder.write({"main.tf": module(f"{GIT}?ref=20241315")}).check().rules == ["short-sha"]


@pytest.mark.parametrize("odd", ["9" * 5000, "\udcff", "\0"], ids=["long", "stray", "nul"])
def test_no_number_or_byte_is_mistaken_for_a_version_or_port(odd):
    assert versions.parse_version(f"1.{odd}.0") is None
    assert versions.module_clauses(f">= {odd}") is None
    assert versions.provider_clauses(f"~> 1.{odd}") is None
    assert parse_release(f"v1.0.{odd}") is None
    assert parse_provider(f"example.com:{odd}/a/b") is None
    assert parse_source(f"example.com:{odd}/a/b/c").kind == "invalid"
    assert problem_with(f"acme/vpc/aws@{odd}", "module")
