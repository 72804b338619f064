"""`tfward lock --check` accounts for every hash in a lock."""

import json
import os

import pytest

from support.locks import RECORD, lock_for, null_entries
from support.registry import zipped
from support.repositories import LOCK, locked, requires
from support.tools import OWN_PLATFORM, posix_only

OTHER_H1, OTHER_ZH = "h1:" + "A" * 43 + "=", "zh:" + "a" * 64
FILES = "/files/hashicorp/null/1.0.0"
THREE = (OWN_PLATFORM, "freebsd_arm64", "windows_386")


def add_to_checksums(registry, name):
    registry.routes[f"{FILES}/sums"] += f"{OTHER_ZH[3:]}  {name}\n".encode()
    registry.routes[f"{FILES}/sig"] = registry.gpg("--detach-sign", data=registry.routes[f"{FILES}/sums"])


def check(folder, *arguments):
    return folder.tfward("lock", "--check", "--format", "json", *arguments)


def lock_with(registry, *extra):
    return locked(registry.h1["linux_amd64"], registry.h1["darwin_arm64"], *registry.zh.values(), *extra)


def test_other_platforms_are_not_downloaded_when_every_hash_is_explained(root, registry):
    assert check(root).rules == []
    assert registry.asked("windows") == []


@pytest.mark.parametrize("value", [OTHER_H1, OTHER_ZH, "h9:a"])
def test_a_hash_of_no_build_is_foreign_in_the_lock_that_has_it(root, registry, value):
    lock = lock_with(registry, value)
    result = check(root.write({f"a/{LOCK}": lock}))
    (finding,) = result.findings
    assert result.code == 1
    assert finding["rule"] == "lock-foreign-hash"
    assert finding["path"] == f"a/{LOCK}"
    assert value in lock.splitlines()[finding["line"] - 1]


def test_a_foreign_zh_costs_no_download_of_another_platform(root, registry):
    check(root.write({LOCK: lock_with(registry, OTHER_ZH)}))
    assert registry.asked("windows") == []


def test_the_search_stops_at_the_platform_that_explains_the_hash_and_is_cached(root, registry):
    registry.add_provider(platforms=["linux_amd64", "darwin_arm64", "aix_ppc", "windows_amd64"])
    root.write({LOCK: lock_with(registry, registry.h1["windows_amd64"])})
    assert check(root).rules == []
    assert check(root).rules == []
    assert len(registry.asked(".zip")) == 3


def test_the_manifests_checksum_is_not_foreign(root, registry):
    add_to_checksums(registry, "terraform-provider-null_1.0.0_manifest.json")
    assert check(root.write({LOCK: lock_with(registry, OTHER_ZH)})).rules == []


def test_the_committed_record_explains_nothing(root, registry):
    root.tfward("lock")
    record = json.loads(root.read(RECORD))
    entries = record["providers"]["registry.terraform.io/hashicorp/null"]["1.0.0"]
    entries["windows_amd64"] = {"evidence": "computed", "h1": OTHER_H1, "zh": registry.zh["windows_amd64"]}
    root.write({RECORD: json.dumps(record), LOCK: lock_with(registry, OTHER_H1)})
    assert check(root).rules == ["lock-foreign-hash"]


def test_a_build_that_cannot_be_downloaded_is_no_verdict(root, registry):
    registry.faults["windows_amd64.zip"] = lambda request: request.answer(b"", 403)
    result = check(root.write({LOCK: lock_with(registry, registry.h1["windows_amd64"])}))
    assert result.code == 2
    assert result.rules == []


def test_a_registry_with_no_checksum_file_leaves_a_hash_unproven(root, registry):
    for path, answer in registry.routes.items():
        if "/download/" in path:
            del answer["shasums_url"]
    unsigned, finding = check(
        root.write({LOCK: lock_with(registry, OTHER_H1, registry.h1["windows_amd64"])})
    ).findings
    assert unsigned["rule"] == "lock-unsigned"
    assert finding["rule"] == "lock-unproven"
    assert f'("{OTHER_H1}")' in finding["message"]


def test_a_build_that_the_registry_withdrew_leaves_a_hash_unproven(root, registry):
    add_to_checksums(registry, "terraform-provider-null_1.0.0_aix_ppc.zip")
    assert check(root.write({LOCK: lock_with(registry, OTHER_H1)})).rules == ["lock-unproven"]


