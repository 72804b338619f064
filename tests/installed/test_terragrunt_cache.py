"""Finding and reading the cache that real Terragrunt made."""

import os
import ssl

import pytest
import trustme

from support.registry import Registry
from support.repositories import LOCK, Folder, Repository
from support.tools import need, posix_only
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.installed import terragrunt_cache
from tfward.installed.terragrunt_cache import Unit

pytestmark = posix_only

GENERATE = 'generate "a" {\n  path = "made.tf"\n  if_exists = "overwrite"\n  contents = ""\n}\n'
PACKAGE = {"net/main.tf": "", "net/.rc": "", "net/data/a": "", f"net/{LOCK}": "", "db/main.tf": ""}
OWN_FILES = {"own.tf": "", "data/é": "", "deep/er/file": "", "bare/.not-copied": ""}


@pytest.fixture
def upstream(tmp_path):
    repository = Repository(tmp_path / "upstream")
    repository.commit(PACKAGE, tag="v1.0.0")
    return repository


def described(folder, source, **fields):
    parsed = source and parse_terragrunt_source(source, in_stack=False)
    return Unit(folder.path.as_posix(), parsed, frozenset({"made.tf"}), **fields)


def initialised(folder, source, files=None, settings=""):
    block = f'terraform {{\n  source = "{source}"\n{settings}}}\n' if source else ""
    folder.write({"terragrunt.hcl": block + GENERATE, **(files or {})})
    folder.run(need("terragrunt"), "init", "--tf-path", need("tofu"))
    return described(folder, source)


def test_two_units_of_one_source_have_the_packages_own_files(tmp_path, upstream):
    one = initialised(Folder(tmp_path / "one"), upstream.source("v1.0.0", "net"), OWN_FILES)
    two = initialised(Folder(tmp_path / "two"), upstream.source("v1.0.0", "db"))
    first, second = terragrunt_cache.find(one), terragrunt_cache.find(two)
    assert os.path.isfile(f"{first.working_directory}/made.tf")
    assert first.staleness == ""
    assert sorted(first.package.files) == ["db/main.tf", "net/.rc", "net/data/a", "net/main.tf"]
    assert first.package.fingerprint == second.package.fingerprint
    assert first.package.commit == upstream.git("rev-parse", "HEAD")
    assert not first.package.covers("net/.terraform/modules")


def test_what_makes_an_install_stale(folder, upstream):
    unit = initialised(folder, upstream.source("v1.0.0", "net"), OWN_FILES)
    repinned = described(folder, upstream.source("v1.1.0", "net"))
    assert "another version is installed" in terragrunt_cache.find(repinned).staleness
    assert terragrunt_cache.find(described(folder, "git::https://example.com/other.git//net")) is None
    for name, content in [("data/é", "changed"), ("deep/er/file", None), ("own.tf", None)]:
        folder.write({name: content})
        assert terragrunt_cache.find(unit).staleness.endswith(f'"{name}"')
        folder.write(OWN_FILES)
    folder.write({"notes.txt": ""})
    assert terragrunt_cache.find(unit).staleness == ""
    folder.write({"new.tf": ""})
    assert terragrunt_cache.find(unit).staleness.endswith('"new.tf"')


def test_a_file_that_is_excluded_from_the_copy_stays_the_packages(folder, upstream):
    source = upstream.source("v1.0.0", "net")
    initialised(folder, source, {"main.tf": "# mine"}, '  exclude_from_copy = ["main.tf"]\n')
    cache = terragrunt_cache.find(described(folder, source, exclude_from_copy=("main.tf",)))
    assert cache.staleness == ""
    assert "net/main.tf" in cache.package.files


@pytest.mark.parametrize("source", ["../upstream//net", "../upstream/net"])
def test_a_local_source(folder, upstream, source):
    unit = initialised(folder, source, OWN_FILES)
    assert terragrunt_cache.find(unit).package is None
    assert terragrunt_cache.find(unit).staleness == ""
    upstream.write({"net/main.tf": "# changed"})
    assert terragrunt_cache.find(unit).staleness.endswith('main.tf"')


def test_a_unit_with_no_source_reached_through_a_link(tmp_path, folder, monkeypatch):
    os.symlink(folder.path, tmp_path / "link")
    monkeypatch.chdir(folder.path)
    monkeypatch.setenv("PWD", str(tmp_path / "link"))
    unit = initialised(folder, None, OWN_FILES)
    assert terragrunt_cache.find(unit).staleness == ""
    folder.write({"own.tf": "# changed"})
    assert terragrunt_cache.find(unit).staleness.endswith('"own.tf"')


def test_another_download_directory(tmp_path, folder, upstream, monkeypatch):
    monkeypatch.setenv("TG_DOWNLOAD_DIR", str(tmp_path / "downloads"))
    unit = initialised(folder, upstream.source("v1.0.0", "net"))
    assert terragrunt_cache.find(unit).root.startswith(f"{tmp_path}/downloads/")


def test_an_archive(folder, registry):
    registry.add_module("acme/net/aws", "1.0.0", PACKAGE)
    unit = initialised(folder, f"{registry.url}/files/acme/net/aws/1.0.0.zip//net?b=x/y&a=1")
    cache = terragrunt_cache.find(unit)
    assert cache.staleness == ""
    assert "net/.rc" in cache.package.files


def test_a_registry_module(tmp_path, folder, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Registry(tls=context) as server:
        server.add_module("acme/net/aws", "1.0.0", PACKAGE)
        unit = initialised(folder, f"tfr://{server.host}/acme/net/aws//net?version=1.0.0")
    cache = terragrunt_cache.find(unit)
    assert cache.staleness == ""
    assert cache.package.identity == (f"{server.host}/acme/net/aws", "1.0.0")


@pytest.mark.parametrize(
    ("address", "cloned"),
    [
        ("github.com/acme/mods", "https://github.com/acme/mods.git"),
        ("https://github.com/acme/mods.git", "https://github.com/acme/mods.git"),
        ("git::https://github.com/acme/mods", "https://github.com/acme/mods"),
        ("gitlab.com/acme/mods", "https://gitlab.com/acme/mods.git"),
        ("git@example.com:acme/mods.git", "ssh://git@example.com/acme/mods.git"),
    ],
)
def test_each_spelling_of_a_git_source(folder, upstream, monkeypatch, address, cloned):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")  # so that git can reach only the local repository
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{upstream.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", cloned)
    unit = initialised(folder, f"{address}//net?ref=v1.0.0")
    assert terragrunt_cache.find(unit).staleness == ""
