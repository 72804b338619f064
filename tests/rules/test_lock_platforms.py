"""The offline lock rules."""

import json

import pytest

from support.repositories import LOCK, call, locked, module, requires
from tfward import hooks

BOTH = "providers lock -platform=linux_amd64 -platform=darwin_arm64"
TWO = locked("h1:linux", "h1:mac", "zh:1")
RECORD = ".tfward/platforms.json"


def record(**platforms):
    entry = {
        name: {"evidence": "computed", "h1": h1} if h1 else {"evidence": "unpublished"}
        for name, h1 in platforms.items()
    }
    return json.dumps({"format": 1, "providers": {"registry.terraform.io/hashicorp/null": {"1.0.0": entry}}})


KNOWN = record(linux_amd64="h1:linux", darwin_arm64="h1:mac")


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {LOCK: locked("h1:a", "zh:1", "zh:2"), "main.tf": module("./child")},
            "terraform get && terraform",
        ),  # https://github.com/antonbabenko/pre-commit-terraform/issues/949
        ({LOCK: locked("h1:a", "h1:a")}, "terraform"),
        ({LOCK: locked("zh:1", "zh:2")}, "terraform"),
        ({LOCK: locked()}, "terraform"),
        ({LOCK: locked("h1:a", host="registry.opentofu.org")}, "tofu"),
        ({LOCK: locked("h1:a"), "main.tofu": ""}, "tofu"),
        ({LOCK: locked("h1:a"), "terragrunt.hcl": ""}, "terragrunt run --"),
    ],
)
def test_too_few_hashes_gives_the_exact_command(folder, files, command):
    folder.write({".tfward.toml": 'rules.lock-surplus = "off"\n'})
    (finding,) = folder.write({f"live/{name}": text for name, text in files.items()}).check().findings
    assert finding["rule"] == "lock-platform-missing"
    assert "hashicorp/null" in finding["message"]
    assert finding["fix"].startswith("run `tfward lock --add --providers`")
    assert finding["fix"].endswith(f"in live, run: {command} {BOTH}")


def test_a_lock_with_no_zh_is_explained(folder):
    """https://github.com/hashicorp/terraform/issues/27135"""
    assert "cache or mirror" in folder.write({LOCK: locked("h1:a")}).check().findings[0]["message"]


def test_only_the_provider_that_lost_hashes_fails(folder):
    """https://github.com/dependabot/dependabot-core/issues/5225"""
    folder.write(
        {LOCK: locked("h1:a", "h1:b", "h1:c", "h1:d", provider="acme/a") + locked("h1:a", provider="acme/b")}
    )
    findings = folder.check("--platform=a_1", "--platform=a_2", "--platform=a_3").findings
    assert [f["subject"] for f in findings if f["severity"] == "error"] == ["registry.terraform.io/acme/b"]


def test_enough_hashes_is_a_two_line_warning_however_many_providers(repo):
    """https://github.com/cisagov/skeleton-generic/pull/256"""
    content = "".join(locked("h1:a", "h1:b", provider=f"acme/p{number}") for number in range(9))
    repo.stage({f"a/{LOCK}": content, f"b/{LOCK}": content})
    result = call(hooks.lock_platforms, f"a/{LOCK}", f"b/{LOCK}", cwd=repo.path)
    assert result.code == 0
    assert len(result.out.splitlines()) == 2
    assert "18 providers in 2 locks have enough h1: hashes, but only the count was checked" in result.out


@pytest.mark.parametrize(
    ("hashes", "known", "rule", "message"),
    [
        (["h1:linux", "h1:mac", "h1:extra"], KNOWN, None, ""),
        (["h1:same"], record(linux_amd64="h1:same", darwin_arm64="h1:same"), None, ""),
        (
            ["h1:linux", "h1:windows"],
            KNOWN,
            "lock-platform-missing",
            "no h1: hash for darwin_arm64",
        ),  # https://github.com/cisagov/skeleton-generic/pull/256
        (
            ["h1:linux"],
            record(linux_amd64="h1:linux"),
            "lock-platform-missing",
            "no h1: hash for darwin_arm64",
        ),
        (["h1:linux", "h1:other"], record(linux_amd64="h1:linux"), "lock-unproven", "for darwin_arm64"),
        (
            ["h1:linux"],
            record(linux_amd64="h1:linux", darwin_arm64=None),
            "lock-platform-unpublished",
            "darwin_arm64",
        ),
    ],
)
def test_the_record_names_the_platform(folder, hashes, known, rule, message):
    result = folder.write({LOCK: locked(*hashes, "zh:1"), RECORD: known}).check()
    assert result.rules == ([rule] if rule else [])
    assert message in result.out


