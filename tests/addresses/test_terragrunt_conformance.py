"""What Terragrunt 1.0.6 did with each source of `conformance/terragrunt-sources.json`.

A row has the result in a `terraform` block, and in a stack's `unit` block. It is null where a stack would ask
a public host over HTTP, which no test does.
"""

import json
import re
from fnmatch import fnmatchcase

import pytest

from support.repositories import PROJECT, SHA
from support.tools import posix_only
from support.units import source as unit_block
from support.units import stack_unit
from tfward.addresses import refs
from tfward.addresses.terragrunt import parse_terragrunt_source

ROWS = json.loads((PROJECT / "tests/conformance/terragrunt-sources.json").read_bytes())
CASES = [(block, row["source"], row[block]) for row in ROWS for block in ("terraform", "unit") if row[block]]
each_case = pytest.mark.parametrize(
    ("block", "written", "observed"), CASES, ids=[f"{block} {written}" for block, written, _ in CASES]
)
CANNOT_BE_INSTALLED = {"invalid-source", "invalid-version", "shallow-sha"}
# These fail for want of a pin, and install once they have one.
UNPINNED = {
    ("unit", "github.com/acme/mods"): "moving-ref",
    ("unit", "git::https://git.example.com/acme/mods.git"): "moving-ref",
    ("terraform", "tfr://<server>/acme/mods/aws"): "floating-version",
}
# Only the repository knows that this is not its default branch.
SHALLOW_BRANCH = "git::https://git.example.com/acme/mods.git//queue?ref=feature/x&depth=1"


def expand(text):
    text = text.replace("<dir>", "/hosted").replace("<server>", "registry.example.com")
    return text.replace("<sha>", SHA).replace("<short>", SHA[:8])


def findings_about(folder, block, text):
    files = {"terragrunt.hcl": unit_block(text)}
    if block == "unit":
        files = {"terragrunt.stack.hcl": stack_unit("u", text)}
    return {finding["rule"]: finding for finding in folder.write(files).check().findings}


@each_case
def test_the_hook_refuses_exactly_what_cannot_be_installed(folder, block, written, observed):
    rules = findings_about(folder, block, expand(written)).keys()
    if written == SHALLOW_BRANCH:
        assert "moving-ref" in rules
    elif (block, written) in UNPINNED:
        assert UNPINNED[block, written] in rules
    else:
        assert bool(rules & CANNOT_BE_INSTALLED) == (observed == "fails")


@pytest.mark.parametrize(("block", "written", "observed"), [case for case in CASES if case[2] != "fails"])
def test_the_reading_names_what_was_installed(block, written, observed):
    source = parse_terragrunt_source(
        expand(written), in_stack=block == "unit", directory=lambda: "/hosted/live"
    )
    if observed["revision"] == "disk":
        assert source.is_local
        return
    assert fnmatchcase(observed["directory"], source.subdir.removeprefix("top/").removeprefix("*/") or ".")
    if "url" in observed:
        url = re.sub(r"^(?:\.\.|<dir>)", "file://<dir>", observed["url"])
        revision = "v1.0.0" if source.ref in (SHA, SHA[:8]) else refs.tag_name(source.ref) or "main"
        assert (source.kind, source.url, revision) == ("git", expand(url), observed["revision"])
    elif observed["revision"] == "archive":
        assert source.kind == "http"
        assert source.url == re.sub(r"(?<!:)//.*|^https::", "", expand(written))
    else:
        assert (source.kind, source.parameter("version")) == ("registry", observed["revision"])


@posix_only
@each_case
def test_terragrunt_still_does_that(hosted, monkeypatch, block, written, observed):
    assert hosted.observe(block, written, monkeypatch) == observed


