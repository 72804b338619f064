"""The output formats, and that text from a file stays text in each."""

import json
import os
import subprocess

import pytest

from support.repositories import GIT, module
from support.tools import posix_only

HOSTILE = module(GIT, name="a\\n::error file=x::forged\\u001b[2J\\u202e%0A ##[error] [x](y)")


@pytest.fixture
def failing(repo):
    return repo.stage({"a b/main.tf": module(GIT)})


def test_json(failing):
    report = json.loads(failing.check().out)
    assert report["format"] == 1
    assert report["summary"]["files"] == 1
    assert report["summary"]["module_calls"] == 1
    fields = "rule severity path line column end_line end_column subject message fix fingerprint"
    assert list(report["findings"][0]) == fields.split()


def from_below(failing, name):
    """The report of a run in a subdirectory. CI formats still count paths from the repository's root."""
    result = failing.tfward("check", "--format", name, cwd="a b")
    assert result.code == 1
    return result.out


def fingerprint_after_a_move(failing):
    (finding,) = failing.write({"a b/main.tf": "\n\n" + module(GIT)}).check().findings
    return finding["fingerprint"]


def test_sarif(failing):
    (run,) = json.loads(from_below(failing, "sarif"))["runs"]
    (rule,) = run["tool"]["driver"]["rules"]
    (result,) = run["results"]
    for field in ("shortDescription", "fullDescription", "help"):
        assert rule[field]["text"]
    assert result["ruleId"] == rule["id"]
    assert result["partialFingerprints"] == {"tfward/v1": fingerprint_after_a_move(failing)}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b/main.tf"},
        "region": {"startLine": 2, "startColumn": 12, "endLine": 2, "endColumn": 14 + len(GIT)},
    }


def test_gitlab(failing):
    (issue,) = json.loads(from_below(failing, "gitlab"))
    assert issue["fingerprint"] == fingerprint_after_a_move(failing)
    assert issue["location"] == {"path": "a b/main.tf", "lines": {"begin": 2}}


def test_github(failing):
    assert from_below(failing, "github").startswith("::error file=a b/main.tf,line=2,endLine=2,col=12,")


@posix_only
@pytest.mark.parametrize(("name", "lines", "commands"), [("text", 3, 0), ("github", 2, 1)])
def test_a_name_or_path_cannot_forge_a_line_or_an_escape(folder, name, lines, commands):
    out = folder.write({"::x,y\n::error::\x1b/main.tf": HOSTILE}).tfward("check", "--format", name).out
    assert len(out.splitlines()) == lines
    assert sum(line.lstrip().startswith("::") for line in out.splitlines()) == commands
    assert not {"\x1b", "\u202e"} & set(out)
    assert "##[" not in out


@posix_only
@pytest.mark.parametrize(("variables", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_follows_the_terminal(failing, variables, is_coloured):
    ours, theirs = os.openpty()
    subprocess.run(
        ["tfward", "check"], cwd=failing.path, stdout=theirs, env=os.environ | {"TERM": "xterm"} | variables
    )
    assert (b"\x1b[" in os.read(ours, 4096)) == is_coloured
    os.close(ours)
    os.close(theirs)
