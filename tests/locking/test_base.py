"""`lock --base` fetches only what has changed, and gives the lock and the verdict of a whole run."""

import json

import pytest

from support.locked_estates import MODULE_LOCK, POLICY, clear_cache, commit_locked, entries, says
from support.locks import RECORD
from support.repositories import LOCK, module, requires
from support.reviewing import RUNNER
from support.units import source as unit

OUTER, INNER, RUNS, OTHER = (f"acme/{name}/aws" for name in ("outer", "inner", "runs", "other"))
PASSES = module(RUNS, "1.0.0", extra='  command = "true"\n')
OUTERS = {
    "1.0.0": module(INNER, "1.0.0"),
    "1.1.0": module(INNER, "1.0.0") + says("newer"),
    "1.2.0": module(f"{INNER}//part", "1.0.0"),
    "1.3.0": PASSES,
}


@pytest.fixture
def site(repo, registry):
    for version, text in OUTERS.items():
        registry.add_module(OUTER, version, {"main.tf": text})
    registry.add_module(INNER, "1.0.0", {"main.tf": requires(), "part/main.tf": says("part")})
    registry.add_module(RUNS, "1.0.0", {"main.tf": RUNNER})
    registry.add_module(OTHER, "1.0.0", {"main.tf": says("other")})
    registry.add_provider()
    registry.add_provider(version="2.0.0")
    registry.add_provider("acme/dns")
    files = {"a/main.tf": module(OUTER, "1.0.0"), "a/own.tf": requires(version="1.0.0", backend=True)}
    files |= {"b/main.tf": PASSES, "b/own.tf": requires("acme/dns", backend=True)}
    files |= {"c/terragrunt.hcl": unit(f"tfr://registry.terraform.io/{OTHER}?version=1.0.0")}
    commit_locked(repo, files).tfward("lock", "--add")
    repo.commit()
    return repo


def since_head(site, registry, *flags):
    """The result, and the zips that an empty cache needed."""
    clear_cache()
    registry.requests.clear()
    result = site.tfward("lock", "--base", "HEAD", "--format", "json", *flags)
    return result, sorted({path.split("/")[3] + " " + path.split("/")[-1] for path in registry.asked(".zip")})


def test_nothing_is_asked_when_nothing_has_changed(site, registry):
    site.write({"README.md": "text", "d/main.tf": PASSES})
    for flag in ("--check", "--add"):
        result, _ = since_head(site, registry, flag)
        assert (result.code, registry.requests) == (0, [])
        assert "left out 4 packages" in result.err
        assert "left out 2 providers" in result.err


@pytest.mark.parametrize(
    ("version", "downloads"),
    [
        ("1.1.0", ["outer 1.1.0.zip"]),
        ("1.2.0", ["inner 1.0.0.zip", "outer 1.2.0.zip"]),
        ("1.3.0", ["outer 1.3.0.zip", "runs 1.0.0.zip"]),
    ],
)
def test_a_bump_gets_the_lock_of_a_whole_run(site, registry, version, downloads):
    site.write({"a/main.tf": module(OUTER, version)})
    assert since_head(site, registry, "--check")[0].code == 1
    assert since_head(site, registry, "--add")[1] == downloads
    written = site.read(MODULE_LOCK)
    site.lock_and_accept()
    assert site.read(MODULE_LOCK) == written
    result, fetched = since_head(site, registry, "--check")
    assert (result.code, fetched) == (0, downloads), result.text


def edit_lock(site, change):
    lock = json.loads(site.read(MODULE_LOCK))
    change(lock["packages"])
    site.write({MODULE_LOCK: json.dumps(lock)})


def entry_of(packages, address):
    return packages[f"registry.terraform.io/{address} 1.0.0"]


