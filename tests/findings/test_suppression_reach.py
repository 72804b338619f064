"""Which findings an ignore comment suppresses, and which it cannot."""

import json

import pytest

from support.installed import ARCHIVE, Root
from support.repositories import GIT, module

IGNORE = "# tfward: ignore[moving-ref] no tags yet"
NESTED_IGNORE = "# tfward: ignore[nested:moving-ref] no tags yet"
AUDIT_IGNORE = "# tfward: ignore[not-recorded] built here"
RECORD = ".tfward/modules.json"
EMPTY_RECORD = '{"format": 1, "packages": {}}'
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


@pytest.mark.parametrize(
    "text",
    [
        f"{IGNORE}\n# tfward: ignore[insecure-transport] internal\n{module(BRANCH)}",
        f'module "m" {{\n  {IGNORE}\n  source = "{BRANCH}"\n}}\n',
        f'module "m" {{\n  count = 1 {IGNORE}\n  source = "{BRANCH}"\n}}\n',
        f"# tfward: ignore[short-sha, moving-ref] no tags yet\n{module(BRANCH)}",
    ],
    ids=["stacked", "indented", "trailing-within-the-block", "listed"],
)
def test_where_a_comment_suppresses(folder, text):
    assert subjects(folder.write({"main.tf": text}).check()) == []


@pytest.mark.parametrize(
    "text",
    [
        f"{IGNORE}\n\n{module(BRANCH)}",
        f'module "m" {{\n  count = 1 {IGNORE}\n  # tfward: ignore[short-sha]\n  source = "{BRANCH}"\n}}\n',
        f"# tfward: ignore[short-sha] another rule\n{module(BRANCH)}",
    ],
    ids=["blank-line", "trailing-two-lines-up", "other-rule"],
)
def test_where_a_comment_does_not_suppress(folder, text):
    assert subjects(folder.write({"main.tf": text}).check()) == ["module.m"]


def test_a_comment_on_an_override_block_suppresses(folder):
    override = f'{IGNORE}\nmodule "m" {{\n  count = 1\n}}\n'
    assert folder.write({"main.tf": module(BRANCH), "override.tf": override}).check().rules == []


def test_a_trailing_comment_does_not_reach_a_block_that_another_file_overrides(folder):
    main = f"\n\n\nlocals {{}} {IGNORE}\n{module(BRANCH)}"
    folder.write({"main.tf": main, "override.tf": 'module "m" {\n  count = 1\n}\n'})
    assert "moving-ref" in folder.check().rules


def test_one_comment_with_a_reason_is_enough(folder):
    folder.write({"main.tf": f"# tfward: ignore[moving-ref]\n{IGNORE}\n{module(BRANCH)}"})
    assert folder.check().code == 0


def test_text_in_a_json_file_is_no_comment(folder):
    text = f'{{"//": "{IGNORE}", "module": {{"m": {{"source": "{BRANCH}"}}}}}}'
    assert folder.write({"main.tf.json": text}).check().rules == ["moving-ref"]


@pytest.mark.parametrize("name", ["module.yaml", "module.yml"])
@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("module: {source: acme/dns/aws} # tfward: ignore[floating-version] newest", []),
        ("module: {source: acme/dns/aws, x: 'a#tfward: ignore[floating-version] b'}", ["floating-version"]),
    ],
    ids=["comment", "part-of-a-value"],
)
def test_a_yaml_comment_starts_after_a_space(folder, name, line, rules):
    manifest = f"apiVersion: app.terraform.io/v1alpha2\nkind: Module\nspec:\n  {line}\n"
    assert folder.write({name: manifest}).check().rules == rules


@pytest.mark.parametrize(
    ("source", "has_audit_record", "rules"),
    [(ARCHIVE, True, []), (ARCHIVE, False, ["unused-suppression"]), ("./a", True, ["unused-suppression"])],
)
def test_a_comment_may_be_for_a_nested_call_only_in_an_audited_package(
    folder, source, has_audit_record, rules
):
    folder.write({"main.tf": f"{NESTED_IGNORE}\n{module(source)}", "a/main.tf": ""})
    if has_audit_record:
        folder.write({RECORD: EMPTY_RECORD})
    assert folder.check().rules == rules


def test_a_comment_for_an_audit_rule_is_not_unused_in_check(folder):
    folder.write({"main.tf": f"# tfward: ignore[code-execution] reviewed\n{module(ARCHIVE)}"})
    assert folder.check().rules == []


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": f"{AUDIT_IGNORE}\n{module(ARCHIVE)}"},
        {"main.tf": f'module "m" {{\n  count = 1\n  source = "{ARCHIVE}" {AUDIT_IGNORE}\n}}\n'},
        {"override.tf": f'{AUDIT_IGNORE}\nmodule "m" {{\n  count = 1\n}}\n'},
    ],
    ids=["block", "source", "override"],
)
def test_where_a_comment_suppresses_an_audit_finding(tmp_path, files):
    assert Root(tmp_path).call().write(files).audit().rules == []


def test_an_indented_comment_above_a_block_suppresses(folder):
    assert folder.write({"main.tf": f"  {IGNORE}\n{module(BRANCH)}"}).check().rules == []


def test_the_summary_counts_what_was_suppressed(folder):
    result = folder.write({"main.tf": f"{IGNORE}\n{module(BRANCH)}"}).check()
    assert json.loads(result.out)["summary"]["suppressed"] == 1


def test_a_comment_at_the_source_may_be_for_a_nested_call(folder):
    text = f'module "m" {{\n  count = 1\n  source = "{ARCHIVE}" {NESTED_IGNORE}\n}}\n'
    assert folder.write({"main.tf": text, RECORD: EMPTY_RECORD}).check().rules == []


def test_a_comment_for_a_nested_call_does_not_hide_the_blocks_own_branch(folder):
    folder.write({"main.tf": f"{NESTED_IGNORE}\n{module(BRANCH)}", RECORD: EMPTY_RECORD})
    assert folder.check().rules == ["moving-ref"]


def test_a_comment_on_a_call_with_no_source_is_unused(folder):
    folder.write({"main.tf": f'{IGNORE}\nmodule "m" {{}}\n', RECORD: EMPTY_RECORD})
    assert folder.check().rules == ["invalid-source", "unused-suppression"]


def test_an_excluded_file_has_no_findings_though_its_directory_is_checked(folder):
    folder.write({"main.tf": "", "generated.tf": "module {", ".tfward.toml": 'exclude = ["generated.tf"]'})
    assert folder.check().rules == []


@pytest.mark.parametrize("text", ["'a # {}'", '"a # {}"', "|\n      a # {}"])
def test_text_in_a_yaml_string_is_no_comment(folder, text):
    note = text.format("tfward: ignore[floating-version] b")
    head = "apiVersion: app.terraform.io/v1alpha2\nkind: Module\nspec:\n  module:\n    source: a/b/c\n"
    folder.write({"a.yaml": f"{head}    note: {note}\n    version: '> 1'\n"})
    assert folder.check().rules == ["floating-version"]
