"""The audit follows the calls as `plan` would, and does not take the manifest on trust."""

import pytest

from support.installed import ARCHIVE, MODULES, Root
from support.repositories import module


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


def test_a_local_call_that_the_manifest_redirects_is_not_installed(root):
    root.write({"main.tf": module("./a"), "a/main.tf": "", "b/main.tf": ""})
    assert root.list_in_manifest("m", "./a", "a").audit().code == 0
    result = root.list_in_manifest("m", "./a", "b").audit()
    assert result.rules == ["not-installed"]
    assert result.code == 2


def test_a_call_within_a_package_that_the_manifest_redirects_is_not_installed(root):
    root.call(files={"main.tf": module("./a", name="inner"), "a/main.tf": "", "b/main.tf": ""})
    assert root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/a").accept().code == 0
    assert root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/b").audit().rules == ["not-installed"]


def test_a_package_that_the_manifest_redirects_escapes(root):
    root.call().write({"elsewhere/main.tf": ""}).list_in_manifest("m", ARCHIVE, "elsewhere")
    assert root.audit().rules == ["escapes-package"]
