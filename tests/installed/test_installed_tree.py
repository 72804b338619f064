"""The audit follows the calls as `plan` would, and does not take the manifest on trust."""

import pytest

from support.installed import ARCHIVE, EXTERNAL, MODULES, REGISTRY, TAGGED, Root
from support.repositories import GIT, SHA, module, requires
from support.reviewing import acceptances
from support.tools import posix_only


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path / "root")


def test_a_local_call_that_the_manifest_redirects_is_not_installed(root):
    root.write({"main.tf": module("./a"), "a/main.tf": "", "b/main.tf": ""})
    assert root.list_in_manifest("m", "./a", "a").audit().code == 0
    result = root.list_in_manifest("m", "./a", "b").audit()
    assert result.rules == ["not-installed"]
    assert result.code == 2


def test_a_call_within_a_package_that_the_manifest_redirects_is_not_installed(root):
    root.call(files={"main.tf": module("./a", name="inner"), "a/main.tf": "", "b/main.tf": ""})
    assert root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/a").accept().code == 0
    assert root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/b").audit().rules == ["not-installed"]


def test_a_package_that_the_manifest_redirects_escapes(root):
    root.call().write({"elsewhere/main.tf": ""}).list_in_manifest("m", ARCHIVE, "elsewhere")
    assert root.audit().rules == ["escapes-package"]


def test_a_local_call_that_leaves_its_package_escapes(root):
    root.call(files={"main.tf": module("../other", name="inner")})
    root.write({f"{MODULES}/other/main.tf": EXTERNAL})
    result = root.list_in_manifest("m.inner", "../other", f"{MODULES}/other").audit()
    assert sorted(result.rules) == ["escapes-package", "not-recorded"]


@pytest.mark.parametrize("source", ["./gone", ARCHIVE])
def test_a_call_whose_directory_is_gone_is_not_installed(root, source):
    directory = "gone" if source == "./gone" else f"{MODULES}/m"
    root.write({"main.tf": module(source)}).list_in_manifest("m", source, directory)
    assert root.audit().rules == ["not-installed"]


def test_a_local_call_that_the_manifest_lacks_is_not_installed(root):
    assert root.write({"main.tf": module("./a"), "a/main.tf": ""}).audit().rules == ["not-installed"]


@pytest.mark.parametrize("path", ["main.tf", "empty"])
def test_a_path_that_is_no_root_module_cannot_be_audited(root, path):
    assert root.call().write({"empty/README.md": ""}).audit(path).code == 2


def test_a_source_that_only_the_manifest_knows_is_judged_as_installed(root):
    root.install(source=f"{GIT}?ref=main").write({"main.tf": 'variable "s" {}\n' + module("${var.s}")})
    result = root.audit()
    assert "moving-ref" in result.rules
    assert "dynamic-source" not in result.rules


def test_a_registry_entry_with_no_version_is_stale(root):
    assert (
        "stale-install" in root.call(source=REGISTRY, version="1.0.0").install(source=REGISTRY).audit().rules
    )


def test_a_version_on_a_git_source_does_not_make_it_stale(root):
    root.install(source=TAGGED).write({"main.tf": module(TAGGED, "1.0.0")})
    assert "stale-install" not in root.audit().rules


@pytest.mark.parametrize(("installed", "rules"), [("main.tofu", []), ("main.tf", ["stale-install"])])
def test_a_root_with_tofu_files_is_held_to_them(root, installed, rules):
    sources = {"main.tf": ARCHIVE, "main.tofu": ARCHIVE.replace("1.0.0", "2.0.0")}
    root.write({name: module(source) for name, source in sources.items()})
    findings = root.install(source=sources[installed]).audit().findings
    assert [(found["rule"], found["path"]) for found in findings] == [
        (rule, "main.tofu") for rule in ["not-recorded", *rules]
    ]


def test_a_call_in_a_tofu_file_must_be_installed(root):
    assert root.write({"main.tofu": module(ARCHIVE)}).audit().rules == ["not-installed"]
    assert root.tfward("bom").code == 2
    assert "dns-1.0.0.zip" in root.install().tfward("bom").out


def test_a_package_is_reported_once_however_many_of_its_directories_are_called(root):
    root.call(files={"main.tf": module("./a", name="inner"), "a/main.tf": ""})
    assert root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/a").audit().rules == ["not-recorded"]


