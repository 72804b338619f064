"""What a lock's hashes and versions prove, given the platform record."""

import json

import pytest

from support.repositories import LOCK, locked, requires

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
