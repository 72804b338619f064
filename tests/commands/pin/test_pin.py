"""`tfward pin` against real git repositories, a loopback registry and real Terraform."""

import json
import os
import shutil

import pytest

from support.pins import UNIT, VPC, YAML, block, expand, git
from support.registry import Registry
from support.repositories import SHA, Repository, module
from support.tools import need, posix_only

FIXES = [
    ([], block(VPC, 'version = "~> 1.0" # why'), block(VPC, 'version = "1.1.0" # why')),
    ([], block('source = "acme/vpc/aws"', "count  = 1"), block(VPC, 'version = "2.0.0"', "count   = 1")),
    ([], block(VPC, "version = null"), block(VPC, 'version = "2.0.0"')),
    ([], 'module "m" { source = "acme/vpc/aws" }\n', block(VPC, 'version = "2.0.0"')),
    ([], git(""), git("?ref=<main>")),
    ([], git("?ref=stable&depth=1"), git("?ref=v1.1.0&depth=1")),
    ([], git("//dns?depth=1&ref=main"), git("//dns?ref=<main>")),
    ([], git("?ref=v1.2"), git("?ref=refs/tags/v1.2")),
    ([], git("?ref=20240115&depth=1"), git("?ref=refs/tags/20240115")),
    ([], git("?ref=latest"), git("?ref=<odd>")),
    (["--pin=sha"], git("?ref=v1.2"), git("?ref=<odd>", " # v1.2")),
    (["--pin=sha"], git("?ref=20240115"), git("?ref=<odd>", " # refs/tags/20240115")),
    ([], git("?ref=<first:7>"), git("?ref=<first>")),
    ([], git("?ref=<v1.0.1:7>"), git("?ref=v1.0.1")),
    (["--pin=sha"], git("?ref=v1.0.0&depth=1"), git("?ref=<v1.0.0>", " # v1.0.0")),
    (["--pin=sha"], git("?ref=stable", " // ours"), git("?ref=<v1.1.0>", " # v1.1.0 // ours")),
    (
        ["--pin=sha"],
        block('source = "<git>?ref=v1.0.0"', "count  = 1 # one"),
        block('source = "<git>?ref=<v1.0.0>" # v1.0.0', "count  = 1<pad> # one"),
    ),
]
# Terraform cannot install these as they stand.
REPAIRS = [
    ([], git("?depth=1&ref=<first>"), git("?ref=<first>")),
    ([], block('source  = "<git>"', 'version = "1.0.1"'), git("?ref=v1.0.1")),
    (
        [],
        block('version = "~> 1.0" # why', 'source  = "<git>?ref=v1.0.1"'),
        block("# why", 'source = "<git>?ref=v1.0.1"'),
    ),
    (["--pin=sha"], block('source  = "<git>"', 'version = "1.0.1"'), git("?ref=<v1.0.1>", " # v1.0.1")),
    (["--pin=sha"], git("?ref=v1.0.0", " # v2 breaks us"), git("?ref=<v1.0.0>", " # v1.0.0 # v2 breaks us")),
    ([], git("?ref=main", " # v1.0.0"), git("?ref=<main>", " # was v1.0.0")),
    (["--upgrade=patch"], git("?ref=<v1.0.0>", " # 1.0.0"), git("?ref=<v1.0.1>", " # v1.0.1")),
    (["--upgrade=patch"], block(VPC, 'version = "= 1.0.0"'), block(VPC, 'version = "= 1.0.1"')),
    (["--upgrade=major"], block(VPC, 'version = "1.0.0"'), block(VPC, 'version = "2.0.0"')),
    (["--upgrade=minor"], git("?ref=refs/tags/v1.0.0"), git("?ref=refs/tags/v1.1.0")),
    (
        ["--upgrade=major"],
        git("?ref=<v1.0.0>", " # v1.0.0, audited"),
        git("?ref=<v2.0.0>", " # v2.0.0, audited"),
    ),
    (["--upgrade=patch"], git("?ref=<v1.0.0>"), git("?ref=<v1.0.1>", " # v1.0.1")),
    (["--upgrade=major"], git("//dns?ref=dns/v1.0.0"), git("//dns?ref=dns/v1.0.5")),
]


