"""Which findings an ignore comment suppresses, and which it cannot."""

import pytest

from support.installed import ARCHIVE, Root
from support.repositories import GIT, module

IGNORE = "# tfward: ignore[moving-ref] no tags yet"
BRANCH = f"{GIT}?ref=main"


def subjects(result, rule="moving-ref"):
    return [finding["subject"] for finding in result.findings if finding["rule"] == rule]


@pytest.mark.parametrize("above", ["locals {}", "locals {\n}"])
def test_a_trailing_comment_does_not_reach_the_next_block(folder, above):
    result = folder.write({"main.tf": f"{above} {IGNORE}\n{module(BRANCH)}"}).check()
    assert result.rules == ["moving-ref", "unused-suppression"]


def test_a_trailing_comment_suppresses_only_the_block_on_its_line(folder):
    first = f'module "first" {{ source = "{BRANCH}" }} {IGNORE}\n'
    result = folder.write({"main.tf": first + module(BRANCH, name="second")}).check()
    assert subjects(result) == ["module.second"]


@pytest.mark.parametrize("text", ["{comment}\nmodule {{\n", "module {{ {comment}\n", "{comment}\n= 1\n"])
def test_an_unreadable_file_cannot_be_suppressed(folder, text):
    comment = "# tfward: ignore[unreadable] generated"
    result = folder.write({"main.tf": text.format(comment=comment)}).check()
    assert result.rules == ["unreadable"]
    assert result.code == 2


def test_an_unreadable_file_in_a_package_cannot_be_suppressed(tmp_path):
    root = Root(tmp_path).call(files={"main.tf": "module {"})
    result = root.write({"main.tf": "# tfward: ignore[unreadable] vendored\n" + module(ARCHIVE)}).audit()
    assert "unreadable" in result.rules
    assert result.code == 2


def test_a_module_that_is_not_installed_cannot_be_suppressed(tmp_path):
    root = Root(tmp_path).write({"main.tf": "# tfward: ignore[not-installed] later\n" + module(ARCHIVE)})
    result = root.audit()
    assert result.rules == ["not-installed"]
    assert result.code == 2
