"""`tfward audit` on units that the real Terragrunt put together."""

import json

import pytest

from support.audited import PLAIN, RECORD
from support.repositories import LOCK, Repository, module, requires
from support.tools import posix_only
from support.units import Live, generate, source
from tfward.packages.contents import File, content_hash

pytestmark = posix_only

UNIT = "unit/terragrunt.hcl"
PROVISIONER = 'resource "terraform_data" "a" {\n  provisioner "local-exec" {\n    command = "true"\n  }\n}\n'
INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'


@pytest.fixture
def live(tmp_path, monkeypatch):
    return Live(tmp_path, monkeypatch)


@pytest.fixture
def accepted(live):
    live.write({UNIT: source(live.publish({"net/main.tf": PLAIN}))}).init()
    assert live.audit().rules == ["not-recorded"]
    assert live.accept().code == 0
    return live


@pytest.fixture
def library(tmp_path):
    """A module that runs a command."""
    repository = Repository(tmp_path / "library")
    repository.commit({"main.tf": PROVISIONER}, tag="v1.0.0")
    return repository


def places(result):
    return {(finding["rule"], finding["path"], finding["line"]) for finding in result.findings}


def test_a_moved_tag_that_adds_a_provisioner(accepted):
    accepted.publish({"net/main.tf": PLAIN + PROVISIONER})
    result = accepted.fresh_init().audit()
    assert result.code == 1
    assert places(result) == {("content-changed", UNIT, 1), ("code-execution", UNIT, 1)}
    messages = accepted.messages()
    assert messages["content-changed"].endswith("with net/main.tf changed")
    assert "runs a command at apply: terraform_data.a local-exec" in messages["code-execution"]
    assert "content-changed" in accepted.accept().rules
    assert accepted.accept("--accept-changed", "unit").findings == []


def test_a_unit_with_no_cache_is_not_passed_for_its_own_files(live):
    live.write({UNIT: source(live.publish({"net/main.tf": PROVISIONER})), "unit/own.tf": PLAIN})
    result = live.audit()
    assert result.code == 2
    assert [finding["fix"] for finding in result.findings] == ["run `terragrunt init` in unit first"]
    assert live.tfward("bom", "unit").code == 2
    assert "code-execution" in live.init().audit().rules


def test_a_new_pin_is_stale_until_init(accepted):
    accepted.write({UNIT: source(accepted.publish({"net/more.tf": ""}, "v1.1.0"))})
    assert "stale-install" in accepted.accept().rules
    assert accepted.init().accept().findings == []


def test_the_units_own_code_and_state_are_not_the_packages(accepted):
    generated = generate(PROVISIONER.replace('"a"', '"b"')) + generate("text\n", "data/notes.txt")
    files = {UNIT: accepted.read(UNIT) + generated, "unit/own.tf": PROVISIONER, "unit/data/a.json": "{}"}
    accepted.write(files).run("terragrunt", "apply", "-auto-approve", cwd="unit")
    assert accepted.audit().findings == []


def test_a_reinstall_does_not_cost_the_local_state(accepted):
    accepted.run("terragrunt", "apply", "-auto-approve", cwd="unit")
    (working,) = accepted.path.glob("unit/.terragrunt-cache/*/*/net")
    (working / "build.zip").touch()
    (finding,) = accepted.audit().findings
    assert "save the local state that is in the cache, then delete unit/.terragrunt-cache" in finding["fix"]


def test_units_that_replace_different_files_share_one_record(live):
    net = source(live.publish({"net/a.tf": "", "net/b.tf": "", f"net/{LOCK}": ""}))
    files = {"a/terragrunt.hcl": net + generate("\n", "a.tf"), "b/terragrunt.hcl": net, "b/b.tf": ""}
    live.write({**files, "plain/main.tf": module(live.upstream.source("v1.0.0", "net"))})
    live.init(unit="a").init(unit="b").run("tofu", "get", cwd="plain")
    assert live.accept("a", "b", "plain").findings == []
    live.publish({"net/c.tf": ""})
    for unit in "ab":
        live.fresh_init(unit=unit).accept("--accept-changed", unit)
    assert live.audit("a", "b").findings == []


