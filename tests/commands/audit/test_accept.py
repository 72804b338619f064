"""What the audit makes of a tree once `tfward lock` has recorded it."""

import pytest

from support.installed import ARCHIVE, EXTERNAL, MODULES, REGISTRY, TAGGED, Root
from support.repositories import GIT, SHA, module, requires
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


def test_two_installs_of_one_pin_that_differ_do_not_both_pass(root):
    root.call("a", files={"run.sh": "one"}).call("b", files={"run.sh": "two"})
    assert root.accept().rules == ["content-changed"]


def test_a_package_at_another_commit_than_its_pin_is_refused(root):
    assert (
        "commit-mismatch"
        in root.call(source=f"{GIT}?ref={SHA}", files={".git/HEAD": "f" * 40}).accept().rules
    )


def test_a_stale_package_and_what_it_calls_are_refused_but_its_neighbour_is_accepted(root):
    root.call("good").call("stale", REGISTRY, "1.0.0")
    root.install("stale", REGISTRY, "0.9.0", {"main.tf": module(TAGGED, name="inner")})
    root.install("stale.inner", TAGGED, files={".git/HEAD": SHA})
    assert root.accept().code == 1
    assert [address for address, _ in root.records()] == ["files.example.com/dns-1.0.0.zip"]


def test_changed_content_needs_its_own_flag(root):
    root.call(files={"run.sh": "one"}).accept()
    before = root.records()
    assert root.install(files={"run.sh": "two"}).accept().rules == ["content-changed"]
    assert root.records() == before
    assert root.accept("--accept-changed").code == 0


def test_changed_content_in_one_of_two_installs_accepts_nothing_new(root):
    root.call("a").accept()
    before = root.records()
    root.call("b", files={"main.tf": EXTERNAL}).accept()
    assert root.records() == before


def use_submodule(root, name):
    """Calls one directory of a package that has a data source of the same name in two of them."""
    package = {"a/main.tf": EXTERNAL + requires("acme/a"), "b/main.tf": EXTERNAL + requires("acme/b")}
    source = f"{ARCHIVE}//{name}"
    return root.call(source=source, files=package).list_in_manifest("m", source, f"{MODULES}/m/{name}")


def test_accepting_one_submodule_does_not_accept_another(root):
    assert use_submodule(root, "a").accept().code == 0
    assert use_submodule(root, "b").audit().rules == ["code-execution", "new-provider"]


@pytest.mark.parametrize("flags", [[], ["--accept-changed"]])
def test_accepting_another_submodule_keeps_the_first(root, flags):
    use_submodule(root, "a").accept()
    assert use_submodule(root, "b").accept(*flags).code == 0
    assert use_submodule(root, "a").audit().rules == []