@pytest.mark.parametrize(("flags", "before", "after"), FIXES + REPAIRS, ids=range(len(FIXES + REPAIRS)))
def test_only_the_pin_changes_and_only_once(folder, remote, vpc, flags, before, after):
    after = expand(after, remote).replace("<pad>", " " * (len(remote.source(SHA)) + 1))
    saved = {
        "lf/main.tf": lambda text: text,
        "crlf/main.tf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    }
    folder.write({name: save(expand(before, remote)) for name, save in saved.items()})
    for changed in ("2 files", "0 files"):
        result = folder.tfward("pin", *flags)
        assert result.code == 0
        assert result.out.splitlines()[-1] == f"Changed {changed}"
        assert folder.snapshot() == {name: save(after).encode() for name, save in saved.items()}
    assert folder.check(*(flag for flag in flags if "upgrade" not in flag)).findings == []


@pytest.mark.parametrize("policy", ["tag", "sha"])
def test_the_real_tool_installs_the_same_code_and_accepts_the_format(folder, remote, vpc, tool, policy):
    def calls(table, prefix):
        return "\n".join(row[1].replace('"m"', f'"{prefix}{n}"') for n, row in enumerate(table))

    def installed():
        shutil.rmtree(folder.path / ".terraform", ignore_errors=True)
        folder.run(tool, "get")
        entries = json.loads(folder.read(".terraform/modules/modules.json"))["Modules"]
        return {entry["Key"]: folder.read(f"{entry['Dir']}/main.tf") for entry in entries if entry["Key"]}

    crlf = expand(calls(FIXES, "b"), remote).replace("\n", "\r\n")
    folder.write({"a.tf": expand(calls(FIXES, "a"), remote), "b.tf": crlf})
    before = installed()
    folder.write({"c.tf": expand(calls(REPAIRS, "c"), remote)}).run(tool, "fmt", "-check")
    assert folder.tfward("pin", "--pin", policy).code == folder.check("--pin", policy).code == 0
    folder.run(tool, "fmt", "-check", "-diff")
    assert installed().items() > before.items()


def test_the_installed_code_wins_over_newer_code(folder, vpc, registry, tmp_path):
    moving = Repository(tmp_path / "moving")
    in_use = moving.commit({"main.tf": ""})
    calls = (
        module(vpc, "~> 1.0", "r")
        + module(moving.source("main"), name="a")
        + module(moving.source("main"), name="b")
    )
    folder.write({"live/main.tf": module("../lib"), "lib/main.tf": calls}).run(
        need("terraform"), "get", cwd="live"
    )
    moving.commit({"main.tf": "# newer"})
    registry.add_module(vpc, "1.2.0", {"main.tf": ""})
    assert folder.write({".tfward.toml": ""}).tfward("pin", "lib").code == 0
    assert folder.read("lib/main.tf") == calls.replace("~> 1.0", "1.1.0").replace("=main", f"={in_use}")


@pytest.mark.parametrize(
    ("name", "template", "before", "after"),
    [
        ("a.tf.json", '{"module": {"m": {"source": "acme/vpc/aws"%s}}}', "", ', "version": "2.0.0"'),
        (
            "a.tf.json",
            '{"module": {"m": {%s}}}',
            '"version": "1.0.1", "source": "<git>"',
            '"source": "<git>?ref=v1.0.1"',
        ),
        ("a.tf.json", '{"module": {"m": {"source": "<git>?%s"}}}', "depth=1\\u0026ref=main", "ref=<main>"),
        ("terragrunt.hcl", UNIT, "${local.base}//dns?ref=main", "${local.base}//dns?ref=<main>"),
        ("terragrunt.hcl", UNIT, "tfr:///acme/vpc/aws", "tfr:///acme/vpc/aws?version=2.0.0"),
        (
            "a.tftest.hcl",
            'run "r" {\n  module {\n    source  = "acme/vpc/aws"\n    version = "%s"\n  }\n}\n',
            "< 2",
            "1.1.0",
        ),
        ("a.yaml", YAML + "acme/vpc/aws # ours%s\n", "", '\n    version: "2.0.0"'),
        ("a.yaml", YAML + "<git>%s\n", "\n    version: 1.0.1", "?ref=v1.0.1"),
        (
            "a.tf",
            'module "m" {\n\tsource="acme/vpc/aws"%s\n\tfor_each  =  {}\n}',
            "",
            '\n\tversion = "2.0.0"',
        ),
    ],
)
def test_other_kinds_of_file(folder, remote, vpc, name, template, before, after):
    assert folder.write({name: expand(template % before, remote)}).tfward("pin").code == 0
    assert folder.read(name) == expand(template % after, remote)


def test_an_override_is_fixed_where_it_stands(folder, vpc):
    folder.write({"main.tf": module(vpc, "1.0.0"), "override.tf": block('version = "< 2"')}).tfward("pin")
    assert folder.read("main.tf") == module(vpc, "1.0.0")
    assert folder.read("override.tf") == block('version = "1.1.0"')


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (block('source = "<git>?ref=v1.0.0"', 'version = "2.0.0"'), "disagree"),
        (block('source = "<git>"', 'version = "7.0.0"'), "no tag for version"),
        (git("?ref=gone"), '"gone" is no tag, branch or single commit'),
        (block(VPC, 'version = "> 7"'), "no version that fits"),
        (block(VPC, "version = local.v") + 'locals {\n  v = "> ${1}"\n}\n', "where it is set"),
        (module("https://example.invalid/a.zip"), "unpinned-archive: add ?checksum"),
    ],
)
def test_what_cannot_be_fixed_is_listed_with_the_reason(folder, remote, vpc, content, reason):
    result = folder.write({"main.tf": module(vpc, name="first") + expand(content, remote)}).tfward("pin")
    assert result.code == 1
    assert folder.read("main.tf") == module(vpc, "2.0.0", "first") + expand(content, remote)
    assert 'main.tf:5: module "m" is left: ' in result.out
    assert reason in result.out