def test_each_of_two_equal_packages_has_its_own_directories(root):
    for name in ("a", "b"):
        root.call(name, files={"main.tf": module("./sub", name="inner"), "sub/main.tf": EXTERNAL})
        root.list_in_manifest(f"{name}.inner", "./sub", f"{MODULES}/{name}/sub")
    assert root.accept().code == 0
    (accepted,) = acceptances(root)
    assert (accepted["providers"], list(accepted["runs"])) == (
        ["hashicorp/external"],
        ["sub: data.external.probe"],
    )


def test_a_finding_stands_at_the_last_block_that_the_user_wrote(root):
    root.write({"main.tf": module("./a"), "a/main.tf": module(ARCHIVE, name="inner")})
    (finding,) = root.list_in_manifest("m", "./a", "a").install("m.inner").audit().findings
    assert finding["path"] == "a/main.tf"


def test_a_provider_that_the_users_code_needs_too_is_not_new(root):
    root.call(files={"main.tf": requires("acme/odd")})
    assert "new-provider" in root.audit().rules
    assert "new-provider" not in root.write({"versions.tf": requires("acme/odd")}).audit().rules


def severities(root, source_pattern, rule):
    policy = f'[[override]]\nsources = ["{source_pattern}"]\nrules = {{ {rule} = "warning" }}\n'
    findings = root.write({".tfward.toml": policy}).audit().findings
    return [finding["severity"] for finding in findings if finding["rule"] == rule]


def test_an_override_for_a_package_covers_its_submodules(root):
    files = {"main.tf": EXTERNAL + module("./a", name="inner"), "a/main.tf": EXTERNAL}
    root.call(source=REGISTRY, version="1.0.0", files=files)
    root.list_in_manifest("m.inner", "./a", f"{MODULES}/m/a")
    assert severities(root, "acme/*", "code-execution") == ["warning", "warning"]


def test_an_override_for_a_nested_package_does_not_cover_its_caller(root):
    root.call(files={"main.tf": module(REGISTRY, "1.0.0", name="inner")}).install(
        "m.inner", REGISTRY, "1.0.0"
    )
    assert severities(root, "acme/*", "not-recorded") == ["error", "warning"]


def test_an_override_for_a_provider_covers_it_within_a_package(root):
    root.call(files={"main.tf": requires("hashicrop/null")})
    assert severities(root, "hashicrop/*", "lookalike-source") == ["warning"]


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("content-changed", "# one", "# two"),
        ("code-execution", 'data "http" "a" {}', 'data "http" "b" {}'),
        ("new-provider", requires("acme/a"), requires("acme/b")),
        ("lookalike-source", requires("hashicrop/a"), requires("hashicrop/b")),
    ],
)
def test_a_baseline_entry_does_not_cover_the_next_change_to_a_package(root, rule, before, after):
    root.call().accept()
    root.add_to_baseline(root.install(files={"main.tf": before}).audit().findings)
    assert root.audit().rules == []
    assert rule in root.install(files={"main.tf": after}).audit().rules


def test_a_baseline_entry_does_not_cover_the_next_version_of_a_package(root):
    root.add_to_baseline(root.call(source=REGISTRY, version="1.0.0").audit().findings)
    assert root.call(source=REGISTRY, version="2.0.0").audit().rules == ["not-recorded"]


def test_a_baseline_entry_does_not_cover_another_stale_version(root):
    root.call(source=REGISTRY, version="3.0.0").install(source=REGISTRY, version="1.0.0")
    root.add_to_baseline(root.audit().findings)
    assert "stale-install" in root.install(source=REGISTRY, version="2.0.0").audit().rules


def test_a_baseline_entry_does_not_cover_another_wrong_commit(root):
    root.add_to_baseline(root.call(source=f"{GIT}?ref={SHA}", files={".git/HEAD": "a" * 40}).audit().findings)
    assert root.write({f"{MODULES}/m/.git/HEAD": "b" * 40}).audit().rules == ["commit-mismatch"]


@posix_only
def test_a_baseline_entry_does_not_cover_another_link_that_escapes(root):
    root.add_to_baseline(root.call().link("m/one", root.path).audit().findings)
    root.write({f"{MODULES}/m/one": None}).link("m/two", root.path)
    assert root.audit().rules == ["escapes-package"]


