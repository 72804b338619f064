"""`lock --add` beside the real tools, where a provider's source or its lock is not the usual one."""

import os
import shutil

import pytest

from support.locked_estates import IGNORED, for_tool
from support.locks import lock_for
from support.registry import PUBLIC_HOSTS
from support.repositories import LOCK, locked, requires
from support.tools import OWN_PLATFORM, posix_only
from tfward.locking.provider_hashes import of_directory

pytestmark = posix_only
PLATFORMS = tuple(dict.fromkeys((OWN_PLATFORM, "linux_amd64", "darwin_arm64")))
FLAGS = [f"-platform={platform}" for platform in PLATFORMS]
POLICY = {".tfward.toml": f"platforms = {list(PLATFORMS)}\n", **IGNORED}
VERSIONS = "/providers/hashicorp/null/versions"


@pytest.fixture
def site(repo, registry, tool):
    registry.add_provider(platforms=(*PLATFORMS, "freebsd_arm"))
    return repo.write({"main.tf": requires(backend=True), **for_tool(tool), **POLICY})


def entries_of(site):
    path = site.path / LOCK
    return path.read_text().partition("provider ")[2] if path.exists() else None


def assert_as_providers_lock(site, tool, real_flags=(), flags=()):
    before = site.snapshot().get(LOCK)
    real = site.run(tool, "providers", "lock", *FLAGS, *real_flags, check=False)
    expected = entries_of(site)
    (site.path / LOCK).unlink(missing_ok=True)
    result = site.write({LOCK: before} if before else {}).tfward("lock", "--add", *flags)
    assert (entries_of(site), bool(result.code)) == (expected, bool(real.code)), result.text


@pytest.mark.parametrize("platforms", [PLATFORMS, ["freebsd_arm"]])
def test_a_lock_with_no_zh(site, registry, tool, platforms):
    site.write({LOCK: locked(*map(registry.h1.get, platforms), host=PUBLIC_HOSTS[tool == "tofu"])})
    assert_as_providers_lock(site, tool)


def test_a_version_that_is_listed_with_a_v(site, registry, tool):
    registry.add_provider(version="1.1.0", platforms=PLATFORMS)
    registry.routes[VERSIONS]["versions"][1]["version"] = "v1.1.0"
    assert_as_providers_lock(site, tool)


def test_a_version_with_only_a_later_protocol(site, registry, tool):
    for path, answer in registry.routes.items():
        if "/download/" in path:
            answer["protocols"] = ["7.0"]
    assert_as_providers_lock(site, tool)


def test_a_named_mirror_needs_no_registry(site, registry, tool, tmp_path):
    site.run(tool, "providers", "mirror", *FLAGS, tmp_path / "mirror")
    registry.faults["/"] = lambda request: request.answer(b"", 500)
    assert_as_providers_lock(
        site, tool, [f"-fs-mirror={tmp_path}/mirror"], ["--fs-mirror", tmp_path / "mirror"]
    )


def put_plugin(top, address, text):
    directory = top / address / "1.0.0" / OWN_PLATFORM
    directory.mkdir(parents=True)
    program = directory / f"terraform-provider-{address.rpartition('/')[2]}_v1.0.0"
    program.write_text(text)
    program.chmod(0o755)
    return of_directory(str(directory)).h1


@pytest.mark.parametrize("place", ["repo/terraform.d", ".terraform.d", ".local/share/terraform"])
def test_a_provider_in_a_usual_place(repo, registry, tool, tmp_path, place):
    os.environ["HOME"] = str(tmp_path)
    os.environ.pop("XDG_DATA_HOME", None)
    put_plugin(tmp_path / place / "plugins", f"{PUBLIC_HOSTS[tool == 'tofu']}/it/own", "x")
    policy = {".tfward.toml": f'platforms = ["{OWN_PLATFORM}"]', **for_tool(tool), **IGNORED}
    repo.write({"main.tf": requires("it/own", backend=True), **policy}).run(tool, "init")
    expected = repo.read(LOCK)
    shutil.rmtree(repo.path / ".terraform")
    assert repo.write({LOCK: None}).tfward("lock", "--add").code == 0
    assert (repo.read(LOCK), registry.requests) == (expected, [])
    assert repo.tfward("lock", "--check").code == 0


def test_a_program_in_the_repository_does_not_vouch_for_a_published_release(repo, registry):
    registry.add_provider(platforms=[OWN_PLATFORM])
    h1 = put_plugin(repo.path / "terraform.d/plugins", f"{PUBLIC_HOSTS[0]}/hashicorp/null", "other")
    repo.write({"main.tf": requires(), LOCK: locked(h1)})
    result = repo.tfward("lock", "--check", "--platform", OWN_PLATFORM, "--format", "json")
    assert result.rules == ["lock-foreign-hash"]