def test_the_override_in_the_fix_fixes_an_unpublished_platform(folder):
    """https://github.com/hashicorp/terraform/issues/32923"""
    folder.write({LOCK: locked("h1:linux"), RECORD: record(linux_amd64="h1:linux", darwin_arm64=None)})
    override = folder.check().findings[0]["fix"].partition("\n")[2]
    assert folder.write({".tfward.toml": override}).check().rules == []


@pytest.mark.parametrize("named", [RECORD, ".tfward.toml"])
def test_a_check_of_the_record_or_configuration_rechecks_the_locks(repo, named):
    repo.stage({f"live/{LOCK}": locked("h1:linux", "h1:other"), RECORD: KNOWN, ".tfward.toml": ""})
    assert repo.check(named).rules == ["lock-platform-missing"]


ACCEPTED_LOCKS = [
    "",
    "\ufeff# note\r\n" + TWO.replace("\n", "\r\n"),
    locked(version="1.${0}.0").replace("\n}", '\n  hashes = ["h1:mac", "h1:linux", "h9:x"]\n}'),
    TWO + 'module "x" {}\n',
    *(
        TWO.replace("  hashes", f'  constraints = "{constraint}"\n  hashes')
        for constraint in (
            ">= 3.0.0, ~> 3.0, != 3.1.0, 3.3.0, < 4.0.0",
            ">= 1.0.0, 1.0.0, ~> 1.0.0, ~> 1.0, <= 1.0.0",
        )
    ),
]
REFUSED_LOCKS = [
    TWO.replace("registry.terraform.io/", ""),
    TWO.replace("hashicorp", "HashiCorp"),
    TWO + TWO,
    locked("h1:a", provider="builtin/terraform", host="terraform.io"),
    TWO.replace('  version = "1.0.0"\n', ""),
    TWO.replace("1.0.0", "1.0"),
    TWO.replace("1.0.0", "v1.0.0"),
    locked().replace("}", "  hashes = []\n}"),
    locked("nothing"),
    TWO + "other {}\n",
    TWO.replace("  hashes", "  other = 1\n  hashes"),
    TWO.replace("  hashes", '  constraints = ">= 1.0"\n  hashes'),
    TWO.replace("  hashes", '  constraints = "~> 1.0, >= 1.0.0"\n  hashes'),
    "<<<<<<< HEAD\n" + TWO,
]


@pytest.mark.parametrize("content", ACCEPTED_LOCKS, ids=range(len(ACCEPTED_LOCKS)))
def test_a_lock_that_terraform_accepts(folder, content):
    result = folder.write({LOCK: content, RECORD: KNOWN}).check()
    assert result.rules == []


@pytest.mark.parametrize("content", REFUSED_LOCKS, ids=range(len(REFUSED_LOCKS)))
def test_a_lock_that_terraform_refuses(folder, content):
    result = folder.write({LOCK: content, RECORD: KNOWN}).check()
    assert result.rules == ["lock-invalid"]
    assert result.code == 1


def test_the_real_binary_agrees_about_the_grammar(folder, tool):
    for content in ACCEPTED_LOCKS + REFUSED_LOCKS:
        # With no provider required, this only loads the lock.
        result = folder.write({LOCK: content, "main.tf": ""}).run(tool, "providers", "lock", check=False)
        assert (result.code != 0) == (content in REFUSED_LOCKS), content + result.text


ROOT = requires(backend=True)


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"main.tf": ROOT}, ["lock-missing"]),
        ({"main.tf": 'terraform {\n  cloud {}\n}\nresource "aws_vpc" "a" {}\n'}, ["lock-missing"]),
        (
            {"main.tf": "terraform {\n  cloud {}\n}\n" + module("./c"), "c/main.tf": requires()},
            ["lock-missing"],
        ),
        ({"main.tf": 'terraform {\n  cloud {}\n}\nresource "terraform_data" "a" {}\n'}, []),
        ({"main.tf": requires()}, []),
        ({"a/main.tf": ROOT, "b/main.tf": ROOT, ".gitignore": LOCK}, ["lock-ignored"]),
        ({LOCK: TWO, RECORD: KNOWN}, []),
    ],
)
def test_which_directories_need_a_lock(repo, files, rules):
    assert repo.stage(files).check().rules == rules


