"""Modules that `init` can install are fetched too. Where a test takes `tool`, the real one installs first."""

import io
import os
import tarfile
import zipfile

import pytest

from support.locks import SECRET, TOKEN
from support.private_servers import add_workspace, basic, company_tls, requiring
from support.registry import Registry, zipped
from support.repositories import Repository, module
from support.tools import posix_only
from tfward.addresses.modules import parse_source
from tfward.model import Failure
from tfward.remote.modules import ModuleLookup

FILES = {"main.tf": "# the module\n"}
CONTENT = {"/package/main.tf": b"# the module\n"}
VPC = "acme/vpc/aws"
SIGNED = "/v1/object/dmF1bHQ6SIGNATURE"
TOFU_TOKEN = "TF_TOKEN_registry_opentofu_org"
PASSWORD = "p@ss-w0rd"


def fetch(source, version=None, tool="terraform"):
    return ModuleLookup().fetch(parse_source(source), version, tool)


def install(folder, tool, source, version=None):
    folder.write({"main.tf": module(source, version)}).run(tool, "get")


def add_page(server, path, answer):
    """Like HCP Terraform's object store, it names the archive only when it is asked with terraform-get=1."""

    def page(request):
        if "terraform-get=1" in request.path:
            return request.answer(answer)
        return request.answer(zipped(FILES))

    server.faults[path] = page


@pytest.mark.parametrize("form", ["header", "meta"])
def test_a_private_module_behind_a_signed_url(folder, registry, tool, form):
    archive = f"{registry.url}{SIGNED}?archive=zip"
    answers = {
        "header": archive,
        "meta": f'<html><head><meta name="terraform-get" content="{archive}">'.encode(),
    }
    registry.add_module(VPC, "1.0.0", registry.url + SIGNED)
    add_page(registry, SIGNED, answers[form])
    os.environ.update({TOKEN: SECRET, TOFU_TOKEN: SECRET})
    registry.faults["/modules/"] = requiring(f"Bearer {SECRET}")
    install(folder, tool, VPC, "1.0.0")
    assert fetch(VPC, "1.0.0", tool).contents.tree.files == CONTENT
    assert {headers["Authorization"] for path, headers in registry.requests if SIGNED in path} == {None}


def test_a_page_may_name_a_subdirectory_of_a_repository(folder, registry, tool, tmp_path):
    remote = Repository(tmp_path / "remote")
    commit = remote.commit({"a/b/main.tf": ""}, tag="v1.0.0")
    registry.routes["/page"] = remote.source("v1.0.0", "a")
    install(folder, tool, f"{registry.url}/page//b")
    fetched = fetch(f"{registry.url}/page//b")
    assert fetched.directory("b") == "/package/a/b"
    assert fetched.commit == commit


FAILING_LOCATIONS = {
    "missing": ("{url}{signed}/gone?sig=1", "HTTP 404"),
    "no-source": ("{url}{signed}/blank", "names none"),
    "loop": ("{url}{signed}/loop", "more than 10 pages"),
    "not-an-archive": ("{url}{signed}/blank?archive=zip", "not a valid zip"),
    "s3": ("s3::{url}{signed}", "(s3)"),
    "invalid": ("{url}{signed}%zz", "(invalid)"),
    "git": ("git::{url}/a.git?grant=SIGNATURE", "git ls-remote failed"),
}


@pytest.mark.parametrize("case", FAILING_LOCATIONS)
def test_a_failed_download_does_not_show_its_signed_url(registry, case):
    location, cause = FAILING_LOCATIONS[case]
    registry.routes |= {f"{SIGNED}/blank": b"<![x[", f"{SIGNED}/loop": f"{registry.url}{SIGNED}/loop"}
    registry.add_module(VPC, "1.0.0", location.format(url=registry.url, signed=SIGNED))
    with pytest.raises(Failure) as failure:
        fetch(VPC, "1.0.0")
    assert cause in str(failure.value)
    assert "SIGNATURE" not in str(failure.value)


@pytest.fixture
def guarded(registry):
    registry.routes["/a.zip"] = zipped(FILES)
    registry.faults["/a.zip"] = requiring(basic("me", PASSWORD))
    return registry


@pytest.mark.parametrize("machine", ["machine {host}", "default"])
def test_an_archive_behind_netrc(folder, guarded, tool, tmp_path, machine):
    (tmp_path / "netrc").write_text(f"{machine.format(host=guarded.host)} login me password {PASSWORD}\n")
    os.environ["NETRC"] = str(tmp_path / "netrc")
    install(folder, tool, f"{guarded.url}/a.zip")
    assert fetch(f"{guarded.url}/a.zip").contents.tree.files == CONTENT


@pytest.mark.parametrize("written", [PASSWORD, PASSWORD.replace("@", "%40")])
def test_an_archive_behind_a_password_in_its_url(folder, guarded, tool, written):
    source = f"http://me:{written}@{guarded.host}/a.zip"
    install(folder, tool, source)
    assert fetch(source).contents.tree.files == CONTENT


def test_a_broken_netrc_is_named_and_not_quoted(guarded, tmp_path):
    (tmp_path / "netrc").write_text(f"machine a login me {SECRET}\n")
    os.environ["NETRC"] = str(tmp_path / "netrc")
    with pytest.raises(Failure, match="netrc is not a valid") as failure:
        fetch(f"{guarded.url}/a.zip")
    assert SECRET not in str(failure.value)


