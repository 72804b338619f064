"""`--base`, and modules that are missing or stale."""

import shutil

import pytest

from support.plans import IGNORED, apply, blamed_line, change, findings, plan, replacement, save_plan
from support.repositories import Repository, module
from support.tools import need_version

pytestmark = pytest.mark.xdist_group("plan-history")

RELEASE = """
variable "name" {}
variable "size" {}
resource "terraform_data" "named" { triggers_replace = "${var.name}-PREFIX" }
resource "terraform_data" "sized" { triggers_replace = var.size }
"""
NAMED = "module.m.terraform_data.named"


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    tool = need_version("terraform", 1, 4)
    package = Repository(tmp_path_factory.mktemp("package"))
    package.commit({"main.tf": RELEASE + 'resource "terraform_data" "gone" {}\n'}, tag="v1.0.0")
    package.commit({"main.tf": RELEASE.replace("PREFIX", "new")}, tag="v1.1.0")
    repo = Repository(tmp_path_factory.mktemp("root"))
    old = module(package.source("v1.0.0"), extra='  name = "db"\n  size = 1\n')
    repo.commit({"main.tf": old, ".gitignore": IGNORED})
    apply(repo, tool)
    repo.write({"main.tf": module(package.source("v1.1.0"), extra='  name = "db" # Same.\n  size = 2\n')})
    repo.run(tool, "init")
    save_plan(repo, tool)
    return repo


@pytest.fixture
def copy(upgraded, tmp_path):
    return Repository(shutil.copytree(upgraded.path, tmp_path / "copy"))


@pytest.mark.parametrize("address", [NAMED, "module.m.terraform_data.gone"])
@pytest.mark.slow
def test_a_new_release_is_blamed_at_its_pin(upgraded, address):
    finding = findings(upgraded, "--base", "HEAD")[address]
    assert """cause: the module's new release (module.m, from "v1.0.0" to "v1.1.0").""" in finding["message"]
    assert "?ref=v1.1.0" in blamed_line(upgraded, finding)


@pytest.mark.slow
def test_a_value_and_a_release_that_both_changed_are_both_named(upgraded):
    finding = findings(upgraded, "--base", "HEAD")["module.m.terraform_data.sized"]
    assert "both the caller's value and the module's release" in finding["message"]


@pytest.mark.slow
def test_a_base_with_the_same_files_explains_nothing(copy):
    copy.commit()
    assert "cause: not in the changes since HEAD" in findings(copy, "--base", "HEAD")[NAMED]["message"]


@pytest.mark.slow
def test_a_module_that_is_not_installed_is_still_reported(copy):
    shutil.rmtree(copy.path / ".terraform")
    finding = findings(copy)[NAMED]
    assert "cannot be traced: module.m is not installed" in finding["message"]
    assert blamed_line(copy, finding) == 'module "m" {'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".terraform/modules/modules.json", "{", "modules.json is damaged"),
        (".terraform/modules/m/main.tf", 'resource "a" {', "modules/m/main.tf:1 cannot be read"),
        (".terraform/modules/m/main.tf", "", "have no resource terraform_data.named"),
        ("main.tf", "<<<<<<< HEAD\n", "main.tf:1 cannot be read"),
        ("main.tf", None, "there is no configuration here"),
        ("main.tf", module("git::file:///other?ref=v2"), "another release of module.m is installed"),
        ("main.tf", module("./"), "the plan was made with another source or version of module.m"),
    ],
)
@pytest.mark.slow
def test_code_that_cannot_be_traced_does_not_stop_the_report(copy, name, content, cause):
    result = copy.write({name: content}).tfward("check-plan", "plan.json", "--base", "HEAD")
    assert result.code == 1
    assert cause in result.out


