"""`tfward lock`: what it learns, from which source, and what it writes."""

import os
import subprocess

import pytest

from support.locks import RECORD, lock_for, null_entries, recorded_providers
from support.repositories import LOCK, locked
from support.tools import posix_only


def test_a_count_that_passes_is_shown_to_be_false(root, registry):
    root.write({LOCK: lock_for(registry, "linux_amd64", "windows_amd64")})
    assert root.check().rules == ["lock-unproven"]
    result = root.tfward("lock")
    assert result.out.splitlines()[:2] == [
        "provider                                    linux_amd64  darwin_arm64",
        "registry.terraform.io/hashicorp/null 1.0.0  covered      missing",
    ]
    assert null_entries(root)["darwin_arm64"] == {
        "evidence": "computed",
        "h1": registry.h1["darwin_arm64"],
        "zh": registry.zh["darwin_arm64"],
    }
    assert result.code == 1
    assert root.check().rules == ["lock-platform-missing"]


def test_each_package_is_fetched_once_and_never_again(root, registry):
    root.write(
        {
            f"{number}/{name}": text
            for number in range(20)
            for name, text in ((LOCK, root.read(LOCK)), ("terragrunt.hcl", ""))
        }
    )
    assert root.tfward("lock").code == 0
    assert len(registry.asked(".zip")) == 2
    assert len(registry.requests) == 4
    recorded = root.read(RECORD)
    assert root.write({RECORD: None}).tfward("lock").code == 0
    assert root.read(RECORD) == recorded
    assert len(registry.requests) == 4


def test_the_packages_field_costs_one_request_but_is_not_enough_to_add(root, registry):
    registry.add_provider(claims=True)
    whole = root.read(LOCK)
    root.write({LOCK: lock_for(registry, "linux_amd64")}).tfward("lock")
    assert len(registry.requests) == 1
    assert null_entries(root)["darwin_arm64"]["evidence"] == "claimed"
    assert root.tfward("lock", "--add").code == 0
    assert root.read(LOCK) == whole
    assert len(registry.asked(".zip")) == 1


def test_a_platform_with_no_build_is_recorded_as_unpublished(root):
    assert root.tfward("lock", "--platform", "linux_amd64", "--platform", "plan9_386").code == 1
    assert null_entries(root)["plan9_386"] == {"evidence": "unpublished"}


def test_only_a_whole_run_drops_unused_entries(root, registry):
    registry.add_provider(version="2.0.0")
    root.write({f"a/{LOCK}": lock_for(registry, "linux_amd64", version="2.0.0")}).tfward("lock")
    root.write({LOCK: None}).tfward("lock", "a")
    assert list(*recorded_providers(root).values()) == ["1.0.0", "2.0.0"]
    root.tfward("lock")
    assert list(*recorded_providers(root).values()) == ["2.0.0"]


def test_add_leaves_a_lock_with_no_zh_and_prints_the_command(root, registry):
    before = root.write({LOCK: locked(registry.h1["linux_amd64"])}).read(LOCK)
    result = root.tfward("lock", "--add")
    assert result.code == 1
    assert root.read(LOCK) == before
    assert "terraform providers lock -platform=linux_amd64 -platform=darwin_arm64" in result.out


@pytest.fixture
def forged(root, registry, tmp_path):
    """A record that calls another platform's hash the Mac's, on a machine with an empty cache."""
    root.write({LOCK: lock_for(registry, "linux_amd64", "windows_amd64")}).tfward("lock")
    os.environ["TFWARD_CACHE_DIR"] = str(tmp_path / "other-cache")
    return root.write(
        {RECORD: root.read(RECORD).replace(registry.h1["darwin_arm64"], registry.h1["windows_amd64"])}
    )


def test_check_reports_a_wrong_entry_and_writes_nothing(forged):
    before = forged.snapshot()
    assert forged.check().code == 0
    result = forged.tfward("lock", "--check", "--format", "json")
    assert result.code == 1
    assert result.rules == ["lock-platform-missing", "label-wrong"]
    assert forged.snapshot() == before
    forged.tfward("lock", "--refresh")
    assert forged.check().rules == ["lock-platform-missing"]


def test_add_never_takes_a_hash_from_the_committed_entries(forged, registry):
    forged.write({LOCK: lock_for(registry, "linux_amd64")}).tfward("lock", "--add")
    assert forged.read(LOCK) == lock_for(registry, "linux_amd64", "darwin_arm64")


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_network_mirror_comes_before_the_registry(root, registry, tmp_path, by_flag):
    url = f"{registry.url}/mirror/"
    archives = registry.routes["/mirror/registry.terraform.io/hashicorp/null/1.0.0.json"]["archives"]
    archives["linux_amd64"]["hashes"] = [registry.h1["linux_amd64"]]
    method = f'network_mirror {{\n  url = "{url}"\n  include = ["hashicorp/*"]\n}}'
    mirror = f"provider_installation {{\n{method}\n}}\n"
    if by_flag:
        result = root.tfward("lock", "--net-mirror", url)
    else:
        (tmp_path / "terraformrc").write_text(registry.cli_config() + mirror)
        result = root.tfward("lock")
    assert result.code == 0
    assert [entry["evidence"] for entry in null_entries(root).values()] == ["computed", "claimed"]
    assert registry.asked("/providers/") == []


def test_a_provider_that_may_not_be_installed_directly_is_not_looked_up(root, registry, tmp_path):
    excluded = 'provider_installation {\n  direct {\n    exclude = ["*/*/*"]\n  }\n}\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + excluded)
    assert root.tfward("lock").code == 2
    assert registry.requests == []


@posix_only
def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(root):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(["tfward", "lock"], cwd=root.path, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"Providers" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert root.tfward("lock").err == ""


def test_a_broken_mirror_leaves_no_wrong_entry_behind(root, registry, tmp_path):
    platform = tmp_path / "mirror/registry.terraform.io/hashicorp/null/1.0.0/darwin_arm64"
    platform.mkdir(parents=True)
    (platform / "terraform-provider-null").write_text("altered")
    assert root.tfward("lock", "--fs-mirror", tmp_path / "mirror").code == 1
    assert root.tfward("lock").code == 0


@pytest.mark.parametrize(
    ("platform", "has_zh", "reason"),
    [("darwin_arm64", False, "the lock has no zh: hash"), ("plan9_386", True, "no such build is published")],
)
def test_add_says_what_it_could_not_add_despite_the_baseline(root, registry, platform, has_zh, reason):
    lock = lock_for(registry, "linux_amd64") if has_zh else locked(registry.h1["linux_amd64"])
    root.write({LOCK: lock, ".tfward.toml": f'platforms = ["linux_amd64", "{platform}"]'}).tfward("lock")
    root.check("--update-baseline")
    result = root.tfward("lock", "--add")
    assert f"for {platform}, because {reason}" in result.err
    assert "(in the baseline)" in result.out
    assert "No findings" not in result.text
    assert result.code == 0
    assert "No findings" in root.tfward("lock").out
