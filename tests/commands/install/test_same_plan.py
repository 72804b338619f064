"""With tfward, the real tools plan what they plan without it. Once an upstream has moved, they do so or stop.

`TFWARD_SEEDS=100-300` runs those seeds.
"""

import os
from random import Random

import pytest

from support.certificates import tls_context
from support.deployments import OLD_HOOK, Estate
from support.locked_estates import MODULE_LOCK, clear_cache, commit_locked
from support.registry import Registry
from support.tools import need, posix_only, provider_mirror

pytestmark = [posix_only, pytest.mark.slow]
SEEDS = range(*map(int, os.environ.get("TFWARD_SEEDS", "0-12").split("-")))


@pytest.fixture(params=SEEDS)
def estate(request, tmp_path, monkeypatch):
    tool = need(["terraform", "tofu"][request.param % 2])
    need("terragrunt")
    settings = {
        "TG_TF_PATH": tool,
        "TG_NON_INTERACTIVE": "true",
        "SSL_CERT_FILE": tmp_path / "ca.pem",
        "TFWARD_CACHE_DIR": tmp_path / "cache",
        "XDG_CACHE_HOME": tmp_path / "xdg",
        "TF_CLI_CONFIG_FILE": provider_mirror(tmp_path, "external"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        yield Estate(tmp_path, server, Random(request.param), tool)


def prepare(estate, work, *, with_tfward):
    """What a pipeline does before `plan`. It gives the first result that is a failure."""
    results = []
    if with_tfward and (estate.kind != "units" or estate.maybe()):
        results.append(work.tfward("install"))
    if estate.kind == "root" and not any(result.code for result in results):
        results.append(estate.run(work, "init", f"-get={str(not with_tfward).lower()}"))
    return next((result for result in results if result.code), None)


def plan(estate, work):
    return prepare(estate, work, with_tfward=True) or estate.run(work, "plan", "-detailed-exitcode")


def apply_without_tfward(estate):
    work = estate.clone(with_tfward=False)
    result = prepare(estate, work, with_tfward=False) or estate.run(work, "apply", "-auto-approve")
    assert result.code == 0, result.text


def asks_for_the_new_hook(estate, result):
    return estate.hook == OLD_HOOK and result.code == 1 and "--downloaded" in result.text


def test_the_plan_is_the_same_or_the_run_stops(estate):
    apply_without_tfward(estate)
    manifests = estate.manifests()
    commit_locked(estate.origin, {})
    if estate.maybe():
        clear_cache()
    work = estate.clone(with_tfward=True)
    result = plan(estate, work)
    if asks_for_the_new_hook(estate, result):
        return
    assert result.code == 0, result.text
    assert estate.manifests() == manifests

    if estate.maybe():
        # The warm clone applies a changed pin from a saved plan, and a plain run then finds nothing to do.
        commit_locked(estate.origin, estate.changed_pins())
        work.git("pull", "-q")
        result = prepare(estate, work, with_tfward=True) or estate.run(work, "plan", "-out=saved")
        if asks_for_the_new_hook(estate, result):
            return
        assert result.code == 0, result.text
        for result in (work.tfward("install"), estate.run(work, "apply", "saved")):
            assert result.code == 0, result.text
        plain = estate.clone(with_tfward=False)
        result = prepare(estate, plain, with_tfward=False) or estate.run(plain, "plan", "-detailed-exitcode")
        assert result.code == 0, result.text

    estate.move_upstreams()
    if estate.maybe():
        clear_cache()
    result = plan(estate, estate.clone(with_tfward=True))
    assert "Plan:" not in result.text, result.text
    assert result.code == 0 or "tfward" in result.text, result.text
    assert "Traceback" not in result.text, result.text


def test_lock_against_a_base_gives_what_a_whole_run_gives(estate):
    origin = commit_locked(estate.origin, {})
    clear_cache()
    estate.server.requests.clear()
    assert origin.tfward("lock", "--modules", "--check", "--base", "HEAD").code == 0
    assert (estate.server.requests, os.path.exists(f"{os.environ['TFWARD_CACHE_DIR']}/packages")) == (
        [],
        False,
    )
    origin.write(estate.changed_pins()).tfward("lock", "--modules", "--base", "HEAD")
    written = origin.read(MODULE_LOCK)
    assert (origin.lock_and_accept().code, origin.read(MODULE_LOCK)) == (0, written)
    result = origin.tfward("lock", "--modules", "--check", "--base", "HEAD")
    assert result.code == 0, result.text
