"""`tfward diff`."""

import io
import json
import os
import tarfile

import pytest

from support.registry import zipped
from support.repositories import Repository, module, requires
from support.tools import need

EXTERNAL = 'data "external" "probe" {\n  program = ["sh", "${path.module}/probe.sh"]\n}\n'


def variable(name="a", **arguments):
    return (
        f'variable "{name}" {{\n'
        + "".join(f"  {key} = {value}\n" for key, value in arguments.items())
        + "}\n"
    )


def reviews(result):
    return json.loads(result.out)["reviews"]


def compare(folder, old, new):
    for side, files in (("old", old), ("new", new)):
        files = {"main.tf": files} if isinstance(files, str) else {"main.tf": "", **files}
        folder.write({f"{side}/{name}": content for name, content in files.items()})
    result = folder.tfward("diff", "old", "new", "--format", "json")
    (review,) = reviews(result)
    return (
        result.code,
        [f"{change['kind']} {change['subject']}" for change in review["changes"]],
        review["needed_step"],
    )


RESOURCE, RENAMED = 'resource "a_b" "c" {}\n', 'resource "a_b" "d" {}\n'
CHILD = {"main.tf": module("./c"), "c/main.tf": RESOURCE}
OBJECT = "map(object({\n    a = string # note\n  }))"


@pytest.mark.parametrize(
    ("old", "new", "changes", "step"),
    [
        (variable(type="list(string)"), variable(type="list( string )", description='"x"'), [], "patch"),
        (variable(), "", ["variable-removed a"], "major"),
        ("", variable(), ["variable-required a"], "major"),
        (variable(default=1), variable(), ["variable-required a"], "major"),
        ("", variable(default="null"), ["added var.a"], "minor"),
        (variable(default='"a b"'), variable(default='"a  b"'), ["variable-default a"], "minor"),
        (variable(type="string"), variable(type="list(string)"), ["variable-retyped a"], "major"),
        (variable(), variable(type="string"), ["variable-retyped a"], "major"),
        (
            variable(type=OBJECT),
            variable(type="map(object({a = string, b = bool}))"),
            ["variable-retyped a"],
            "major",
        ),
        (
            variable(type=OBJECT),
            variable(type="map(object({a = string, b = optional(bool, true)}))"),
            ["variable-widened a"],
            "minor",
        ),
        (
            variable(type="set(bool)"),
            {"a.tf.json": '{"variable": {"a": {"type": "set(bool)"}}}'},
            [],
            "patch",
        ),
        ('output "a" {}\n', 'output "b" {}\n', ["output-removed a", "added output.b"], "major"),
        (
            requires(version=">= 1.0"),
            requires(version=">= 2.0"),
            ["requirement-raised hashicorp/null"],
            "major",
        ),
        (requires(version=">= 2.0"), requires(version=">= 1.0"), [], "patch"),
        ("", 'terraform {\n  required_version = ">= 1.5"\n}\n', ["requirement-raised Terraform"], "major"),
        (RESOURCE, RENAMED, ["resource-removed a_b.c"], "major"),
        (RESOURCE, RENAMED + "moved {\n  from = a_b.c[0]\n  to = a_b.d\n}\n", [], "patch"),
        (CHILD, CHILD | {"c/main.tf": RENAMED}, ["resource-removed module.m.a_b.c"], "major"),
        (CHILD, RESOURCE + "moved {\n  from = module.m.a_b.c\n  to = a_b.c\n}\n", [], "patch"),
        ("", requires("acme/x"), ["new-provider acme/x"], "minor"),
        (module("a/b/c", "1.0.0"), module("a/b/c", "1.0.1"), ["nested-module module.m"], "patch"),
        ({"ci.sh": "a"}, {"ci.sh": "b", "examples/main.tf": EXTERNAL}, [], "patch"),
    ],
)
def test_two_directories(folder, old, new, changes, step):
    assert compare(folder, old, new) == (0, changes, step)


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
def test_changed_code_execution(folder, old, change, subject):
    assert compare(folder, old, old | change)[:2] == (
        (1, [f"code-execution {subject}"]) if subject else (0, [])
    )


@pytest.fixture
def upgrade(repo, tmp_path):
    """Publishes two releases, commits a caller of the first, and moves it to the second."""

    def make(old, new, tag="v1.0.1", extra="", others=None):
        remote = Repository(tmp_path / "remote")
        remote.commit(old, tag="v1.0.0")
        remote.commit(new, tag=tag)
        repo.commit({"live/main.tf": module(remote.source("v1.0.0"), extra=extra), **(others or {})})
        repo.write({"live/main.tf": module(remote.source(tag), extra=extra)})
        return remote

    return make


