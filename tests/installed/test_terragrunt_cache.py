"""Finding and reading the cache that real Terragrunt made."""

import os

import pytest

from support.certificates import tls_context
from support.registry import Registry
from support.repositories import LOCK, Folder, Repository
from support.tools import need, posix_only
from tfward.installed import terragrunt_cache
from tfward.installed.downloads import UnitDownload
from tfward.repository.trees import DISK
from tfward.terraform.reader import Reader
from tfward.terraform.terragrunt import Estate

pytestmark = [posix_only, pytest.mark.slow]

GENERATE = 'generate "a" {\n  path = "made.tf"\n  if_exists = "overwrite"\n  contents = ""\n}\n'
PACKAGE = {"net/main.tf": "", "net/.rc": "", "net/data/a": "", f"net/{LOCK}": "", "db/main.tf": ""}
OWN_FILES = {"own.tf": "", "data/é": "", "deep/er/file": "", "bare/.not-copied": ""}


@pytest.fixture
def upstream(tmp_path):
    repository = Repository(tmp_path / "upstream")
    repository.commit(PACKAGE, tag="v1.0.0")
    return repository


def unit_in(folder):
    return Estate(Reader(DISK), os.environ).unit(folder.path.as_posix())


def cache_in(folder):
    return terragrunt_cache.find(unit_in(folder))


def package_in(folder):
    cache = cache_in(folder)
    return UnitDownload(cache.call.parsed, cache)


def outdated(folder):
    cache = cache_in(folder)
    return cache.outdated_files(cache.working_directory)


def configured(folder, source, files=None, settings=""):
    block = f'terraform {{\n  source = "{source}"\n{settings}}}\n' if source else ""
    return folder.write({"terragrunt.hcl": block + GENERATE, **(files or {})})


def initialised(folder, *arguments):
    configured(folder, *arguments).run(need("terragrunt"), "init", "--tf-path", need("tofu"))
    return folder


def test_two_units_of_one_source_have_the_packages_own_files(tmp_path, upstream):
    one = initialised(Folder(tmp_path / "one"), upstream.source("v1.0.0", "net"), OWN_FILES)
    two = initialised(Folder(tmp_path / "two"), upstream.source("v1.0.0", "db"))
    assert os.path.isfile(f"{cache_in(one).working_directory}/made.tf")
    assert outdated(one) == []
    package = package_in(one)
    assert package.names() == ["db/main.tf", "net/.rc", "net/data/a", "net/main.tf"]
    assert package.digests.items() < package_in(two).digests.items()  # which shows net's lock file too
    assert package.commit == upstream.git("rev-parse", "HEAD")
    assert package.is_hidden("net/.terraform/modules")


def test_what_makes_an_install_stale(folder, upstream):
    initialised(folder, upstream.source("v1.0.0", "net"), OWN_FILES)
    assert outdated(folder.write({"notes.txt": "", "data/é": "changed"})) == []
    assert outdated(folder.write({"own.tf": None})) == ["net/own.tf"]
    assert outdated(folder.write({"own.tf": "", "new.tf": ""})) == ["net/new.tf"]
    assert not cache_in(configured(folder, upstream.source("v1.1.0", "net"))).has_version
    assert cache_in(configured(folder, "git::https://example.com/other.git//net")) is None


def test_a_file_that_is_excluded_from_the_copy_stays_the_packages(folder, upstream):
    source = upstream.source("v1.0.0", "net")
    initialised(folder, source, {"main.tf": "# mine"}, '  exclude_from_copy = ["main.tf"]\n')
    assert outdated(folder) == []
    assert "net/main.tf" in package_in(folder).names()


@pytest.mark.parametrize(
    ("source", "name"), [("../upstream//net", "net/main.tf"), ("../upstream/net", "main.tf")]
)
def test_a_local_source(folder, upstream, source, name):
    initialised(folder, source, OWN_FILES)
    assert not cache_in(folder).is_downloaded
    assert outdated(folder) == []
    upstream.write({"net/main.tf": "# changed"})
    assert outdated(folder) == [name]


def test_a_unit_with_no_source_reached_through_a_link(tmp_path, folder, monkeypatch):
    os.symlink(folder.path, tmp_path / "link")
    monkeypatch.chdir(folder.path)
    monkeypatch.setenv("PWD", str(tmp_path / "link"))
    assert outdated(initialised(folder, None, OWN_FILES)) == []
    assert outdated(folder.write({"own.tf": "# changed"})) == ["own.tf"]


def test_another_download_directory(tmp_path, folder, upstream, monkeypatch):
    monkeypatch.setenv("TG_DOWNLOAD_DIR", str(tmp_path / "downloads"))
    initialised(folder, upstream.source("v1.0.0", "net"))
    assert cache_in(folder).root.startswith(f"{tmp_path}/downloads/")


def test_a_download_directory_that_the_unit_sets(folder):
    initialised(
        folder,
        None,
        {"terragrunt.hcl": 'download_dir = "${get_terragrunt_dir()}/../downloads"\n', "main.tf": ""},
    )
    assert cache_in(folder).root.startswith(f"{folder.path.parent}/downloads/")


def test_an_archive(folder, registry):
    registry.add_module("acme/net/aws", "1.0.0", PACKAGE)
    initialised(folder, f"{registry.url}/files/acme/net/aws/1.0.0.zip//net?b=x/y&a=1")
    assert cache_in(folder).has_version
    assert "net/.rc" in package_in(folder).names()


def test_a_registry_module(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        server.add_module("acme/net/aws", "1.0.0", PACKAGE)
        initialised(folder, f"tfr://{server.host}/acme/net/aws//net?version=1.0.0")
    assert cache_in(folder).has_version
    assert package_in(folder).as_package(cache_in(folder).call.parsed, "1.0.0").identity == (
        f"{server.host}/acme/net/aws",
        "1.0.0",
    )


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
    initialised(folder, f"{address}//net?ref=v1.0.0")
    assert cache_in(folder).has_version
