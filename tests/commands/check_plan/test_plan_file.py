"""Plans as people save them, and files that are no plan."""

import json
import sys

import pytest

from support.plans import change, plan, replacement
from tfward import limits

DESTROYING = plan(change("a_b.é", "delete")).replace("\\u00e9", "é")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_any_unicode_encoding_is_read(folder, encoding):
    result = folder.write({"plan.json": f"{DESTROYING}\r\n".encode(encoding)}).tfward(
        "check-plan", "plan.json"
    )
    assert "a_b.é is destroyed" in result.out


def test_standard_input_is_read(folder):
    command = sys.executable, "-m", "tfward", "check-plan", "-"
    assert "is destroyed" in folder.run(*command, input=DESTROYING.encode(), check=False).out


def test_a_plan_may_be_larger_than_a_source_file(folder, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    assert folder.write({"plan.json": DESTROYING}).tfward("check-plan", "plan.json").code == 1


def test_a_later_minor_format_is_read(folder):
    assert folder.write({"plan.json": plan(format_version="1.9")}).tfward("check-plan", "plan.json").code == 0


REFUSED = {
    "empty": ("", "is empty"),
    "text": ("Terraform will perform hunter2", "does not start with JSON"),
    "cut": (DESTROYING[:-5], "is cut short"),
    "two": (f"{DESTROYING}\n{DESTROYING}", "Check one plan at a time"),
    "latin-1": (DESTROYING.encode("latin-1"), "neither UTF-8 nor UTF-16"),
    "deep": ("[" * 200_000, "nests too deeply"),
    "list": ("[]", "not a plan"),
    "object": ('{"hunter2": 1}', "not a plan"),
    "providers": ('{"format_version": "1.0", "provider_schemas": {}}', "is JSON, but not a plan"),
    "empty state": ('{"format_version": "1.0"}', "is state"),
    "encrypted": ('{"encrypted_data": "hunter2"}', "is encrypted"),
    "format": (plan(format_version="2.0"), 'has format "2.0"'),
    "errored": (plan(errored=True), "a plan that failed"),
    "action": (plan(change("a_b.c", "shred")), 'unknown action "shred"'),
    "changes": (plan(resource_changes={}), "is damaged"),
    "address": (plan(change("nonsense", "delete")), "is damaged"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_is_no_plan_is_refused_with_the_cause(folder, content, cause):
    result = folder.write({"plan.json": content}).tfward("check-plan", "plan.json")
    assert result.code == 2
    assert cause in result.err
    assert "hunter2" not in result.text


@pytest.mark.parametrize("arguments", [["missing.json"], ["."], ["plan.json", "plan.json"]])
def test_a_wrong_path_is_refused(folder, arguments):
    assert folder.write({"plan.json": plan()}).tfward("check-plan", *arguments).code == 2


def damaged(value):
    """The value with each of its parts replaced in turn."""
    yield from (None, 7, "x", [[]], {"a": {}})
    if isinstance(value, dict):
        for key, member in value.items():
            yield from ({**value, key: other} for other in damaged(member))
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in damaged(item))


def test_no_damaged_field_gives_a_traceback(folder):
    folder.write({"main.tf": 'variable "v" {}\nresource "a_b" "c" { name = var.v }\n'})
    entry = replacement("a_b.c", "name", previous="a_b.d", before={"name": "a"}, after={"name": "b"})
    configuration = {"root_module": {"variables": {"v": {}}}}
    whole = json.loads(plan(entry, variables={"v": {"value": "b"}}, configuration=configuration))
    codes = {
        folder.write({"plan.json": json.dumps(content)}).tfward("check-plan", "plan.json").code
        for content in damaged(whole)
    }
    assert codes == {0, 1, 2}
