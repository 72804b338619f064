"""Tokens, certificates, redirects, proxies, retries and deadlines."""

import json
import os
import ssl

import pytest
import trustme

from support.locks import (
    MAC_ZIP,
    RECORD,
    SECRET,
    TOKEN,
    lock_for,
)
from support.registry import Registry
from support.repositories import LOCK


@pytest.fixture
def private(folder, registry, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Registry(tls=context) as server:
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
