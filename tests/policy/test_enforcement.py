"""How a repository's keys combine with a shared policy's, and that none weakens an enforced rule."""

import json

import pytest

from support.policies import POLICY, ban, extends, under
from support.repositories import GIT, LOCK, PROJECT, Folder, locked, module, requires

BRANCH = module(f"{GIT}?ref=main")
TAG = module(f"{GIT}?ref=v1.0.0")
FOREIGN = module("github.com/other/x?ref=v1.0.0")
ONE_HASH = locked("h1:a")
BASELINE = ".tfward/baseline.json"


def ignore(rule):
    return f"# tfward: ignore[{rule}] we know\n"


def record(**entries):
    return json.dumps(
        {"format": 1, "providers": {"registry.terraform.io/hashicorp/null": {"1.0.0": entries}}}
    )


# The rule -> the shared settings, and files that break it
BROKEN = {
    "moving-ref": ("", {"a/main.tf": BRANCH}),
    "sha-required": ('pin = "sha"', {"a/main.tf": TAG}),
    "source-not-allowed": ('allow-modules = ["github.com/acme/*"]', {"a/main.tf": FOREIGN}),
    "provider-not-allowed": ('allow-providers = ["acme/*"]', {"a/main.tf": requires()}),
    "lookalike-source": ("", {"a/main.tf": module("hashicorpp/x/aws", "1.0.0")}),
    "lock-platform-missing": ("", {f"a/{LOCK}": ONE_HASH}),
}
ANY_RULE = [
    ('rules.{rule} = "off"', []),
    ('rules.{rule} = "warning"', []),
    ('exclude = ["a/"]', []),
    ('[[override]]\npaths = ["a/"]\nrules.{rule} = "off"', []),
    ('[[override]]\nsources = ["*"]\nrules.{rule} = "off"', []),
    ("", ["--select=invalid-version"]),
    ("", ["--config=other.toml"]),
    ("", ["--update-baseline"]),
]
WEAKENINGS = [
    *((rule, own.format(rule=rule), flags) for rule in BROKEN for own, flags in ANY_RULE),
    ("moving-ref", 'tag-patterns = ["main"]', []),
    ("moving-ref", '[[override]]\npaths = ["a/"]\ntag-patterns = ["*"]', []),
    ("sha-required", 'pin = "tag"', []),
    ("sha-required", "", ["--pin=tag"]),
    ("sha-required", '[[override]]\nsources = ["*"]\npin = "tag"', []),
    ("source-not-allowed", 'allow-modules = ["*"]', []),
    ("source-not-allowed", '[[override]]\npaths = ["a/"]\nallow-modules = ["github.com/other/*"]', []),
    ("provider-not-allowed", 'allow-providers = ["hashicorp/*"]', []),
    ("lookalike-source", 'allow-modules = ["hashicorpp/*"]', []),
    ("lock-platform-missing", 'platforms = ["linux_amd64"]', []),
    ("lock-platform-missing", "", ["--platform=linux_amd64"]),
    ("lock-platform-missing", '[[override]]\nsources = ["hashicorp/null"]\nplatforms = ["linux_amd64"]', []),
]


def errors(result):
    return [finding["rule"] for finding in result.findings if finding["severity"] == "error"]


def check(repo, rule, own, flags, *, enforced):
    shared, files = BROKEN[rule]
    if enforced:
        shared += f'\nenforce = ["{rule}"]'
    other = f'rules.{rule} = "off"'
    return repo.stage(under(shared, own, {**files, "other.toml": other})).check(*flags)


@pytest.mark.parametrize(("rule", "own", "flags"), WEAKENINGS)
def test_it_weakens_a_rule_that_is_not_enforced(repo, rule, own, flags):
    assert errors(check(repo, rule, own, flags, enforced=False)) == []


@pytest.mark.parametrize(("rule", "own", "flags"), WEAKENINGS)
def test_it_does_not_weaken_an_enforced_rule(repo, rule, own, flags):
    result = check(repo, rule, own, flags, enforced=True)
    assert errors(result) == [rule]
    assert result.findings[0]["enforced_by"] == ["org/policy.toml"]
    assert result.findings[0]["message"].endswith("(enforced by org/policy.toml)")


