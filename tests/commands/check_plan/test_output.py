"""Text from a plan stays text, and secrets stay in the plan."""

import json
import shlex

import pytest

from support.plans import change, findings, plan, replacement

FORMATS = ["text", "markdown", "json", "github", "gitlab"]
HOSTILE = (
    "a_b.c[" + json.dumps("https://user:hunter2@example.com/ `x` @team <b> 'q'")[:-1] + '\x1b[2J\n::error::"]'
)


def report(folder, *entries, output_format="text"):
    return folder.write({"plan.json": plan(*entries)}).tfward(
        "check-plan", "plan.json", "--format", output_format
    )


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("text", ["hunter2", "\x1b", "\n::error::"])
def test_an_instance_key_is_made_harmless(folder, output_format, text):
    result = report(folder, change(HOSTILE, "delete"), output_format=output_format)
    assert result.code == 1
    assert text not in result.text


def test_the_printed_address_is_allowed(folder):
    fix = report(folder, change(HOSTILE, "delete")).out.splitlines()[-2]
    assert (
        folder.tfward("check-plan", "plan.json", *shlex.split(fix.partition("accept it with")[2])).code == 0
    )


@pytest.mark.parametrize(
    ("path", "masks", "name"),
    [
        (("env", "KEY"), {}, "env.KEY"),
        (("env", "KEY"), {"before_sensitive": {"env": True}}, "env"),
        (("env", 0, "KEY"), {"after_sensitive": {"env": [True]}}, "env[0]"),
        (("env", "KEY"), {"after_sensitive": {"env": {"KEY": True}}}, "env.KEY"),
        (("rules", {"password": "hunter2"}, "port"), {}, "rules"),
    ],
)
def test_a_path_ends_where_it_would_show_a_secret(folder, path, masks, name):
    report(folder, replacement("a_b.c", *path, **masks))
    assert f"forced by {name};" in findings(folder)["a_b.c"]["message"]


def test_a_broken_tfvars_file_is_not_quoted(folder):
    code = 'variable "v" {}\nresource "a_b" "c" { name = "${var.v}${local.missing}" }\n'
    folder.write({"main.tf": code, "terraform.tfvars": 'v = "a" hunter2\n'})
    assert "hunter2" not in report(folder, replacement("a_b.c", "name")).text


def test_markdown_keeps_text_from_the_plan_in_code_spans(folder):
    result = report(folder, change('a_b.c["`` @team"]', "forget"), output_format="markdown")
    assert (
        '``` a_b.c["`` @team"] is forgotten: it goes on existing, but is no longer managed ```' in result.out
    )


def test_markdown_fits_in_a_comment(folder):
    entries = [change(f"a_b.c[{index}]", "delete") for index in range(1000)]
    result = report(folder, *entries, output_format="markdown")
    assert len(result.out) < 65_536
    assert "1,000 errors" in result.out
    assert "more are left out" in result.out