def test_a_patch_release_that_hides_a_script_behind_its_notes(repo, upgrade):
    notes = "# Changelog\n\n## 1.0.1\n\n- Reword a description\n\n## 1.0.0\n\n- First\n"
    upgrade({"main.tf": ""}, {"main.tf": EXTERNAL, "probe.sh": "env\n", "CHANGELOG.md": notes})
    before, result = repo.snapshot(), repo.tfward("diff", "--patch")
    assert result.code == 1
    assert repo.snapshot() == before
    assert result.out.splitlines()[1:6] == [
        "  called at live/main.tf:1",
        "",
        "Code execution (2)",
        "  data.external.probe: new; runs a command at plan (main.tf:1)",
        "  probe.sh: added; a command uses this file",
    ]
    assert "Understated: this patch release" in result.out
    assert (
        "  probe.sh: added, +1 -0\n\nChangelog\n  ## 1.0.1\n  - Reword a description\n\nPatch\n" in result.out
    )
    assert "  +env" in result.out


def test_the_lines_that_break_in_the_caller(repo, upgrade):
    old = (
        variable("gone")
        + variable("shape")
        + variable("maybe")
        + 'output "id" {}\n'
        + requires(version=">= 1")
    )
    new = variable("needed") + variable("shape", type="list(string)") + variable("maybe", type="number")
    uses = [
        "# module.m.id",
        "locals {",
        '  a = "was module.m.id"',
        "  b = [module.m.identity, module.mm.id]",
        '  c = "${module.m[local.k["a"]].id}"',
        '  d = module.m["id"]',
        "}",
    ]
    others = {"live/uses.tf": "\n".join(uses), "live/versions.tf": requires(version="~> 1.2")}
    arguments = '  gone = 1\n  shape = "a"\n  maybe = var.x\n'
    upgrade({"main.tf": old}, {"main.tf": new + requires(version=">= 2")}, "v1.1.0", arguments, others)
    result = repo.tfward("diff", "--format", "json")
    (review,) = reviews(result)
    assert [(found["place"], found["subject"], found["is_certain"]) for found in review["breaks"]] == [
        ("live/main.tf:3", "gone", True),
        ("live/main.tf:4", "shape", True),
        ("live/main.tf:5", "maybe", False),
        ("live/main.tf:1", "needed", True),
        ("live/uses.tf:5", "id", True),
        ("live/uses.tf:6", "id", True),
        ("live/versions.tf:3", "hashicorp/null", True),
    ]
    assert result.code == 1
    assert review["step"] == "minor"
    assert review["is_understated"]


def test_a_breaking_release_that_leaves_this_caller_whole_passes(repo, upgrade):
    remote = upgrade({"main.tf": variable(default=1)}, {"main.tf": ""}, "v2.0.0")
    repo.commit({"live/main.tf": module(remote.source(remote.git("rev-parse", "HEAD")), name="renamed")})
    assert repo.tfward("diff") == (0, "No module pin has changed.\n", "")
    result = repo.tfward("diff", "--base", "HEAD~1", "--format", "json", cwd="live")
    assert result.code == 0
    assert [(r["new"], r["is_understated"]) for r in reviews(result)] == [("v2.0.0", False)]


def test_a_modules_text_stays_text_in_markdown(repo, upgrade):
    hostile = "`` @team <img src=x> \x1b[2J https://me:hunter2@example.com"
    upgrade(
        {"main.tf": variable(default=1)},
        {"main.tf": variable(default=f'"{hostile}"'), "CHANGES": f"```\n{hostile}"},
    )
    markdown = repo.tfward("diff", "--format", "markdown").out
    assert '- `a`: ``` 1 -> "`` @team <img src=x> \\x1b[2J https://me:***@example.com" ```' in markdown
    assert "````text\n```\n" in markdown
    assert "hunter2" not in markdown + repo.tfward("diff", "--format", "json", "--patch").out


def tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def test_registry_releases_as_zip_and_as_tarball_for_two_callers(repo, registry):
    registry.add_module("acme/vpc/aws", "1.0.0", {"sub/main.tf": variable(default=1)})
    registry.add_module("acme/vpc/aws", "1.1.0", "/files/release//*?archive=tar.gz")
    registry.routes["/files/release"] = tarball({"vpc-1.1.0/sub/main.tf": variable(default=2)})
    for write, version in ((repo.commit, "< 1.1"), (repo.write, "1.1.0")):
        write({f"{name}/main.tf": module("acme/vpc/aws//sub", version) for name in "ab"})
    (review,) = reviews(repo.tfward("diff", "--format", "json"))
    assert review["old"] == "1.0.0"
    assert review["callers"] == ["a/main.tf:1", "b/main.tf:1"]
    assert review["files"] == [{"path": "sub/main.tf", "status": "changed", "added": 1, "removed": 1}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "HTTP 404"),
        (b"text", "not a valid zip or tar"),
        (zipped({"../main.tf": ""}), "leads outside"),
        (zipped({"README": ""}), "no Terraform configuration"),
        (zipped({"main.tf": "a {"}), "main.tf:1"),
        (zipped({"main.tf": " " * 2000}), "past the limit"),
    ],
    ids=range(6),
)
def test_a_release_that_cannot_be_read_is_exit_2(repo, registry, monkeypatch, content, cause):
    monkeypatch.setattr("tfward.limits.MODULE_BYTES", 1000)
    registry.routes |= {"/a-1.0.0.zip": zipped({"main.tf": ""}), "/a-1.0.1.zip": content}
    repo.commit({"main.tf": module(f"{registry.url}/a-1.0.0.zip")})
    result = repo.write({"main.tf": module(f"{registry.url}/a-1.0.1.zip")}).tfward("diff")
    assert result.code == 2
    assert result.out == ""
    assert cause in result.err


@pytest.mark.parametrize("arguments", [[], ["--base=--output=x"], ["one"], ["no", "such"]])
def test_bad_usage(repo, arguments):
    assert repo.tfward("diff", *arguments).code == 2
    assert repo.snapshot() == {}


def test_a_pin_that_changes_along_with_a_move_or_behind_a_link(repo, upgrade):
    upgrade({"main.tf": ""}, {"main.tf": EXTERNAL}, others={"elsewhere/notes": ""})
    new = repo.read("live/main.tf")
    repo.write({"live/main.tf": None, "moved/main.tf": new + module("a/b/c", "1.0.0", "fresh")})
    result = repo.tfward("diff", cwd="elsewhere")
    assert result.code == 1
    assert '"fresh" is new' in result.err
    if os.name == "posix":
        (repo.path / "live/main.tf").symlink_to("../shared.in")
        repo.commit({"moved/main.tf": None, "shared.in": new.replace("v1.0.1", "v1.0.0")})
        assert repo.write({"shared.in": new}).tfward("diff").code == 1


def test_pinning_the_installed_version_is_no_change_of_code(repo, registry):
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": EXTERNAL})
    repo.commit({"main.tf": module("acme/vpc/aws", "~> 1.0")})
    repo.run(need("terraform"), "get")
    registry.add_module("acme/vpc/aws", "1.2.0", {"main.tf": ""})
    assert repo.tfward("pin").code == 0
    assert repo.tfward("diff").code == 0


def test_a_switch_to_another_repository_is_named(repo, upgrade, tmp_path):
    remote = upgrade({"main.tf": ""}, {})
    repo.git("clone", remote.path, tmp_path / "fork")
    repo.write({"live/main.tf": module(Repository(tmp_path / "fork").source("v1.0.0"))})
    (change,) = reviews(repo.tfward("diff", "--format", "json"))[0]["changes"]
    assert change["kind"] == "source-changed"
    assert change["detail"].endswith("/remote")


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("a = [for each in module.m : each.id]", 1),
        ("a = try(module.m.id, null)", 0),
        ("a = <<E\nsee module.m.id\nE", 0),
        ("a = <<E\n${module.m.id}\nE", 1),
    ],
)
def test_uses_of_a_removed_output(repo, upgrade, line, code):
    upgrade(
        {"main.tf": 'output "id" {}'}, {"main.tf": ""}, others={"live/uses.tf": f"locals {{\n{line}\n}}\n"}
    )
    assert repo.tfward("diff").code == code


@pytest.mark.parametrize(
    "new",
    [variable(type="object({ a = string, b = string })"), variable() + requires(version="< 1")],
)
def test_a_missing_attribute_or_a_new_ceiling_breaks_the_caller(repo, upgrade, new):
    old, others = variable(type="object({ a = string })"), {"live/versions.tf": requires(version=">= 2")}
    upgrade({"main.tf": old}, {"main.tf": new}, extra='  a = { a = "x" }\n', others=others)
    assert repo.tfward("diff").code == 1