def test_a_registry_module_is_traced_and_its_upgrade_named(repo, registry, tool):
    need_version(tool, 1, 4)
    registry.add_module("acme/db/aws", "1.0.0", {"main.tf": RELEASE})
    registry.add_module("acme/db/aws", "1.1.0", {"main.tf": RELEASE.replace("PREFIX", "new")})
    arguments = '  name = "db"\n  size = 1\n'
    repo.commit({"main.tf": module("acme/db/aws", "1.0.0", extra=arguments), ".gitignore": IGNORED})
    apply(repo, tool)
    repo.write({"main.tf": module("acme/db/aws", "~>1.1,<2", extra=arguments)}).run(tool, "init")
    save_plan(repo, tool)
    finding = findings(repo, "--base", "HEAD")[NAMED]
    assert """new release (module.m, from "1.0.0" to "~>1.1,<2").""" in finding["message"]
    assert blamed_line(repo, finding) == 'version = "~>1.1,<2"'
    repo.write({"main.tf": module("acme/db/aws", "1.0.0", extra=arguments)})
    assert "another release of module.m is installed" in findings(repo)[NAMED]["message"]


@pytest.mark.slow
def test_an_unknown_base_is_refused(upgraded):
    result = upgraded.tfward("check-plan", "plan.json", "--base", "nowhere")
    assert result.code == 2
    assert 'no commit "nowhere"' in result.err


def test_a_base_needs_a_repository(folder):
    result = folder.write({"plan.json": plan()}).tfward("check-plan", "plan.json", "--base", "HEAD")
    assert result.code == 2
    assert "--base needs a git repository" in result.err


CHILD = 'variable "v" { default = "d" }\nresource "a_b" "c" { name = var.v }\n'


def message_after(repo, before, after, entry):
    repo.commit(before)
    repo.write({**after, "plan.json": plan(entry)})
    return findings(repo, "--base", "HEAD")[entry["address"]]["message"]


def test_a_removed_argument_is_the_cause(repo):
    before = {"main.tf": module("./m", extra='  v = "x"\n'), "m/main.tf": CHILD}
    message = message_after(repo, before, {"main.tf": module("./m")}, replacement("module.m.a_b.c", "name"))
    assert "v of module.m is not set (main.tf:1); cause: the caller's value" in message


def test_a_change_in_a_local_module_is_not_the_callers(repo):
    before = {"main.tf": module("./m"), "m/main.tf": CHILD}
    after = {"m/main.tf": CHILD.replace('"d"', '"e"')}
    message = message_after(repo, before, after, replacement("module.m.a_b.c", "name"))
    assert "cause: a local module's code" in message


def test_a_renamed_call_is_compared_with_its_old_self(repo):
    before = {"main.tf": module("./m", name="old", extra='  v = "x"\n'), "m/main.tf": CHILD}
    after = {"main.tf": module("./m", extra='  v = "y"\n')}
    entry = replacement("module.m.a_b.c", "name", previous="module.old.a_b.c")
    assert "v of module.m (main.tf:3); cause: the caller's value" in message_after(repo, before, after, entry)


def test_an_ignored_file_is_not_taken_for_a_change(repo):
    before = {"main.tf": CHILD, ".gitignore": "*.tfvars\n", "terraform.tfvars": 'v = "x"\n'}
    message = message_after(repo, before, {}, replacement("a_b.c", "name"))
    assert "This cannot be compared: terraform.tfvars (not in git)" in message


def test_a_file_that_an_argument_reads_is_not_taken_for_unchanged(repo):
    before = {"main.tf": 'resource "a_b" "c" { name = file("name.txt") }\n'}
    assert "This cannot be compared: file()" in message_after(repo, before, {}, replacement("a_b.c", "name"))


def test_a_lowered_count_is_the_cause_of_a_destroy(repo):
    text = 'locals {\n  on = true\n  n = 2\n}\nresource "a_b" "c" { count = local.on ? local.n : 0 }\n'
    entry = change("a_b.c[1]", "delete", reason="delete_because_count_index")
    message = message_after(repo, {"main.tf": text}, {"main.tf": text.replace("2", "1")}, entry)
    assert "from: local.n (main.tf:3); cause: the caller's value" in message
