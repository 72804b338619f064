"""`tfward lock`: sources, records, credentials and faults."""

import json
import os
import signal
import ssl
import subprocess
import threading
import zipfile

import pytest
import trustme

from support.registry import Registry, zipped
from support.repositories import LOCK, locked
from support.tools import posix_only, start_in_foreground

LABELS = ".tfward/platforms.json"
MAC_ZIP, MAC_ANSWER = "darwin_arm64.zip", "download/darwin"
TOKEN, SECRET = "TF_TOKEN_registry_terraform_io", "s3cret-t0ken"


def lock_for(registry, *platforms, **options):
    return locked(*(registry.h1[platform] for platform in platforms), *registry.zh.values(), **options)


def labels_in(folder):
    return json.loads(folder.read(LABELS))["providers"]


def null_labels(folder):
    return labels_in(folder)["registry.terraform.io/hashicorp/null"]["1.0.0"]


@pytest.fixture
def root(folder, registry):
    registry.add_provider()
    return folder.write({LOCK: lock_for(registry, "linux_amd64", "darwin_arm64")})


def test_a_count_that_passes_is_shown_to_be_false(root, registry):
    root.write({LOCK: lock_for(registry, "linux_amd64", "windows_amd64")})
    assert root.check().rules == ["lock-unproven"]
    result = root.tfward("lock")
    assert result.out.splitlines()[:2] == [
        "provider                                    linux_amd64  darwin_arm64",
        "registry.terraform.io/hashicorp/null 1.0.0  covered      missing",
    ]
    assert null_labels(root)["darwin_arm64"] == {
        "evidence": "computed",
        "h1": registry.h1["darwin_arm64"],
        "zh": registry.zh["darwin_arm64"],
    }
    assert result.code == 1
    assert root.check().rules == ["lock-platform-missing"]


def test_each_package_is_fetched_once_and_never_again(root, registry):
    root.write(
        {
            f"{number}/{name}": text
            for number in range(20)
            for name, text in ((LOCK, root.read(LOCK)), ("terragrunt.hcl", ""))
        }
    )
    assert root.tfward("lock").code == 0
    assert len(registry.asked(".zip")) == 2
    assert len(registry.requests) == 4
    recorded = root.read(LABELS)
    assert root.write({LABELS: None}).tfward("lock").code == 0
    assert root.read(LABELS) == recorded
    assert len(registry.requests) == 4


def test_the_packages_field_costs_one_request_but_is_not_enough_to_add(root, registry):
    registry.add_provider(claims=True)
    whole = root.read(LOCK)
    root.write({LOCK: lock_for(registry, "linux_amd64")}).tfward("lock")
    assert len(registry.requests) == 1
    assert null_labels(root)["darwin_arm64"]["evidence"] == "claimed"
    assert root.tfward("lock", "--add").code == 0
    assert root.read(LOCK) == whole
    assert len(registry.asked(".zip")) == 1


def test_a_platform_with_no_build_is_recorded_as_unpublished(root):
    assert root.tfward("lock", "--platform", "linux_amd64", "--platform", "plan9_386").code == 1
    assert null_labels(root)["plan9_386"] == {"evidence": "unpublished"}


def test_only_a_whole_run_drops_unused_labels(root, registry):
    registry.add_provider(version="2.0.0")
    root.write({f"a/{LOCK}": lock_for(registry, "linux_amd64", version="2.0.0")}).tfward("lock")
    root.write({LOCK: None}).tfward("lock", "a")
    assert list(*labels_in(root).values()) == ["1.0.0", "2.0.0"]
    root.tfward("lock")
    assert list(*labels_in(root).values()) == ["2.0.0"]


def test_add_leaves_a_lock_with_no_zh_and_prints_the_command(root, registry):
    before = root.write({LOCK: locked(registry.h1["linux_amd64"])}).read(LOCK)
    result = root.tfward("lock", "--add")
    assert result.code == 1
    assert root.read(LOCK) == before
    assert "terraform providers lock -platform=linux_amd64 -platform=darwin_arm64" in result.out


