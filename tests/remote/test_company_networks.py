"""Proxies, slow hosts, and the ways in which Terraform and Terragrunt find a token."""

import json
import os
import socket

import pytest

from support.certificates import tls_context
from support.locked_estates import IGNORED, for_tool
from support.locks import MAC_ZIP, SECRET, hang
from support.private_servers import requiring
from support.registry import PUBLIC_HOSTS, Registry, _Handler
from support.repositories import module
from support.tools import posix_only
from support.units import source as unit
from tfward import limits
from tfward.addresses.modules import parse_source
from tfward.model import Failure
from tfward.remote.http import Client
from tfward.remote.modules import ModuleLookup
from tfward.remote.proxies import proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("*.corp.test", "registry.corp.test", True),
        ("*.corp.test", "corp.test", False),
        (".corp.test", "corp.test", False),
        ("other.test, CORP.test", "corp.test", True),
        ("corp.test", "a.b.corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("corp.test:443", "corp.test", True),
        ("corp.test:8443", "corp.test", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("[2001:db8::1]:443", "2001:db8::1", True),
        ("2001:db8::1", "2001:db8::1", True),
        ("a.test,*", "b.test", True),
        (",", "b.test", False),
        ("", "127.0.0.2", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, no_proxy, host, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for("https", host, None) == ("" if is_direct else "http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("scheme", "proxy_scheme", "cause"),
    [
        ("https", "http", r"through the proxy \(it answers HTTP 403"),
        ("http", "http", "HTTP 403.* went through a proxy"),
        ("https", "socks5", "its proxy is socks5://"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_named(registry, monkeypatch, scheme, proxy_scheme, cause):
    monkeypatch.setattr(_Handler, "do_CONNECT", lambda request: request.answer(b"", 403), raising=False)
    registry.faults["/"] = lambda request: request.answer(b"", 403)
    os.environ[f"{scheme.upper()}_PROXY"] = f"{proxy_scheme}://me:{SECRET}@{registry.host}"
    with pytest.raises(Failure, match=cause) as raised:
        Client().get(f"{scheme}://registry.example.invalid/a")
    assert SECRET not in str(raised.value)


def pause(request):
    request.server.registry.closing.wait(2.5)
    return True


def cut(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9999\r\n\r\n" + b"x" * 5000)


def retry_after(text):
    return lambda request: request.answer(b"", 429, **{"Retry-After": text})


@pytest.mark.parametrize("fault", [pause, cut, retry_after("0.5"), retry_after("soon")])
def test_a_download_gets_past_a_passing_fault(root, registry, fault):
    os.environ["TF_REGISTRY_CLIENT_TIMEOUT"] = "1"
    faults = [fault, fault] if fault is pause else [fault]
    registry.faults[MAC_ZIP] = lambda request: faults.pop()(request) if faults else True
    result = root.tfward("lock")
    assert result.code == 0, result.text


def test_a_stalled_host_is_waited_for_once(registry):
    os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="1", TF_REGISTRY_DISCOVERY_RETRY="0")
    registry.faults["/"], client = hang, Client()
    for path in ("/a", "/b"):
        with pytest.raises(Failure, match="timed out"):
            client.get(registry.url + path)
    assert registry.asked("/") == ["/a"]


def test_a_stalled_git_host_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(limits, "GIT_SECONDS", 1)
    lookup, causes = ModuleLookup(), []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for name in ("a", "b"):
            with pytest.raises(Failure) as raised:
                lookup.remote(parse_source(f"git::http://127.0.0.1:{silent.getsockname()[1]}/{name}.git"))
            causes.append(str(raised.value))
    assert ["another repository" in cause for cause in causes] == [False, True]


def test_terragrunts_token_is_for_its_own_sources(repo, terragrunt, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("TG_TF_REGISTRY_TOKEN", SECRET)
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        server.add_module("acme/net/aws", "1.0.0", {"main.tf": ""})
        server.faults["/modules/"] = requiring(f"Bearer {SECRET}")
        repo.write({"a/terragrunt.hcl": unit(f"tfr://{server.host}/acme/net/aws?version=1.0.0"), **IGNORED})
        repo.run(terragrunt, "init", cwd="a")
        assert repo.tfward("lock", "--modules").code == 0
        repo.write({"b/main.tf": module(f"{server.host}/acme/net/aws", "1.0.0")})
        assert "HTTP 401" in repo.tfward("lock", "--modules", "--refresh", "b").err


@pytest.fixture
def caller(repo, registry, tool):
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": ""})
    return repo.write({"main.tf": module("acme/vpc/aws", "1.0.0"), **for_tool(tool), **IGNORED})


@posix_only
@pytest.mark.parametrize("script", [None, "exit 1", f"echo {SECRET}"])
def test_a_helper_that_gives_no_token_stops_nothing(caller, registry, tool, tmp_path, script):
    os.environ["HOME"] = str(tmp_path)
    (tmp_path / "terraformrc").write_text(registry.cli_config() + 'credentials_helper "vault" {}\n')
    if script:
        helper = tmp_path / ".terraform.d/plugins/terraform-credentials-vault"
        helper.parent.mkdir(parents=True)
        helper.write_text(f"#!/bin/sh\n{script}\n")
        helper.chmod(0o755)
    caller.run(tool, "get")
    result = caller.tfward("lock", "--modules")
    assert (result.code, "vault failed" in result.err, SECRET in result.text) == (0, bool(script), False)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(
            {"host": {"H": {"services": {"modules.v1": "URL"}}}, "credentials": {"H": {"token": "t"}}}
        ),
        'host { "H" { services { "modules.v1" = "URL" } } }\ncredentials {\n"H" {\ntoken = "t"\n}\n}\n',
        'host "H" { services = { "modules.v1" = "URL" } }\ncredentials = { "H" = { token = "t" } }\n',
    ],
    ids=["json", "nested", "maps"],
)
def test_each_form_of_the_cli_configuration(caller, registry, tool, tmp_path, text):
    text = text.replace('"H"', f'"{PUBLIC_HOSTS[tool == "tofu"]}"').replace("URL", f"{registry.url}/modules/")
    (tmp_path / "terraformrc").write_text(text)
    registry.faults["/modules/"] = requiring("Bearer t")
    caller.run(tool, "get")
    assert caller.tfward("lock", "--modules").code == 0


@pytest.mark.parametrize(
    "text", [f'a "b" {{ token = "{SECRET}', "a = [", "a {" * 500, "a " * 500, "}", "a = 'b'"]
)
def test_a_broken_cli_configuration_is_named(root, tmp_path, text):
    (tmp_path / "terraformrc").write_text(text)
    result = root.tfward("lock")
    assert (result.code, "terraformrc:1: " in result.err, SECRET in result.text) == (2, True, False)
