"""`lock --add` writes what the real `providers lock` writes, and only from signed checksums."""

import os
import shutil
from pathlib import Path

import pytest

from support.registry import sha256, signing_key, zipped
from support.repositories import LOCK, module, requires
from support.tools import OWN_PLATFORM, need, posix_only
from support.units import source as unit

pytestmark = posix_only
PLATFORMS = tuple(dict.fromkeys((OWN_PLATFORM, "linux_amd64", "darwin_arm64")))
FLAGS = [f"-platform={platform}" for platform in PLATFORMS]
BACKEND = 'terraform {\n  backend "local" {}\n}\n'
NULL = 'resource "null_resource" "a" {}\n'
TEST_RUN = 'run "a" {\n  module {\n    source = "./setup"\n  }\n}\n'
RENAMED = 'terraform {\n  required_providers {\n    other = { source = "Acme/DNS" }\n  }\n}\n'


def nested(version):
    return {"calls.tf": module("./a"), "a/main.tf": requires(version=version)}


CONFIGURATIONS = {
    "any": {"main.tf": requires()},
    **{
        text: {"main.tf": requires(version=text)}
        for text in (
            "1.0.0",
            "= 1.1",
            "~> 1.0",
            "~> 1",
            "~> 1.0.0",
            ">= 1, < 2",
            "!= 2.0.0",
            "3.0.0-rc1",
            "< 4, >=1, ~>1, != 1.1,= 1.0",
        )
    },
    "implied": {"main.tf": NULL},
    "implied by a block": {"main.tf": 'provider "null" {\n  version = "~> 1.0"\n}\n'},
    "old form": {"main.tf": 'terraform {\n  required_providers {\n    null = "< 1.1"\n  }\n}\n'},
    "two": {"main.tf": RENAMED + NULL},
    "built in": {"main.tf": NULL + 'resource "terraform_data" "a" {}\n'},
    "nested": {"main.tf": requires(version=">= 1.0"), **nested("< 2.0")},
    "nested twice the same": {"main.tf": requires(version="~> 1.0"), **nested("~> 1.0")},
    "nested pre-release": {"main.tf": requires(version=">= 1.0"), **nested("3.0.0-rc1")},
    "override": {"main.tf": requires(version="1.0.0"), "a_override.tf": requires(version="1.1.0")},
    "json": {"main.tf.json": '{"resource": {"null_resource": {"a": {}}}}'},
    "remote": {"main.tf": module("acme/outer/aws", "1.0.0") + NULL},
}


@pytest.fixture
def site(repo, registry, tool):
    for version in ("1.0.0", "1.1.0", "2.0.0", "3.0.0-rc1"):
        registry.add_provider(version=version, platforms=PLATFORMS)
    registry.add_provider("acme/dns", platforms=PLATFORMS)
    registry.add_module("acme/inner/aws", "1.0.0", {"main.tf": requires(version="~> 1.0")})
    registry.add_module("acme/outer/aws", "1.0.0", {"main.tf": module("acme/inner/aws", "~> 1.0") + RENAMED})
    marker = f".{tool.replace('tofu', 'opentofu')}-version"
    return repo.write(
        {marker: "1\n", ".gitignore": ".terraform/\n", ".tfward.toml": f"platforms = {list(PLATFORMS)}"}
    )


def added(site, *flags):
    site.lock_and_accept()
    result = site.tfward("lock", "--add", *flags)
    assert result.code == 0, result.text
    return result


def assert_as_the_tool_writes(site, tool, before=None, *flags):
    ours = site.read(LOCK)
    site.write({LOCK: before}).run(tool, "get")
    site.run(tool, "providers", "lock", *FLAGS, *flags)
    assert ours == site.read(LOCK)


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_new_lock(site, tool, name):
    added(site.write(CONFIGURATIONS[name]))
    assert_as_the_tool_writes(site, tool)
    site.run(tool, "init", "-lockfile=readonly")
    assert site.stage().check().rules == []


def test_an_existing_lock_keeps_its_version_and_its_unused_entry(site, tool):
    site.write({"main.tf": requires(version="1.0.0")}).run(tool, "providers", "lock")
    before = site.read(LOCK)
    added(site.write({"main.tf": requires(version=">= 1.0"), "b/main.tf": RENAMED, "b.tf": module("./b")}))
    assert_as_the_tool_writes(site, tool, before)
    before = site.read(LOCK)
    added(site.write({"b.tf": None}))
    assert site.read(LOCK) == before


def test_a_version_that_no_longer_fits_is_moved(site, tool):
    added(site.write({"main.tf": requires(version="1.0.0")}))
    assert "hashicorp/null 1.0.0 -> 1.1.0" in added(site.write({"main.tf": requires(version="~> 1.1")})).out
    assert_as_the_tool_writes(site, tool)


def test_comments_and_line_ends_stay(site):
    added(site.write({"main.tf": NULL}))
    edited = site.read(LOCK).replace('provider "', '# why\nprovider "').replace("\n", "\r\n")
    added(site.write({LOCK: edited, "dns.tf": RENAMED}))
    assert site.read(LOCK).endswith(edited[edited.index("# why") :])
    assert site.read(LOCK).count("\n") == site.read(LOCK).count("\r\n")


def test_a_terragrunt_generate_block(site, tool, monkeypatch):
    monkeypatch.setenv("TG_TF_PATH", tool)
    contents = f"<<E\n{requires(version='~> 1.0')}E"
    generate = (
        f'generate "v" {{\n  path = "versions.tf"\n  if_exists = "overwrite"\n  contents = {contents}\n}}\n'
    )
    files = {
        "u/terragrunt.hcl": unit("../m") + generate,
        "m/main.tf": NULL,
        "m/versions.tf": requires(version="2.0.0"),
    }
    added(site.write(files))
    ours = site.read(f"u/{LOCK}")
    site.write({f"u/{LOCK}": None}).run(need("terragrunt"), "run", "--", "providers", "lock", *FLAGS, cwd="u")
    assert ours == site.read(f"u/{LOCK}")
    site.run("terragrunt", "run", "--", "init", "-lockfile=readonly", cwd="u")