def test_a_suppressed_call_is_left_and_a_baselined_one_is_fixed(folder, vpc):
    ignored = "# tfward: ignore[floating-version] on purpose\n" + module(vpc)
    folder.write({"a/main.tf": ignored, "b/main.tf": module(vpc)}).tfward("check", "--update-baseline")
    assert folder.tfward("pin").code == 0
    assert folder.read("a/main.tf") == ignored
    assert folder.read("b/main.tf") == module(vpc, "2.0.0")


def test_a_dry_run_limited_to_one_source(folder, remote, vpc):
    before = folder.write(
        {"main.tf": module(vpc, "1.0.0") + module(remote.source("v1.0.0"), name="g")}
    ).snapshot()
    result = folder.tfward("pin", "--dry-run", "--upgrade", "major", "--source", "acme/*")
    assert folder.snapshot() == before
    folder.run("git", "apply", input=result.out.encode())
    assert folder.read("main.tf") == module(vpc, "2.0.0") + module(remote.source("v1.0.0"), name="g")


def test_a_remote_that_asks_for_a_password_stops_nothing_and_shows_no_secret(folder, remote):
    with Registry() as server:
        server.faults["/"] = lambda request: request.answer(b"", 401, **{"WWW-Authenticate": "Basic"})
        sources = [f"git::http://{user}{server.host}/a.git" for user in ("", "me:hunter2@")] + [
            remote.source()
        ]
        result = folder.write({f"{n}/main.tf": module(source) for n, source in enumerate(sources)}).tfward(
            "pin"
        )
    assert result.code == 2
    assert result.err.count(server.host) >= 2
    assert "hunter2" not in result.text
    assert remote.at["main"] in folder.read("2/main.tf")


@posix_only
@pytest.mark.parametrize(
    "source",
    [
        "git::ext::touch {mark}",
        "git::--upload-pack=touch {mark}",
        "git::ssh://-oProxyCommand=touch$IFS{mark}/a",
        "git::helper://{mark}",
        "<git>?ref=--upload-pack=touch${{IFS}}{mark}",
    ],
)
def test_a_source_is_never_an_option_or_a_helper(folder, remote, tmp_path, monkeypatch, source):
    mark = tmp_path / "ran"
    (tmp_path / "git-remote-helper").write_text(f"#!/bin/sh\ntouch {mark}\n")
    (tmp_path / "git-remote-helper").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"COUNT": "1", "KEY_0": "protocol.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    folder.write({"main.tf": module(expand(source, remote).format(mark=mark).replace("${", "$${"))})
    assert folder.tfward("pin").code != 0
    assert not mark.exists()


@posix_only
def test_from_a_hook_in_a_linked_worktree_each_remote_is_asked_once(repo, remote, tmp_path):
    repo.commit({"main.tf": ""})
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\nGIT_TRACE={tmp_path}/trace tfward pin\n"})
    (repo.path / ".git/hooks/pre-commit").chmod(0o755)
    repo.git("worktree", "add", tmp_path / "linked")
    calls = "".join(module(remote.source("<first:7>"), name=f"m{number}") for number in range(20))
    linked = Repository(tmp_path / "linked").write({"main.tf": expand(calls, remote)})
    linked.git("commit", "-am", "pin")
    assert linked.read("main.tf").count(remote.at["first"]) == 20
    assert (tmp_path / "trace").read_text().count("git ls-remote") == 1
    assert repo.git("for-each-ref", "--format=%(refname:short)").split() == ["linked", "main"]


def test_a_commit_that_is_not_what_its_comment_says_is_not_upgraded(folder, remote):
    content = expand(git("?ref=<v2.0.0>", " # v1.0.0"), remote)
    result = folder.write({"main.tf": content}).tfward("pin", "--upgrade=minor")
    assert folder.read("main.tf") == content
    assert "as its comment says" in result.out


def test_another_components_tag_is_never_taken(folder, tmp_path):
    parts = Repository(tmp_path / "parts")
    parts.commit(tag="vpc/v9.0.0")
    parts.git("tag", "vpc-endpoints/v0.3.0")
    folder.write({"main.tf": module(parts.source("main", "vpc-endpoints"))}).tfward("pin")
    assert folder.read("main.tf") == module(parts.source("vpc-endpoints/v0.3.0", "vpc-endpoints"))


def test_a_dry_run_hides_a_secret_on_the_next_line(folder, vpc):
    result = folder.write({"main.tf": module(vpc, "> 1", extra='  db_password = "hunter2"\n')}).tfward(
        "pin", "--dry-run"
    )
    assert 'db_password = "***"' in result.out
