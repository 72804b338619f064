"""A Terragrunt unit is a root: its source, its own files and what it generates."""

import json

import pytest

from support.repositories import GIT, LOCK, locked, module, requires

UNIT = "unit/terragrunt.hcl"
NULL_LOCK = locked("h1:a", "h1:b")
REMOTE = f"{GIT}?ref=v1.0.0"
INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
ENV = 'locals {\n  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n}\n'


def source(text):
    return f'terraform {{\n  source = "{text}"\n}}\n'


def generate(contents, name="generated.tf", more=""):
    settings = f'  path = "{name}"\n  if_exists = "overwrite"\n{more}'
    return f'generate "g" {{\n{settings}  contents = <<EOF\n{contents}EOF\n}}\n'


def env(ref):
    return f'locals {{\n  ref = "{ref}"\n}}\n'


BY_ENV = ENV + source(f"{GIT}?ref=${{local.env.locals.ref}}")


def errors(result):
    return [(found["rule"], found["path"]) for found in result.findings if found["severity"] == "error"]


MISSING, OUTDATED = [("lock-missing", UNIT)], [("lock-outdated", f"unit/{LOCK}")]
LOCKED = {f"unit/{LOCK}": NULL_LOCK}
LOCKED_SOURCE = {"lib/main.tf": 'resource "null_resource" "a" {}\n', f"lib/{LOCK}": NULL_LOCK}
AWS = 'provider "aws" {}\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({UNIT: source(REMOTE)}, []),
        ({UNIT: source(REMOTE) + generate(AWS)}, MISSING),
        ({UNIT: source(REMOTE), "unit/extra.tf": requires()}, MISSING),
        ({UNIT: "", "unit/main.tf": requires()}, MISSING),
        ({UNIT: source("../lib"), "lib/main.tf": module("./c"), "lib/c/main.tf": requires()}, MISSING),
        ({UNIT: source("../lib"), "lib/main.tf": requires(), f"lib/{LOCK}": NULL_LOCK}, []),
        ({UNIT: source("../lib") + generate(requires(version="1.0.0")), **LOCKED_SOURCE}, []),
        (
            {UNIT: source("../lib") + generate(requires(version="2.0.0")), **LOCKED_SOURCE},
            [("lock-outdated", UNIT)],
        ),
        # What the source itself requires is reported once, at its lock.
        (
            {UNIT: source("../lib"), **LOCKED_SOURCE, "lib/main.tf": requires(version="2.0.0")},
            [("lock-outdated", f"lib/{LOCK}")],
        ),
        ({UNIT: source("../lib"), "lib/main.tf": requires(backend=True), **LOCKED}, []),
        ({UNIT: source("..//lib"), "lib/main.tf": requires(version="2.0.0"), **LOCKED}, OUTDATED),
        ({UNIT: source("../lib") + generate(AWS), "lib/main.tf": "", **LOCKED}, OUTDATED),
        # The unit's file and the generated one replace the source's.
        ({UNIT: source("../lib"), "lib/main.tf": AWS, "unit/main.tf": "", **LOCKED}, []),
        ({UNIT: source("../lib") + generate("\n", "main.tf"), "lib/main.tf": AWS, **LOCKED}, []),
        # An unseen source may give the name "aws" another provider, or name a pre-release.
        ({UNIT: source(REMOTE) + generate(AWS), **LOCKED}, []),
        ({UNIT: source(REMOTE) + generate(requires(version="2.0.0")), **LOCKED}, OUTDATED),
        (
            {
                UNIT: source(REMOTE) + generate(requires()),
                f"unit/{LOCK}": locked("h1:a", "h1:b", version="2.0.0-rc1"),
            },
            [],
        ),
        ({UNIT: source(REMOTE) + generate(AWS, more="  disable = true\n")}, []),
        ({"root.hcl": generate(AWS), UNIT: INCLUDE + source(REMOTE)}, MISSING),
        (
            {
                "live/terragrunt.stack.hcl": 'unit "a" {\n  source = "../unit"\n  path = "a"\n}\n',
                UNIT: source(REMOTE) + generate(AWS),
            },
            [("lock-missing", "live/terragrunt.stack.hcl")],
        ),
    ],
)
def test_the_lock_rules(repo, files, expected):
    assert errors(repo.stage(files).check()) == expected