@pytest.fixture
def forged(root, registry, tmp_path):
    """A label that calls another platform's hash the Mac's, on a machine with an empty cache."""
    root.write({LOCK: lock_for(registry, "linux_amd64", "windows_amd64")}).tfward("lock")
    os.environ["TFWARD_CACHE_DIR"] = str(tmp_path / "other-cache")
    return root.write(
        {LABELS: root.read(LABELS).replace(registry.h1["darwin_arm64"], registry.h1["windows_amd64"])}
    )


def test_check_reports_a_wrong_label_and_writes_nothing(forged):
    before = forged.snapshot()
    assert forged.check().code == 0
    result = forged.tfward("lock", "--check", "--format", "json")
    assert result.code == 1
    assert result.rules == ["lock-platform-missing", "label-wrong"]
    assert forged.snapshot() == before
    forged.tfward("lock", "--refresh")
    assert forged.check().rules == ["lock-platform-missing"]


def test_add_never_takes_a_hash_from_the_committed_labels(forged, registry):
    forged.write({LOCK: lock_for(registry, "linux_amd64")}).tfward("lock", "--add")
    assert forged.read(LOCK) == lock_for(registry, "linux_amd64", "darwin_arm64")


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_network_mirror_comes_before_the_registry(root, registry, tmp_path, by_flag):
    url = f"{registry.url}/mirror/"
    archives = registry.routes["/mirror/registry.terraform.io/hashicorp/null/1.0.0.json"]["archives"]
    archives["linux_amd64"]["hashes"] = [registry.h1["linux_amd64"]]
    method = f'network_mirror {{\n  url = "{url}"\n  include = ["hashicorp/*"]\n}}'
    mirror = f"provider_installation {{\n{method}\n}}\n"
    (tmp_path / "terraformrc").write_text(registry.cli_config() + mirror * (not by_flag))
    assert root.tfward("lock", *["--net-mirror", url] * by_flag).code == 0
    assert [label["evidence"] for label in null_labels(root).values()] == ["computed", "claimed"]
    assert registry.asked("/providers/") == []


def test_a_provider_that_may_not_be_installed_directly_is_not_looked_up(root, registry, tmp_path):
    excluded = 'provider_installation {\n  direct {\n    exclude = ["*/*/*"]\n  }\n}\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + excluded)
    assert root.tfward("lock").code == 2
    assert registry.requests == []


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
    assert SECRET not in result.text + folder.read(LABELS)
    assert private.asked("/.well-known/") == ["/.well-known/terraform.json"]
    for path, headers in private.requests:
        assert headers["Authorization"] == (None if path.endswith(".zip") else f"Bearer {SECRET}")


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
    registry.faults[MAC_ZIP] = lambda request: (
        request.answer(b"", 429, **{"Retry-After": 86400}) if refusals and refusals.pop() else True
    )
    assert root.tfward("lock").code == 0
    assert max(waits) == 60


def status(code):
    return lambda request: request.answer(b"", code)


def hang(request):
    request.server.registry.closing.wait()


def bomb():
    """Its directory says that one small entry unpacks to 3 GiB."""
    content = bytearray(zipped({"terraform-provider-null": b"0"}))
    size_field = content.rindex(zipfile.stringCentralDir) + 24
    content[size_field : size_field + 4] = (3 << 30).to_bytes(4, "little")
    return bytes(content)


