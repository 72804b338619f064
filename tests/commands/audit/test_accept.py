"""What `tfward audit --accept` records, and what it refuses."""

import pytest

from support.installed import Root
from support.repositories import module
from support.tools import posix_only


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@posix_only
def test_a_package_with_a_link_that_escapes_is_refused(root):
    result = root.call().link("m/outside", root.path / "main.tf").accept()
    assert "escapes-package" in result.rules
    assert root.records() == {}


def test_a_package_with_an_unreadable_file_is_refused(root):
    assert root.call(files={"broken.tf": "module {"}).accept().code == 2
    assert root.records() == {}


def test_nothing_is_recorded_while_a_module_is_not_installed(root):
    root.call().write({"more.tf": module("acme/vpc/aws", "1.0.0", name="absent")})
    assert root.accept().code == 2
    assert root.records() == {}


def test_two_installs_of_one_pin_that_differ_are_refused(root):
    root.call("a", files={"run.sh": "one"}).call("b", files={"run.sh": "two"})
    assert root.accept().code == 2
    assert root.records() == {}