@pytest.mark.parametrize(
    ("host", "is_configured", "code"),
    [(PUBLIC_HOSTS[0], False, 2), (PUBLIC_HOSTS[0], True, 0), ("127.0.0.1:1", False, 0)],
    ids=["public", "configured as a mirror", "a host that is only a name"],
)
def test_a_program_in_the_repository_when_no_registry_answers(
    repo, registry, tmp_path, host, is_configured, code
):
    plugins = repo.path / "terraform.d/plugins"
    h1 = put_plugin(plugins, f"{host}/hashicorp/null", "other")
    repo.write({"main.tf": requires(f"{host}/hashicorp/null"), LOCK: locked(h1, host=host)})
    registry.faults["/"] = lambda request: request.answer(b"", 503)
    if is_configured:
        mirror = f'provider_installation {{ filesystem_mirror {{ path = "{plugins}" }} }}'
        (tmp_path / "terraformrc").write_text(registry.cli_config() + mirror)
    result = repo.tfward("lock", "--check", "--platform", OWN_PLATFORM)
    assert (result.code, "HTTP 503" in result.err) == (code, bool(code)), result.text


@pytest.mark.parametrize("fault", ["/download/", "darwin_arm64.zip"])
def test_a_lock_whose_lookup_fails_keeps_its_constraints(repo, registry, fault):
    registry.add_provider()
    registry.faults[fault] = lambda request: request.answer(b"", 500)
    before = lock_for(registry, "linux_amd64")
    result = repo.write({"main.tf": requires(version="~> 1.0"), LOCK: before}).tfward("lock", "--add")
    assert (result.code, repo.read(LOCK)) == (2, before)


@pytest.mark.parametrize("has_lock", [False, True])
@pytest.mark.parametrize(("name", "downloads"), [("tofu", False), ("terraform", True)])
def test_only_opentofus_registry_is_taken_at_its_word(repo, registry, name, downloads, has_lock):
    registry.add_provider(claims=True)
    repo.write({"main.tf": requires(backend=True), **for_tool(name)})
    if has_lock:
        repo.write({LOCK: lock_for(registry, "linux_amd64", host=PUBLIC_HOSTS[name == "tofu"])})
    assert repo.tfward("lock", "--add").code == 0
    assert (registry.h1["darwin_arm64"] in repo.read(LOCK), bool(registry.asked(".zip"))) == (True, downloads)
    assert (registry.h1["windows_amd64"] in repo.read(LOCK)) == (not downloads and not has_lock)


@pytest.mark.parametrize("has_lock", [False, True])
def test_a_root_that_no_release_fits_has_the_hooks_verdict(repo, registry, has_lock):
    registry.add_provider()
    files = {
        "main.tf": requires(version="< 1", backend=True),
        "other.tf": 'provider "null" {\n  version = "> 2"\n}\n',
    }
    repo.stage(files | ({LOCK: lock_for(registry, *registry.h1)} if has_lock else {}))
    result = repo.tfward("lock", "--add")
    assert (result.code, "lock --add`" in result.text, "policy" in result.text) == (1, False, False)
    assert result.text.count('fits "< 1" (main.tf:4) and "> 2" (other.tf:1)') == 1
    repo.tfward("check", "--update-baseline")
    assert repo.tfward("lock", "--add").code == 0


def test_a_major_move_and_an_ignored_lock_are_said_last(repo, registry):
    registry.add_provider()
    old = lock_for(registry, *registry.h1)
    registry.add_provider(version="2.0.0")
    repo.commit({"prod/main.tf": requires(version=">= 2"), f"prod/{LOCK}": old})
    repo.write({".gitignore": LOCK, "dev/main.tf": requires(backend=True)})
    *_, moved, ignored, _ = repo.tfward("lock", "--add").out.splitlines()
    assert moved.startswith("Moved across a major version")
    assert moved.endswith(f"hashicorp/null 1.0.0 -> 2.0.0 in prod/{LOCK}")
    assert ignored == f"Git ignores 1 lock that this wrote, so no commit will pin those providers: dev/{LOCK}"


def test_a_local_build_for_one_platform_leaves_the_others_to_the_registry(repo, registry, tmp_path):
    os.environ["HOME"] = str(tmp_path)
    registry.add_provider(platforms=["freebsd_arm"])
    h1 = put_plugin(tmp_path / ".terraform.d/plugins", f"{PUBLIC_HOSTS[0]}/hashicorp/null", "own build")
    repo.write({"main.tf": requires(), LOCK: locked(h1, *registry.h1.values(), *registry.zh.values())})
    result = repo.tfward("lock", "--platform", OWN_PLATFORM, "--platform", "freebsd_arm")
    assert result.code == 0, result.text