def test_a_nested_call_stands_at_the_source_and_an_own_call_at_its_block(live, library):
    net = source(live.publish({"net/main.tf": module(library.source(), name="theirs")}))
    generated = generate(module(library.source(), name="made"))
    live.write({UNIT: net + generated, "unit/own.tf": "\n" + module(library.source(), name="mine")}).init()
    expected = {("moving-ref", UNIT, 1), ("moving-ref", UNIT, 9), ("moving-ref", "unit/own.tf", 3)}
    assert {place for place in places(live.audit()) if place[0] == "moving-ref"} == expected
    comment = "# tfward: ignore[moving-ref] it has no tags\n"
    nested = comment.replace("[", "[nested:")
    live.write({UNIT: nested + net + comment + generated, "unit/own.tf": comment + module(library.source())})
    assert "moving-ref" not in live.init().audit().rules


def test_a_baseline_from_check_covers_the_same_calls(live, library):
    live.publish({"net/main.tf": PLAIN})
    unit = source(live.upstream.source("main", "net")) + generate(module(library.source(), name="made"))
    live.write({UNIT: unit, "unit/own.tf": module(library.source())}).init()
    assert live.accept().rules == ["moving-ref"] * 3
    live.tfward("check", "--update-baseline")
    assert live.audit().findings == []


def test_a_directory_that_both_the_package_and_the_unit_fill(live):
    net = source(live.publish({"net/main.tf": "", "net/sub/theirs.tf": PROVISIONER}))
    own = {"unit/own.tf": module("./sub"), "unit/sub/mine.tf": PROVISIONER.replace('"a"', '"b"')}
    result = live.write({UNIT: net, **own}).init().audit()
    assert sorted(result.rules) == ["code-execution", "not-recorded"]
    assert "sub/theirs.tf" in live.messages()["code-execution"]


def test_a_source_that_calls_a_path_outside_its_package(live):
    net = source(live.publish({"net/main.tf": module("../../../../../elsewhere")}))
    live.write({UNIT: net, "elsewhere/main.tf": ""}).init()
    assert "escapes-package" in live.accept().rules
    assert json.loads(live.read(RECORD))["packages"] == {}


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ('backend "local" {\n path = "elsewhere.tfstate"\n}', "backend.local"),
        (
            'encryption {\n key_provider "external" "k" {\n command = ["./key"]\n}\n}',
            "key_provider.external.k",
        ),
    ],
)
def test_a_downloaded_root_chooses_its_backend_and_keys(live, settings, name):
    live.write({UNIT: source(live.publish({"net/main.tf": f"terraform {{\n{settings}\n}}\n"}))})
    live.run("terragrunt", "init", cwd="unit", check=False)  # there is no key program to run
    assert f"at init: {name} " in live.messages()["code-execution"]


def test_a_remote_sources_provider(live, registry):
    registry.add_provider("hashicorp/local")
    net = source(live.publish({"net/main.tf": requires("hashicorp/local")}))
    assert live.stage({UNIT: net}).check().findings == []
    assert sorted(live.init().audit().rules) == ["lock-missing", "new-provider", "not-recorded"]
    live.stage({UNIT: net + generate('provider "local" {}\n')})
    assert live.init().audit().rules == ["not-recorded"]


@pytest.mark.parametrize("path", ["lib/main.tf", "unit/main.tf"])
def test_a_local_source_or_none(live, library, path):
    unit = source("../lib") if path.startswith("lib") else ""
    live.write({UNIT: unit, path: PROVISIONER + module(library.source("v1.0.0"))})
    assert live.audit().code == 2
    assert places(live.init().audit()) == {("not-recorded", path, 6), ("code-execution", path, 6)}
    assert live.accept().findings == []
    assert live.write({path: PLAIN}).audit().rules == ["stale-install"]
    assert live.init().audit().findings == []


def test_a_child_of_a_local_source_goes_stale(live):
    live.write({UNIT: source("../lib//net"), "lib/net/main.tf": module("../sub"), "lib/sub/main.tf": ""})
    assert live.init().audit().findings == []
    assert live.write({"lib/sub/new.tf": ""}).messages()["stale-install"].endswith('"sub/new.tf"')


def test_a_generated_call_goes_stale(live, library):
    live.write({UNIT: generate(module(library.source("v1.0.0")))}).init().accept()
    assert live.write({UNIT: generate(module(library.source("v2.0.0")))}).audit().rules == ["stale-install"]


def test_generated_text_that_a_command_makes_is_read_from_the_cache(live, library):
    unit = (
        'generate "g" {\n  path = "g.tf"\n  if_exists = "overwrite"\n  contents = run_cmd("cat", "call")\n}\n'
    )
    live.write({UNIT: unit, "unit/call": module(library.source("v1.0.0"))})
    assert "code-execution" in live.init().audit().rules