def test_an_untracked_lock_does_not_count(repo):
    repo.stage({"main.tf": ROOT, RECORD: KNOWN}).write({LOCK: TWO})
    (finding,) = repo.check("--hook", "main.tf").findings
    assert finding["rule"] == "lock-missing"
    assert finding["fix"].endswith(f"git add {LOCK}")
    assert repo.stage().check("--hook", "main.tf").rules == []


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        ({"main.tf": requires(version="~> 1.0")}, None),
        ({"main.tf": ""}, None),
        (
            {"main.tf": 'resource "aws_vpc" "a" { provider = null.b }\nremoved { from = aws_vpc.c }\n'},
            None,
        ),
        ({"main.tf": 'data "terraform_remote_state" "a" {}\n'}, None),
        ({"main.tf": requires(version="> 1.0")}, "hashicorp/null"),
        ({"main.tf": 'provider "null" {\n  version = "2.0.0"\n}\n'}, "hashicorp/null"),
        ({"main.tf": requires("Acme/gh")}, "acme/gh"),
        ({"main.tf": 'provider "aws" {}\n'}, "hashicorp/aws"),
        ({"main.tf": 'ephemeral "aws_secret" "a" {}\n'}, "hashicorp/aws"),
        ({"main.tf": 'check "c" {\n  data "http" "a" {}\n}\n'}, "hashicorp/http"),
        ({"main.tf": 'import {\n  to = aws_vpc.a\n  id = "1"\n}\n'}, "hashicorp/aws"),
        ({"main.tf.json": '{"resource": {"aws_vpc": {"a": {}}}}'}, "hashicorp/aws"),
        (
            {"main.tf": module("./c"), "c/main.tf": 'resource "gh_x" "a" {}\n' + module("../c")},
            "hashicorp/gh",
        ),
        (
            {
                "tests/a.tftest.hcl": 'run "r" {\n  module {\n    source = "./c"\n  }\n}\n',
                "c/main.tf": requires("acme/gh"),
            },
            "acme/gh",
        ),
    ],
)
def test_required_providers(folder, files, lacking):
    policy = {".tfward.toml": 'rules.lock-surplus = "off"\n'}
    findings = folder.write({LOCK: TWO, RECORD: KNOWN, **policy, **files}).check().findings
    expected = [("lock-outdated", f"registry.terraform.io/{lacking}")] if lacking else []
    assert [(finding["rule"], finding["subject"]) for finding in findings] == expected


def test_one_module_can_name_a_pre_release_for_all(folder):
    files = {"main.tf": requires(version=">= 1.0") + module("./c"), LOCK: locked("h1:a", version="2.0.0-rc1")}
    folder.write({**files, "c/main.tf": requires(version="2.0.0-rc1")})
    assert folder.check("--select", "lock-outdated").rules == []
    assert folder.write({"c/main.tf": ""}).check("--select", "lock-outdated").rules == ["lock-outdated"]


def test_staging_only_the_child_rechecks_its_roots(repo):
    """https://github.com/renovatebot/renovate/issues/17402"""
    live = {"live/main.tf": ROOT + module("../mid"), f"live/{LOCK}": TWO, "mid/main.tf": module("../lib")}
    unrelated = {"other/main.tf": requires(version="9.0.0"), f"other/{LOCK}": TWO}
    repo.commit({**live, **unrelated, RECORD: KNOWN, "lib/main.tf": requires()})
    repo.stage({"lib/main.tf": requires(version="2.1.0")})
    (finding,) = repo.check("--hook", "lib/main.tf").findings
    assert finding["rule"] == "lock-outdated"
    assert finding["path"] == f"live/{LOCK}"
    assert 'lib/main.tf:3 needs "2.1.0"' in finding["message"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({f"a/{LOCK}": None}, 1),
        ({f"a/{LOCK}": None, f"b/{LOCK}": TWO}, 1),
        ({f"a/{LOCK}": None, "a/main.tf": None, "a/terragrunt.hcl": ""}, 1),
        ({f"a/{LOCK}": None, "a/main.tf": None, "a/child/main.tf": ""}, 0),
    ],
)
def test_a_deleted_lock(repo, change, code):
    repo.commit({f"a/{LOCK}": TWO, "a/main.tf": ROOT})
    result = call(hooks.lock_kept, cwd=repo.stage(change).path)
    assert result.code == code
    assert ("lock-removed" in result.out) == bool(code)


def test_an_entry_from_the_other_tools_registry_does_not_count(folder):
    content = locked("h1:a", provider="acme/a", host="registry.opentofu.org") + TWO
    folder.write({LOCK: content, "main.tf": requires()})
    assert folder.check("--select", "lock-outdated").rules == ["lock-outdated"]
    assert (
        folder.write({LOCK: f'# "terraform init"\n{content}'}).check("--select", "lock-outdated").rules == []
    )


def test_a_provider_argument_that_json_spells_with_an_escape(folder):
    text = '{"resource": {"null_resource": {"a": {"\\u0070rovider": "other"}}}}'
    findings = folder.write({"main.tf.json": text, LOCK: locked("h1:a", "h1:b")}).check().findings
    assert any("no entry for hashicorp/other" in finding["message"] for finding in findings)
