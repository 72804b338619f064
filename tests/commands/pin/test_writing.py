"""What `tfward pin` writes is valid and says what was meant, or it is not written."""

import pytest
import yaml

from support.pins import VPC, block, expand, git
from support.repositories import module
from support.tools import posix_only
from tfward.system import storage
from tfward.terraform import rewriting
from tfward.terraform.project import Project
from tfward.text.edits import Edit

HEAD = "apiVersion: app.terraform.io/v1alpha2\nkind: Module\nspec:\n  module: "


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(
    ("flags", "before", "after"),
    [
        ([], "{source: <git>}", '{source: "<git>?ref=<main>"}'),
        ([], "{source: acme/vpc/aws} # why", '{source: acme/vpc/aws, version: "2.0.0"} # why'),
        ([], '{"source": "acme/vpc/aws"}', '{"source": "acme/vpc/aws", "version": "2.0.0"}'),
        (
            [],
            "{\n    source: acme/vpc/aws\n  }",
            '{\n    source: acme/vpc/aws,\n    version: "2.0.0"\n  }',
        ),
        ([], "{source: acme/vpc/aws, version: '< 2'}", '{source: acme/vpc/aws, version: "1.1.0"}'),
        ([], "{source: <git>, version: 1.0.1}", '{source: "<git>?ref=v1.0.1"}'),
        ([], "{version: 1.0.1, source: '<git>'}", "{source: '<git>?ref=v1.0.1'}"),
        (
            ["--pin=sha"],
            "{\n    source: <git>,\n    version: 1.0.1\n  }",
            '{\n    source: "<git>?ref=<v1.0.1>" # v1.0.1\n  }',
        ),
        (
            ["--pin=sha"],
            "{source: <git>,\n    version: 1.0.1}",
            '{source: "<git>?ref=<v1.0.1>" # v1.0.1\n    }',
        ),
        (
            ["--upgrade=patch"],
            '{source: "<git>?ref=<v1.0.0>", # v1.0.0\n    a: b}',
            '{source: "<git>?ref=<v1.0.1>", # v1.0.1\n    a: b}',
        ),
    ],
)
def test_yaml_flow_mappings(folder, remote, vpc, flags, before, after, newline):
    def saved(text):
        return expand(f"{HEAD}{text}\n", remote).replace("\n", newline)

    assert folder.write({"a.yaml": saved(before)}).tfward("pin", *flags).code == 0
    assert folder.read("a.yaml") == saved(after)
    assert "source" in yaml.safe_load(folder.read("a.yaml"))["spec"]["module"]


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "&m {source: acme/vpc/aws}\nstatus: *m\n",
        "defaults: &m {source: acme/vpc/aws, version: '> 1'}\n" + HEAD + "{<<: *m}\n",
    ],
)
def test_a_mapping_that_something_else_shares_is_left(folder, vpc, content):
    result = folder.write({"a.yaml": content}).tfward("pin")
    assert result.code == 1
    assert "would not read as intended" in result.out
    assert folder.read("a.yaml") == content


@pytest.mark.parametrize(
    "before", [block('source = "acme/vpc/aws"'), 'module "m" { source = "acme/vpc/aws" }']
)
def test_a_comment_of_several_lines_after_the_block(folder, vpc, before):
    comment = " /* one\n  two */\n"
    assert folder.write({"main.tf": before.rstrip() + comment}).tfward("pin").code == 0
    assert folder.read("main.tf") == module(vpc, "2.0.0").rstrip() + comment


@pytest.mark.parametrize(
    ("name", "content", "wrong"),
    [
        ("a.tf", module("acme/vpc/aws", "> 1"), '"2.0.0'),
        ("a.tf", module("acme/vpc/aws", "> 1"), '"1.0.0"'),
        ("a.tf", module("acme/vpc/aws", "> 1"), '"2.0.0"\n  count = 0'),
        ("a.tf.json", '{"module": {"m": {"source": "acme/vpc/aws", "version": "> 1"}}}', '"2.0.0",'),
        ("a.tf.json", '{"module": {"m": {"source": "acme/vpc/aws", "version": "> 1"}}}', '"2.0.0", "a": 1'),
        ("a.yaml", HEAD + "{source: acme/vpc/aws, version: '> 1'}\n", "[2.0.0"),
        ("a.yaml", HEAD + "{source: acme/vpc/aws, version: '> 1'}\n", "2.0.0, a: b"),
    ],
)
def test_a_wrong_edit_is_never_saved(folder, remote, vpc, monkeypatch, name, content, wrong):
    def wrong_edit(call, version, chosen):
        return Edit(version.span.start, version.span.end, wrong)

    monkeypatch.setattr("tfward.terraform.rewriting.changes.version_edit", wrong_edit)
    result = folder.write({name: content, "b/main.tf": expand(git(""), remote)}).tfward("pin")
    assert result.code == 1
    assert "would not read as intended" in result.out
    assert folder.read(name) == content
    assert folder.read("b/main.tf") == expand(git("?ref=<main>"), remote)


@posix_only
def test_a_file_that_two_directories_link_to_is_changed_once(folder, vpc):
    folder.write({"a/main.tf": module(vpc), "b/other.tf": ""})
    (folder.path / "b/main.tf").symlink_to("../a/main.tf")
    assert folder.tfward("pin").code == 0
    assert folder.read("b/main.tf") == module(vpc, "2.0.0")


@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "bom"])
def test_a_dry_run_applies_to_a_crlf_file(folder, vpc, start):
    def saved(text):
        return start + text.replace("\n", "\r\n")

    result = folder.write({"main.tf": saved(module(vpc))}).tfward("pin", "--dry-run")
    assert result.err == ""
    folder.run("git", "apply", input=result.out.encode())
    assert folder.read("main.tf") == saved(module(vpc, "2.0.0"))


def test_a_dry_run_that_will_not_apply_says_so(folder, vpc):
    result = folder.write({"main.tf": block(VPC, 'version = "> 1" # \x1b[2J')}).tfward("pin", "--dry-run")
    assert "\x1b" not in result.out
    assert "main.tf will not apply" in result.err


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "main.tf",
            block(VPC, 'version = "1.0.0"', "name    = 1 # ours"),
            block('source = "./vendor/vpc"', "name   = 1 # ours"),
        ),
        ("main.tf", module("git::https://git.example.com/a.git?ref=v1.0.0"), module("./vendor/vpc")),
        (
            "main.tf",
            'locals {\n  v = "1.0.0"\n}\n' + block('source  = "acme/${"vpc"}/aws"', "version = local.v"),
            'locals {\n  v = "1.0.0"\n}\n' + module("./vendor/vpc"),
        ),
        (
            "a.tf.json",
            '{"module": {"m": {"source": "a/b/c", "version": "1.0.0", "n": 1}}}',
            '{"module": {"m": {"source": "./vendor/vpc", "n": 1}}}',
        ),
        (
            "terragrunt.hcl",
            'terraform {\n  source = "tfr:///a/b/c?version=1.0.0"\n}\n',
            'terraform {\n  source = "./vendor/vpc"\n}\n',
        ),
    ],
)
def test_a_call_can_be_pointed_at_a_local_copy(folder, name, before, after):
    project = Project([str(folder.write({name: before}).path)])
    ((path, names),) = project.selection.items()
    (call,) = project.workspace.directory(path).calls_affected_by(names)
    rewritten = rewriting.rewrite(project, {call: rewriting.replace_source("./vendor/vpc")})
    assert rewritten.left == {}
    for file in rewritten.files:
        storage.save_edited(file.before, file.after)
    assert folder.read(name) == after
