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


def test_ci_formats_count_from_the_root_and_share_the_fingerprint(failing):
    results = {
        name: failing.tfward("check", "--format", name, cwd="a b") for name in ("sarif", "gitlab", "github")
    }
    assert {result.code for result in results.values()} == {1}
    fingerprint = failing.write({"a b/main.tf": "\n\n" + module(GIT)}).check().findings[0]["fingerprint"]

    (run,) = json.loads(results["sarif"].out)["runs"]
    (rule,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert all(rule[field]["text"] for field in ("shortDescription", "fullDescription", "help"))
    assert result["ruleId"] == rule["id"]
    assert result["partialFingerprints"] == {"primaryLocationLineHash": fingerprint}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b/main.tf"},
        "region": {"startLine": 2, "startColumn": 12, "endLine": 2, "endColumn": 14 + len(GIT)},
    }

    (issue,) = json.loads(results["gitlab"].out)
    assert issue["fingerprint"] == fingerprint
    assert issue["location"] == {"path": "a b/main.tf", "lines": {"begin": 2}}
    assert results["github"].out.startswith("::error file=a b/main.tf,line=2,endLine=2,col=12,")


@posix_only
@pytest.mark.parametrize(("name", "lines"), [("text", 3), ("github", 2)])
def test_a_name_or_path_cannot_forge_a_line_or_an_escape(folder, name, lines):
    out = folder.write({"::x,y\n::error::\x1b/main.tf": HOSTILE}).tfward("check", "--format", name).out
    assert len(out.splitlines()) == lines
    assert sum(line.lstrip().startswith("::") for line in out.splitlines()) == (name == "github")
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