def test_a_broken_constraint_against_the_lock_of_a_source_is_to_be_rewritten(repo):
    repo.stage({UNIT: source("../lib") + generate(requires(version="latest")), **LOCKED_SOURCE})
    (finding,) = repo.check("--select", "lock-outdated").findings
    assert finding["fix"] == 'write it like "~> 1.2"'


def test_a_generated_call_is_reported_at_its_line_and_suppressed_above_its_block(repo):
    (finding,) = repo.stage({UNIT: generate(module(GIT))}).check().findings
    assert finding["line"] == 6
    repo.stage({UNIT: "# tfward: ignore[moving-ref] it has no tags\n" + generate(module(GIT))})
    assert repo.check().rules == []


def test_a_generated_override_file_can_set_only_the_version(repo):
    override = generate('module "m" {\n  version = ">= 1.0"\n}\n', "pins_override.tf")
    repo.stage({UNIT: source("../lib") + override, "lib/main.tf": module("acme/net/aws", "1.0.0")})
    assert errors(repo.check()) == [("floating-version", UNIT)]


def test_a_generated_provider_must_be_allowed(repo):
    files = {UNIT: generate(requires("acme/x")), ".tfward.toml": 'allow-providers = ["hashicorp/*"]'}
    assert repo.stage(files).check("--select", "provider-not-allowed").rules == ["provider-not-allowed"]


@pytest.mark.parametrize(
    "text",
    [
        'generate "g" {\n  path = "a.tf"\n  if_exists = "skip"\n  contents = run_cmd("./make")\n}\n',
        'include "root" {\n  path = get_env("ROOT")\n}\n',
        source("../../outside"),
    ],
)
def test_what_cannot_be_seen_is_a_warning(repo, text):
    assert repo.stage({UNIT: text}).check().rules == ["not-checked"]


def test_a_dynamic_source_says_why(repo):
    (finding,) = repo.stage({UNIT: source(f'{GIT}?ref=${{run_cmd("./ref")}}')}).check().findings
    assert finding["rule"] == "dynamic-source"
    assert "run_cmd" in finding["message"]


def test_a_key_that_the_repository_does_not_set_is_a_mistake_to_correct(repo):
    (finding,) = repo.stage({UNIT: env("v1.0.0") + source(f"{GIT}?ref=${{local.rfe}}")}).check().findings
    assert finding["message"].endswith('it uses "rfe", which is not set')
    assert finding["rule"] == "invalid-source"


def test_a_source_that_many_units_include_is_reported_once(repo):
    units = {f"u{number}/terragrunt.hcl": INCLUDE for number in range(7)}
    (finding,) = repo.stage({"root.hcl": source(GIT), **units}).check().findings
    assert finding["path"] == "root.hcl"
    assert finding["message"].endswith("(in 7 units: u0, u1, u2, u3, u4 and 2 more)")
    assert finding["units"] == list(units)


@pytest.fixture
def estate(repo):
    units = {f"{stage}/{name}/terragrunt.hcl": BY_ENV for stage in ("dev", "prod") for name in "ab"}
    return repo.stage({"dev/env.hcl": env("main"), "prod/env.hcl": env("v1.0.0"), **units})


def test_a_ref_that_many_units_read_is_reported_once_at_the_line_to_edit(estate):
    (finding,) = estate.check().findings
    assert finding["path"] == "dev/env.hcl"
    assert finding["line"] == 2
    assert finding["message"].endswith("(in 2 units: dev/a, dev/b)")


def test_a_comment_at_that_line_suppresses_it(estate):
    estate.stage({"dev/env.hcl": env("main").replace('"main"', '"main" # tfward: ignore[moving-ref] dev')})
    assert estate.check().rules == []


