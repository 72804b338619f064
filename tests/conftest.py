import os
import re
import shutil
import sysconfig
from importlib import metadata
from random import Random
from unittest import mock

import pytest

from support import tools as real_tools
from support.certificates import tls_context
from support.environment import isolated_environment, outside_hosts_refused
from support.hosted_modules import HostedModules
from support.locked_estates import POLICY, Upstreams
from support.mutations import SCALE
from support.registry import Registry, point_tools_at, signing_key
from support.repositories import PROJECT, Folder, Repository
from support.reviewing import Tools
from support.tools import need


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


SLOW_FIXTURES = {"tool", "hosted", "offline_installs", "registry", "live", "tools", "remote"}
SLOW_DIRECTORIES = {"diff", "release", "vendor"}  # whose tests each make and fetch several repositories


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in SLOW_DIRECTORIES or not SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("slow")


def pytest_runtest_setup(item):
    real_tools.is_test_marked = item.get_closest_marker("slow") is not None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skips are not allowed: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _isolation(tmp_path_factory):
    with mock.patch.dict(os.environ, isolated_environment(tmp_path_factory.mktemp("home")), clear=True):
        yield


@pytest.fixture(autouse=True)
def _loopback_only():
    with outside_hosts_refused() as refused:
        yield
    assert not refused, "a test may aim only at this machine"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "project")


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def random(request):
    return Random(f"{request.node.name} {SCALE}")


@pytest.fixture(params=["terraform", "tofu"])
def tool(request):
    return need(request.param)


@pytest.fixture(scope="session")
def hook_repository(tmp_path_factory):
    """This project as it is on disk, as a repository with the tag `v1`."""
    copy = Repository(tmp_path_factory.mktemp("tfward"))
    shutil.copytree(
        PROJECT / "hooks", copy.path / "hooks", ignore=shutil.ignore_patterns("*.egg-info", "__py*__")
    )
    for name in (".pre-commit-hooks.yaml", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, copy.path)
    copy.commit(tag="v1")
    return copy


@pytest.fixture
def offline_installs(tmp_path_factory, monkeypatch):
    """Lets pip and uv install tfward with no index, by lending them the libraries of this environment."""
    store = tmp_path_factory.getbasetemp()
    libraries = [re.split("[<>=]", line)[0] for line in metadata.requires("tfward") if "extra" not in line]
    (store / "lent.txt").write_text("".join(f"{name}; sys_platform == 'none'\n" for name in libraries))
    settings = {
        "PRE_COMMIT_HOME": store / "pre-commit",
        "PREK_HOME": store / "prek",
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_INDEX": 1,
        "PIP_NO_DEPS": 1,
        "PIP_IGNORE_INSTALLED": 1,
        "PIP_NO_BUILD_ISOLATION": 0,  # pip reads this one backwards
        "PIP_DISABLE_PIP_VERSION_CHECK": 1,
        "VIRTUALENV_NO_PERIODIC_UPDATE": 1,
        "UV_OFFLINE": 1,
        "UV_NO_BUILD_ISOLATION": 1,
        "UV_OVERRIDE": store / "lent.txt",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture(scope="session")
def gpg():
    need("gpg")
    with signing_key() as run:
        yield run


@pytest.fixture
def registry(tmp_path, request):
    def gpg(*arguments, **options):  # Only a test with a provider needs the key.
        return request.getfixturevalue("gpg")(*arguments, **options)

    with mock.patch.dict(os.environ, TF_REGISTRY_DISCOVERY_RETRY="1"), Registry(gpg) as server:
        point_tools_at(server, tmp_path)
        yield server


@pytest.fixture(scope="module")
def hosted(tmp_path_factory):
    """Modules at hosted git addresses, in archives and in a registry, all on this machine."""
    need("terragrunt")
    modules = HostedModules(tmp_path_factory.mktemp("hosted"))
    authority = modules.path / "ca.pem"
    environment = mock.patch.dict(os.environ, modules.environment, SSL_CERT_FILE=str(authority))
    with environment, Registry(tls=tls_context(authority)) as server:
        modules.serve(server)
        yield modules


@pytest.fixture
def upstreams(tmp_path, registry):
    return Upstreams(tmp_path, registry)


@pytest.fixture
def tools(tmp_path):
    return Tools(tmp_path / "tools")


@pytest.fixture
def locked_repo(repo, upstreams):
    """A committed repository with one root, whose tree is locked."""
    repo.write({"live/main.tf": upstreams.call(), **POLICY})
    result = repo.tfward("lock")
    assert result.code == 0, result.text
    repo.commit()
    return repo


@pytest.fixture
def terragrunt(tool, monkeypatch):
    monkeypatch.setenv("TG_TF_PATH", tool)
    monkeypatch.setenv("TG_NON_INTERACTIVE", "true")
    return need("terragrunt")