def test_a_mirror_gives_the_version_and_the_other_platforms(site, tool, registry, tmp_path):
    mirror = tmp_path / "mirror"
    site.write({"main.tf": requires(version="1.1.0")}).run(tool, "providers", "mirror", *FLAGS, mirror)
    settings = f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror}"\n  }}\n}}\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + settings)
    registry.requests.clear()
    added(site.write({"main.tf": NULL}))
    assert_as_the_tool_writes(site, tool, None, f"-fs-mirror={mirror}")
    whole = site.read(LOCK)
    site.write({LOCK: None, ".tfward/platforms.json": None}).run(tool, "init")
    added(site)
    assert (site.read(LOCK), registry.requests) == (whole, [])


def test_one_download_for_each_build(site, registry):
    added(site.write({f"r{n}/main.tf": BACKEND + NULL for n in range(5)}))
    assert len(registry.asked(".zip")) == len(PLATFORMS)
    assert site.stage().check().findings == []


def test_a_missing_build_leaves_the_lock_as_it_was(site, registry):
    added(site.write({"main.tf": NULL}))
    before = site.read(LOCK)
    registry.add_provider("acme/odd", platforms=["linux_amd64"])
    result = site.write({"a/main.tf": requires("acme/odd"), "a.tf": module("./a") + RENAMED}).tfward(
        "lock", "--add"
    )
    assert (result.code, site.read(LOCK)) == (2, before)
    assert "no build of 1.0.0 for darwin_arm64" in result.err


def change_sums(registry):
    registry.routes["/files/acme/dns/1.0.0/sums"] += f"{'0' * 64}  extra.zip\n".encode()


def sign_with_another_key(registry):
    with signing_key() as other:
        registry.routes["/files/acme/dns/1.0.0/sig"] = other(
            "--detach-sign", data=registry.routes["/files/acme/dns/1.0.0/sums"]
        )


def swap_zip(registry):
    answer = registry.routes["/providers/acme/dns/1.0.0/download/linux/amd64"]
    registry.routes[answer["download_url"]] = zipped({"terraform-provider-dns": "other"})
    return answer


def swap_zip_and_its_checksum(registry):
    answer = swap_zip(registry)
    answer["shasum"] = sha256(registry.routes[answer["download_url"]])


@pytest.mark.parametrize("tamper", [change_sums, sign_with_another_key, swap_zip, swap_zip_and_its_checksum])
def test_tampering_is_refused(site, registry, tamper):
    added(site.write({"main.tf": RENAMED}))
    tamper(registry)
    shutil.rmtree(os.environ["TFWARD_CACHE_DIR"])
    checked = site.tfward("lock", "--check")
    result = site.write({LOCK: None}).tfward("lock", "--add")
    assert 0 not in (checked.code, result.code)
    assert ("lock-unsigned" in result.out) == (tamper is not swap_zip)
    assert ("lock-unsigned" in checked.out) == (tamper in (change_sums, sign_with_another_key))
    assert not (site.path / LOCK).exists()


def test_a_provider_with_no_key_goes_by_the_tool(site, registry, tool):
    registry.gpg = None
    registry.add_provider("acme/odd", platforms=PLATFORMS)
    registry.routes["/files/acme/odd/1.0.0/sig"] = b""
    result = site.write({"main.tf": requires("acme/odd")}).tfward("lock", "--add")
    assert ("lock-unsigned" in result.out) == (tool == "terraform")
    if tool == "tofu":
        assert_as_the_tool_writes(site, tool)


def test_an_expired_key_is_taken_as_the_tools_take_it(site, registry, tool, monkeypatch):
    with signing_key("--faked-system-time", "20200101T000000!", lifetime="1d") as expired:
        registry.gpg = expired
        registry.add_provider("acme/odd", platforms=PLATFORMS)
    added(site.write({"main.tf": requires("acme/odd")}))
    assert_as_the_tool_writes(site, tool)
    monkeypatch.setenv("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true")
    assert site.tfward("lock", "--check").code == site.run(tool, "init", check=False).code == (tool == "tofu")


def test_a_revoked_key_is_refused(site, registry):
    with signing_key() as gpg:

        def revoked_after_signing(*arguments, **options):
            if "--export" in arguments:
                home = gpg("--version").decode().partition("Home: ")[2].partition("\n")[0]
                (certificate,) = Path(home).glob("openpgp-revocs.d/*")
                gpg("--import", data=certificate.read_bytes().replace(b":-----BEGIN", b"-----BEGIN"))
            return gpg(*arguments, **options)

        registry.gpg = revoked_after_signing
        registry.add_provider("acme/odd", platforms=PLATFORMS)
    result = site.write({"main.tf": requires("acme/odd")}).tfward("lock", "--add")
    assert (result.code != 0, "has been revoked" in result.text) == (True, True), result.text


def test_a_unit_whose_lock_cannot_be_written_is_no_success(site):
    generate = 'generate "p" {\n  path = "p.tf"\n  if_exists = "overwrite"\n  contents = run_cmd("cat")\n}\n'
    result = site.write({"u/terragrunt.hcl": generate, "u/main.tf": NULL}).tfward("lock", "--add")
    assert result.code == 2
    assert f"u/{LOCK} is not written" in result.err