def test_a_comment_does_not_count_and_the_fix_says_so(repo):
    files = {"main.tf": ignore("moving-ref") + BRANCH}
    (finding,) = repo.stage(under('enforce = ["moving-ref"]', files=files)).check().findings
    assert "does not count against an enforced rule" in finding["fix"]


def test_an_older_baseline_does_not_count_and_is_pruned(repo):
    repo.stage({"main.tf": BRANCH}).check("--update-baseline")
    assert sorted(repo.stage(under('enforce = ["moving-ref"]')).check().rules) == [
        "moving-ref",
        "unused-baseline",
    ]
    assert repo.check("--prune-baseline").rules == ["moving-ref"]


def test_the_fix_does_not_advise_a_local_setting(repo):
    (finding,) = check(repo, "source-not-allowed", "", [], enforced=True).findings
    assert finding["fix"].endswith("to allow-modules in the shared policy")


def test_a_policy_in_a_subdirectory_keeps_the_shared_one(repo):
    files = {"a/main.tf": BRANCH, f"a/{POLICY}": 'rules.moving-ref = "off"'}
    assert repo.stage(under('enforce = ["moving-ref"]', files=files)).check(cwd="a").rules == ["moving-ref"]


def test_a_unit_cannot_be_excluded(repo):
    files = {"a/terragrunt.hcl": f'terraform {{\n  source = "{GIT}?ref=main"\n}}\n'}
    assert repo.stage(under('enforce = ["moving-ref"]', 'exclude = ["a/"]', files)).check().rules == [
        "moving-ref"
    ]


def test_a_locally_excluded_file_gets_only_the_enforced_rules(repo):
    files = {"a/main.tf": BRANCH + module("acme/x/aws", name="floating")}
    assert repo.stage(under('enforce = ["moving-ref"]', 'exclude = ["a/"]', files)).check().rules == [
        "moving-ref"
    ]


def test_a_locally_excluded_file_must_be_readable(repo):
    result = repo.stage(
        under('enforce = ["moving-ref"]', 'exclude = ["a/"]', {"a/main.tf": "module {"})
    ).check()
    assert result.code == 2
    assert "Only the shared policy can exclude" in result.findings[0]["fix"]


@pytest.mark.parametrize(
    ("rule", "hiding", "files"),
    [
        ("moving-ref", "dynamic-source", {"main.tf": 'variable "s" {}\n' + module("${var.s}")}),
        ("sha-required", "moving-ref", {"main.tf": BRANCH}),
        ("lock-platform-missing", "lock-invalid", {LOCK: ONE_HASH + ONE_HASH}),
    ],
)
def test_a_rule_that_hides_an_enforced_one_is_enforced_too(repo, rule, hiding, files):
    assert repo.stage(under(f'enforce = ["{rule}"]', f'rules.{hiding} = "off"', files)).check().rules == [
        hiding
    ]


@pytest.mark.parametrize(
    "exception",
    [
        'exclude = ["a/"]',
        '[[override]]\npaths = ["a/"]\nrules.moving-ref = "off"',
        '[[override]]\npaths = ["a/"]\nrules.moving-ref = "warning"',
        '[[override]]\npaths = ["a/"]\ntag-patterns = ["main"]',
    ],
)
@pytest.mark.parametrize("cwd", [".", "a"])
def test_the_shared_policy_can_grant_an_exception(repo, exception, cwd):
    files = {"a/main.tf": BRANCH, f"a/{POLICY}": "", "b/main.tf": BRANCH}
    repo.stage(under(f'enforce = ["moving-ref"]\n{exception}', files=files))
    assert errors(repo.check(cwd=cwd)) == ["moving-ref"] * (cwd == ".")