@posix_only
@pytest.mark.parametrize(
    ("block", "written", "installed"),
    [
        ("terraform", "github.com/acme/mods//queue?ref=queue/v1.0.0", ("queue/v1.0.0", "queue")),
        ("terraform", "https://gitlab.com/acme/mods?ref=refs/tags/v3.4", ("v3.4", ".")),
        ("terraform", "github.com/acme/mods/queue?ref=v1.0.0", ("v1.0.0", "queue")),
        ("terraform", "github.com/acme/mods/?ref=v1.0.0", ("v1.0.0", ".")),
        ("terraform", "github.com/acme/mods?ref=v1.0.0//queue&depth=0", ("v1.0.0", "queue")),
        ("terraform", "gitlab.com/acme/team/mods.git//queue?ref=v1.0.0", ("v1.0.0", "queue")),
        ("terraform", "git::git.example.com/acme/mods.git//queue?ref=v1.0.0", ("v1.0.0", "queue")),
        ("terraform", "git@github.com:acme/mods.git//queue?ref=v1.0.0&depth=1", ("v1.0.0", "queue")),
        ("unit", "github.com/acme/mods?ref=v1.0.0//queue", ("v1.0.0", "queue")),
        ("unit", "file://<dir>/acme/mods//queue", ("disk", "queue")),
    ],
)
def test_the_source_that_a_finding_gives_installs(hosted, block, written, installed):
    findings = hosted.project(block, hosted.expand(written)).check().findings
    (fix,) = (finding["fix"] for finding in findings if finding["rule"] in CANNOT_BE_INSTALLED)
    project = hosted.project(block, re.search('source = "(.*)"', fix)[1])
    assert not CANNOT_BE_INSTALLED & set(project.check().rules)
    assert hosted.install(project) == installed


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("github.com/acme/mods//queue?ref=v3.4", "write ?ref=refs%2Ftags%2Fv3.4;"),
        ("github.com/acme/mods?ref=v3.4//queue", "write ?ref=refs%2Ftags%2Fv3.4//queue;"),
        ("git::https://github.com/acme/mods?ref=v3.4", "write ?ref=refs/tags/v3.4;"),
        ("github.com/acme/mods/queue", 'as in source = "github.com/acme/mods//queue?ref=v1.2.3"'),
    ],
)
def test_the_advice_for_a_moving_ref_is_spelled_for_the_address(folder, written, advice):
    assert advice in findings_about(folder, "terraform", written)["moving-ref"]["fix"]


def test_an_archive_on_a_git_host_needs_its_getter(folder):
    url = "https://github.com/acme/mods/archive/v1.0.0.zip//mods-1.0.0"
    assert findings_about(folder, "terraform", url)["invalid-source"]["fix"] == f'source = "https::{url}"'
    assert findings_about(folder, "terraform", f"https::{url}") == {}
    assert findings_about(folder, "unit", url) == {}


def test_a_relative_git_path_counts_from_the_unit_that_includes_it(repo):
    commit = repo.commit({"mod/main.tf": ""})
    include = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
    repo.stage({"root.hcl": unit_block(f"git::../..//mod?ref={commit}"), "live/a/terragrunt.hcl": include})
    assert repo.check().rules == []
    verified = repo.tfward("pin", "--verify")
    assert verified.code == 0, verified.text
    repo.stage({"root.hcl": unit_block(f"git::../..//mod?ref={SHA}")})
    assert repo.tfward("pin", "--verify", "--format=json").rules == ["pin-not-found"]


@posix_only
@pytest.mark.parametrize(
    "written",
    [
        "ssh://git@git.example.com/acme/mods.git//queue?ref=v1.0.0",
        "git::../acme/mods//queue?ref=v1.0.0",
        "https://gitlab.com/acme/mods?ref=v1.0.0//queue",
    ],
)
def test_the_audit_finds_what_terragrunt_installed(hosted, written):
    project = hosted.project("terraform", written)
    project.run("terragrunt", "init")
    accepted = project.audit_accepted(".")
    assert accepted.code == 0, accepted.text
