"""What the hooks make of the module lock, offline."""

import json

from support import hooks
from support.locked_estates import MODULE_LOCK, POLICY, PROVISIONER, clear_cache, entries, says
from support.repositories import LOCK, Repository, module, requires
from support.repositories import locked as provider_entry
from support.units import source as unit

BAN = '[[deny]]\nsources = ["acme/net/aws"]\nversions = "= 1.0.0"\nreason = "advisory"\n'


def with_hooks(test):
    for mark in hooks.installs_hooks:
        test = mark(test)
    return test


@with_hooks
def test_real_commits_are_refused_with_the_upstreams_gone(locked_repo, upstreams, hook_repository):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    locked_repo.write({"live/main.tf": upstreams.call("v2.0.0")}).tfward("lock")
    unreviewed = {name: locked_repo.read(name) for name in ("live/main.tf", MODULE_LOCK)}
    locked_repo.git("checkout", ".")
    hooks.install(
        locked_repo, hook_repository, "tfward-modules-locked", "tfward-allowed-sources", "tfward-lock-kept"
    )
    upstreams.delete()
    clear_cache()
    refused = {
        "not-recorded": {"live/main.tf": upstreams.call("v3.0.0")},
        "code-execution": unreviewed,
        "denied-release] app > inner > net": {".tfward.toml": POLICY[".tfward.toml"] + BAN},
        "lock-removed": {MODULE_LOCK: None},
    }
    for expected, files in refused.items():
        result = locked_repo.stage(files).run("git", "commit", "-m", "change", check=False)
        assert (result.code, expected in result.text) == (1, True), result.text
        locked_repo.git("reset", "-q", "--hard")
    locked_repo.stage({"new/main.tf": upstreams.call()}).git("commit", "-m", "another root")


def test_a_change_to_a_called_directory_is_judged(locked_repo, upstreams):
    locked_repo.commit({"root/main.tf": module("../shared"), "shared/main.tf": upstreams.call()})
    locked_repo.stage({"shared/main.tf": upstreams.call("v2.0.0")})
    assert locked_repo.check("--hook", "shared/main.tf").rules == ["not-recorded"]


def test_the_hook_is_silent_until_the_lock_is_adopted_or_required(repo, upstreams):
    repo.write({"a/main.tf": upstreams.call(), "b/main.tf": module("acme/other/aws", "1.0.0"), **POLICY})
    assert repo.check().rules == []
    repo.write({".tfward.toml": "require-module-lock = true\n" + POLICY[".tfward.toml"], "a/main.tf": None})
    assert repo.check().rules == ["not-recorded"]


def test_switching_the_lock_off_by_hand_is_refused(locked_repo):
    locked_repo.stage(
        {MODULE_LOCK: json.dumps(json.loads(locked_repo.read(MODULE_LOCK)) | {"audit_only": True})}
    )
    assert "lock-removed" in locked_repo.run("tfward-lock-kept", check=False).out


def test_an_allowlist_reaches_nested_modules(locked_repo):
    (finding, *_) = (
        locked_repo.write({".tfward.toml": 'allow-modules = ["file://**"]\n' + POLICY[".tfward.toml"]})
        .check()
        .findings
    )
    assert (finding["rule"], finding["path"]) == ("source-not-allowed", "live/main.tf")
    assert finding["message"].startswith("app > inner > net ")


def test_the_provider_hook_knows_what_nested_modules_need(repo, upstreams):
    upstreams.publish_net("1.0.1", extra=requires(version=">= 2.0"))
    repo.write({"main.tf": upstreams.call() + 'terraform {\n  backend "local" {}\n}\n', **POLICY})
    repo.tfward("lock", "--accept")
    assert repo.check().rules == ["lock-missing"]
    hashes = "h1:a", "h1:b"
    assert "lock-outdated" in repo.stage({LOCK: provider_entry(*hashes)}).check().rules
    both = provider_entry(*hashes, version="2.0.0") + provider_entry(*hashes, provider="hashicorp/tls")
    assert set(repo.stage({LOCK: both}).check().rules) == {"lock-surplus", "lock-unproven"}


