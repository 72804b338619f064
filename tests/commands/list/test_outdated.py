"""`tfward list --outdated`."""

import os
from collections import Counter
from pathlib import Path

import pytest

from support.registry import ago
from support.repositories import LOCK, Folder, Repository, locked, module, requires

VPC = "acme/vpc/aws"
AGES = {"1.0.0": 90, "1.1.0": 8, "2.0.0": 3, "3.0.0-rc1": 1}


@pytest.fixture
def registry(registry):
    dates = [{"attributes": {"version": name, "published-at": ago(days)}} for name, days in AGES.items()]
    for name in AGES:
        registry.add_module(VPC, name, {})
    registry.routes["/providers/acme/x/versions"] = {"versions": [{"version": name} for name in AGES]}
    registry.routes[f"/v2/modules/{VPC}"] = registry.routes["/v2/providers/acme/x"] = {"included": dates}
    return registry


@pytest.fixture
def remote(tmp_path, monkeypatch):
    remote = Repository(tmp_path / "remote")
    for tag, days in {"v1.0.0": 90, "v1.1.0": 8, "db/v5.0.0": 6, "db/v5.1.0": 5}.items():
        monkeypatch.setenv("GIT_COMMITTER_DATE", ago(days))
        remote.commit(tag=tag)
    return remote


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"main.tf": module(VPC, "1.0.0")}, "outdated 2.0.0 3"),
        ({"main.tf": module(VPC, "2.0.0")}, "current 2.0.0 3"),
        ({"main.tf": module(VPC, "~> 1.0")}, "outdated 2.0.0 3"),
        ({"main.tf": module(VPC, ">= 1.0")}, "current 2.0.0 3"),
        ({"main.tf": module(VPC, "9.0.0")}, "unknown None None"),
        ({"main.tf": module(VPC, "${var.v}")}, "unknown 2.0.0 3"),
        ({LOCK: locked(provider="acme/x")}, "outdated 2.0.0 3"),
        ({"main.tf": requires("acme/x", "< 2")}, "outdated 2.0.0 3"),
        ({"main.tf": requires("acme/x")}, "current 2.0.0 3"),
        ({"main.tf": module("https://example.invalid/a.zip")}, "unknown None None"),
        ({"main.tf": module("./lib")}, "None None None"),
    ],
)
def test_the_newest_release(repo, registry, listed, files, expected):
    assert listed(repo.write(files), "status newest age_days", "--outdated") == [expected]


@pytest.mark.parametrize(
    ("ref", "subdir", "expected"),
    [
        ("v1.0.0", "", "outdated v1.1.0 8"),
        ("refs/tags/v1.1.0", "", "current v1.1.0 8"),
        ("db/v5.0.0", "db", "outdated db/v5.1.0 5"),
        ("main", "", "unknown v1.1.0 8"),
        ("main", "db", "unknown db/v5.1.0 5"),
    ],
)
def test_the_newest_tag_of_the_same_component(repo, remote, listed, ref, subdir, expected):
    repo.write({"main.tf": module(remote.source(ref, subdir))})
    assert listed(repo, "status newest age_days", "--outdated") == [expected]


def test_a_commit_goes_by_its_tag_and_not_by_its_comment(repo, remote, listed):
    source = remote.source(remote.git("rev-parse", "v1.0.0^{}"))
    repo.write({"main.tf": f'module "m" {{\n  source = "{source}" # v1.1.0\n}}\n'})
    assert listed(repo, "status", "--outdated") == ["outdated"]


def test_each_checkout_has_its_own_min_age(folder, checkout, registry, listed):
    for name, age in {"a": "0d", "b": "7d", "c": "30d"}.items():
        checkout(name, {"main.tf": module(VPC, "1.0.0"), ".tfward.toml": f'min-age = "{age}"\n'})
    assert listed(folder, "status newest", "--outdated") == [
        "outdated 2.0.0",
        "outdated 1.1.0",
        "held-back 1.0.0",
    ]
    assert "2.0.0 is held back: it is 3 days old" in folder.tfward("list", "--outdated", "b").out


def test_notices_are_for_the_version_in_use(repo, registry, listed):
    first = registry.routes[f"/modules/{VPC}/versions"]["modules"][0]["versions"][0]
    first["deprecation"] = {"reason": "It leaks.", "link": "https://example.com/why"}
    registry.routes["/providers/acme/x/versions"]["warnings"] = ["Use acme/y."]
    repo.write({"main.tf": module(VPC, "1.0.0") + module(VPC, "1.1.0", "n") + requires("acme/x")})
    assert listed(repo, "notices", "--outdated") == [
        "It leaks. https://example.com/why",
        "None",
        "Use acme/y.",
    ]


def test_each_source_is_asked_once(folder, checkout, registry, remote, listed, tmp_path, monkeypatch):
    for number, version in enumerate(["1.0.0", "1.1.0", "1.0.0"]):
        spelling = remote.source(f"v{version}").replace("?", "/" * (number % 2) + "?")
        text = module(VPC, version) + module(spelling, name="n")
        checkout(str(number), {"main.tf": text, LOCK: locked(provider="acme/x", version=version)})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert listed(folder, "status", "--outdated").count("outdated") == 8
    assert list(Counter(registry.asked("/")).values()) == [1] * 4  # versions and dates, for each of two
    trace = (tmp_path / "trace").read_text()
    assert trace.count("git ls-remote") == 1
    assert trace.count("git fetch") == 1


def test_a_failed_lookup_hides_no_other(repo, registry):
    repo.write({"main.tf": module(VPC, "1.0.0") + module("acme/gone/aws", "1.0.0", "n")})
    result = repo.tfward("list", "--outdated")
    assert result.code == 2
    assert "acme/gone/aws" in result.err
    assert "the lookup failed" in result.out
    assert "2.0.0" in result.out