def test_a_baseline_entry_does_not_cover_another_command_under_dot_git(root):
    text = 'data "external" "one" {\n  program = [".git/run.sh"]\n}\n'
    root.add_to_baseline(root.call(source=TAGGED, files={"main.tf": text, ".git/HEAD": SHA}).audit().findings)
    assert "escapes-package" in root.write({f"{MODULES}/m/main.tf": text.replace("one", "two")}).audit().rules


@pytest.mark.parametrize("text", ['module "m" {}\n', 'variable "s" {}\n' + module("${var.s}")])
def test_a_call_with_no_known_source_and_no_install_is_not_installed(root, text):
    assert "not-installed" in root.write({"main.tf": text}).audit().rules


def test_a_call_that_lost_its_source_after_init_is_invalid(root):
    assert "invalid-source" in root.call().write({"main.tf": 'module "m" {}\n'}).audit().rules


def test_what_is_installed_is_audited_though_the_call_has_become_local(root):
    root.call(files={"main.tf": EXTERNAL}).write({"main.tf": module("./a"), "a/main.tf": ""})
    rules = root.audit().rules
    assert "stale-install" in rules
    assert "code-execution" in rules


@posix_only
def test_an_absolute_source_is_the_users_own_code(root, tmp_path):
    shared = tmp_path / "shared"
    root.write({"main.tf": module(shared), "../shared/main.tf": EXTERNAL})
    root.list_in_manifest("m", shared.as_uri(), f"{MODULES}/m").link("m", shared)
    assert root.audit().rules == []


def test_an_unreadable_file_in_the_users_own_child_fails_the_audit(root):
    root.write({"main.tf": module("./a"), "a/main.tf": "module {"}).list_in_manifest("m", "./a", "a")
    assert root.audit().code == 2


def test_an_unreadable_file_in_a_submodule_is_reported_once_at_the_users_block(root):
    root.call("a", files={"main.tf": module("./sub", name="inner"), "sub/main.tf": "module {"})
    root.list_in_manifest("a.inner", "./sub", f"{MODULES}/a/sub").call("b", REGISTRY, "1.0.0")
    (finding,) = [finding for finding in root.audit().findings if finding["rule"] == "unreadable"]
    assert finding["path"] == "main.tf"
    assert finding["subject"] == "module.a.module.inner"


def test_an_override_for_a_package_covers_an_invalid_call_within_it(root):
    root.call(source=REGISTRY, version="1.0.0", files={"main.tf": 'module "inner" {}\n'})
    assert severities(root, "acme/*", "invalid-source") == ["warning"]


@pytest.mark.parametrize(("name", "is_stale"), [("TF_VAR_ref", True), ("MY_VAR_ref", False)])
def test_only_a_tf_var_in_the_environment_sets_a_variable(root, monkeypatch, name, is_stale):
    main = 'variable "ref" {\n  default = "v1.0.0"\n}\n' + module(GIT + "?ref=${var.ref}")
    monkeypatch.setenv(name, "v2.0.0")
    assert ("stale-install" in root.install(source=TAGGED).write({"main.tf": main}).audit().rules) is is_stale


def test_the_opentofu_registry_in_the_manifest_selects_the_tofu_files_of_a_package(root):
    call = module(ARCHIVE, name="inner")
    files = {"main.tf": call, "main.tofu": "\n" + call}
    root.install("m", "registry.opentofu.org/acme/dns/aws", "1.0.0", files).install(
        "m.inner", f"{GIT}?ref=main"
    )
    root.write({"main.tf": module("acme/dns/aws", "1.0.0")})
    (stale,) = [finding for finding in root.audit().findings if finding["rule"] == "stale-install"]
    assert "main.tofu" in stale["message"]


@pytest.mark.parametrize(("calling", "empty"), [("main.tf", "main.tofu"), ("main.tofu", "main.tf")])
def test_an_empty_file_for_the_other_tool_does_not_hide_an_installed_call(root, calling, empty):
    root.call(files={calling: module(TAGGED, name="inner"), empty: ""})
    root.install("m.inner", TAGGED, files={"main.tf": EXTERNAL})
    assert "code-execution" in root.audit().rules