def test_a_unit_replaces_and_overrides_the_files_of_its_source(repo, upstreams):
    upstreams.publish_app("v2.0.0", **{"versions.tf": requires(version=">= 2.0"), "run.tf": PROVISIONER})
    own = {
        "u/versions.tf": requires(version="1.0.0"),
        "u/run.tf": "",
        f"u/{LOCK}": provider_entry("h1:a", "h1:b"),
    }
    repo.stage({"u/terragrunt.hcl": unit(upstreams.app.source("v2.0.0")), **own, **POLICY})
    assert repo.tfward("lock", "--modules").code == 0
    assert repo.check().rules == ["lock-unproven"]
    found = repo.write({"u/versions.tf": None, "u/run.tf": None}).check().rules
    assert set(found) == {"code-execution", "lock-outdated", "lock-unproven"}


def test_an_argument_that_chooses_a_nested_source_needs_its_own_entry(repo, upstreams):
    for tag in ("v1.0.0", "v2.0.0"):
        upstreams.leaf.commit({"main.tf": says(tag)}, tag=tag)
    variables = 'variable "r" {\n  default = "v1.0.0"\n}\nvariable "size" {}\n'
    inner = variables + module(upstreams.leaf.source("${var.r}"))
    upstreams.publish_app(
        "v5.0.0", **{"main.tf": variables + module("./inner", extra="  r = var.r\n"), "inner/main.tf": inner}
    )

    def calling(arguments):
        return repo.write({"main.tf": module(upstreams.app.source("v5.0.0"), extra=arguments)})

    assert calling("  size = 1\n").tfward("lock").code == 0
    assert calling("  size = 2\n").check().rules == []
    assert calling('  r = "v2.0.0"\n').check().rules == ["not-recorded"]
    assert repo.tfward("lock").code == 0
    assert repo.check().rules == []
    assert [name.split()[1] for name in entries(repo) if "/leaf " in name] == ["v2.0.0"]


def test_a_remote_template_is_locked_with_its_hooks_and_its_source(repo, upstreams, tmp_path):
    catalog = Repository(tmp_path / "catalog")
    hook = '  before_hook "h" {\n    commands = ["plan"]\n    execute = ["true"]\n  }\n'
    template = f'terraform {{\n  source = "{upstreams.app.source("${values.tag}")}"\n{hook}}}\n'
    catalog.commit({"units/app/terragrunt.hcl": template}, tag="v1.0.0")

    def with_values(values):
        source = catalog.source("v1.0.0", "units/app")
        block = f'unit "app" {{\n  source = "{source}"\n  path = "app"\n  values = {values}\n}}\n'
        return repo.write({"terragrunt.stack.hcl": block, **POLICY})

    result = with_values('{ tag = "v1.0.0", size = 1 }').tfward("lock")
    assert (result.code, "before_hook.h" in result.out) == (1, True), result.text
    assert repo.check().rules == ["code-execution"]
    assert repo.tfward("lock", "--accept").code == 0
    assert with_values('{ tag = "v1.0.0", size = 2 }').check().rules == []
    repo.write({".tfward.toml": POLICY[".tfward.toml"] + BAN})
    assert "unit app > source > inner > net" in repo.check().findings[0]["message"]
    assert with_values('{ tag = "v2.0.0" }').check().rules == ["not-recorded"]


def test_list_and_bom_show_the_whole_tree_in_a_fresh_clone(locked_repo, upstreams):
    upstreams.delete()
    (row,) = json.loads(locked_repo.tfward("list", "--source", "acme/net/aws", "--format", "json").out)[
        "uses"
    ]
    assert (row["version"], row["path"], row["note"]) == (
        "1.0.0",
        "live/main.tf",
        "nested: app > inner > net",
    )
    (bill,) = json.loads(locked_repo.tfward("bom", "live", "--format", "json").out)["roots"]
    hashes = {found["fingerprint"] for found in bill["modules"]} - {""}
    assert hashes == {fields["hash"] for fields in entries(locked_repo).values()}


def test_a_shared_policy_brings_its_reviews(repo, upstreams, tmp_path):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    policy = Repository(tmp_path / "policy").write({"main.tf": upstreams.call("v2.0.0"), **POLICY})
    policy.lock_and_accept()
    policy.commit(tag="v1.0.0")
    repo.write(
        {"main.tf": upstreams.call("v2.0.0"), ".tfward.toml": f'extends = "{policy.source("v1.0.0")}"\n'}
    )
    assert repo.tfward("vendor").code == 0
    assert repo.tfward("lock").code == 0
    assert "reviewed" not in repo.read(MODULE_LOCK)
    assert repo.check().rules == []
