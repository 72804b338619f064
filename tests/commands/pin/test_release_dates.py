"""`min-age`, and the dates and notices behind it."""

import os
from datetime import datetime
from pathlib import Path

import pytest

from support.registry import ago
from support.repositories import Repository, module
from tfward.addresses.modules import parse_source
from tfward.model import Provider
from tfward.remote.modules import ModuleLookup
from tfward.remote.release_dates import Notice, ReleaseDates

WEEK = {".tfward.toml": 'min-age = "7d"\n'}
AGES = {"1.0.0": 90, "1.0.1": 60, "1.1.0": 8, "2.0.0": 3}
PRIVATE = "tf.example.com"
DAY = "2026-01-02T03:04:05Z"


def serve(registry, host, services):
    """Adds a `host` block, which replaces an earlier one for that host."""
    services = {"modules.v1": "modules", "providers.v1": "providers", **services}
    listed = ", ".join(f'"{name}" = "{registry.url}/{path}/"' for name, path in services.items())
    config = Path(os.environ["TF_CLI_CONFIG_FILE"])
    config.write_text(config.read_text() + f'host "{host}" {{\n  services = {{ {listed} }}\n}}\n')


def v2(dates):
    return {
        "included": [{"attributes": {"version": name, "published-at": day}} for name, day in dates.items()]
    }


@pytest.fixture
def dated(registry, vpc):
    registry.routes[f"/v2/modules/{vpc}"] = v2({name: ago(days) for name, days in AGES.items()})
    return vpc


@pytest.mark.parametrize("constraint", ["1.0.0", ">= 1.0"])
def test_a_release_that_is_too_new_is_held_back(folder, dated, registry, constraint):
    result = folder.write({**WEEK, "main.tf": module(dated, constraint)}).tfward("pin", "--upgrade=major")
    assert result.code == 0
    assert folder.read("main.tf") == module(dated, "1.1.0")
    assert "2.0.0 is held back: it is 3 days old, and min-age is 7 days" in result.out
    assert "author" not in result.out
    assert registry.asked("/v2/") == [f"/v2/modules/{dated}?include=module-versions"]


def test_an_override_sets_the_age_for_one_source(folder, dated, registry):
    policy = 'min-age = "7d"\n[[override]]\nsources = ["acme/*"]\nmin-age = "0d"\n'
    folder.write({".tfward.toml": policy, "main.tf": module(dated, "1.0.0")}).tfward("pin", "--upgrade=major")
    assert folder.read("main.tf") == module(dated, "2.0.0")
    assert registry.asked("/v2/") == []


@pytest.mark.parametrize("date", [None, "soon", "0001-01-01T00:00:00Z"])
def test_an_undated_release_is_not_old_enough(folder, vpc, registry, date):
    registry.routes[f"/v2/modules/{vpc}"] = v2({"1.0.1": ago(60), "2.0.0": date})
    result = folder.write({**WEEK, "main.tf": module(vpc, "1.0.0")}).tfward("pin", "--upgrade=major")
    assert folder.read("main.tf") == module(vpc, "1.0.1")
    assert "2.0.0 is held back: its source gives no date" in result.out


@pytest.mark.parametrize("host", [PRIVATE, "registry.terraform.io", "registry.opentofu.org"])
def test_a_registry_or_mirror_with_no_dates_upgrades_nothing(folder, vpc, registry, host):
    serve(registry, host, {})
    content = module(f"{host}/{vpc}", "1.0.0")
    result = folder.write({**WEEK, "main.tf": content}).tfward("pin", "--upgrade=major")
    assert result.code == 0
    assert "gives no date" in result.out
    assert folder.read("main.tf") == content


def test_dates_in_the_wrong_shape_are_a_failure(folder, vpc, registry):
    registry.routes[f"/v2/modules/{vpc}"] = {"included": [1]}
    assert folder.write({**WEEK, "main.tf": module(vpc, "1.0.0")}).tfward("pin", "--upgrade=major").code == 2
    assert folder.read("main.tf") == module(vpc, "1.0.0")