EDITS = {
    "nested hash": lambda packages: entry_of(packages, INNER).update(hash="sha256:" + "0" * 64),
    "hidden command": lambda packages: entry_of(packages, RUNS)["modules"]["."].pop("runs"),
    "hidden call": lambda packages: entry_of(packages, OUTER)["modules"]["."].pop("calls"),
    "unused module": lambda packages: entry_of(packages, INNER)["modules"].update(more={}),
    "unused entry": lambda packages: packages.update({"example.com/a 1": entry_of(packages, INNER)}),
    "lost entry": lambda packages: packages.pop(f"registry.terraform.io/{INNER} 1.0.0"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_module_lock_is_refused(site, registry, edit):
    edit_lock(site, EDITS[edit])
    assert since_head(site, registry, "--check")[0].code == 1


def test_what_the_base_had_but_never_used_is_verified(site, registry):
    registry.add_module(INNER, "1.0.0", {"main.tf": "", "part/main.tf": RUNNER})
    site.tfward("lock", "--modules", "--accept-changed")
    edit_lock(site, lambda packages: entry_of(packages, INNER)["modules"].update(part={}))
    site.commit()
    site.write({"d/main.tf": module(f"{INNER}//part", "1.0.0")})
    assert "code-execution" in since_head(site, registry, "--check")[0].rules


def test_a_provider_bump_downloads_only_that_version(site, registry):
    site.write({"a/own.tf": requires(version="2.0.0", backend=True)})
    for flag in ("--add", "--check"):
        result, fetched = since_head(site, registry, flag)
        assert (result.code, {name.rsplit("_", 2)[0] for name in fetched}) == (
            0,
            {"null terraform-provider-null_2.0.0"},
        )


@pytest.mark.parametrize(
    ("name", "old", "new", "rule"),
    [
        (f"a/{LOCK}", '    "h1:', f'    "h1:{"A" * 43}=",\n    "h1:', "lock-foreign-hash"),
        (RECORD, '"h1": "h1:', '"h1": "h1:A', "label-wrong"),
    ],
)
def test_an_edited_provider_hash_is_refused(site, registry, name, old, new, rule):
    site.write({name: site.read(name).replace(old, new, 1)})
    assert rule in since_head(site, registry, "--check")[0].rules


def test_a_new_platform_is_verified(site, registry):
    site.write({".tfward.toml": 'platforms = ["windows_amd64"]\n' + POLICY[".tfward.toml"]})
    assert set(since_head(site, registry, "--check")[0].rules) == {"lock-platform-missing"}


def test_other_roots_are_left_alone(site, registry):
    site.stage({"new/main.tf": requires(backend=True), "gone/main.tf": module("acme/gone/aws", "1.0.0")})
    site.tfward("check", "--update-baseline")
    site.commit()
    result, _ = since_head(site.write({"a/main.tf": module(OUTER, "1.1.0")}), registry, "--add")
    assert (result.code, site.git("status", "--short", "--", ":!a")) == (0, f"M {MODULE_LOCK}")


def test_a_base_that_cannot_be_read_vouches_for_nothing(site, registry):
    good = site.read(MODULE_LOCK)
    site.commit({MODULE_LOCK: "{"})
    result, fetched = since_head(site.write({MODULE_LOCK: good}), registry, "--check")
    assert (result.code, len(fetched)) == (0, 8)


@pytest.mark.parametrize("flags", [["--base", "nowhere"], ["--base", "HEAD", "--upgrade"]])
def test_a_base_that_cannot_be_used(site, flags):
    assert site.tfward("lock", *flags).code == 2


def test_a_vendored_copy_is_still_compared(site, registry):
    assert site.tfward("vendor", "b").code in (0, 1)
    site.lock_and_accept()
    site.commit()
    assert since_head(site, registry, "--check")[0].code == 0
    (name,) = (name for name in site.snapshot() if name.startswith("vendored/") and name.endswith("main.tf"))
    site.write({name: RUNNER.replace("var.command", '"other"')})
    assert "content-changed" in since_head(site, registry, "--check")[0].rules


def test_what_an_unchanged_package_passes_to_a_changed_one_is_verified(site, registry):
    """Only the outer package's code shows that it now feeds a command."""
    registry.add_module(INNER, "2.0.0", {"main.tf": 'variable "command" {}\n'})
    registry.add_module(OUTER, "2.0.0", {"main.tf": module(INNER, "2.0.0", extra='  command = "true"\n')})
    commit_locked(site, {"d/main.tf": module(OUTER, "2.0.0")})
    outer = entries(site)[f"registry.terraform.io/{OUTER} 2.0.0"]
    registry.add_module(INNER, "2.0.0", {"main.tf": RUNNER})
    site.tfward("lock", "--modules", "--accept-changed")
    site.lock_and_accept()
    edit_lock(site, lambda packages: packages.update({f"registry.terraform.io/{OUTER} 2.0.0": outer}))
    (finding,) = since_head(site, registry, "--check")[0].findings[:1]
    assert f'{OUTER} 2.0.0 is locked with other "modules"' in finding["message"]


def test_a_lock_that_the_base_excluded_is_verified(site, registry):
    poisoned = site.read(f"a/{LOCK}").replace('    "h1:', f'    "h1:{"A" * 43}=",\n    "h1:', 1)
    site.commit({f"a/{LOCK}": poisoned, ".tfward.toml": 'exclude = ["a/"]\n' + POLICY[".tfward.toml"]})
    assert "lock-foreign-hash" in since_head(site.write(POLICY), registry, "--check")[0].rules


def test_new_signers_hold_for_what_is_unchanged(site, registry):
    site.write({"keys": "", ".tfward.toml": 'signers = ["keys"]\n' + POLICY[".tfward.toml"]})
    assert "unsigned-release" in since_head(site, registry, "--check")[0].rules
