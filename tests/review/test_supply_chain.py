"""New and changed code execution."""

import pytest

from support.releases import EXTERNAL, compare, summary
from support.repositories import module
from tfward.review.results import bump_for

RUNS = {
    "main.tf": EXTERNAL,
    "probe.sh": ". ./settings",
    "settings": "A=1",
    "lib/helper.py": "",
    "README.md": "",
}
INDIRECT = 'data "external" "probe" {\n  program = local.p\n}\nlocals {\n  p = [var.a]\n}\n'
FROM_CHILD = {
    "main.tf": INDIRECT.replace("var.a", "module.m.p") + module("./c"),
    "c/a.tf": 'output "p" {\n  value = 1\n}\n',
}
CARRIED = (
    INDIRECT.replace("var.a", "terraform_data.c.output") + 'resource "terraform_data" "c" {\n  input = 1\n}\n'
)
OPEN = {"main.tf": EXTERNAL.replace("probe.sh", "${var.os}.tftpl"), "linux.tftpl": "a", "README.md": ""}
IN_AN_EXAMPLE = RUNS | {"probe.sh": "cat package.json", "examples/app/package.json": '"README.md"'}
PASSED_IN = {"main.tf": module("./c", extra='  a = "ls"\n  b = 1\n'), "c/main.tf": INDIRECT}


@pytest.mark.parametrize(
    ("old", "change", "subject"),
    [
        (RUNS, {"probe.sh": "env"}, "probe.sh"),
        (FROM_CHILD, {"c/a.tf": FROM_CHILD["c/a.tf"].replace("1", "2")}, "data.external.probe"),
        ({"main.tf": CARRIED}, {"main.tf": CARRIED.replace("1", "2")}, "data.external.probe"),
        (OPEN, {"linux.tftpl": "b", "README.md": "x"}, "linux.tftpl"),
        ({"main.tf": EXTERNAL.replace("probe.sh", "my hook"), "my hook": ""}, {"my hook": "env"}, "my hook"),
        (RUNS | {"probe.sh": "# see README.md"}, {"README.md": "x", "policy.json": "{}"}, None),
        (IN_AN_EXAMPLE, {"README.md": "x", "examples/app/package.json": "{}"}, None),
        (RUNS | {"probe.sh": "sh tests/setup"}, {"tests/setup": "env"}, "tests/setup"),
        (RUNS, {"settings": "A=2"}, "settings"),
        (RUNS, {"lib/helper.py": "import os"}, "lib/helper.py"),
        (RUNS, {"main.tf": EXTERNAL.replace('"sh"', '"bash"')}, "data.external.probe"),
        (RUNS, {"override.tf": 'data "external" "probe" {\n  program = []\n}\n'}, "data.external.probe"),
        (RUNS, {"main.tf": "# note\r\n" + EXTERNAL.replace(" = ", "= /* a */"), "README.md": "x"}, None),
        ({"main.tf": INDIRECT}, {"main.tf": INDIRECT.replace("var.a", '"env"')}, "data.external.probe"),
        (PASSED_IN, {"main.tf": PASSED_IN["main.tf"].replace("ls", "env")}, "c: data.external.probe"),
        (PASSED_IN, {"main.tf": PASSED_IN["main.tf"].replace("1", "2")}, None),
    ],
)
def test_changed_code_execution(old, change, subject):
    expected = [f"code-execution {subject}"] if subject else []
    assert [found for found in summary(old, old | change) if "resource-changed" not in found] == expected


@pytest.mark.parametrize(
    ("old", "new", "bump"), [("", RUNS, "minor"), (RUNS, RUNS | {"probe.sh": "env"}, "patch")]
)
def test_only_new_code_execution_calls_for_a_minor_release(old, new, bump):
    assert bump_for(compare(old, new).changes, None) == bump


def test_examples_are_not_part_of_the_module():
    assert summary({"ci.sh": "a"}, {"ci.sh": "b", "examples/main.tf": EXTERNAL}) == []
