"""Which sources are allowed, safe in transit, or a typo of a trusted owner."""

import pytest

from support.repositories import SHA, module, requires


def rules_for(folder, source, version=None, policy=""):
    return folder.write({"main.tf": module(source, version), ".tfward.toml": policy}).check().rules


@pytest.mark.parametrize(("revision", "rules"), [(SHA, []), ("v1.2.3", ["insecure-transport"])])
def test_mercurial_over_http_is_safe_only_with_a_commit_id(folder, revision, rules):
    assert rules_for(folder, f"hg::http://hg.example.com/dns?rev={revision}") == rules


@pytest.mark.parametrize("source", ["./dns", "/opt/modules/dns"])
def test_local_code_needs_no_place_in_the_allowlist(folder, source):
    assert "source-not-allowed" not in rules_for(folder, source, policy="allow-modules = []")


@pytest.mark.parametrize(
    ("owner", "imitation"),
    [
        ("network", "networks"),
        ("network", "netwrk"),
        ("network", "netxwork"),
        ("network", "netwark"),
        ("network", "netwrok"),
        ("network", "netvvork"),
        ("network", "NETWRK"),
        ("acme", "acrne"),
        ("toolbox", "t00lbox"),
        ("shell", "she11"),
        ("shell", "sheii"),
        ("my-own-org", "myownorg"),
    ],
)
def test_a_typo_or_lookalike_of_an_allowed_owner_is_reported(folder, owner, imitation):
    policy = f'allow-modules = ["{owner}/*"]'
    assert "lookalike-source" in rules_for(folder, f"{imitation}/dns/aws", "1.0.0", policy)


@pytest.mark.parametrize(
    ("pattern", "owner"), [("abc/*", "abd"), ("acme*/*", "acmes"), ("network/*", "netwaak")]
)
def test_short_names_wildcards_and_two_typos_are_no_imitation(folder, pattern, owner):
    policy = f'allow-modules = ["{pattern}"]'
    assert "lookalike-source" not in rules_for(folder, f"{owner}/dns/aws", "1.0.0", policy)


@pytest.mark.parametrize(
    ("host", "rules"),
    [
        ("github.com", ["lookalike-source"]),
        ("gitlab.com", ["lookalike-source"]),
        ("bitbucket.org", ["lookalike-source"]),
        ("git.example.com", []),
    ],
)
def test_well_known_owners_count_only_where_anyone_can_register(folder, host, rules):
    assert rules_for(folder, f"git::https://{host}/hashicrop/dns.git?ref=v1.0.0") == rules


def test_a_provider_of_a_lookalike_owner_is_reported(folder):
    assert folder.write({"main.tf": requires("hashicrop/null")}).check().rules == ["lookalike-source"]


@pytest.mark.parametrize(
    ("pattern", "text", "rule"),
    [
        ("acme/*", module("acme/dns/aws"), "floating-version"),
        ("hashicrop/*", requires("hashicrop/null"), "lookalike-source"),
    ],
)
def test_an_override_by_source_sets_the_severity(folder, pattern, text, rule):
    policy = f'[[override]]\nsources = ["{pattern}"]\nrules = {{ {rule} = "warning" }}\n'
    (finding,) = folder.write({"main.tf": text, ".tfward.toml": policy}).check().findings
    assert finding["severity"] == "warning"


def test_a_password_in_a_source_that_cannot_be_worked_out_is_reported(folder):
    text = 'module "m" {\n  source = unknown("git::https://deploy:hunter2@git.example.com/dns.git")\n}\n'
    assert "credential-in-source" in folder.write({"main.tf": text}).check().rules


def test_a_password_that_a_local_brings_into_the_source_is_reported(folder):
    text = 'locals {\n  dns = "git::https://deploy:hunter2@git.example.com/dns.git?ref=v1.0.0"\n}\n'
    assert folder.write({"main.tf": text + module("${local.dns}")}).check().rules == ["credential-in-source"]


def test_a_password_in_a_source_that_is_not_text_is_reported(folder):
    text = 'module "m" {\n  source = ["git::https://deploy:hunter2@git.example.com/dns.git"]\n}\n'
    assert "credential-in-source" in folder.write({"main.tf": text}).check().rules
