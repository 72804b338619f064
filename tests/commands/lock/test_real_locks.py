"""`tfward lock` against locks that real Terraform, OpenTofu and Terragrunt wrote."""

import shlex
import shutil
from itertools import combinations

import pytest

from support.repositories import LOCK, requires
from support.tools import OWN_PLATFORM, need, posix_only, real_provider

pytestmark = posix_only

THREE = (OWN_PLATFORM, "freebsd_arm64", "windows_386")


def flags(platforms, dashes="--"):
    return [f"{dashes}platform={platform}" for platform in platforms]


def lock_with(folder, tool, platforms, *more):
    folder.run(tool, "providers", "lock", *flags(platforms, "-"), *more)
    return folder.read(LOCK)


@pytest.fixture
def root(folder, registry):
    registry.add_provider(platforms=THREE, executable=real_provider("null"))
    return folder.write({"main.tf": requires() + 'resource "null_resource" "a" {}\n'})


@pytest.mark.parametrize(
    "subset", [part for size in (1, 2, 3) for part in combinations(THREE, size)], ids="+".join
)
def test_names_exactly_the_missing_platforms_and_agrees_with_validate(root, tool, subset):
    lock_with(root, tool, subset)
    missing = [platform for platform in THREE if platform not in subset]
    assert root.tfward("lock", *flags(THREE)).code == int(bool(missing))

    findings = root.check(*flags(THREE)).findings
    named = [finding["message"].partition("no h1: hash for ")[2] for finding in findings]
    assert ", ".join(named) == ", ".join(missing)
    root.run(tool, "init", "-lockfile=readonly")
    assert root.run(tool, "validate", check=False).code == root.check("--platform", OWN_PLATFORM).code


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_add_gives_the_bytes_of_providers_lock(root, registry, tool, newline):
    registry.add_provider("acme/other", "2.1.0", THREE)
    root.write({"other.tf": requires("acme/other", ">= 2")})
    root.write({"main.tf": 'resource "null_resource" "a" {}\n'})
    partial, whole = lock_with(root, tool, THREE[:1]), lock_with(root, tool, THREE)
    root.write({LOCK: partial.replace("\n", newline)})
    assert root.tfward("lock", "--add", *flags(THREE)).code == 0
    assert whole != partial
    assert root.read(LOCK) == whole.replace("\n", newline)


@pytest.mark.parametrize("layout", ["packed", "unpacked", "index"])
def test_a_filesystem_mirror_needs_no_request(root, registry, tool, tmp_path, layout):
    mirror = tmp_path / "mirror"
    root.run(tool, "providers", "mirror", *flags(THREE, "-"), mirror)
    lock_with(root, tool, THREE[:2], f"-fs-mirror={mirror}")
    for package in list(mirror.rglob("*.zip")):
        if layout == "unpacked":
            shutil.unpack_archive(package, package.parent / "1.0.0" / package.stem.partition("1.0.0_")[2])
        if layout != "packed":
            package.unlink()
    if layout == "index":  # Terraform lists the hash of the zip's entries, so use one with no directory entry
        index = next(mirror.rglob("1.0.0.json"))
        archives = {platform: {"hashes": [registry.h1[platform]]} for platform in THREE}
        index.write_text(str({"archives": archives}).replace("'", '"'))
    registry.requests.clear()
    result = root.tfward("lock", "--fs-mirror", mirror, *flags(THREE))
    assert result.code == 1
    assert registry.requests == []
    assert f"has no h1: hash for {THREE[2]}" in result.out


@pytest.mark.parametrize("program", ["terraform", "tofu", "terragrunt"])
def test_the_command_in_the_fix_repairs_the_lock(root, program, monkeypatch):
    lock_with(root, need("terraform") if program == "terragrunt" else need(program), THREE[:1])
    if program == "terragrunt":
        root.write({"terragrunt.hcl": ""})
        monkeypatch.setenv("TG_TF_PATH", "terraform")
    command = shlex.split(root.check(*flags(THREE)).findings[0]["fix"].partition("run: ")[2])
    assert command[0] == need(program)
    root.run(*command)
    assert root.tfward("lock", *flags(THREE)).code == 0
