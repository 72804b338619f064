"""The lock rules agree with the real Terragrunt, and it accepts the fixes that are printed for a unit."""

import re
import shutil

import pytest

from support.audited import PLAIN
from support.certificates import tls_context
from support.locks import lock_for
from support.registry import Registry
from support.repositories import LOCK, requires
from support.tools import posix_only
from support.units import Live, generate, source

pytestmark = posix_only

UNIT = "unit/terragrunt.hcl"
TOFU = "registry.opentofu.org"


@pytest.fixture
def live(tmp_path, monkeypatch, registry):
    registry.add_provider()
    live = Live(tmp_path, monkeypatch)
    live.old_lock = lock_for(registry, "linux_amd64", "darwin_arm64", host=TOFU)
    live.one_platform = lock_for(registry, "linux_amd64", host=TOFU)
    registry.add_provider(version="2.0.0")
    return live.stage({UNIT: source("../lib"), "lib/main.tf": requires()})


def errors(result):
    return [finding for finding in result.findings if finding["severity"] == "error"]


def only_error(result, rule):
    (finding,) = errors(result)
    assert finding["rule"] == rule
    return finding


def run_fix(live, finding):
    directory, commands = re.search(r"in (\S+), run: (.+)", finding["fix"]).groups()
    live.run("sh", "-c", commands, cwd=directory)


def test_a_lock_in_a_local_source_is_used_when_the_unit_has_none(live):
    assert errors(live.stage({f"lib/{LOCK}": live.old_lock}).check()) == []
    assert 'version = "1.0.0"' in re.sub(" +", " ", live.init().read(f"unit/{LOCK}"))


def test_the_units_own_lock_wins(live):
    live.init().stage({f"lib/{LOCK}": live.old_lock}).fresh_init()
    (installed,) = live.path.glob("unit/.terragrunt-cache/*/*/.terraform/providers/*/hashicorp/null/*")
    assert installed.name == "2.0.0"


def test_a_sources_lock_does_not_pin_a_provider_that_only_the_unit_needs(live, registry):
    registry.add_provider("hashicorp/random")
    live.stage({f"lib/{LOCK}": live.old_lock, UNIT: source("../lib") + generate('provider "random" {}\n')})
    run_fix(live, only_error(live.check(), "lock-missing"))
    assert errors(live.init().check()) == []


def test_a_sources_lock_must_fit_what_the_unit_requires(live):
    needs_newer = generate(requires(version="2.0.0"), "versions_override.tf")
    live.stage({f"lib/{LOCK}": live.old_lock, UNIT: source("../lib") + needs_newer})
    assert live.run("terragrunt", "init", cwd="unit", check=False).code != 0
    shutil.rmtree(live.path / "unit/.terragrunt-cache")
    finding = only_error(live.write({f"unit/{LOCK}": None}).check(), "lock-outdated")
    assert finding["path"] == UNIT
    run_fix(live, finding)
    assert errors(live.fresh_init().check()) == []
    assert f"unit/{LOCK}" in live.git("ls-files")


@pytest.mark.parametrize("rule", ["lock-missing", "lock-outdated", "lock-platform-missing", "lock-invalid"])
def test_a_lock_fix(live, rule):
    files = {
        "lock-missing": {},
        "lock-outdated": {f"unit/{LOCK}": live.old_lock, "lib/main.tf": requires(version="2.0.0")},
        "lock-platform-missing": {f"unit/{LOCK}": live.one_platform},
        "lock-invalid": {f"unit/{LOCK}": live.old_lock * 2},
    }
    finding = only_error(live.stage(files[rule]).check(), rule)
    if rule == "lock-invalid":
        live.write({f"unit/{LOCK}": None})
    run_fix(live, finding)
    assert errors(live.init().check()) == []


def test_the_fix_for_a_provider_that_the_lock_lacks(live, registry):
    registry.add_provider("hashicorp/random")
    live.stage({f"unit/{LOCK}": live.old_lock, UNIT: source("../lib") + generate('provider "random" {}\n')})
    run_fix(live, only_error(live.check(), "lock-outdated"))
    assert errors(live.init().check()) == []


def test_the_audits_fix_for_a_remote_sources_lock(live):
    live.stage({UNIT: source(live.publish({"net/main.tf": requires()}))}).init().write({f"unit/{LOCK}": None})
    run_fix(live, only_error(live.accept(), "lock-missing"))
    assert live.audit().findings == []
    assert errors(live.check()) == []


def written_source(finding):
    return re.search(r'source = "([^"]+)"', finding["fix"])[1]


def passes(live, text):
    return errors(live.stage({UNIT: source(text)}).init().check()) == []


def test_the_fixes_for_a_git_source(live):
    tagged = live.publish({"net/main.tf": PLAIN})
    commit = live.upstream.git("rev-parse", "HEAD")
    with_version = source(live.upstream.source("v1.0.0", "net"), '  version = "1.0.0"\n')
    finding = only_error(live.stage({UNIT: with_version}).check(), "version-on-non-registry")
    assert passes(live, written_source(finding))

    shallow = source(tagged.replace("v1.0.0", f"{commit}&depth=1"))
    assert passes(live, written_source(only_error(live.stage({UNIT: shallow}).check(), "shallow-sha")))

    live.publish({}, "v2")
    finding = only_error(live.stage({UNIT: source(tagged.replace("v1.0.0", "v2"))}).check(), "moving-ref")
    query = re.search(r"write (\?ref=[^;]+)", finding["fix"])[1]
    assert passes(live, tagged.replace("?ref=v1.0.0", query))


@pytest.mark.parametrize("written", ["github.com/acme/mods", "git.example.com/acme/mods.git"])
def test_a_source_with_no_scheme(live, monkeypatch, written):
    live.publish({"net/main.tf": PLAIN})
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")  # so that git can reach only the local repository
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{live.upstream.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", f"https://{written.removesuffix('.git')}.git")
    text = f"{written}//net?ref=v1.0.0"
    if written.startswith("git."):
        text = written_source(only_error(live.stage({UNIT: source(text)}).check(), "invalid-source"))
    assert passes(live, text)


def test_the_fixes_for_a_registry_source(live, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        server.add_module("acme/net/aws", "1.0.0", {"main.tf": PLAIN})
        monkeypatch.setenv("TG_TF_DEFAULT_REGISTRY_HOST", server.host)
        as_in_terraform = source("acme/net/aws", '  version = "1.0.0"\n')
        finding = only_error(live.stage({UNIT: as_in_terraform}).check(), "invalid-source")
        assert passes(live, written_source(finding))

        address = f"tfr://{server.host}/acme/net/aws"
        for query, rule in [("?version=1.0", "invalid-version"), ("", "floating-version")]:
            finding = only_error(live.stage({UNIT: source(address + query)}).check(), rule)
            fixed = re.search(r"\?version=\S+", finding["fix"])[0].replace("X.Y.Z", "1.0.0")
            assert passes(live, address + fixed)