@pytest.mark.parametrize(
    ("rule", "own", "name", "text"),
    [
        ("sha-required", 'pin = "sha"', "main.tf", TAG),
        ("lock-platform-missing", 'platforms = ["a_b", "c_d", "e_f"]', LOCK, locked("h1:a", "h1:b")),
        ("denied-release", ban("git.example.com/ops/dns"), "main.tf", TAG),
    ],
)
def test_a_repository_can_be_stricter_and_suppress_what_it_added(repo, rule, own, name, text):
    repo.stage(under(f'enforce = ["{rule}"]', own, {name: text}))
    assert errors(repo.check()) == [rule]
    assert errors(repo.stage({name: ignore(rule) + text}).check()) == []


@pytest.mark.parametrize(
    ("shared", "own", "expected"),
    [
        ('pin = "sha"', "", ["sha-required", "sha-required"]),
        ('allow-modules = ["github.com/other"]', "", ["source-not-allowed"]),
        ('allow-modules = ["github.com/other"]', "allow-modules = []", ["source-not-allowed"]),
        ('allow-modules = ["github.com/other"]', 'allow-modules = ["git.example.com"]', []),
        ('pin = "sha"\nrules.sha-required = "off"', 'rules.moving-ref = "off"', []),
        ('pin = "sha"\nexclude = ["a.tf"]', 'exclude = ["b.tf"]', []),
        ('pin = "sha"\nexclude = ["a.tf"]', 'exclude = ["b.tf", "!a.tf"]', []),
        ('[[override]]\npaths = ["a.tf"]\npin = "sha"', 'pin = "tag"', ["sha-required"]),
    ],
)
def test_how_keys_combine(repo, shared, own, expected):
    assert (
        repo.stage(under(shared, own, {"a.tf": TAG, "b.tf": FOREIGN.replace('"m"', '"b"')})).check().rules
        == expected
    )


def test_a_local_record_cannot_overrule_the_shared_one_when_enforced(repo):
    true = record(linux_amd64={"evidence": "computed", "h1": "h1:other"})
    false = record(linux_amd64={"evidence": "computed", "h1": "h1:a"})
    files = {LOCK: ONE_HASH, "org/.tfward/platforms.json": true, ".tfward/platforms.json": false}
    assert repo.stage(under('platforms = ["linux_amd64"]', files=files)).check().rules == []
    repo.stage(under('platforms = ["linux_amd64"]\nenforce = ["lock-platform-missing"]'))
    assert repo.check().rules == ["lock-platform-missing"]


@pytest.fixture
def imposed(tmp_path):
    return Folder(tmp_path / "imposed").write({POLICY: 'enforce = ["moving-ref"]'}).path


@pytest.mark.parametrize("own", [None, 'rules.moving-ref = "off"', extends("lax.toml", 'exclude = ["*"]')])
def test_check_extends_imposes_a_policy(repo, imposed, own):
    repo.stage(
        {"main.tf": BRANCH, "lax.toml": 'rules.moving-ref = "off"\nexclude = ["*.tf"]', POLICY: own or ""}
    )
    if own is None:
        repo.stage({POLICY: None})
    assert repo.check("--extends", imposed).rules == ["moving-ref"]


def test_check_extends_keeps_the_repositorys_settings_and_baseline(repo, imposed):
    repo.stage({"a.tf": module("acme/x/aws", name="old"), POLICY: 'pin = "sha"'}).check("--update-baseline")
    assert repo.stage({"b.tf": TAG}).check("--extends", imposed / POLICY).rules == ["sha-required"]


@pytest.mark.parametrize("path", ["", "nowhere", "."])
def test_check_extends_needs_a_policy(repo, path):
    result = repo.stage({"main.tf": TAG}).tfward("check", "--extends", path)
    assert result.code == 2
    assert "--extends" in result.err


def test_the_example(folder):
    folder.write(Folder(PROJECT / "examples/shared-policy").snapshot())
    assert folder.check(cwd="service").findings == []
    folder.write({"service/main.tf": folder.read("service/main.tf").replace("v2.4.1", "v2.4.0")})
    assert folder.check(cwd="service").rules == ["denied-release"]


def test_a_rule_that_select_left_out_is_new_in_the_commit_that_enforces_it(repo):
    repo.commit(under("", files={"main.tf": BRANCH}))
    repo.stage(under('enforce = ["moving-ref"]'))
    assert repo.check("--hook", "--select=invalid-version").rules == ["moving-ref"]
