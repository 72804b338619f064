"""Tokens, certificates, redirects, proxies, retries and deadlines."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.certificates import tls_context
from support.locks import MAC_ANSWER, MAC_ZIP, RECORD, SECRET, TOKEN, lock_for
from support.private_servers import basic, requiring
from support.registry import Registry
from support.repositories import LOCK, requires
from support.tools import OWN_PLATFORM, need_version
from tfward.model import Failure
from tfward.remote.http import Client


@pytest.fixture
def private(folder, registry, tmp_path):
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        server.add_provider()
        folder.write({LOCK: lock_for(server, "linux_amd64", "darwin_arm64", host=server.host)})
        yield server


@pytest.mark.parametrize("kept_in", ["variable", ".terraformrc", ".terraform.d/credentials.tfrc.json"])
def test_a_private_registry_gets_the_token_only_where_terraform_sends_it(folder, private, tmp_path, kept_in):
    home = type(folder)(tmp_path / "home")
    del os.environ["TF_CLI_CONFIG_FILE"]
    os.environ.update(SSL_CERT_FILE=str(tmp_path / "ca.pem"), HOME=str(home.path))
    if kept_in == "variable":
        os.environ[f"TF_TOKEN_{private.host.replace('.', '_')}"] = SECRET
    elif kept_in.endswith(".json"):
        home.write({kept_in: json.dumps({"credentials": {private.host: {"token": SECRET}}})})
    else:
        home.write({kept_in: f'credentials "{private.host}" {{\r\n  token = "{SECRET}"\r\n}}\r\n'})
    if os.name == "nt" and kept_in != "variable":
        pytest.skip("these files have other names on Windows")
    result = folder.tfward("lock")
    assert result.code == 0
    assert SECRET not in result.text + folder.read(RECORD)
    assert private.asked("/.well-known/") == ["/.well-known/terraform.json"]
    sent = {(path.endswith(".zip"), headers["Authorization"]) for path, headers in private.requests}
    assert sent == {(True, None), (False, f"Bearer {SECRET}")}


def test_an_unknown_certificate_authority_is_refused(folder, private):
    result = folder.tfward("lock")
    assert result.code == 2
    assert f"{private.host}: TLS failed" in result.err
    assert private.requests == []


def test_a_redirect_to_another_host_drops_the_token(root, registry):
    os.environ[TOKEN] = SECRET
    with Registry() as other:
        other.routes = registry.routes
        registry.faults["/download/"] = lambda request: request.answer(
            b"", 302, Location=other.url + request.path
        )
        assert root.tfward("lock").code == 0
    assert {headers["Authorization"] for _, headers in registry.requests} == {f"Bearer {SECRET}"}
    assert {headers["Authorization"] for _, headers in other.requests} == {None}


def test_a_token_that_cannot_be_sent_is_not_printed(root):
    os.environ[TOKEN] = f"{SECRET}\nx"
    result = root.tfward("lock")
    assert result.code == 2
    assert SECRET not in result.text


def test_through_a_proxy(root, registry, tmp_path):
    (tmp_path / "terraformrc").write_text(registry.cli_config("http://registry.example.invalid"))
    os.environ["http_proxy"] = f"http://user:p%40ss@{registry.host}"
    assert root.tfward("lock").code == 0
    assert {headers["Proxy-Authorization"] for _, headers in registry.requests} == {"Basic dXNlcjpwQHNz"}


def test_retry_after_is_honoured_within_a_bound(root, registry, monkeypatch):
    waits, refusals = [], [1]
    monkeypatch.setattr("time.sleep", waits.append)

    def refuse_once(request):
        if not refusals:
            return True
        refusals.pop()
        return request.answer(b"", 429, **{"Retry-After": 86400})

    registry.faults[MAC_ZIP] = refuse_once
    assert root.tfward("lock").code == 0
    assert max(waits) == 60


def drip(start):
    """Sends a byte before each socket timeout. It stops after 15 s, which turns a hang into another error."""

    def answer(request):
        request.wfile.write(start)
        for _ in range(75):
            if request.server.registry.closing.wait(0.2):
                return
            request.wfile.write(b" ")

    return answer


@pytest.mark.parametrize(
    ("part", "start"),
    [
        (MAC_ANSWER, b"HTTP/1.1 200 OK\r\nX-Slow:"),
        (MAC_ANSWER, b"HTTP/1.1 200 OK\r\n\r\n"),
        (MAC_ZIP, b"HTTP/1.1 200 OK\r\nX-Slow:"),
    ],
    ids=["headers", "body", "zip-headers"],
)
def test_a_server_that_drips_its_answer_meets_the_deadline(root, registry, monkeypatch, part, start):
    monkeypatch.setattr("tfward.limits.PAUSE_SECONDS", 1)
    os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="1", TF_REGISTRY_DISCOVERY_RETRY="0")
    registry.faults[part] = drip(start)
    result = root.tfward("lock")
    assert result.code == 2
    assert "timed out" in result.err


def test_a_zips_body_and_a_wait_for_retry_after_may_outlast_the_timeout(root, registry):
    os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="1", TF_REGISTRY_DISCOVERY_RETRY="1")
    refusals = [1]

    def slowly(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        content = registry.routes[request.path]
        for start in range(0, len(content), len(content) // 8):
            registry.closing.wait(0.3)
            request.wfile.write(content[start : start + len(content) // 8])

    def later(request):
        if not refusals:
            return True
        refusals.pop()
        return request.answer(b"", 429, **{"Retry-After": 3})

    registry.faults |= {MAC_ZIP: slowly, "linux_amd64.zip": later}
    assert root.tfward("lock").code == 0


def test_each_redirect_gets_the_proxy_for_its_own_host(root, registry):
    with Registry() as proxy:
        proxy.routes = registry.routes
        os.environ["http_proxy"] = proxy.url
        registry.faults[MAC_ZIP] = lambda request: request.answer(
            b"", 302, Location=f"http://files.example.invalid{request.path}"
        )
        assert root.tfward("lock").code == 0
    assert [headers["Host"] for _, headers in proxy.requests] == ["files.example.invalid"]


@pytest.mark.parametrize("kept_in", ["netrc", "url"])
def test_a_provider_zip_behind_a_password(folder, registry, tmp_path, kept_in):
    registry = registry
    registry.add_provider(platforms=[OWN_PLATFORM])
    registry.faults[".zip"] = requiring(basic("me", SECRET))
    if kept_in == "netrc":
        (tmp_path / "netrc").write_text(f"machine {registry.host}\r\nlogin me\r\npassword {SECRET}\r\n")
        os.environ["NETRC"] = str(tmp_path / "netrc")
    else:
        answer = registry.routes[f"/providers/hashicorp/null/1.0.0/download/{OWN_PLATFORM.replace('_', '/')}"]
        answer["download_url"] = f"http://me:{SECRET}@{registry.host}{answer['download_url']}"
    folder.write({"main.tf": requires()}).run(need_version("terraform", 1, 15), "init")
    assert folder.tfward("lock", "--platform", OWN_PLATFORM).code == 0


def test_a_certificate_for_another_name_is_refused(private, tmp_path):
    os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    with pytest.raises(Failure, match="TLS failed"):
        Client().get(private.url.replace("127.0.0.1", "localhost"))


def test_one_stalled_handshake_does_not_hold_up_another(monkeypatch):
    monkeypatch.setenv("TF_REGISTRY_CLIENT_TIMEOUT", "60")
    monkeypatch.setenv("TF_REGISTRY_DISCOVERY_RETRY", "0")
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(15)
        client, url = Client(), f"https://127.0.0.1:{listener.getsockname()[1]}"
        for path in ("/a", "/b"):
            pool.submit(client.get, url + path)
        with listener.accept()[0] as first, listener.accept()[0] as second:
            for connection in (first, second):
                connection.settimeout(15)
                assert connection.recv(1) == b"\x16"  # the first byte of a TLS handshake