@pytest.mark.parametrize("registry_is", ["excluded", "failing"])
def test_a_mirror_alone_leaves_a_hash_unproven(root, registry, tmp_path, registry_is):
    if registry_is == "excluded":
        excluded = 'provider_installation {\n  direct {\n    exclude = ["*/*/*"]\n  }\n}\n'
        (tmp_path / "terraformrc").write_text(registry.cli_config() + excluded)
    registry.faults["/providers/"] = lambda request: request.answer(b"", 403)
    result = check(
        root.write({LOCK: lock_with(registry, OTHER_H1)}), "--net-mirror", f"{registry.url}/mirror/"
    )
    assert result.rules == ["lock-unproven"]
    assert result.code == 0


@posix_only
def test_a_second_build_that_init_installs_is_foreign(folder, registry, tool, tmp_path):
    registry.add_provider(platforms=[OWN_PLATFORM])
    folder.write({"main.tf": requires()}).run(tool, "providers", "lock")
    own = f"--platform={OWN_PLATFORM}"
    assert check(folder, own).rules == []

    mirror = tmp_path / "mirror"
    folder.run(tool, "providers", "mirror", mirror)
    next(mirror.rglob("*.zip")).write_bytes(zipped({"terraform-provider-null_v1.0.0": b"second build"}))
    next(mirror.rglob("1.0.0.json")).unlink()
    folder.run(tool, "providers", "lock", f"-fs-mirror={mirror}")
    folder.run(tool, "init", "-lockfile=readonly", f"-plugin-dir={mirror}")
    assert check(folder, own).rules == ["lock-foreign-hash"]
    assert check(folder, own, "--fs-mirror", mirror).rules == ["lock-foreign-hash"]


@pytest.fixture
def mirrored(folder, registry, tool, tmp_path):
    """The hashes that `providers mirror` lists for zips with a directory entry, beside a complete lock."""
    registry.add_provider(platforms=THREE)
    platforms = [f"-platform={platform}" for platform in THREE]
    folder.write({"main.tf": requires()}).run(tool, "providers", "mirror", *platforms, tmp_path / "mirror")
    folder.run(tool, "providers", "lock", *platforms)
    index = next((tmp_path / "mirror").rglob("1.0.0.json"))
    archives = json.loads(index.read_text())["archives"]
    for archive in archives.values():
        archive["url"] = f"{FILES}/{archive['url']}"
    registry.routes[f"/mirror/{index.relative_to(tmp_path / 'mirror').as_posix()}"] = {"archives": archives}
    listed = [
        value for archive in archives.values() for value in archive["hashes"] if value.startswith("h1:")
    ]
    assert set(listed).isdisjoint(registry.h1.values())
    return listed


@posix_only
def test_a_mirror_that_counts_directory_entries_does_not_make_a_platform_missing(folder, registry, mirrored):
    platforms = [f"--platform={platform}" for platform in THREE]
    assert folder.tfward("lock", "--net-mirror", f"{registry.url}/mirror/", *platforms).code == 0
    assert folder.check(*platforms).rules == []


@posix_only
def test_an_h1_that_counts_directory_entries_is_not_foreign(folder, mirrored):
    added = "".join(f'    "{value}",\n' for value in mirrored)
    folder.write({LOCK: folder.read(LOCK).replace("hashes = [\n", f"hashes = [\n{added}")})
    assert check(folder, f"--platform={OWN_PLATFORM}").rules == []


def claim_other_form(registry):
    answer = registry.routes["/providers/hashicorp/null/1.0.0/download/darwin/arm64"]
    answer["packages"]["darwin_arm64"]["hashes"] = [registry.zh["darwin_arm64"], OTHER_H1]


def test_a_recorded_claim_is_computed_once_the_lock_gains_a_hash(root, registry):
    registry.add_provider(claims=True)
    claim_other_form(registry)
    assert root.write({LOCK: lock_for(registry, "linux_amd64")}).tfward("lock").code == 1
    assert root.write({LOCK: lock_with(registry)}).tfward("lock").code == 0
    assert null_entries(root)["darwin_arm64"]["h1"] == registry.h1["darwin_arm64"]


def test_a_claim_in_the_other_form_does_not_make_the_record_wrong(root, registry, tmp_path):
    root.tfward("lock")
    registry.add_provider(claims=True)
    claim_other_form(registry)
    os.environ["TFWARD_CACHE_DIR"] = str(tmp_path / "other-cache")
    assert check(root.write({LOCK: lock_with(registry, OTHER_H1)})).rules == []