def test_a_password_follows_a_redirect_only_on_its_own_host(guarded):
    with Registry() as other:
        other.routes["/a.zip"] = zipped(FILES)
        guarded.faults["/here"] = lambda request: request.answer(b"", 302, Location="/a.zip")
        guarded.faults["/away"] = lambda request: request.answer(b"", 302, Location=f"{other.url}/a.zip")
        for name in ("here", "away"):
            assert fetch(f"http://me:{PASSWORD}@{guarded.host}/{name}.zip").contents.tree.files == CONTENT
    assert [headers["Authorization"] for _, headers in other.requests] == [None]


@pytest.mark.parametrize(("wanted", "sent"), [(True, f"Bearer {SECRET}"), (False, None)])
def test_opentofu_sends_the_token_with_the_download_when_the_registry_asks(registry, wanted, sent):
    os.environ[TOFU_TOKEN] = SECRET
    registry.add_module(VPC, "1.0.0", "")
    registry.routes[f"/modules/{VPC}/1.0.0/download"] = {
        "location": "blob",
        "use_registry_credentials": wanted,
    }
    registry.routes[f"/modules/{VPC}/1.0.0/blob"] = zipped(FILES)
    registry.faults["/blob"] = requiring(sent)
    assert fetch(VPC, "1.0.0", "tofu").contents.tree.files == CONTENT


@pytest.fixture
def company(registry, tmp_path):
    with Registry(tls=company_tls(tmp_path)) as server:
        os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        # This is no proxy, so a request for any host but loopback fails here.
        os.environ["https_proxy"] = registry.url
        (tmp_path / "terraformrc").write_text(f'credentials "{server.host}" {{\n  token = "{SECRET}"\n}}\n')
        server.add_module(VPC, "1.0.0", FILES)
        server.faults["/modules/"] = requiring(f"Bearer {SECRET}")
        yield server


def test_a_company_ca_that_strict_checks_refuse(folder, company, tool):
    install(folder, tool, f"{company.host}/{VPC}", "1.0.0")
    assert fetch(f"{company.host}/{VPC}", "1.0.0", tool).contents.tree.files == CONTENT


def backend(kind, host):
    hostname = ""
    if host:
        hostname = f'    hostname = "{host}"\n'
    workspace = '    organization = "acme"\n    workspaces {\n      name = "w"\n    }\n'
    return f"terraform {{\n  {kind} {{\n{hostname}{workspace}  }}\n}}\n"


LOCAL = module(f"localterraform.com/{VPC}", ">= 1.0.0")


def test_localterraform_is_the_host_of_the_remote_backend(folder, company):
    # Terraform 1.5 installs this. In a fresh directory, 1.15 asks for modules before it reads the backend.
    folder.write({"main.tf": LOCAL, "backend.tf": backend('backend "remote"', company.host)})
    assert folder.tfward("pin", "--verify").code == 0


def test_a_host_block_for_localterraform_comes_before_the_backend(folder, registry, company, tool, tmp_path):
    registry.add_module(VPC, "2.0.0", FILES)
    services = f'services = {{ "modules.v1" = "{registry.url}/modules/" }}'
    with (tmp_path / "terraformrc").open("a") as config:
        config.write(f'host "localterraform.com" {{\n  {services}\n}}\n')
    add_workspace(company, "acme", "w")
    source = module(f"localterraform.com/{VPC}", "2.0.0")
    folder.write({"main.tf": source + backend('backend "remote"', company.host)}).run(tool, "init")
    assert folder.tfward("pin", "--verify").code == 0


def test_localterraform_in_a_child_takes_the_cloud_host_from_the_environment(folder, company):
    os.environ["TF_CLOUD_HOSTNAME"] = company.host
    folder.write({"child/main.tf": LOCAL, "live/main.tf": backend("cloud", "") + module("../child")})
    folder.tfward("pin", "child")
    assert 'version = "1.0.0"' in folder.read("child/main.tf")


@pytest.mark.parametrize(
    ("hosts", "cause"), [([], "none was found"), (["127.0.0.1:1", "127.0.0.1:2"], "could be")]
)
def test_localterraform_is_not_guessed(folder, hosts, cause):
    folder.write({f"{number}/main.tf": backend("cloud", host) for number, host in enumerate(hosts)})
    result = folder.write({"main.tf": LOCAL}).tfward("pin")
    assert result.code == 2
    assert cause in result.err


def tarball(modes):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, mode in modes.items():
            member = tarfile.TarInfo(name)
            member.mode = mode
            archive.addfile(member, io.BytesIO())
    return content.getvalue()


def test_a_tarball_keeps_its_executable_bits_without_its_top_directory(registry):
    registry.routes["/a.tgz"] = tarball({"v1/main.tf": 0o644, "v1/run.sh": 0o755})
    fetched, _ = fetch(f"{registry.url}/a.tgz//*").without_top_directory("*")
    assert fetched.contents.tree.executables == {"/package/run.sh"}
    assert fetched.commit == ""


def test_a_zip_keeps_its_executable_bits(registry):
    content = io.BytesIO(zipped({"bin/": "", "bin/run.sh": ""}))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("main.tf", "")
    registry.routes["/a.zip"] = content.getvalue()
    assert fetch(f"{registry.url}/a.zip").contents.tree.executables == {"/package/bin/run.sh"}


@posix_only
def test_a_registry_module_in_git_has_its_commit_and_executable_bits(registry, repo):
    repo.write({"main.tf": "", "run.sh": ""})
    (repo.path / "run.sh").chmod(0o755)
    commit = repo.commit(tag="v1.0.0")
    registry.add_module(VPC, "1.0.0", repo.source("v1.0.0"))
    fetched = fetch(VPC, "1.0.0")
    assert fetched.contents.tree.executables == {"/package/run.sh"}
    assert fetched.commit == commit