def test_the_baseline_goes_by_each_source_so_a_new_unit_is_a_new_finding(estate):
    estate.tfward("check", "--update-baseline")
    entries = json.loads(estate.read(".tfward/baseline.json"))["findings"]
    assert [entry["path"] for entry in entries] == ["dev/a/terragrunt.hcl", "dev/b/terragrunt.hcl"]
    assert estate.check().rules == []
    (finding,) = estate.stage({"dev/c/terragrunt.hcl": BY_ENV}).check().findings
    assert finding["units"] == ["dev/c/terragrunt.hcl"]


def test_a_hook_refuses_a_new_unit_that_reads_an_old_branch(estate):
    estate.commit()
    estate.stage({"dev/c/terragrunt.hcl": BY_ENV})
    assert estate.check("--hook", "dev/c/terragrunt.hcl").rules == ["moving-ref"]


def test_an_override_can_name_the_unit_that_includes_a_file(repo):
    files = {"root.hcl": source(REMOTE), "dev/terragrunt.hcl": INCLUDE, "prod/terragrunt.hcl": INCLUDE}
    repo.stage({**files, ".tfward.toml": '[[override]]\npaths = ["prod/"]\npin = "sha"'})
    (finding,) = repo.check().findings
    assert finding["rule"] == "sha-required"
    assert finding["units"] == ["prod/terragrunt.hcl"]


def test_a_file_that_nothing_includes_is_still_judged(repo):
    assert errors(repo.stage({"old.hcl": source(GIT), UNIT: ""}).check()) == [("moving-ref", "old.hcl")]


def test_a_check_of_one_file_covers_the_units_that_read_it_and_no_other(estate):
    assert estate.check("dev/env.hcl").rules == ["moving-ref"]
    assert estate.check("prod/env.hcl").rules == []


def test_a_check_of_a_source_covers_the_locks_of_its_units(repo):
    repo.stage({UNIT: source("../lib"), "lib/main.tf": requires(version="2.0.0"), **LOCKED})
    assert errors(repo.check("lib")) == OUTDATED


@pytest.mark.parametrize("name", ["versions.yaml", "REF"])
def test_a_commit_that_changes_only_a_data_file(repo, name):
    reader = {"versions.yaml": 'yamldecode(file("../versions.yaml")).ref', "REF": 'trimspace(file("../REF"))'}
    prefix = "ref: " if name.endswith(".yaml") else ""
    repo.commit({UNIT: source(f"{GIT}?ref=${{{reader[name]}}}"), name: f"{prefix}v1.0.0\n"})
    given = [name] if prefix else []  # the hooks' `files:` pattern does not take the other
    assert repo.stage({name: f"{prefix}main\n"}).check("--hook", *given).rules == ["moving-ref"]


def test_a_unit_that_stops_using_a_source_leaves_it_a_root(repo):
    repo.commit({UNIT: source("../lib"), "lib/main.tf": requires(backend=True), **LOCKED})
    result = repo.stage({UNIT: source(REMOTE)}).check("--hook", UNIT)
    assert errors(result) == [("lock-missing", "lib/main.tf")]


def test_a_key_that_the_environment_can_set_is_not_known_to_be_wrong(folder):
    unit = 'terraform {\n  source = jsondecode(get_env("SOURCES", "{}")).app\n}\n'
    assert folder.write({"terragrunt.hcl": unit}).check().rules == ["dynamic-source"]


@pytest.mark.parametrize("flags", [[], ["--prune-baseline"]])
def test_the_entry_that_the_first_release_wrote_for_a_wrong_key_still_covers_it(folder, flags):
    unit = 'locals {\n  all = { a = "./a" }\n}\nterraform {\n  source = local.all["b"]\n}\n'
    entry = {"path": "terragrunt.hcl", "rule": "dynamic-source", "subject": "terraform"}
    baseline = {"format": 1, "findings": [entry | {"fingerprint": "24b2991e34853ff4b78a450ea60892be"}]}
    folder.write({"terragrunt.hcl": unit, ".tfward/baseline.json": json.dumps(baseline)})
    assert folder.check(*flags).findings == []
