"""Text from users' files stays text."""

import csv
import json

import pytest

from support.repositories import GIT, module
from tfward.commands.list.rows import FORMATS


def test_the_table(repo):
    repo.write({"main.tf": module(f"{GIT}?ref=v1.0.0", name="dns") + module("a/b/c", "~> 1")})
    assert repo.tfward("list").out == (
        "KIND    SOURCE                       VERSION  CONSTRAINT  PATH       NAME\n"
        "module  git.example.com/ops/dns      v1.0.0               main.tf:1  module.dns\n"
        "module  registry.terraform.io/a/b/c           ~> 1        main.tf:4  module.m\n"
    )


@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize(
    "source",
    [
        "git::https://me:hunter2@git.example.com/a.git?ref=v1.0.0",
        "git::https://me:hunter2@git.example.com/${var.a}.git",
        "git+https://hunter2@git.example.com/a.git",
        "https://example.com/a.zip?token=hunter2",
    ],
)
def test_credentials_are_hidden(repo, source, output_format):
    result = repo.write({"main.tf": module(source)}).tfward("list", "--format", output_format)
    assert "example.com" in result.out
    assert "hunter2" not in result.text


@pytest.mark.parametrize("output_format", FORMATS)
def test_no_escape_or_workflow_command_is_printed(repo, output_format):
    repo.write({"main.tf": module("a/b/c", r"\u001b[2J\n::error::x ##[error]y")})
    out = repo.tfward("list", "--format", output_format).out
    assert "[2J" in out
    assert "\x1b" not in out
    assert "\n::" not in out
    assert "##[" not in out


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=f(1)", "'=f(1)"), (" @a", "' @a"), ("-a", "'-a"), ("a;+b", "a;'+b"), ("1e5x,y", "1e5x,y")],
)
def test_a_spreadsheet_sees_no_formula(repo, text, cell):
    out = repo.write({"main.tf": module("a/b/c", text)}).tfward("list", "--format=csv").out
    assert [row["constraint"] for row in csv.DictReader(out.splitlines())] == [cell]


def test_a_spreadsheet_does_not_round_a_ref(repo):
    out = repo.write({"main.tf": module(f"{GIT}?ref=1.10")}).tfward("list", "--format=csv").out
    assert [row["version"] for row in csv.DictReader(out.splitlines())] == ["'1.10"]


def test_markdown_keeps_text_in_its_cell(repo):
    repo.write({"main.tf": module("a/b/c", r"a|b\\|`<img>"), "bad.tf": "x {"})
    out = repo.tfward("list", "--format=markdown").out
    assert r"| `` a\|b\\x7c`<img> `` |" in out
    assert "- `bad.tf:1: " in out


def test_json_says_what_was_not_read(repo):
    content = json.loads(repo.write({"bad.tf": "x {"}).tfward("list", "--format=json").out)
    assert [problem.partition(": ")[0] for problem in content["problems"]] == ["bad.tf:1"]