def test_failed_dates_leave_the_newest_release(repo, registry):
    registry.routes[f"/v2/modules/{VPC}"] = b"not JSON"
    result = repo.write({"main.tf": module(VPC, "1.0.0")}).tfward("list", "--outdated")
    assert result.code == 2
    assert "2.0.0" in result.out


def test_the_local_alias_is_each_checkouts_own_backend(folder, checkout, registry, listed):
    config = Path(os.environ["TF_CLI_CONFIG_FILE"])
    for name, version in {"a": "4.0.0", "b": "5.0.0"}.items():
        services = f'services = {{ "modules.v1" = "{registry.url}/{name}/" }}'
        config.write_text(config.read_text() + f'host "{name}.example.com" {{\n  {services}\n}}\n')
        registry.routes[f"/{name}/{VPC}/versions"] = {"modules": [{"versions": [{"version": version}]}]}
        cloud = f'terraform {{\n  cloud {{\n    hostname = "{name}.example.com"\n  }}\n}}\n'
        checkout(name, {"main.tf": cloud + module(f"localterraform.com/{VPC}", "1.0.0")})
    assert listed(folder, "newest", "--outdated") == ["4.0.0", "5.0.0"]


def test_git_is_asked_with_the_checkouts_own_settings(
    folder, checkout, remote, listed, tmp_path, monkeypatch
):
    absent = (tmp_path / "absent").as_uri()
    inside = checkout("a", {"main.tf": module(f"git::{absent}?ref=v1.0.0")}).path.as_posix()
    (tmp_path / "work").write_text(f'[url "{remote.path.as_uri()}"]\ninsteadOf = {absent}\n')
    (tmp_path / ".gitconfig").write_text(f'[includeIf "gitdir:{inside}/"]\npath = work\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    assert listed(folder, "newest age_days", "--outdated") == ["v1.1.0 8"]


NETWORK_MIRROR = 'network_mirror {\n  url = "<url>/mirror/"\n}\n'
DIRECTORY_MIRROR = 'filesystem_mirror {\n  path = "<directory>"\n}\n'
NOT_DIRECT = 'direct {\n  exclude = ["acme/*"]\n}\n'


@pytest.fixture
def install_by(registry, tmp_path):
    """Sets `provider_installation`. Each mirror has fewer releases of acme/x than its registry."""
    registry.routes["/mirror/registry.terraform.io/acme/x/index.json"] = {
        "versions": {"1.0.0": {}, "1.1.0": {}}
    }
    files = {"terraform-provider-x_1.2.0_linux_amd64.zip": "", "1.0.0/linux_amd64/terraform-provider-x": ""}
    Folder(tmp_path / "mirror/registry.terraform.io/acme/x").write(files)

    def configure(methods):
        methods = methods.replace("<url>", registry.url).replace(
            "<directory>", (tmp_path / "mirror").as_posix()
        )
        (tmp_path / "terraformrc").write_text(
            f"{registry.cli_config()}provider_installation {{\n{methods}}}\n"
        )

    return configure


@pytest.mark.parametrize(
    ("methods", "expected", "asks_registry"),
    [
        (NETWORK_MIRROR + NOT_DIRECT, "outdated 1.1.0 None None", False),
        (NETWORK_MIRROR, "outdated 1.1.0 None None", False),
        (DIRECTORY_MIRROR + NOT_DIRECT, "outdated 1.2.0 None None", False),
        (DIRECTORY_MIRROR + NETWORK_MIRROR, "outdated 1.2.0 None None", False),
        (NETWORK_MIRROR + "direct {}\n", "outdated 2.0.0 3 None", True),
        (NOT_DIRECT.replace("acme", "other"), "outdated 2.0.0 3 None", True),
    ],
)
def test_a_provider_is_looked_up_only_where_init_would(
    repo, registry, listed, install_by, methods, expected, asks_registry
):
    install_by(methods)
    repo.write({LOCK: locked(provider="acme/x")})
    assert listed(repo, "status newest age_days note", "--outdated") == [expected]
    assert bool(registry.asked("/providers/")) == asks_registry


def test_a_provider_that_only_a_mirror_has(repo, registry, listed, install_by):
    install_by(NETWORK_MIRROR + "direct {}\n")
    del registry.routes["/providers/acme/x/versions"]
    repo.write({LOCK: locked(provider="acme/x")})
    assert listed(repo, "status newest", "--outdated") == ["outdated 1.1.0"]


@pytest.mark.parametrize(
    ("methods", "reason"),
    [
        (NETWORK_MIRROR + NOT_DIRECT, "no mirror has it"),
        (
            'oci_mirror {\n  repository_template = "example.invalid/${namespace}/${type}"\n}\n',
            "an OCI mirror",
        ),
    ],
)
def test_a_provider_that_no_allowed_source_lists_is_a_failure(repo, registry, install_by, methods, reason):
    install_by(methods)
    result = repo.write({LOCK: locked(provider="acme/y")}).tfward("list", "--outdated")
    assert result.code == 2
    assert reason in result.err
    assert not registry.asked("/providers/")


@pytest.mark.parametrize(("suffix", "status"), [("mod-b", "unknown"), ("rc1", "current")])
def test_a_tag_that_ends_in_its_component_is_not_called_current(folder, tmp_path, suffix, status):
    remote = Repository(tmp_path / "suffixes")
    for number in ("1.1.0", "1.2.0"):
        remote.commit(tag=f"v{number}-{suffix}")
    folder.write({"main.tf": module(remote.source(f"v1.1.0-{suffix}"))})
    text = folder.tfward("list", "--outdated").out
    assert (status in text, f"v1.2.0-{suffix} may be newer" in text) == (True, status == "unknown")