def test_opentofus_registry(folder, vpc, registry):
    serve(registry, "registry.opentofu.org", {"registry-docs.v1": "docs"})
    releases = [{"id": f"v{name}", "published": ago(days)} for name, days in AGES.items()]
    registry.routes[f"/docs/modules/{vpc}/index.json"] = {"versions": releases}
    result = folder.write({**WEEK, "main.tofu": module(vpc, "1.0.0")}).tfward("pin", "--upgrade=major")
    assert folder.read("main.tofu") == module(vpc, "1.1.0")
    assert "author can set" in result.out


def test_hcp_terraform(folder, vpc, registry):
    def answer(request):
        days = AGES[request.path.partition("?module_version=")[2]]
        request.answer({"data": {"attributes": {"created-at": ago(days)}}})

    serve(registry, PRIVATE, {"tfe.v2": "api/v2"})
    registry.faults[f"/api/v2/organizations/acme/registry-modules/private/{vpc}/version"] = answer
    folder.write({**WEEK, "main.tf": module(f"{PRIVATE}/{vpc}", "1.0.0")}).tfward("pin", "--upgrade=major")
    assert folder.read("main.tf") == module(f"{PRIVATE}/{vpc}", "1.1.0")


def test_git_goes_by_the_later_of_tag_and_commit_and_says_who_set_them(folder, tmp_path, monkeypatch):
    remote = Repository(tmp_path / "remote")
    for tag, commit_age, tag_age in [
        ("v1.0.0", 90, 90),
        ("v1.1.0", 30, 30),
        ("v1.2.0", 30, 1),
        ("v1.3.0", 1, 30),
    ]:
        monkeypatch.setenv("GIT_COMMITTER_DATE", ago(commit_age))
        remote.commit()
        monkeypatch.setenv("GIT_COMMITTER_DATE", ago(tag_age))
        remote.git("tag", "-a", "-m", tag, tag)
    result = folder.write({**WEEK, "main.tf": module(remote.source("v1.0.0"))}).tfward(
        "pin", "--upgrade=minor"
    )
    assert folder.read("main.tf") == module(remote.source("v1.1.0"))
    assert "v1.1.0 meets min-age only by a date that its author can set" in result.out


@pytest.mark.parametrize(
    ("host", "route", "answer"),
    [
        ("registry.terraform.io", "/v2/providers/acme/x", v2({"1.0.0": DAY})),
        (
            "registry.opentofu.org",
            "/docs/providers/acme/x/index.json",
            {"versions": [{"id": "v1.0.0", "published": DAY}]},
        ),
        (
            PRIVATE,
            "/api/organizations/acme/registry-providers/private/acme/x/versions/1.0.0",
            {"data": {"attributes": {"created-at": DAY}}},
        ),
    ],
)
def test_a_providers_dates(registry, host, route, answer):
    serve(registry, host, {"registry-docs.v1": "docs", "tfe.v2": "api"})
    registry.routes[route] = answer
    history = ReleaseDates(ModuleLookup()).of_provider(Provider(host, "acme", "x"), "terraform")
    assert history.date("1.0.0") == datetime.fromisoformat(DAY)
    assert history.date("2.0.0") is None


def test_a_providers_warnings(registry):
    registry.routes["/providers/acme/x/versions"] = {"versions": [], "warnings": ["Use acme/y."]}
    notices = ReleaseDates(ModuleLookup()).provider_notices(Provider("", "acme", "x"), "tofu")
    assert notices == [Notice("", "Use acme/y.")]


def test_a_modules_deprecations(registry, vpc):
    first = registry.routes[f"/modules/{vpc}/versions"]["modules"][0]["versions"][0]
    first["deprecation"] = {"reason": "It leaks.", "link": "https://example.com/why"}
    notices = ReleaseDates(ModuleLookup()).module_notices(parse_source(vpc), "terraform")
    assert notices == [Notice("1.0.0", "It leaks.", "https://example.com/why")]


def test_opentofus_dates_are_under_lower_case_names(registry):
    serve(registry, "registry.opentofu.org", {"registry-docs.v1": "docs"})
    registry.routes["/docs/modules/azure/net/azurerm/index.json"] = {
        "versions": [{"id": "v1.0.0", "published": DAY}]
    }
    history = ReleaseDates(ModuleLookup()).of_module(parse_source("Azure/net/azurerm"), "tofu")
    assert history.date("1.0.0") == datetime.fromisoformat(DAY)