FAULTS = {
    "timeout": (MAC_ANSWER, hang, "timed out"),
    "401": (MAC_ANSWER, status(401), "HTTP 401"),
    "404": (MAC_ANSWER, status(404), "HTTP 404"),
    "404-zip": (MAC_ZIP, status(404), "HTTP 404"),
    "429": (MAC_ANSWER, status(429), "HTTP 429"),
    "500": (MAC_ZIP, status(500), "HTTP 500"),
    "html": (MAC_ANSWER, lambda request: request.answer(b"<html>"), "not JSON"),
    "shape": (MAC_ANSWER, lambda request: request.answer({"shasum": 1}), "registry protocol"),
    "loop": (MAC_ZIP, lambda request: request.answer(b"", 302, Location=request.path), "redirects"),
    "cut": (MAC_ZIP, lambda request: request.answer(b"PK", **{"Content-Length": 999}), "was cut"),
    "huge": (MAC_ZIP, lambda request: request.answer(b"PK", **{"Content-Length": 1 << 40}), "larger than"),
    "checksum": (MAC_ZIP, lambda request: request.answer(zipped({"a": b"b"})), "checksum"),
    "republished": (None, zipped({"a": b"b"}), "not among the lock's zh:"),
    "bomb": (None, bomb(), "zip bomb"),
    "no-zip": (None, b"text", "not a valid zip"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_never_covered_and_loses_nothing(root, registry, fault):
    part, behaviour, cause = FAULTS[fault]
    if fault == "timeout":
        os.environ.update(TF_REGISTRY_CLIENT_TIMEOUT="2", TF_REGISTRY_DISCOVERY_RETRY="0")
    if part:
        registry.faults[part] = behaviour
    else:
        registry.add_provider(zips={"darwin_arm64": behaviour})
    if fault != "republished":
        root.write({LOCK: lock_for(registry, "linux_amd64", "darwin_arm64")})
    before = root.read(LOCK)
    result = root.tfward("lock", "--add")
    assert result.code == 2
    assert root.read(LOCK) == before
    assert list(null_labels(root)) == ["linux_amd64"]
    assert result.out.splitlines()[1].split()[-2:] == ["covered", "failed"]
    assert cause in result.err
    assert registry.host in result.err or "registry.terraform.io" in result.err
    assert root.check().rules == ["lock-unproven"]


@pytest.mark.parametrize("entry", [{"version": "9.9.9"}, {"provider": "acme/unknown"}])
def test_an_unknown_version_is_a_fault_and_not_unpublished(root, entry):
    result = root.write({LOCK: locked("h1:a", "h1:b", **entry)}).tfward("lock")
    assert result.code == 2
    assert "HTTP 404" in result.err
    assert LABELS not in root.snapshot()


@posix_only
def test_ctrl_c_keeps_what_was_learned(root, registry):
    # With more lookups than workers, one that starts late shows that an earlier one has finished.
    registry.add_provider(platforms=["linux_amd64", *(f"p{number}_x" for number in range(30))])
    has_started_last = threading.Event()
    registry.faults["p29_x.zip"] = lambda request: has_started_last.set() or hang(request)
    before = root.write({LOCK: lock_for(registry, "linux_amd64")}).read(LOCK)
    command = ["tfward", "lock", "--add", *(f"--platform=p{number}_x" for number in range(30))]
    with start_in_foreground(command, cwd=root.path, stderr=subprocess.PIPE, text=True) as process:
        assert has_started_last.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
        assert process.stderr.read() == "tfward: interrupted\n"
    assert root.read(LOCK) == before
    assert "p0_x" in null_labels(root)
    assert "p29_x" not in null_labels(root)


@posix_only
def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(root):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(["tfward", "lock"], cwd=root.path, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"Platforms" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert root.tfward("lock").err == ""


def test_a_broken_mirror_leaves_no_wrong_label_behind(root, registry, tmp_path):
    platform = tmp_path / "mirror/registry.terraform.io/hashicorp/null/1.0.0/darwin_arm64"
    platform.mkdir(parents=True)
    (platform / "terraform-provider-null").write_text("altered")
    assert root.tfward("lock", "--fs-mirror", tmp_path / "mirror").code == 1
    assert root.tfward("lock").code == 0


def test_cli_configuration_in_the_older_syntax(root, registry, tmp_path):
    credentials = f'credentials "registry.terraform.io" {{\n  "token" = "{SECRET}",\n}}\n'
    methods = 'provider_installation { direct { exclude = ["a/b", "c/d"] include = ["*/*"] } }\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + credentials + methods)
    assert root.tfward("lock").code == 0
    assert registry.requests[0][1]["Authorization"] == f"Bearer {SECRET}"