def test_a_file_that_generate_skips_is_the_packages(live):
    signed = "# Generated by Terragrunt. Sig: nIlQXj57tbuaRZEa\n" + PROVISIONER
    net = source(live.publish({"net/theirs.tf": signed}))
    live.write({UNIT: net + generate("\n", "theirs.tf", "skip") + generate("\n", "mine.tf", "skip")}).init()
    live.accept()
    (entry,) = json.loads(live.read(RECORD))["packages"].values()
    assert entry["hash"] == content_hash({"net/theirs.tf": File(signed.encode()).digest})


def test_in_an_archive_such_a_file_cannot_be_told_apart(live, registry):
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": ""})
    archive = source(f"{registry.url}/files/acme/net/aws/1.0.0.zip")
    live.write({UNIT: archive + generate("\n", if_exists="skip")}).init()
    assert "not-checked" in live.audit().rules
    assert "not-checked" not in live.write({UNIT: archive + generate("\n")}).audit().rules


def test_the_environment_is_the_one_that_terragrunt_had(live, monkeypatch):
    live.publish({"net/main.tf": PLAIN})
    live.write({UNIT: source(live.upstream.source('${get_env("REF")}', "net"))})
    monkeypatch.setenv("REF", "v1.0.0")
    assert live.init().accept().findings == []
    monkeypatch.delenv("REF")
    assert live.audit().code == 2
    assert live.messages()["not-installed"].endswith('it depends on get_env("REF")')


def test_an_input_sets_a_nested_version(live, library):
    call = 'variable "ref" {\n  default = "main"\n}\n' + module(library.source("${var.ref}"))
    live.write({UNIT: 'inputs = {\n  ref = "v1.0.0"\n}\n', "unit/main.tf": call})
    assert live.init().accept().findings == []


def test_units_that_share_a_source_are_each_named(live):
    files = {"root.hcl": source(live.publish({"net/main.tf": ""})), "a/terragrunt.hcl": INCLUDE}
    result = live.write({**files, "b/terragrunt.hcl": INCLUDE}).audit("a", "b")
    assert [finding["fix"] for finding in result.findings] == [
        "run `terragrunt init` in a first",
        "run `terragrunt init` in b first",
    ]


def test_the_working_directory_stands_for_its_unit(live):
    hook = '  before_hook "audit" {\n    commands = ["plan"]\n    execute = ["tfward", "audit"]\n  }\n'
    live.write({UNIT: source(live.publish({"net/main.tf": PROVISIONER}), hook)}).init()
    refused = live.run("terragrunt", "plan", cwd="unit", check=False)
    assert refused.code != 0
    assert "error[code-execution]" in refused.text
    live.accept()
    assert live.run("terragrunt", "plan", cwd="unit", check=False).code == 0


def test_a_broken_unit_is_never_a_pass(folder):
    result = folder.write({"terragrunt.hcl": "inputs = {\n", "main.tf": ""}).tfward("audit")
    assert result.code == 2
    assert "terragrunt.hcl:1" in result.text


@pytest.mark.parametrize("files", [{"root.hcl": ""}, {"terragrunt.stack.hcl": ""}])
def test_nothing_to_look_at(folder, files):
    result = folder.write(files).tfward("audit")
    assert result.code == 2
    assert "has no Terraform configuration" in result.err


def test_a_fix_names_the_tool_of_the_repository(repo):
    repo.stage({".opentofu-version": "1.11.5", "a/main.tf": module("./b"), "a/b/main.tf": ""})
    assert "run `tofu init` first" in repo.tfward("audit", "a").out
    repo.write({"a/.terraform/modules/modules.json": "{"})
    assert "delete .terraform/modules and run `tofu init`" in repo.tfward("audit", "a").err


def test_the_bill_of_a_unit(live, library, registry):
    registry.add_provider()
    net = live.publish({"net/main.tf": requires() + module(library.source("v1.0.0"), name="theirs")})
    live.write({UNIT: source(net), "unit/own.tf": module(library.source("v1.0.0"), name="mine")}).init()
    (root,) = json.loads(live.tfward("bom", "--format", "json", "unit").out)["roots"]
    parents = {entry["key"]: entry["parent"] for entry in root["modules"]}
    assert parents == {"(source)": "", "theirs": "(source)", "mine": ""}
    assert root["modules"][0]["commit"] == live.upstream.git("rev-parse", "HEAD")
    provider = {
        "address": "registry.opentofu.org/hashicorp/null",
        "version": "1.0.0",
        "needed_by": ["(source)"],
    }
    assert root["providers"] == [provider]
    live.accept()
    assert root["modules"][0]["fingerprint"][:19] in live.read(RECORD)
    assert "\n    theirs  git::" in live.tfward("bom", "unit").out
