"""What a lock's hashes and versions prove, given the platform record."""

import io
import json
import zipfile

import pytest

from support.installed import Root
from support.repositories import LOCK, locked, module, requires

PLATFORM_RECORD = ".tfward/platforms.json"


def platform_record(**hashes):
    """A hash of None stands for a platform with no build."""
    platforms = {}
    for platform, h1 in hashes.items():
        if h1 is None:
            platforms[platform] = {"evidence": "unpublished"}
        else:
            platforms[platform] = {"evidence": "computed", "h1": h1}
    providers = {"registry.terraform.io/hashicorp/null": {"1.0.0": platforms}}
    return json.dumps({"format": 1, "providers": providers})


@pytest.fixture
def recorded(folder, registry):
    """A complete lock, and the record that `tfward lock` writes for it."""
    registry.add_provider()
    folder.write({LOCK: locked(*registry.h1.values(), *registry.zh.values())})
    assert folder.tfward("lock").code == 0
    return folder


@pytest.mark.parametrize("kind", ["h1", "zh"])
def test_a_recorded_hash_that_the_registry_contradicts_fails(recorded, registry, kind):
    hashes = getattr(registry, kind)
    edited = recorded.read(PLATFORM_RECORD).replace(hashes["darwin_arm64"], hashes["windows_amd64"])
    result = recorded.write({PLATFORM_RECORD: edited}).tfward("lock", "--check", "--format", "json")
    assert result.rules == ["label-wrong"]
    assert result.code == 1


@pytest.mark.parametrize(
    ("hashes", "rule"),
    [
        (["h1:linux"], "lock-platform-missing"),
        (["h1:linux", "h1:windows"], "lock-platform-missing"),
        (["h1:linux", "h1:unknown"], "lock-unproven"),
    ],
)
def test_only_a_hash_of_no_known_platform_can_stand_for_an_unrecorded_one(folder, hashes, rule):
    record = platform_record(linux_amd64="h1:linux", windows_amd64="h1:windows")
    assert folder.write({LOCK: locked(*hashes), PLATFORM_RECORD: record}).check().rules == [rule]


@pytest.fixture
def covered(folder):
    record = platform_record(linux_amd64="h1:linux", darwin_arm64="h1:mac")
    return folder.write({LOCK: locked("h1:linux", "h1:mac"), PLATFORM_RECORD: record})


@pytest.mark.parametrize("constraint", ["latest", "^1.0.0", "=> 1.0.0"])
def test_an_invalid_provider_constraint_is_never_met(covered, constraint):
    (finding,) = covered.write({"main.tf": requires(version=constraint)}).check().findings
    assert finding["rule"] == "lock-outdated"
    assert constraint in finding["message"]


def test_a_record_with_no_zh_contradicts_nothing(recorded, registry):
    record = platform_record(linux_amd64=registry.h1["linux_amd64"], darwin_arm64=registry.h1["darwin_arm64"])
    assert recorded.write({PLATFORM_RECORD: record}).tfward("lock", "--check").code == 0


def test_a_provider_that_two_modules_outgrew_is_reported_once(covered):
    covered.write(
        {"main.tf": requires(version="2.0.0") + module("./a"), "a/main.tf": requires(version="3.0.0")}
    )
    assert covered.check().rules == ["lock-outdated"]


@pytest.mark.parametrize(
    ("child", "is_outdated"),
    [
        (requires(version="2.0.0-rc1"), False),
        (requires(version=">= 1.0.0"), True),
        (requires("hashicorp/random", "2.0.0-rc1"), True),
    ],
)
def test_a_locked_prerelease_needs_one_module_that_names_it(folder, child, is_outdated):
    lock = locked(version="2.0.0-rc1") + locked(provider="hashicorp/random", version="2.0.0-rc1")
    folder.write({LOCK: lock, "main.tf": requires(version=">= 1.0.0") + module("./a"), "a/main.tf": child})
    assert ("lock-outdated" in folder.check().rules) is is_outdated


def test_a_baseline_entry_does_not_cover_another_platform_with_no_build(folder):
    record = platform_record(linux_amd64="h1:linux", darwin_arm64=None, windows_amd64=None)
    folder.write({LOCK: locked("h1:linux"), PLATFORM_RECORD: record}).check("--update-baseline")
    folder.write({".tfward.toml": 'platforms = ["linux_amd64", "windows_amd64"]'})
    assert "lock-platform-unpublished" in folder.check().rules


def test_a_prerelease_beside_an_invalid_constraint_is_outdated(folder):
    main = requires(version=">= 1.0.0") + module("./a")
    folder.write(
        {LOCK: locked(version="2.0.0-rc1"), "main.tf": main, "a/main.tf": requires(version="latest")}
    )
    assert "lock-outdated" in folder.check().rules


def test_an_unpacked_mirror_has_no_zh_to_contradict_the_record(recorded, registry, tmp_path, monkeypatch):
    mirror = tmp_path / "mirror"
    for platform in registry.h1:
        package = registry.routes[f"/files/hashicorp/null/1.0.0/terraform-provider-null_1.0.0_{platform}.zip"]
        with zipfile.ZipFile(io.BytesIO(package)) as archive:
            archive.extractall(mirror / "registry.terraform.io/hashicorp/null/1.0.0" / platform)
    method = f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror.as_posix()}"\n  }}\n}}\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + method)
    monkeypatch.setenv("TFWARD_CACHE_DIR", str(tmp_path / "empty-cache"))
    assert recorded.tfward("lock", "--check").code == 0


@pytest.mark.parametrize("kind", ["h1", "zh"])
def test_a_baseline_entry_does_not_cover_another_wrong_hash(recorded, registry, kind):
    root, right = Root(recorded.path), recorded.read(PLATFORM_RECORD)

    def check_with(value):
        edited = right.replace(getattr(registry, kind)["darwin_arm64"], f"{kind}:{value}")
        return root.write({PLATFORM_RECORD: edited}).tfward("lock", "--check", "--format", "json")

    root.add_to_baseline(check_with("one").findings)
    assert check_with("one").rules == []
    assert check_with("two").rules == ["label-wrong"]
