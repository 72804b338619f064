"""What counts as a package's identity, content and commit."""

import pytest

from support.installed import Root
from support.tools import posix_only


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


@posix_only
def test_a_link_with_a_new_target_is_a_change(root):
    root.call(files={"a.sh": "same", "b.sh": "same"})
    assert root.link("m/run.sh", "a.sh").accept().code == 0
    assert root.link("m/run.sh", "b.sh").audit().rules == ["content-changed"]
